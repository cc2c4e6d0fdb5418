//! A child process, and the one way to wait for it and to end it.

use super::mark::numbered_entries;
use super::{Excerpt, Mark, Watchdog};
use crate::cancel::{Cancel, POLL_INTERVAL};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use std::io::{self, PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, mem, ptr, thread};

const GRACE_ON_DROP: Duration = Duration::from_millis(500);
/// The longest wait for the descendants of a child that has obeyed SIGTERM.
const MAX_DESCENDANTS_GRACE: Duration = Duration::from_secs(1);
/// For afl-fuzz to write its last statistics and our report.
const GRACE_AFTER_OUR_DEATH: Duration = Duration::from_secs(3);
const PIPE_BYTES: usize = 64 << 10;
/// A descendant may keep the pipe full for ever, so one look takes no more than this.
const MAX_READS: usize = 16;

/// Which of a child's streams go to [`Child::output`].
#[derive(Clone, Copy, PartialEq)]
pub enum Capture {
    Nothing,
    Stderr,
    Both,
}

/// A running program in a process group of its own. Dropping it ends the program.
pub struct Child {
    inner: process::Child,
    pipe: Option<PipeReader>,
    pub output: Excerpt,
    mark: Option<Mark>,
    watchdog: Option<Box<Watchdog>>,
    is_reaped: bool,
}

impl Child {
    /// The child inherits no descriptor, gets SIGTERM when the calling thread ends, and takes all
    /// of its descendants along when it is ended or we are killed.
    pub fn spawn(command: &mut Command, capture: Capture) -> io::Result<Self> {
        let mark = Mark::unique();
        let watchdog = Watchdog::start(&mark, GRACE_AFTER_OUR_DEATH, None)?;
        detach(command.env(mark.name(), "1"), Some(libc::SIGTERM));
        let mut child = Self::spawn_quickly(command, capture)?;
        (child.mark, child.watchdog) = (Some(mark), Some(Box::new(watchdog)));
        Ok(child)
    }

    /// For thousands of short runs, each of which is over sooner than the `fork` and the search for
    /// descendants that [`Self::spawn`] needs. The caller gives the command one [`Mark`] for all.
    pub fn spawn_quickly(command: &mut Command, capture: Capture) -> io::Result<Self> {
        let mut pipe = None;
        if capture != Capture::Nothing {
            let (reader, writer) = io::pipe()?;
            if capture == Capture::Both {
                command.stdout(writer.try_clone()?);
            }
            command.stderr(writer);
            pipe = Some(reader);
        }
        let inner = command.process_group(0).spawn();
        // The command would otherwise keep its pipes open.
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Self {
            inner: inner?,
            pipe,
            output: Excerpt::default(),
            mark: None,
            watchdog: None,
            is_reaped: false,
        })
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.inner)
    }

    /// Sends a signal to the child's process group.
    pub fn signal(&self, signal: Signal) {
        if !self.is_reaped {
            // The group may be empty by now.
            let _ = kill_process_group(self.pid(), signal);
        }
    }

    /// Takes in new output, and tells how the child ended if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.is_reaped {
            return self.inner.try_wait();
        }
        // The child is not reaped yet, so that its number cannot go to another process group.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let ending = waitid(WaitId::Pid(self.pid()), options)?;
        for _ in 0..MAX_READS {
            if !self.read(Duration::ZERO)? {
                break;
            }
        }
        let raw = ending.and_then(|how| {
            how.exit_status()
                .map(|code| code << 8)
                .or(how.terminating_signal())
        });
        Ok(raw.map(ExitStatus::from_raw))
    }

    /// Waits for the child's end. Gives `None`, and leaves the child running, once it is cancelled
    /// or `must_stop` says so. Both are asked a few dozen times a second.
    pub fn wait(
        &mut self,
        cancel: &Cancel,
        mut must_stop: impl FnMut(&Self) -> bool,
    ) -> io::Result<Option<ExitStatus>> {
        let (mut last_check, mut nap) = (Instant::now(), Duration::ZERO);
        loop {
            self.read(POLL_INTERVAL)?;
            if let Some(status) = self.try_wait()? {
                return Ok(Some(status));
            }
            if last_check.elapsed() >= POLL_INTERVAL {
                last_check = Instant::now();
                if cancel.is_cancelled() || must_stop(self) {
                    return Ok(None);
                }
            }
            // A pipe usually closes just before its process ends, so the naps start very short.
            if self.pipe.is_none() {
                thread::yield_now();
                thread::sleep(nap);
                nap = (nap * 2 + Duration::from_micros(5)).min(POLL_INTERVAL);
            }
        }
    }

    /// Sends SIGTERM if the child still runs, and after `grace` kills whatever is left.
    pub fn end(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        if !grace.is_zero() && self.try_wait()?.is_none() {
            self.signal(Signal::TERM);
            let deadline = Cancel::default().within(grace);
            self.wait(&deadline, |_| false)?;
            // A script ends at once, while the tool that it started still has to clear up.
            let deadline = deadline.within(MAX_DESCENDANTS_GRACE);
            while self.mark.iter().flat_map(Mark::processes).count() > 0
                && deadline.sleep(POLL_INTERVAL).is_ok()
            {}
        }
        self.signal(Signal::KILL);
        // The child may have left its group.
        let _ = self.inner.kill();
        let status = self.inner.wait()?;
        self.is_reaped = true;
        if self.mark.take().is_some() {
            remove_segments_of(self.inner.id());
        }
        self.watchdog = None;
        Ok(status)
    }

    /// Whether there was anything to read within `timeout`.
    fn read(&mut self, timeout: Duration) -> io::Result<bool> {
        let Some(pipe) = &mut self.pipe else {
            return Ok(false);
        };
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        match poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&timeout)) {
            Ok(0) | Err(rustix::io::Errno::INTR) => return Ok(false),
            outcome => outcome?,
        };
        let mut chunk = [0; PIPE_BYTES];
        let length = pipe.read(&mut chunk)?;
        self.output.add(&chunk[..length]);
        self.pipe.take_if(|_| length == 0);
        Ok(length > 0)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.end(self.mark.as_ref().map_or(Duration::ZERO, |_| GRACE_ON_DROP));
    }
}

