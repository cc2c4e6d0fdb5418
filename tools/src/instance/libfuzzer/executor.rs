//! The libFuzzer process that has us as its custom mutator: it runs what we send, and nothing else.

use super::harness::{Harness, Hook, connect};
use crate::instance::folder::Fault;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::cancel::{Cancel, POLL_INTERVAL};
use fuzzpilot_base::process::{Capture, Child, Signal};
use fuzzpilot_engine::MAX_INPUT;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// It has no corpus, and writes no file. We time each run, and the hook catches the signals.
const FLAGS: &str = "-verbosity=0 -close_fd_mask=3 -exact_artifact_path=/dev/null -runs=-1 \
    -max_total_time=0 -timeout=0 -report_slow_units=1000000 -len_control=0 -cross_over=0 -only_ascii=0 \
    -entropic=0 -use_value_profile=0 -use_cmp=0 -reduce_inputs=0 -detect_leaks=0 -handle_segv=0 \
    -handle_bus=0 -handle_abrt=0 -handle_ill=0 -handle_fpe=0";
const MAX_START_TIME: Duration = Duration::from_secs(120);
/// How long a run that is past its limit may take to send its counters.
const ABORT_TIME: Duration = Duration::from_millis(100);
/// The first byte of a report on a run that came to its end. `hook.c` has the same number.
const FINISHED: u8 = 0;

/// Starts the harness again whenever a run has ended it.
pub struct Executor<'a> {
    harness: &'a Harness,
    process: Option<(Child, UnixStream)>,
    /// The longest input that the harness takes.
    pub max_len: usize,
    /// One byte for the outcome, and then the last run's counters.
    report: Vec<u8>,
    message: Vec<u8>,
}

impl<'a> Executor<'a> {
    pub fn start(harness: &'a Harness, cancel: &Cancel) -> Result<Self> {
        let mut executor = Self {
            harness,
            process: None,
            max_len: 0,
            report: Vec::new(),
            message: Vec::new(),
        };
        executor.process = Some(executor.spawn(cancel)?);
        Ok(executor)
    }

    /// The last run's counters, which are all zero if it ended without telling them.
    pub fn trace(&mut self) -> &mut [u8] {
        &mut self.report[1..]
    }

    /// `input` must not be empty, and is cut to [`Self::max_len`].
    pub fn run(&mut self, input: &[u8], limit: Duration, cancel: &Cancel) -> Result<Option<Fault>> {
        let (child, mut socket) = match self.process.take() {
            Some(process) => process,
            None => self.spawn(cancel)?,
        };
        let input = &input[..input.len().min(self.max_len)];
        self.message.clear();
        self.message.extend((input.len() as u32).to_ne_bytes());
        self.message.extend(input);
        let sent = socket.write_all(&self.message);
        let fault = match sent.and_then(|()| receive(&mut socket, &mut self.report, limit, cancel))
        {
            Ok(()) if self.report[0] == FINISHED => {
                self.process = Some((child, socket));
                return Ok(None);
            }
            Ok(()) => return Ok(Some(Fault::Crash)),
            Err(cause) if cause.kind() == ErrorKind::TimedOut => Fault::Hang,
            Err(_) => Fault::Crash,
        };
        cancel.check()?;
        child.signal(Signal::ABORT);
        if receive(&mut socket, &mut self.report, ABORT_TIME, cancel).is_err() {
            self.report.fill(0);
        }
        Ok(Some(fault))
    }

    fn spawn(&mut self, cancel: &Cancel) -> Result<(Child, UnixStream)> {
        let flags = Vec::from_iter(FLAGS.split_whitespace().map(String::from));
        let longest = [format!("-max_len={MAX_INPUT}")];
        let mut command = self.harness.command(Some(Hook::Mutator), &longest, &flags);
        let mut socket = connect(&mut command)?;
        let child = Child::spawn_quickly(&mut command, Capture::Nothing)
            .with_context(|| format!("{:?} cannot be started", command.get_program()))?;
        socket.set_read_timeout(Some(POLL_INTERVAL))?;
        let mut greeting = [[0; 4]; 2];
        if receive(
            &mut socket,
            greeting.as_flattened_mut(),
            MAX_START_TIME,
            cancel,
        )
        .is_err()
        {
            bail!("the harness does not get past its start, an empty input and a line break");
        }
        let [counters, max_len] = greeting.map(|bytes| u32::from_ne_bytes(bytes) as usize);
        ensure!(
            counters > 0,
            "the harness has no counters: compile it with -fsanitize=fuzzer"
        );
        ensure!(
            self.report.is_empty() || self.report.len() == 1 + counters,
            "the harness has been rebuilt"
        );
        self.report.resize(1 + counters, 0);
        self.max_len = max_len.min(MAX_INPUT);
        Ok((child, socket))
    }
}

/// Fills `buffer`. Fails with `TimedOut` if nothing has come within `limit`, or once cancelled.
pub fn receive(
    socket: &mut UnixStream,
    buffer: &mut [u8],
    limit: Duration,
    cancel: &Cancel,
) -> io::Result<()> {
    let (began, mut filled) = (Instant::now(), 0);
    while filled < buffer.len() {
        match socket.read(&mut buffer[filled..]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(bytes) => filled += bytes,
            Err(cause)
                if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                if cancel.is_cancelled() || filled == 0 && began.elapsed() >= limit {
                    return Err(ErrorKind::TimedOut.into());
                }
            }
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}
