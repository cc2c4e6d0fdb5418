//! One instance's present state, from `fuzzer_stats` and `summary.json`.

use super::curve::{self, Sample, Trend};
use crate::afl::command::AflCommand;
use crate::afl::inputs::Kind;
use crate::afl::stats::FuzzerStats;
use crate::afl::{faults, queue};
use crate::plateau::PlateauDetector;
use crate::record::Telemetry;
use crate::record::summary::Summary;
use fuzzpilot_base::files::children;
use serde::Serialize;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// A live instance writes both files at least once a minute. The rest allows for clocks and caches.
const MAX_SILENCE_SEC: f64 = 180.0;
/// A week of `plot_data` then has a row for every minute, which is fine enough for its plateaus.
const MAX_TREND_ROWS: u64 = 10_000;

/// Whether an instance runs. The states that most need attention come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It no longer writes, and recorded no orderly end, which plain AFL++ never does.
    Stopped,
    /// It has written no figures: it is still running its seeds, or failed on them.
    Unstarted,
    /// Not seen on this host, but it wrote lately: it runs elsewhere, or has only just stopped.
    Recent,
    Running,
    Finished,
}

impl State {
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Running | Self::Recent)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Unstarted => "unstarted",
            Self::Recent => "recent",
            Self::Running => "running",
            Self::Finished => "finished",
        }
    }
}

/// One afl-fuzz process of a campaign, as its folder shows it.
#[derive(Clone, Debug)]
pub struct Instance {
    pub name: String,
    pub folder: PathBuf,
    pub state: State,
    /// Its figures and `ts` are those of the fresher file. Speed is the mean, once it has stopped.
    pub summary: Summary,
    /// Whether FuzzPilot is reporting from it; if not, `summary` has at most its past yields.
    pub has_fuzzpilot: bool,
    pub stats: Option<FuzzerStats>,
}

pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Instance {
    pub fn read(folder: &Path) -> Self {
        // A path such as `.` has a name only once it is resolved.
        let resolved = fs::canonicalize(folder).unwrap_or_default();
        let name = (folder.file_name().or(resolved.file_name())).unwrap_or_default();
        let mut instance = Self::from_stats(&name.to_string_lossy(), FuzzerStats::read(folder));
        instance.folder = folder.to_owned();
        if let Some(summary) = Summary::read(folder) {
            instance.merge(summary);
        }
        if instance.summary.ts == 0.0 {
            instance.take_figures_from_plot();
        }
        let figures = &mut instance.summary.telemetry;
        faults::count_earlier_runs(folder, "crashes", &mut figures.unique_crashes);
        faults::count_earlier_runs(folder, "hangs", &mut figures.unique_hangs);
        let is_here = |stats: &FuzzerStats| holds_open(stats.pid, folder);
        instance.set_state(if instance.summary.is_finished {
            State::Finished
        } else if instance.stats.as_ref().is_some_and(is_here) {
            State::Running
        } else if instance.summary.ts == 0.0 {
            State::Unstarted
        } else if now() - instance.summary.ts < MAX_SILENCE_SEC {
            State::Recent
        } else {
            State::Stopped
        });
        instance
    }

    /// A stopped instance with no folder.
    pub fn from_stats(name: &str, stats: Option<FuzzerStats>) -> Self {
        let summary = stats.as_ref().map(|stats| Summary {
            ts: stats.last_update as f64,
            telemetry: Telemetry {
                elapsed: stats.run_time,
                execs_done: stats.execs_done,
                execs_per_sec: match stats.recent_execs_per_sec {
                    0.0 => stats.execs_per_sec,
                    recent => recent,
                },
                paths_total: stats.corpus_count,
                edges_found: stats.edges_found,
                total_edges: stats.total_edges,
                bitmap_cvg: stats.bitmap_cvg,
                unique_crashes: stats.saved_crashes,
                unique_hangs: stats.saved_hangs,
                ..Telemetry::default()
            },
            ..Summary::default()
        });
        Self {
            name: name.to_owned(),
            folder: PathBuf::new(),
            state: State::Stopped,
            summary: summary.unwrap_or_default(),
            has_fuzzpilot: false,
            stats,
        }
    }

    pub fn set_state(&mut self, state: State) {
        self.state = state;
        self.summary.is_finished = !state.is_alive();
        let figures = &mut self.summary.telemetry;
        if !state.is_alive() {
            figures.execs_per_sec =
                figures.execs_done as f64 / figures.elapsed.as_secs_f64().max(1.0);
        }
    }

    /// For an instance whose `fuzzer_stats` is damaged or gone, and that has no summary either.
    fn take_figures_from_plot(&mut self) {
        let plot = self.folder.join("plot_data");
        let last = curve::read(&plot, MAX_TREND_ROWS).and_then(|mut rows| rows.pop());
        let (Some(last), Ok(file)) = (last, plot.metadata()) else {
            return;
        };
        self.summary.ts = file.mtime() as f64;
        self.summary.telemetry = Telemetry {
            elapsed: Duration::from_secs_f64(last.elapsed_sec),
            execs_done: last.execs,
            edges_found: last.edges,
            paths_total: queue::of_instance(&self.folder, Kind::Saved).len() as u32,
            unique_crashes: faults::count_saved(&self.folder, "crashes"),
            unique_hangs: faults::count_saved(&self.folder, "hangs"),
            ..Telemetry::default()
        };
    }

    fn merge(&mut self, mut summary: Summary) {
        if !self.is_of_this_campaign(summary.ts) {
            return;
        }
        self.has_fuzzpilot = self.is_current(summary.ts);
        if self.summary.ts > summary.ts {
            summary.telemetry = Telemetry {
                our_execs: summary.telemetry.our_execs,
                our_finds: summary.telemetry.our_finds,
                stage_share: summary.telemetry.stage_share,
                ..self.summary.telemetry.clone()
            };
            // Statistics from after the end come from a resume.
            (summary.ts, summary.is_finished) = (self.summary.ts, false);
        }
        if !self.has_fuzzpilot {
            (summary.plateau_sec, summary.outlook, summary.is_planner) = (None, None, false);
            summary.live_recipes.clear();
        }
        self.summary = summary;
    }

    /// FuzzPilot's files outlive a fresh start of plain AFL++ in the same folder.
    pub(super) fn is_of_this_campaign(&self, ts: f64) -> bool {
        self.stats
            .as_ref()
            .is_none_or(|stats| ts >= stats.start_time as f64)
    }

    /// Whether a file of FuzzPilot's, last written at `ts`, has kept up with AFL++.
    pub(super) fn is_current(&self, ts: f64) -> bool {
        let has_kept_up = |stats: &FuzzerStats| ts + MAX_SILENCE_SEC >= stats.last_update as f64;
        self.is_of_this_campaign(ts) && self.stats.as_ref().is_none_or(has_kept_up)
    }

    /// The fuzzed program, as afl-fuzz was given it.
    pub fn target(&self) -> Option<String> {
        let command = AflCommand::parse(self.stats.as_ref()?.command_line.split(' '));
        Some(command.target.to_string_lossy().into_owned())
    }

    /// Whether afl-fuzz's file for the present input is there. `-e` adds an extension to its name.
    pub fn has_input_file(&self) -> bool {
        let is_input = |name: &OsStr| name.as_encoded_bytes().starts_with(b".cur_input");
        children(&self.folder).any(|path| path.file_name().is_some_and(is_input))
    }

    /// Whether afl-fuzz got to its own limit of time (`-V`) or of executions (`-E`).
    pub fn has_reached_limit(&self) -> bool {
        self.stats.as_ref().is_some_and(|stats| {
            let command = AflCommand::parse(stats.command_line.split(' '));
            let has_reached = |letter: u8, done: u64| {
                let limit = command.value(letter).and_then(|limit| limit.parse().ok());
                limit.is_some_and(|limit| done >= limit)
            };
            has_reached(b'V', stats.run_time.as_secs()) || has_reached(b'E', stats.execs_done)
        })
    }

    /// About `most` rows of `plot_data`, which is empty for the first minute, and then the present.
    pub(super) fn plot(&self, most: u64) -> Vec<Sample> {
        let mut samples = curve::read(&self.folder.join("plot_data"), most).unwrap_or_default();
        let present = self.sample();
        let is_earlier = |last: &Sample| last.elapsed_sec < present.elapsed_sec;
        if present.edges > 0 && samples.last().is_none_or(is_earlier) {
            samples.push(present);
        }
        samples
    }

    pub(super) fn plot_trend(&self) -> Trend {
        Trend::of(&self.plot(MAX_TREND_ROWS), PlateauDetector::new(None, None))
    }

    pub fn sample(&self) -> Sample {
        let figures = &self.summary.telemetry;
        Sample {
            elapsed_sec: figures.elapsed.as_secs_f64(),
            execs: figures.execs_done,
            edges: figures.edges_found,
            corpus: figures.paths_total,
            ts: self.summary.ts,
        }
    }

    /// For an instance whose plateau and outlook FuzzPilot has not worked out.
    pub fn set_trend(&mut self, trend: &Trend) {
        (self.summary.plateau_sec, self.summary.outlook) = (trend.plateau_sec, trend.outlook);
    }
}

/// afl-fuzz keeps its folder open, which tells it from another process with the same id.
/// Trying the folder's lock instead could make a starting afl-fuzz abort.
fn holds_open(pid: u32, folder: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let wanted = identity(folder);
    let mut descriptors = children(Path::new(&format!("/proc/{pid}/fd")));
    wanted.is_some() && descriptors.any(|path| identity(&path) == wanted)
}
