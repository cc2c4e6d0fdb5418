//! A child process that inherits nothing by accident and cannot outlive us.

use std::fs;
use std::io;
use std::mem::zeroed;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{ptr, thread};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
const GRACE_ON_DROP: Duration = Duration::from_millis(500);

pub struct Supervised {
    child: Child,
    status: Option<ExitStatus>,
}

impl Supervised {
    /// The child gets a process group of its own, and SIGTERM when the calling thread ends.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // AFL++ sets no close-on-exec, and a child with its descriptors would hold its folder's lock.
        let inherited: Vec<i32> = numbered_entries("/proc/self/fd")
            .filter(|&descriptor| descriptor > 2)
            .collect();
        let parent = std::process::id() as libc::pid_t;
        let set_up = move || {
            // SAFETY: these calls are async-signal-safe and touch only the local signal set.
            unsafe {
                for &descriptor in &inherited {
                    libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
                }
                let mut none = zeroed();
                libc::sigemptyset(&mut none);
                libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
                libc::signal(libc::SIGTERM, libc::SIG_DFL);
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
                // The parent may have died before that request.
                if libc::getppid() != parent {
                    return Err(io::Error::from_raw_os_error(libc::ESRCH));
                }
            }
            Ok(())
        };
        // SAFETY: `set_up` neither allocates nor locks, as code between fork and exec must not.
        let child = unsafe { command.process_group(0).pre_exec(set_up) }.spawn()?;
        Ok(Self {
            child,
            status: None,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            self.status = self.child.try_wait()?;
            if self.status.is_some() {
                remove_segments_of(self.id());
            }
        }
        Ok(self.status)
    }

    /// Sends SIGTERM, on which afl-fuzz ends its target and writes its figures.
    pub fn interrupt(&mut self) {
        if self.status.is_none() {
            send(self.id() as i32, libc::SIGTERM);
        }
    }

    /// Sends SIGTERM, and after `grace` SIGKILL to the whole group.
    pub fn end(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        self.interrupt();
        let deadline = Instant::now() + grace;
        loop {
            if let Some(status) = self.try_wait()? {
                return Ok(status);
            }
            if Instant::now() >= deadline {
                send(-(self.id() as i32), libc::SIGKILL);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        let _ = self.end(GRACE_ON_DROP);
    }
}

/// Kills every process whose environment holds `setting`, a `NAME=value` that only our child
/// was given. A fork server leaves its parent's group, so nothing else finds it once afl-fuzz is dead.
pub fn kill_marked(setting: &[u8]) {
    for pid in numbered_entries("/proc") {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        if environment.split(|&byte| byte == 0).any(|s| s == setting) {
            send(pid, libc::SIGKILL);
        }
    }
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn send(pid: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, signal) };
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
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;

    #[test]
    fn a_child_that_ignores_sigterm_is_killed_with_its_group() {
        let (mut output, writer) = io::pipe().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' TERM; echo; sleep 600 & wait"]);
        let mut child = Supervised::spawn(command.stdout(writer)).unwrap();
        drop(command);
        output.read_exact(&mut [0]).unwrap();
        let status = child.end(Duration::from_millis(20)).unwrap();
        assert_eq!(status.signal(), Some(libc::SIGKILL));
        // The pipe ends only once `sleep` has gone too.
        assert_eq!(output.read(&mut [0]).unwrap(), 0);
    }
}
