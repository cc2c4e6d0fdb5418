//! Runs a build with a limit on its time and on the size of its log.

use crate::terminal::Interrupt;
use anyhow::{Context, Result};
use fuzzpilot_base::process::Supervised;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// Of a log's start, and as much again of its end.
const KEPT_BYTES: usize = 512 << 10;
const PIPE_BYTES: usize = 64 << 10;
const POLL: Duration = Duration::from_millis(10);
const GRACE: Duration = Duration::from_secs(2);

/// `None` if the time ran out or an interrupt came. Ends all that the command started.
pub fn run(
    mut command: Command,
    file: File,
    limit: Duration,
    interrupt: &Interrupt,
) -> Result<Option<ExitStatus>> {
    // `command` keeps the pipe open, so that it is ready only when it holds something.
    let (pipe, writer) = io::pipe()?;
    command.stdin(Stdio::null());
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = Supervised::spawn(&mut command).context("cannot start sh")?;
    let mut log = Log {
        pipe,
        file,
        bytes: 0,
        tail: VecDeque::new(),
    };
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < limit && !interrupt.has_come() {
        log.take_in(POLL)?;
    }
    let status = child.try_wait()?;
    // A shell passes no signal on. The group may be empty.
    let group = Pid::from_raw(child.id() as i32);
    let signal = |signal| group.map(|group| kill_process_group(group, signal));
    signal(Signal::TERM);
    child.end(GRACE)?;
    signal(Signal::KILL);
    log.take_in(Duration::ZERO)?;
    log.finish()?;
    Ok(status)
}

struct Log {
    pipe: PipeReader,
    file: File,
    bytes: usize,
    tail: VecDeque<u8>,
}

impl Log {
    fn take_in(&mut self, wait: Duration) -> Result<()> {
        let mut watched = [PollFd::new(&self.pipe, PollFlags::IN)];
        if poll(&mut watched, Some(&Timespec::try_from(wait)?)) != Ok(1) {
            return Ok(());
        }
        let mut buffer = [0; PIPE_BYTES];
        let length = self.pipe.read(&mut buffer)?;
        let room = KEPT_BYTES.saturating_sub(self.bytes);
        let (head, rest) = buffer[..length].split_at(room.min(length));
        self.file.write_all(head)?;
        self.tail.extend(rest);
        (self.tail).drain(..self.tail.len().saturating_sub(KEPT_BYTES));
        self.bytes += length;
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        let dropped = self.bytes.saturating_sub(2 * KEPT_BYTES);
        if dropped > 0 {
            writeln!(self.file, "\nfpctl: {dropped} bytes are left out here")?;
        }
        self.file.write_all(self.tail.make_contiguous())
    }
}
