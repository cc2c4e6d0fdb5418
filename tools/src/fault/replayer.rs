//! Decides from one run's ending and reports whether it failed, and how.

use super::{Fault, Symbolizer, gdb, sanitizer, signal};
use crate::Context;
use crate::exec::{Detector, Ending, HALTED, Limits, Runner};
use anyhow::{Result, bail};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::text::shortened;
use fuzzpilot_campaign::target::Target;
use signal_hook::consts::SIGKILL;
use std::time::Duration;

/// How a sanitizer says that it cannot start on this machine.
const FAILED_STARTS: [&str; 3] = [
    "Shadow memory range interleaves",
    "ReserveShadowMemoryRange failed",
    "FATAL: ",
];

#[derive(Clone, Debug)]
pub enum Outcome {
    /// With the exit code.
    Passed(i32),
    Failed(Box<Fault>),
    Interrupted,
}

/// Runs inputs, and turns each ending and its reports into a [`Fault`].
pub struct Replayer<'a> {
    runner: Runner,
    symbolizer: &'a Symbolizer,
    last_ending: Ending,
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
        match self.run_once(input, cancel)? {
            Outcome::Failed(fault) if fault.needs_gdb() => self.locate(&fault, input, cancel),
            outcome => Ok(outcome),
        }
    }

    /// Without gdb, so a hang or a bare signal may have no stack.
    pub fn run_once(&mut self, input: &[u8], cancel: &Cancel) -> Result<Outcome> {
        let ending = self.runner.run(input, true, cancel)?;
        self.judge(ending)
    }

    /// A bare signal then has no stack.
    pub fn run_without_probe(&mut self, input: &[u8], cancel: &Cancel) -> Result<Outcome> {
        let ending = self.runner.run(input, false, cancel)?;
        self.judge(ending)
    }

    pub fn last_ending(&self) -> Ending {
        self.last_ending
    }

    fn judge(&mut self, ending: Ending) -> Result<Outcome> {
        self.last_ending = ending;
        let Limits { time, memory_mb } = self.runner.limits;
        let limit = |kind: &str, message: String| Fault {
            kind: kind.into(),
            detector: Detector::Limit,
            message,
            ..Fault::default()
        };
        let crash_exit_code = self.runner.target.crash_exit_code.map(i32::from);
        let reported = self.reported()?;
        let is_mild = |fault: &Fault| fault.detector == Detector::Ubsan && !fault.is_signal();
        let mut fault = match (ending, reported) {
            (Ending::Interrupted, _) => return Ok(Outcome::Interrupted),
            (Ending::OutOfMemory, reported) => Fault {
                stack: reported.map(|fault| fault.stack).unwrap_or_default(),
                ..limit("out-of-memory", format!("More than {memory_mb} MB in use"))
            },
            (Ending::TimedOut, reported) if reported.as_ref().is_none_or(is_mild) => limit(
                "hang",
                format!("No end within {}", humantime::format_duration(time)),
            ),
            (_, Some(fault)) => Fault {
                is_survived: fault.detector == Detector::Lsan
                    || is_mild(&fault) && matches!(ending, Ending::Exited(code) if code != HALTED),
                ..fault
            },
            (Ending::Signalled(number), None) => signal::named(number),
            (Ending::Exited(code), None) if Some(code) == crash_exit_code => Fault {
                kind: "crash-exit-code".into(),
                detector: Detector::ExitCode,
                message: format!(
                    "Exit code {code}, a crash by AFL_CRASH_EXITCODE. {}",
                    self.last_words()
                ),
                ..Fault::default()
            },
            (Ending::Exited(code), None) => return Ok(Outcome::Passed(code)),
            (Ending::TimedOut, None) => unreachable!("handled as a hang"),
        };
        signal::explain_abort(&mut fault, &self.runner.stderr);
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

    /// gdb's view of a fatal signal, with the values of arguments.
    pub fn backtrace(&mut self, input: &[u8], cancel: &Cancel) -> Result<Option<String>> {
        gdb::backtrace(&mut self.runner, input, cancel)
    }

    /// Returns the limit before.
    pub fn set_time_limit(&mut self, time: Duration) -> Duration {
        std::mem::replace(&mut self.runner.limits.time, time)
    }

    /// The last line of the latest run's standard error.
    pub fn last_words(&self) -> &str {
        (self.runner.stderr.lines().last()).unwrap_or_default()
    }

    /// Only the log is believed without proof: anything may be on standard error.
    fn reported(&self) -> Result<Option<Fault>> {
        let (log, stderr) = (&self.runner.log, &self.runner.stderr);
        let mut warnings = sanitizer::warnings(log, stderr, self.symbolizer)?;
        let fatal =
            signal::parse(log, self.symbolizer)?.or(sanitizer::parse(log, self.symbolizer)?);
        if let Some(fatal) = fatal {
            if fatal.detector == Detector::Lsan {
                return Ok(Some(Fault {
                    later: warnings,
                    ..fatal
                }));
            }
            return Ok(Some(
                match warnings.pop().filter(|w| foretells(w, &fatal)) {
                    Some(warning) => Fault {
                        access: fatal.access,
                        address: fatal.address,
                        ..warning
                    },
                    None => fatal,
                },
            ));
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
fn foretells(warning: &Fault, fatal: &Fault) -> bool {
    let place = |fault: &Fault| fault.stack.first().map(|top| (top.name(), top.line));
    fatal.is_signal() && place(warning) == place(fatal)
}
