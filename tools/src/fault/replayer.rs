//! Decides from one run's ending and reports whether it failed, and how.

use super::{Fault, Symbolizer, abort, gdb, sanitizer, signal};
use crate::Context;
use crate::exec::{Detector, Ending, Limits, Runner, UBSAN_EXIT_CODE};
use anyhow::{Result, bail};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::text::shortened;
use fuzzpilot_campaign::target::Target;
use humantime::format_duration;
use signal_hook::consts::SIGKILL;

/// How a sanitizer says that it cannot start on this machine.
const FAILED_STARTS: [&str; 3] = [
    "Shadow memory range interleaves",
    "ReserveShadowMemoryRange failed",
    "FATAL: ",
];

/// Whether one run of the target failed, and how.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// With the exit code.
    Passed(i32),
    Failed(Box<Fault>),
    Interrupted,
}

/// Runs inputs, and turns each ending and its reports into a [`Fault`].
pub struct Replayer<'a> {
    pub runner: Runner,
    symbolizer: &'a Symbolizer,
    pub last_ending: Ending,
}

impl<'a> Replayer<'a> {
    pub fn new(
        target: &Target,
        limits: Limits,
        symbolizer: &'a Symbolizer,
        context: &Context,
    ) -> Result<Self> {
        Ok(Self {
            runner: Runner::new(target, limits, context)?,
            symbolizer,
            last_ending: Ending::Interrupted,
        })
    }

    /// A fault that came without a whole stack takes a second run, in gdb.
    pub fn run(&mut self, input: &[u8], cancel: &Cancel) -> Result<Outcome> {
        match self.run_once(input, true, cancel)? {
            Outcome::Failed(fault) if fault.needs_gdb() => self.locate(&fault, input, cancel),
            outcome => Ok(outcome),
        }
    }

    /// Runs without gdb, so a hang has no stack. Without the probe, neither has a bare signal.
    pub fn run_once(&mut self, input: &[u8], has_probe: bool, cancel: &Cancel) -> Result<Outcome> {
        let ending = self.runner.run(input, has_probe, cancel)?;
        self.last_ending = ending;
        let Limits { time, memory_mb } = self.runner.limits;
        let stackless = |detector, kind: &str, message| Fault {
            kind: kind.into(),
            detector,
            message,
            ..Fault::default()
        };
        let limit = |kind, message| stackless(Detector::Limit, kind, message);
        let reported = self.reported()?;
        let is_mild = |fault: &Fault| fault.detector == Detector::Ubsan && !fault.is_signal();
        let mut fault = match (ending, reported) {
            (Ending::Interrupted, _) => return Ok(Outcome::Interrupted),
            (Ending::OutOfMemory, reported) => Fault {
                stack: reported.map(|fault| fault.stack).unwrap_or_default(),
                ..limit("out-of-memory", format!("More than {memory_mb} MB in use"))
            },
            (Ending::TimedOut, reported) if reported.as_ref().is_none_or(is_mild) => {
                limit("hang", format!("No end within {}", format_duration(time)))
            }
            (_, Some(mut fault)) => {
                let has_exited = matches!(ending, Ending::Exited(code) if code != UBSAN_EXIT_CODE);
                fault.is_survived =
                    fault.detector == Detector::Lsan || is_mild(&fault) && has_exited;
                fault
            }
            (Ending::Signalled(number), None) => signal::named(number),
            (Ending::Exited(code), None) if self.runner.target.is_crash_code(code) => {
                let words = self.last_words();
                let message = format!("Exit code {code}, a crash by AFL_CRASH_EXITCODE. {words}");
                stackless(Detector::ExitCode, "crash-exit-code", message)
            }
            (Ending::Exited(code), None) => return Ok(Outcome::Passed(code)),
            (Ending::TimedOut, None) => unreachable!("handled as a hang"),
        };
        abort::explain(
            &mut fault,
            &self.runner.log,
            &self.runner.stderr,
            self.symbolizer,
        )?;
        if ending == Ending::Exited(0) && !fault.is_survived && fault.detector != Detector::ExitCode
        {
            let note = "The target still exits with 0, so this may be in a child process.";
            fault.message = format!("{note} {}", fault.message);
        }
        fault.message = shortened(&fault.message, sanitizer::MAX_MESSAGE_CHARS);
        Ok(Outcome::Failed(Box::new(fault)))
    }

