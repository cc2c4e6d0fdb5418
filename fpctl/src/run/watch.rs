//! Runs instances in the foreground until the campaign ends, showing its progress.

use super::closing::Closing;
use super::fleet::Fleet;
use super::folder::Folder;
use super::limits::{Clock, Ending, Limits};
use super::mark::Mark;
use super::outcome::Run;
use crate::launch::{Instance, Launch};
use crate::terminal::{self, Interrupt};
use anyhow::Result;
use fuzzpilot_base::text::{compact, counted, duration};
use fuzzpilot_campaign::overview::Overview;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
const REDRAW_INTERVAL: Duration = Duration::from_secs(2);
/// Between progress lines where stderr is no terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub fn watch(
    launch: &Launch,
    folder: &Folder,
    instances: Vec<Instance>,
    limits: Limits,
    closing: Option<&mut Closing>,
) -> Result<Run> {
    let interrupt = Interrupt::catch()?;
    if instances.iter().any(|instance| !instance.is_resumed)
        && let Some(warning) = launch.unread_input_warning(&interrupt)
    {
        terminal::warn(&warning);
    }
    let count = instances.len();
    let mut mark = Mark::leave(folder, &instances[0].name)?;
    let mut fleet = Fleet::new(launch, folder, instances);
    let mut progress = Progress::new();
    let bar = progress.bar.clone();
    let tell = |message: &str| bar.suspend(|| terminal::warn(message));
    let mut clock: Option<Clock> = None;
    let ending = loop {
        mark.keep_fresh();
        if interrupt.has_come() {
            break Ok(Ending::Interrupt);
        }
        if let Err(error) = fleet.tend(&tell) {
            break Err(error);
        }
        if fleet.has_ended() {
            break Ok(Ending::Instances);
        }
        if clock.is_none() && fleet.fuzzing() > 0 {
            clock = Some(Clock::start(limits, folder));
        }
        if let Some(clock) = &mut clock {
            if let Some(ending) = clock.ending(folder) {
                break Ok(ending);
            }
            progress.show(|| {
                let limit = limits
                    .time
                    .map(|time| format!(" of {}", duration(time.as_secs_f64())));
                format!(
                    "{}{}, {}/{count} fuzzing: {}",
                    duration(clock.elapsed().as_secs_f64()),
                    limit.unwrap_or_default(),
                    fleet.fuzzing(),
                    figures(folder)
                )
            });
        }
        thread::sleep(TICK);
    };
    if let (Ok(ending), Some(closing)) = (&ending, closing) {
        closing.begin(*ending).into_iter().for_each(tell);
    }
    let elapsed = clock.map_or(Duration::ZERO, |clock| clock.elapsed());
    bar.set_message("stopping");
    let stopped = fleet.stop(&tell).and(mark.remove());
    bar.finish_and_clear();
    if ending.is_err() {
        fleet.forget_false_starts()?;
    }
    Ok(Run {
        ended_by: ending.and_then(|ending| stopped.map(|()| ending))?,
        seconds: elapsed.as_secs_f64(),
        instances: count,
        restarts: fleet.restarts(),
        given_up: fleet.given_up(),
    })
}

fn figures(folder: &Folder) -> String {
    let totals = Overview::read(&folder.0)
        .map(|overview| overview.totals)
        .unwrap_or_default();
    if totals.execs_per_sec == 0.0 {
        return "waiting for the first figures".into();
    }
    format!(
        "{}, {} execs/s, {}, {} by FuzzPilot",
        counted(totals.edges, "edge", "edges"),
        compact(totals.execs_per_sec),
        counted(totals.crashes, "crash", "crashes"),
        counted(totals.our_finds, "find", "finds")
    )
}

struct Progress {
    bar: ProgressBar,
    last_shown: Instant,
}

impl Progress {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new_spinner().with_style(style);
        bar.set_message("running the seeds");
        Self {
            bar,
            last_shown: Instant::now(),
        }
    }

    fn show(&mut self, line: impl FnOnce() -> String) {
        let is_logged = self.bar.is_hidden();
        if self.last_shown.elapsed()
            < if is_logged {
                LOG_INTERVAL
            } else {
                REDRAW_INTERVAL
            }
        {
            return;
        }
        if is_logged {
            // A closed stderr must not end the campaign.
            let _ = writeln!(io::stderr(), "{}", line());
        } else {
            self.bar.set_message(line());
        }
        self.last_shown = Instant::now();
    }
}
