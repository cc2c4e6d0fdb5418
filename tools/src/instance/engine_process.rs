//! An engine's running process, and the lines that it prints.

use crate::engines::afl::diagnosis;
use crate::{Context, Event};
use anyhow::{Context as _, Result};
use fuzzpilot_base::process::{Capture, Child};
use fuzzpilot_base::text::{printable, shortened, without_colours};
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

const MAX_LINE_BYTES: u64 = 4096;
/// With this many unread, the engine has to wait.
const MAX_WAITING_LINES: usize = 1 << 14;
const KEPT_LINES: usize = 20;
const MAX_QUOTED_CHARS: usize = 200;
const GRACE: Duration = Duration::from_secs(3);
/// A descendant that has escaped may keep the pipe open.
const MAX_OUTPUT_WAIT: Duration = Duration::from_millis(200);

/// Dropping it ends the engine and the target.
pub struct EngineProcess {
    child: Child,
    lines: Receiver<String>,
    last_lines: VecDeque<String>,
    status: Option<ExitStatus>,
}

impl EngineProcess {
    pub fn start(mut command: Command) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let child = Child::spawn(&mut command, Capture::Nothing)
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let (sender, lines) = mpsc::sync_channel(MAX_WAITING_LINES);
        thread::Builder::new().spawn(move || {
            let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
            while let Ok(1..) = (&mut reader)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                && sender
                    .send(String::from_utf8_lossy(&line).trim_end().to_owned())
                    .is_ok()
            {
                line.clear();
            }
        })?;
        Ok(Self {
            child,
            lines,
            last_lines: VecDeque::new(),
            status: None,
        })
    }

    /// Hands each new line to `take`, and logs those for which that returns false.
    pub fn read(&mut self, context: &Context, mut take: impl FnMut(&str) -> bool) {
        let patience = self.status.map_or(Duration::ZERO, |_| MAX_OUTPUT_WAIT);
        let lines = std::iter::from_fn(|| self.lines.recv_timeout(patience).ok());
        for line in lines.take(MAX_WAITING_LINES) {
            let line = without_colours(&line);
            if !take(&line) && !line.is_empty() {
                (context.listener)(Event::Log(&line));
                self.last_lines.push_back(line);
                if self.last_lines.len() > KEPT_LINES {
                    self.last_lines.pop_front();
                }
            }
        }
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Ends it if need be. [`Self::read`] then gives all the lines that are left.
    pub fn end(&mut self) -> Result<ExitStatus> {
        Ok(*self.status.insert(self.child.end(GRACE)?))
    }

    /// Why it has ended, as far as its last lines tell.
    pub fn last_words(&self) -> String {
        let lines = Vec::from_iter(self.last_lines.iter().cloned());
        let is_error =
            |line: &&String| ["ERROR", "][F]", "][E]"].iter().any(|it| line.contains(it));
        diagnosis::cause_in(&lines.join("\n")).unwrap_or_else(|| {
            let line = lines.iter().rfind(is_error).or(lines.last());
            let line = line.map_or("it printed nothing", String::as_str);
            printable(&shortened(line, MAX_QUOTED_CHARS))
        })
    }
}