    /// Adds the stack that gdb sees to a fault from [`Self::run_once`].
    pub fn locate(&mut self, fault: &Fault, input: &[u8], cancel: &Cancel) -> Result<Outcome> {
        let mut fault = fault.clone();
        if fault.kind == "hang" {
            fault.stack = gdb::hang_stack(&mut self.runner, input, self.symbolizer, cancel)?;
        } else if fault.detector != Detector::Limit && fault.kind != signal::named(SIGKILL).kind {
            let stops_at_exit = fault.detector == Detector::ExitCode;
            let report = gdb::signal_report(&mut self.runner, input, stops_at_exit, cancel)?;
            // An interrupt is what gdb reports if the signal did not come again.
            let seen = signal::parse(&report, self.symbolizer)?.filter(|f| f.kind != "SIGINT");
            match seen {
                Some(seen) if fault.detector == Detector::Signal && seen.kind != "SIGABRT" => {
                    // Only the probe learns the direction.
                    let access = seen.access.or(fault.access);
                    fault = Fault { access, ..seen };
                }
                Some(seen) => fault.stack = seen.stack,
                None => {}
            }
        }
        Ok(match cancel.is_cancelled() {
            true => Outcome::Interrupted,
            false => Outcome::Failed(Box::new(fault)),
        })
    }

    /// The last line of the latest run's standard error, or else of a sanitizer's log.
    pub fn last_words(&self) -> &str {
        let lines = self.runner.log.lines().chain(self.runner.stderr.lines());
        (lines.rev().find(|line| !line.trim().is_empty())).unwrap_or_default()
    }

    /// The fault in the latest run's log. Standard error is not trusted, as the target writes there.
    fn reported(&self) -> Result<Option<Fault>> {
        let (log, stderr) = (&self.runner.log, &self.runner.stderr);
        let mut warnings = sanitizer::warnings(log, stderr, self.symbolizer)?;
        let fatal =
            signal::parse(log, self.symbolizer)?.or(sanitizer::parse(log, self.symbolizer)?);
        if let Some(mut fatal) = fatal {
            if fatal.detector == Detector::Lsan {
                fatal.later.extend(warnings);
            } else if let Some(mut warning) = warnings.pop().filter(|w| is_warning_of(w, &fatal)) {
                (warning.access, warning.address) = (fatal.access, fatal.address);
                fatal = warning;
            }
            return Ok(Some(fatal));
        }
        if !warnings.is_empty() {
            let later = warnings.split_off(1);
            return Ok(warnings.pop().map(|first| Fault { later, ..first }));
        }
        if log.lines().any(sanitizer::is_frame) {
            let header = sanitizer::libfuzzer_header(stderr);
            let header = header.unwrap_or("ERROR: AddressSanitizer: failed-check");
            let stack = &log[log.find("    #").unwrap_or(0)..];
            return sanitizer::parse(&format!("{header}\n{stack}"), self.symbolizer);
        }
        let is_refusal = |line: &&str| FAILED_STARTS.iter().any(|words| line.contains(words));
        if let Some(line) = log.lines().find(is_refusal) {
            bail!("the target's sanitizer cannot start: {line}");
        }
        Ok(None)
    }
}

/// UBSan names a division by zero, and then lets it happen.
fn is_warning_of(warning: &Fault, fatal: &Fault) -> bool {
    let place = |fault: &Fault| fault.stack.first().map(|top| (top.name(), top.line));
    fatal.is_signal() && place(warning) == place(fatal)
}
