//! Whether a campaign runs and why not, and what its user should do next.

use crate::fleet::{Folder, Heartbeat};
use crate::lock;
use fuzzpilot_base::text::{counted, duration};
use fuzzpilot_campaign::afl::setup::Setup;
use fuzzpilot_campaign::afl::stats;
use fuzzpilot_campaign::overview::{Instance, Overview, State, now};
use serde::Serialize;
use std::ffi::OsStr;

/// A plateau is a stall once it has lasted this long, and for a quarter of the campaign.
const MIN_STALL_SEC: f64 = 600.0;

/// The state of a campaign, a launch or a comparison. Those that most need attention come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Dead,
    Damaged,
    Stalled,
    Running,
    Starting,
    /// It wrote lately, but this machine shows no process of it.
    Unseen,
    Finished,
    Missing,
}

impl Health {
    pub fn is_alive(self) -> bool {
        matches!(
            self,
            Self::Stalled | Self::Running | Self::Starting | Self::Unseen
        )
    }

    pub fn because(self, reason: impl Into<String>) -> Condition {
        Condition {
            health: self,
            reason: reason.into(),
        }
    }
}

/// A state with its cause, as a sentence.
#[derive(Clone, Debug, Serialize)]
pub struct Condition {
    pub health: Health,
    pub reason: String,
}

/// What is most worth doing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NextStep {
    Triage,
    Resume,
    ReadBugs,
    MeasureCoverage,
    ReadBlockers,
    ReadLogs,
    Nothing,
}

impl Condition {
    pub fn of(overview: &Overview) -> Self {
        let (instances, totals) = (&overview.instances, &overview.totals);
        let count =
            |test: &dyn Fn(&Instance) -> bool| instances.iter().filter(|it| test(it)).count();
        let is_over = |it: &Instance| match it.state {
            State::Recent | State::Stopped => {
                !it.has_fuzzpilot && (it.has_reached_limit() || has_cleaned_up(it))
            }
            state => state == State::Finished,
        };
        // In a sandbox, afl-fuzz writes down a process id that means nothing here.
        let is_running = |it: &Instance| match it.state {
            State::Recent => it.stats.is_some() && lock::holder(&it.folder).is_some(),
            state => state == State::Running,
        };
        let (running, recent, over) = (
            count(&is_running),
            count(&|it| it.state == State::Recent && !is_running(it) && !is_over(it)),
            count(&is_over),
        );
        let lost = count(&|it| it.state == State::Stopped && !is_over(it));
        let is_held = || {
            (instances
                .iter()
                .map(|it| &it.folder)
                .chain([&overview.folder]))
            .any(|it| lock::holder(it).is_some())
        };
        let silence = duration(now() - totals.updated_ts);
        let stall =
            (totals.plateau_sec).filter(|&it| it >= MIN_STALL_SEC.max(totals.elapsed_sec / 4.0));
        let losses = match lost {
            0 => String::new(),
            _ => format!(" {lost} of its {} instances died.", instances.len()),
        };
        if running == 0 && is_held() {
            Health::Starting.because("It is running its seeds, or finishing its last steps.")
        } else if running == 0 && !Heartbeat::abandoned(&Folder(overview.folder.clone())).is_empty()
        {
            Health::Dead.because("Its fpctl was killed, or the machine went down.")
        } else if let Some(stall) = stall.filter(|_| running + recent > 0) {
            Health::Stalled.because(format!(
                "It has found hardly a new edge for {}.{losses}",
                duration(stall)
            ))
        } else if running > 0 {
            let fuzzing = counted((running + recent) as u64, "instance is", "instances are");
            Health::Running.because(format!("{fuzzing} fuzzing.{losses}"))
        } else if let Some(damaged) = instances.iter().find(|it| is_damaged(it)) {
            let name = &damaged.name;
            Health::Damaged.because(format!(
                "The file {name}/{} is damaged or half-written.",
                stats::FILE_NAME
            ))
        } else if recent > 0 {
            Health::Unseen.because(format!(
                "It wrote {silence} ago, but has no process here. It runs elsewhere, or has just been killed.{losses}"
            ))
        } else if lost > 0 {
            Health::Dead.because(format!(
                "It fell silent {silence} ago, with no sign of an orderly end."
            ))
        } else if over == 0 {
            Health::Dead.because("It never got past its seeds.")
        } else {
            Health::Finished.because(format!(
                "It ended in order after {} of fuzzing.",
                duration(totals.elapsed_sec)
            ))
        }
    }
}

/// The overview in which no instance counts as alive for its recent writing, if the campaign is
/// known to have ended.
pub fn settled(mut overview: Overview) -> Overview {
    if overview.totals.alive == 0 || Condition::of(&overview).health.is_alive() {
        return overview;
    }
    for instance in (overview.instances.iter_mut()).filter(|it| it.state == State::Recent) {
        instance.state = State::Stopped;
    }
    Overview::with_trend(&overview.folder, overview.instances)
}

/// Plain AFL++ leaves no word of its end, but removes its input file then. It has none in its folder
/// if it was given `-f` or `AFL_TMPDIR`.
fn has_cleaned_up(instance: &Instance) -> bool {
    let is_usual =
        |it: Setup| !it.command.has(b'f') && !it.variables.contains_key(OsStr::new("AFL_TMPDIR"));
    !instance.has_input_file() && Setup::read(&instance.folder).is_ok_and(is_usual)
}

/// afl-fuzz rewrites the file in place, so this means damage only if the instance does not run.
fn is_damaged(instance: &Instance) -> bool {
    instance.stats.is_none() && instance.folder.join(stats::FILE_NAME).exists()
}

impl NextStep {
    pub fn of(
        health: Health,
        has_fuzzed: bool,
        untriaged: usize,
        new_bugs: usize,
        has_coverage: bool,
    ) -> Self {
        match health {
            Health::Missing | Health::Starting => Self::Nothing,
            Health::Dead | Health::Damaged if has_fuzzed => Self::Resume,
            Health::Dead | Health::Damaged => Self::ReadLogs,
            _ if untriaged > 0 => Self::Triage,
            _ if new_bugs > 0 => Self::ReadBugs,
            Health::Stalled | Health::Finished if has_coverage => Self::ReadBlockers,
            Health::Stalled | Health::Finished => Self::MeasureCoverage,
            Health::Running | Health::Unseen => Self::Nothing,
        }
    }
}
