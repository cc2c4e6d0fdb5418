//! One run of a program, bounded in time, memory and output.
//!
//! `Supervised` needs a fork of all of fpctl for each start, which takes as long as a small
//! target's run. These processes start with `posix_spawn`.

use super::{Ending, Limits};
use fuzzpilot_base::cancel::Cancel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, kill_process_group, prlimit, waitid,
};
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

const TICK: Duration = Duration::from_millis(20);
/// In multiples of the time limit.
const MAX_WAITING: u32 = 10;
const KEPT_OUTPUT: usize = 64 << 10;

/// Dropping it kills its process group.
pub struct Process {
    child: Child,
    /// The end of what it wrote to standard error.
    pub stderr: Vec<u8>,
}

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let command = command.process_group(0);
        Ok(Self {
            child: command
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()?,
            stderr: Vec::new(),
        })
    }

    /// It still runs if the ending is not its own.
    pub fn wait(&mut self, limits: Limits, cancel: &Cancel) -> io::Result<Ending> {
        let began = Instant::now();
        let (mut next_check, mut nap) = (TICK, Duration::ZERO);
        loop {
            let has_read = self.read(TICK)?;
            let elapsed = began.elapsed();
            if has_read && elapsed < next_check {
                continue;
            }
            if let Some(ending) = self.ending()? {
                // What it forked may keep the pipe open, and full.
                self.signal(Signal::KILL);
                while self.read(Duration::ZERO)? && began.elapsed() < elapsed + TICK {}
                return Ok(ending);
            }
            if elapsed >= next_check {
                next_check = elapsed + TICK;
                if cancel.is_cancelled() {
                    return Ok(Ending::Interrupted);
                } else if resident_bytes(self.child.id()) >> 20 > limits.memory_mb {
                    return Ok(Ending::OutOfMemory);
                } else if self.has_had(limits.time, began) {
                    return Ok(Ending::TimedOut);
                }
                self.limit_processor_time();
            }
            // The pipe closes just before the process ends, unless the process closed it.
            if self.child.stderr.is_none() {
                thread::yield_now();
                thread::sleep(nap);
                nap = (nap * 2 + Duration::from_micros(5)).min(TICK);
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        // The group may be empty by now.
        let _ = kill_process_group(self.pid(), signal);
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// It is not reaped, so that its number cannot go to another process group.
    fn ending(&self) -> io::Result<Option<Ending>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(self.pid()), options)?;
        Ok(status.and_then(|status| {
            let exited = status.exit_status().map(Ending::Exited);
            exited.or(status.terminating_signal().map(Ending::Signalled))
        }))
    }

    /// Whether there was anything to read.
    fn read(&mut self, patience: Duration) -> io::Result<bool> {
        let Some(pipe) = &mut self.child.stderr else {
            return Ok(false);
        };
        let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
        match poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&patience)) {
            Ok(0) | Err(rustix::io::Errno::INTR) => return Ok(false),
            outcome => outcome?,
        };
        let mut chunk = [0; 16 << 10];
        let length = pipe.read(&mut chunk)?;
        if length == 0 {
            self.child.stderr = None;
        }
        self.stderr.extend(&chunk[..length]);
        if self.stderr.len() > 2 * KEPT_OUTPUT {
            self.stderr.drain(..self.stderr.len() - KEPT_OUTPUT);
        }
        Ok(length > 0)
    }

    /// Waiting for a free core does not count: a busy machine must not make a hang of a short run.
    fn has_had(&self, time: Duration, since: Instant) -> bool {
        let figures = fs::read_to_string(format!("/proc/{}/schedstat", self.child.id()));
        let nanos = (figures.ok()).and_then(|text| text.split(' ').nth(1)?.parse().ok());
        let waited = Duration::from_nanos(nanos.unwrap_or(0));
        since.elapsed() >= time + waited.min(time * MAX_WAITING)
    }

    /// Ends an endless loop an hour after fpctl itself was killed.
    fn limit_processor_time(&self) {
        let seconds = Some(3600);
        let limit = Rlimit {
            current: seconds,
            maximum: seconds,
        };
        let _ = prlimit(Some(self.pid()), Resource::Cpu, limit);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        // It may have left its group.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Of a process and its descendants.
fn resident_bytes(root: u32) -> u64 {
    let (mut waiting, mut pages) = (vec![root], 0);
    while let Some(pid) = waiting.pop() {
        let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}"));
        let (sizes, children) = (read("statm"), read(&format!("task/{pid}/children")));
        let resident = sizes.ok().and_then(|s| s.split(' ').nth(1)?.parse().ok());
        pages += resident.unwrap_or(0u64);
        let children = children.unwrap_or_default();
        waiting.extend(children.split(' ').flat_map(str::parse::<u32>));
    }
    pages * rustix::param::page_size() as u64
}
