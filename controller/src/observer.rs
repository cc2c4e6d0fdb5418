//! Follows the campaign's progress, and writes its telemetry and plateaus to the record.
//!
//! `fuzzer_stats` is rewritten once a minute. What the hooks count fills the time between.

use crate::link::Shared;
use fuzzpilot_campaign::afl::bitmap;
use fuzzpilot_campaign::afl::faults::count_saved;
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_campaign::discovery::{Discovery, Outlook};
use fuzzpilot_campaign::plateau::{Plateau, PlateauDetector};
use fuzzpilot_campaign::record::{Record, Telemetry, YieldRow};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Samples start this close together, and thin out to a hundredth of the run's age, up to a minute.
const MIN_SAMPLE_GAP: Duration = Duration::from_secs(5);
const MAX_SAMPLE_GAP: Duration = Duration::from_secs(60);

/// How the campaign stood at the last observation.
#[derive(Default)]
pub(crate) struct Situation {
    /// Of this run; the telemetry's time includes earlier runs.
    pub age: Duration,
    pub telemetry: Telemetry,
    pub plateau: Option<Plateau>,
    /// The plateau window, which is the unit of time for all planning.
    pub window: Duration,
    pub outlook: Option<Outlook>,
}

impl Situation {
    pub fn elapsed_sec(&self) -> f64 {
        self.telemetry.elapsed.as_secs_f64()
    }
}

pub(crate) struct Observer {
    pub situation: Situation,
    discovery: Discovery,
    instance: PathBuf,
    started: Instant,
    /// What earlier runs of the campaign had done.
    earlier_time: Duration,
    earlier_execs: u64,
    stats: Option<FuzzerStats>,
    plateaus: PlateauDetector,
    our_execs: u64,
    our_finds: u64,
    /// The age of the run, and the campaign's executions, at the last sample.
    last_sample: Option<(Duration, u64)>,
}

impl Observer {
    pub fn new(instance: PathBuf, config: &Config, record: &Record) -> Self {
        let earlier = FuzzerStats::read(&instance).unwrap_or_default();
        let yields = record.yields();
        Self {
            situation: Situation::default(),
            discovery: Discovery::default(),
            instance,
            started: Instant::now(),
            earlier_time: earlier.run_time,
            earlier_execs: earlier.execs_done,
            stats: None,
            plateaus: PlateauDetector::new(config.plateau_window, config.plateau_min_new_edges),
            our_execs: yields.iter().map(|row| row.execs).sum(),
            our_finds: yields.iter().map(|row| row.finds).sum(),
            last_sample: None,
        }
    }

    pub fn add_yields(&mut self, rows: &[YieldRow], record: &mut Record) {
        self.our_execs += rows.iter().map(|row| row.execs).sum::<u64>();
        self.our_finds += rows.iter().map(|row| row.finds).sum::<u64>();
        record.add_yields(rows);
    }

    /// To be called once a second, and with `is_last` at the end of the run.
    /// Returns whether a sample was recorded.
    pub fn observe(&mut self, shared: &Shared, record: &mut Record, is_last: bool) -> bool {
        self.read_stats(shared, record);
        let stats = self.stats.clone().unwrap_or_default();
        let age = self.started.elapsed();
        let elapsed = self.earlier_time + age;
        let counted_execs = self.earlier_execs + shared.execs.load(Relaxed);
        let execs = stats.execs_done.max(counted_execs);
        let edges = stats.edges_found.max(shared.coverage.edges());
        // An engine that measures no coverage has no plateaus.
        if edges > 0 || stats.total_edges > 0 {
            if let Some(change) = self.plateaus.observe(elapsed, execs, edges) {
                record.plateau(&change);
            }
            self.discovery.observe(execs, edges);
        }
        let now = &mut self.situation;
        (now.age, now.outlook) = (age, self.discovery.outlook());
        (now.plateau, now.window) = (self.plateaus.plateau(), self.plateaus.window());
        let paths_total = stats.corpus_count.max(shared.queue_len.load(Relaxed));
        (now.telemetry.elapsed, now.telemetry.paths_total) = (elapsed, paths_total);
        (now.telemetry.execs_done, now.telemetry.edges_found) = (execs, edges);

        let (last_age, last_execs) = self.last_sample.unwrap_or((Duration::ZERO, execs));
        let spacing = (age / 100).clamp(MIN_SAMPLE_GAP, MAX_SAMPLE_GAP);
        if self.last_sample.is_some() && !is_last && age - last_age < spacing {
            return false;
        }
        let total_edges = stats.total_edges;
        let saved = |kind: &str| count_saved(&self.instance, kind);
        self.situation.telemetry = Telemetry {
            elapsed,
            execs_done: execs,
            execs_per_sec: execs.saturating_sub(last_execs) as f64
                / (age - last_age).as_secs_f64().max(1e-3),
            paths_total,
            edges_found: edges,
            total_edges,
            bitmap_cvg: match total_edges {
                0 => 0.0,
                _ => 100.0 * f64::from(edges) / f64::from(total_edges),
            },
            unique_crashes: stats.saved_crashes.max(saved("crashes")),
            unique_hangs: stats.saved_hangs.max(saved("hangs")),
            our_execs: self.our_execs,
            our_finds: self.our_finds,
            stage_share: f64::from(shared.stage_permille.load(Relaxed)) / 1000.0,
        };
        record.telemetry(&self.situation.telemetry);
        self.last_sample = Some((age, execs));
        true
    }

    /// A half-written file is passed over; the next second brings a whole one.
    fn read_stats(&mut self, shared: &Shared, record: &mut Record) {
        let Some(stats) = FuzzerStats::read(&self.instance) else {
            return;
        };
        if self.stats.as_ref().map(|known| known.execs_done) != Some(stats.execs_done) {
            record.set_afl_version(&stats.afl_version);
            shared.coverage.add(&bitmap::read(&self.instance));
        }
        self.stats = Some(stats);
    }
}
