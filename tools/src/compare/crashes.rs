//! Which bugs each run found and when, from its saved crashes.

use super::edges::time_in_name;
use super::folder::Access;
use super::plan::Cell;
use super::runs::{Comparison, Outcome};
use crate::slurm;
use crate::triage::{self, census};
use anyhow::Result;
use fuzzpilot_campaign::afl::faults;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::target::Target;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

/// How far a file's time may lie outside its run, since a file server has a clock of its own.
const MAX_SKEW_SECONDS: f64 = 60.0;

/// What one run's crashes showed. Times are in seconds from its start.
#[derive(Clone, Default)]
pub struct Finds {
    /// The time of each bug's first crash, by the bug's id.
    pub bugs: BTreeMap<String, f64>,
    /// For each crash of unknown cause, the earliest time at which it may have happened.
    pub unknown: Vec<f64>,
}

/// The crashes of all finished runs, sorted into bugs.
#[derive(Default)]
pub struct Crashes {
    /// By the target's index. Each bug's `input` is relative to the output folder.
    pub bugs: HashMap<usize, Vec<census::Entry>>,
    pub finds: HashMap<Cell, Finds>,
}

impl Crashes {
    /// All runs of a target are triaged together, so a bug has one id in all of them. What cannot
    /// be replayed stays unknown, and is no reason to withhold the other results.
    pub fn of(comparison: &Comparison, finished: &[(Cell, Outcome)], jobs: usize) -> Self {
        let (mut crashes, context) = (Self::default(), comparison.context);
        for (index, target) in comparison.plan.targets.iter().enumerate() {
            let mut files = BTreeMap::new();
            for (cell, outcome) in finished.iter().filter(|(cell, _)| cell.target == index) {
                let instance = comparison.instance(*cell).folder();
                let (dated, lost) = list(&instance, outcome.crashes, target.seconds as f64);
                files.extend(dated.into_iter().map(|(path, time)| (path, (*cell, time))));
                crashes.finds.entry(*cell).or_default().unknown = vec![0.0; lost];
            }
            let Some(&(cell, _)) = files.values().next() else {
                continue;
            };
            let paths = files.keys().cloned().collect();
            let bugs = identify(comparison, cell, paths, jobs).unwrap_or_else(|cause| {
                if !context.is_cancelled() {
                    let name = &target.name;
                    context.warn(&format!("{name}: cannot replay the crashes: {cause:#}"));
                }
                Vec::new()
            });
            crashes.add(&bugs, &files);
            crashes.bugs.insert(index, bugs);
        }
        crashes
    }

    fn add(&mut self, bugs: &[census::Entry], files: &BTreeMap<PathBuf, (Cell, f64)>) {
        let mut explained = HashSet::new();
        for bug in bugs {
            for path in &bug.files {
                let (cell, time) = files[path];
                let found = &mut self.finds.entry(cell).or_default().bugs;
                let first = found.entry(bug.id.clone()).or_insert(time);
                *first = first.min(time);
                explained.insert(path);
            }
        }
        for (_, &(cell, time)) in files.iter().filter(|(path, _)| !explained.contains(path)) {
            self.finds.entry(cell).or_default().unknown.push(time);
        }
    }
}

/// `cell` is any finished run of the target.
fn identify(
    comparison: &Comparison,
    cell: Cell,
    files: Vec<PathBuf>,
    jobs: usize,
) -> Result<Vec<census::Entry>> {
    let (folder, job) = (comparison.folder, &comparison.jobs[cell.target]);
    let context = job.context(comparison.context);
    // Replays must not take a core from a timed run, whether Slurm's or another fpctl's.
    if slurm::queued_job(&folder.slurm_logs(), comparison.context)?.is_some() {
        return Ok(Vec::new());
    }
    let _lock = folder.claim(Access::Whole, comparison.context)?;

    // A run's own record may name folders that have moved, so only what the job lacks comes from it.
    let instance = comparison.instance(cell).folder();
    let recorded = Target::of_instance(&instance, &job.environment).unwrap_or_default();
    let target = Target {
        has_own_options: recorded.has_own_options,
        queue: recorded.queue,
        ..job.target()
    };
    let others = job
        .by_engine()
        .skip(1)
        .map(|job| Ok(job.target()))
        .collect();
    let mut bugs = census::take(
        target,
        others,
        files,
        &folder.replays(cell.target),
        jobs,
        &context,
    )?;
    let redactor = job.config.secrets().redactor(&job.environment);
    for bug in &mut bugs {
        bug.title = redactor.hide(&bug.title);
        bug.input = folder.relative(&bug.input).to_owned();
    }
    Ok(bugs)
}

/// A run's crashes with their times, and the number of those that are gone or have no time.
/// `saved` is afl-fuzz's own count, which leaves out crashing seeds, rescued crashes and trials'.
fn list(instance: &Path, saved: u64, limit: f64) -> (Vec<(PathBuf, f64)>, usize) {
    let folders = triage::inputs::folders(instance, "crashes");
    let files = Vec::from_iter(folders.flat_map(|it| inputs::readable(&it, Kind::Saved)));
    let is_afls = |file: &&PathBuf| {
        let is_rescued = file.to_string_lossy().ends_with(faults::RESCUED);
        file.starts_with(instance.join("crashes")) && !is_rescued
    };
    let missing = (saved as usize).saturating_sub(files.iter().filter(is_afls).count());

    let start = FuzzerStats::read(instance).map(|stats| stats.start_time as f64);
    let with_time = |file: &PathBuf| Some((file.clone(), time_of(file, start, limit)?));
    let dated = Vec::from_iter(files.iter().filter_map(with_time));
    let undated = files.len() - dated.len();
    (dated, missing + undated)
}

/// afl-fuzz may overrun its limit a little. As with edges, what it finds then counts at the end.
fn time_of(file: &Path, start: Option<f64>, limit: f64) -> Option<f64> {
    let name = file.file_name()?.to_string_lossy();
    if name.contains(",orig:") {
        // A seed.
        return Some(0.0);
    }
    if let Some(time) = time_in_name(&name) {
        return Some((time.as_millis() as f64 / 1000.0).min(limit));
    }
    let written = file.metadata().ok()?.modified().ok()?;
    let millis = written.duration_since(UNIX_EPOCH).ok()?.as_millis() as f64;
    let time = (millis - 1000.0 * start?) / 1000.0;
    // In a copy of the folder, the files may have the time of the copying.
    let is_plausible = (-MAX_SKEW_SECONDS..=limit + MAX_SKEW_SECONDS).contains(&time);
    is_plausible.then(|| time.clamp(0.0, limit))
}