/// Keeps our descriptors and signal mask from the command's process, which gets `last_signal` when
/// the calling thread ends.
pub(super) fn detach(command: &mut Command, last_signal: Option<i32>) {
    // AFL++ sets no close-on-exec, and a child with its descriptors would hold its folder's lock.
    let inherited: Vec<i32> = numbered_entries("/proc/self/fd")
        .filter(|&descriptor| descriptor > 2)
        .collect();
    let parent = process::id() as libc::pid_t;
    let set_up = move || {
        // SAFETY: these calls are async-signal-safe and touch only the local signal set.
        unsafe {
            for &descriptor in &inherited {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            let mut none = mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
            libc::signal(libc::SIGTERM, libc::SIG_DFL);
            libc::prctl(libc::PR_SET_PDEATHSIG, last_signal.unwrap_or(0));
            // The parent may have died before that request.
            if libc::getppid() != parent {
                return Err(io::Error::from_raw_os_error(libc::ESRCH));
            }
        }
        Ok(())
    };
    // SAFETY: `set_up` neither allocates nor locks, as code between fork and exec must not.
    unsafe { command.pre_exec(set_up) };
}

/// afl-fuzz removes its System V segments only on an orderly exit.
fn remove_segments_of(pid: u32) {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap_or_default();
    for row in table.lines() {
        let columns: Vec<&str> = row.split_whitespace().collect();
        // Key 0 is `IPC_PRIVATE`, which spares named segments of an earlier process with this id.
        if let ["0", id, _mode, _size, creator, ..] = columns[..]
            && creator.parse() == Ok(pid)
            && let Ok(id) = id.parse()
        {
            // SAFETY: `IPC_RMID` ignores the pointer, and a segment in use lasts until it is detached.
            unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(script: &str) -> Child {
        let mut shell = super::super::command("sh", &std::env::vars_os().collect());
        let mut child = Child::spawn(shell.args(["-c", script]), Capture::Both).unwrap();
        let is_ready = |child: &Child| child.output.head().starts_with(b"ready");
        child.wait(&Cancel::default(), is_ready).unwrap();
        child
    }

    #[test]
    fn a_child_that_ignores_sigterm_is_killed_with_a_daemon_that_it_started() {
        let mut child = start("trap '' TERM; setsid sh -c 'echo ready; exec sleep 600' & wait");
        let status = child.end(Duration::from_millis(20)).unwrap();
        assert_eq!(status.signal(), Some(libc::SIGKILL));
        // The pipe ends only once `sleep` has gone too.
        assert_eq!(child.pipe.as_mut().unwrap().read(&mut [0]).unwrap(), 0);
    }

    #[test]
    fn a_cancelled_wait_leaves_the_child_running() {
        let (mut child, cancel) = (start("echo ready; exec sleep 600"), Cancel::default());
        cancel.cancel();
        assert_eq!(child.wait(&cancel.child(), |_| false).unwrap(), None);
        assert_eq!(child.try_wait().unwrap(), None);
    }

    #[test]
    fn a_flood_of_output_keeps_its_start_and_its_end() {
        let child = start("echo first; head -c 3000000 /dev/zero; echo last >&2");
        let text = child.output.text();
        assert!(text.starts_with("first\n") && text.ends_with("last\n"));
        assert!(
            text.contains("1951435 bytes are left out"),
            "{}",
            text.len()
        );
    }
}
