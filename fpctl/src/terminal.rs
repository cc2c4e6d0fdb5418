//! Runs a step at the terminal: its warnings and progress go to stderr, and signals cancel it.

use crate::output::warn;
use anyhow::Result;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::text::{compact, counted, duration, printable};
use fuzzpilot_tools::{Context, Event, Fuzzing, report};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const BAR: &str = "[{bar:30}] {pos}/{len} {elapsed} {wide_msg}";
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);
/// A campaign's figures take time to read.
const FIGURES_INTERVAL: Duration = Duration::from_secs(2);
/// Between lines of progress where stderr is no terminal.
const TASK_LOG_INTERVAL: Duration = Duration::from_secs(10);
const FUZZING_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// The caller of a step.
pub struct Terminal {
    pub context: Context,
    bar: ProgressBar,
}

/// Shows a step's events.
struct Display {
    bar: ProgressBar,
    /// Whether a log gets lines of progress too.
    is_logged: bool,
    last_shown: Mutex<Instant>,
}

impl Terminal {
    /// Signals end the process as usual, which suits a step that starts no program.
    pub fn plain() -> Self {
        Self::new(false)
    }

    /// Ctrl-C, SIGTERM and SIGHUP cancel the step, so that it can end its children first.
    pub fn cancellable() -> io::Result<Self> {
        Self::plain().catch_signals(|| false)
    }

    /// `is_logged` asks for occasional lines of progress where stderr is no terminal.
    pub fn new(is_logged: bool) -> Self {
        let bar = ProgressBar::no_length();
        let display = Display {
            bar: bar.clone(),
            is_logged,
            last_shown: Mutex::new(Instant::now()),
        };
        let listener = Arc::new(move |event: Event| display.show(event));
        Self {
            context: Context {
                environment: env::vars_os().collect(),
                cancel: Cancel::default(),
                listener,
            },
            bar,
        }
    }

    /// `takes_ctrl_c` may deal with a Ctrl-C itself, which then does not cancel the step.
    pub fn catch_signals(
        self,
        takes_ctrl_c: impl Fn() -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let (mut signals, cancel) = (
            Signals::new(ending_signals().chain([SIGINT]))?,
            self.context.cancel.clone(),
        );
        thread::spawn(move || {
            let uncaught = signals
                .forever()
                .filter(|&signal| signal != SIGINT || !takes_ctrl_c());
            uncaught.for_each(|_| cancel.cancel());
        });
        Ok(self)
    }

    /// Any error of a cancelled step is [`Cancelled`], whatever it failed on as it stopped.
    pub fn run<R: ?Sized, T>(
        &self,
        step: impl FnOnce(&R, &Context) -> Result<T>,
        request: &R,
    ) -> Result<T> {
        let outcome = step(request, &self.context);
        self.bar.finish_and_clear();
        outcome.map_err(|error| {
            self.context
                .cancel
                .check()
                .map_or_else(Into::into, |()| error)
        })
    }
}

impl Display {
    fn show(&self, event: Event) {
        let is_log = self.bar.is_hidden();
        match event {
            Event::Warning(message) => self.bar.suspend(|| warn(message)),
            Event::Progress { task, done, total } if !is_log => {
                self.draw(BAR, printable(task));
                self.bar.set_length(total as u64);
                self.bar.set_position(done as u64);
            }
            Event::Progress { task, done, total }
                if self.is_logged && self.is_due(TASK_LOG_INTERVAL) =>
            {
                warn(&format!("{task}: {done} of {total}"));
            }
            Event::Fuzzing(now) if !is_log && self.is_due(FIGURES_INTERVAL) => {
                self.draw("{wide_msg}", describe(&now))
            }
            Event::Fuzzing(now) if is_log && self.is_due(FUZZING_LOG_INTERVAL) => {
                // A closed stderr must not end the campaign.
                let _ = writeln!(io::stderr(), "{}", describe(&now));
            }
            _ => {}
        }
    }

    fn draw(&self, template: &str, message: String) {
        if self.bar.message() != message {
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            self.bar.set_style(style.progress_chars("=> "));
            self.bar.set_message(message);
            self.bar.enable_steady_tick(REDRAW_INTERVAL);
        }
    }

    fn is_due(&self, interval: Duration) -> bool {
        let mut last_shown = self
            .last_shown
            .lock()
            .expect("nothing panics under this lock");
        let is_due = last_shown.elapsed() >= interval;
        if is_due {
            *last_shown = Instant::now();
        }
        is_due
    }
}

fn describe(now: &Fuzzing) -> String {
    let totals = report::read_overview(now.folder)
        .map(|overview| overview.totals)
        .unwrap_or_default();
    let figures = match totals.execs_per_sec {
        0.0 => "waiting for the first figures".into(),
        speed => format!(
            "{}, {} execs/s, {}, {} by FuzzPilot",
            counted(totals.edges, "edge", "edges"),
            compact(speed),
            counted(totals.crashes, "crash", "crashes"),
            counted(totals.our_finds, "find", "finds")
        ),
    };
    let limit = now.time_limit.map_or(String::new(), |time| {
        format!(" of {}", duration(time.as_secs_f64()))
    });
    format!(
        "{}{limit}, {}/{} fuzzing: {figures}",
        duration(now.elapsed.as_secs_f64()),
        now.fuzzing,
        now.instances
    )
}

/// SIGTERM, and SIGHUP unless `nohup` has us ignore it.
fn ending_signals() -> impl Iterator<Item = i32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = (status.lines().find_map(|line| line.strip_prefix("SigIgn:")))
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    let heeds_hangup = ignored.unwrap_or(0) >> (SIGHUP - 1) & 1 == 0;
    heeds_hangup.then_some(SIGHUP).into_iter().chain([SIGTERM])
}
