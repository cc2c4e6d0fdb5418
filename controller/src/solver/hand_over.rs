//! Chooses the queue entries for the solver, and has our stage run what comes back.

use super::{MAX_TIME, Solver};
use crate::batches::Batch;
use crate::campaign::Campaign;
use crate::coverage::Coverage;
use crate::live::Live;
use crate::observer::Situation;
use fuzzpilot_analysis::mining::FrontierFunction;
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue::{self, Entry};
use serde_json::json;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, io};

const RECIPE: &str = "solver";
/// A slow target needs minutes to show a plateau. So long without any new edge counts as one here.
const MAX_STALL: Duration = Duration::from_secs(10);
/// The solver's work grows much faster than its input.
const MAX_INPUT_BYTES: u64 = 64 << 10;
/// How long to wait before looking again for an entry, once all have been solved.
const IDLE_REST: Duration = Duration::from_secs(10);
/// After this many runs without any solution, the build is probably not SymCC's.
const MAX_BARREN_RUNS: usize = 5;

/// The control thread's side of the solver. Each entry is solved once in a run.
pub(crate) struct HandOver {
    solver: Arc<Solver>,
    instance: PathBuf,
    solved: HashSet<PathBuf>,
    has_had_solution: bool,
    work: Option<Work>,
    next_start: Instant,
    /// The number of edges, and since when it has stood.
    last_progress: (u32, Instant),
}

struct Work {
    entry: PathBuf,
    began: Instant,
    thread: JoinHandle<io::Result<Vec<Vec<u8>>>>,
}

impl HandOver {
    /// `None` unless the campaign has a solver that can be used.
    pub fn new(campaign: &Campaign, live: &Live) -> Option<Self> {
        let (program, instance) = campaign
            .config
            .solver
            .as_ref()
            .zip(campaign.instance.clone())?;
        let solver = Solver::new(program, &campaign.target, &campaign.environment);
        let tell =
            |cause: &io::Error| live.say(&format!("fuzzing goes on without a solver: {cause}"));
        Some(Self {
            solver: Arc::new(solver.inspect_err(tell).ok()?),
            instance,
            solved: HashSet::new(),
            has_had_solution: false,
            work: None,
            next_start: Instant::now(),
            last_progress: (0, Instant::now()),
        })
    }

    /// Whether the campaign is stuck, and the solver is free.
    pub fn is_due(&mut self, situation: &Situation) -> bool {
        let (edges, now) = (situation.telemetry.edges_found, Instant::now());
        if edges != self.last_progress.0 {
            self.last_progress = (edges, now);
        }
        let is_stuck = situation.plateau.is_some() || now - self.last_progress.1 >= MAX_STALL;
        is_stuck && self.work.is_none() && now >= self.next_start
    }

    pub fn start(&mut self, frontier: &[FrontierFunction], live: &Live) {
        let mut entries = queue::of_instance(&self.instance, Kind::Corpus);
        entries.retain(|it| it.len <= MAX_INPUT_BYTES && !self.solved.contains(&it.path));
        self.next_start = Instant::now() + IDLE_REST;
        let Some(entry) = nearest(entries, frontier, &live.shared.coverage) else {
            return;
        };
        self.solved.insert(entry.clone());
        let (solver, cancel) = (
            Arc::clone(&self.solver),
            live.shared.cancel.within(MAX_TIME),
        );
        let file = entry.clone();
        let solve = move || Ok(solver.solve(&fs::read(file)?, &cancel)?.inputs);
        match thread::Builder::new()
            .name("fuzzpilot-solve".into())
            .spawn(solve)
        {
            Ok(thread) => {
                self.work = Some(Work {
                    entry,
                    began: Instant::now(),
                    thread,
                })
            }
            Err(cause) => live.say(&format!("no thread for the solver: {cause}")),
        }
    }

    /// Hands finished solutions to our stage.
    pub fn poll(&mut self, live: &mut Live) {
        let Some(work) = self.work.take_if(|work| work.thread.is_finished()) else {
            return;
        };
        // It rests as long as it has worked, so on the fuzzer's core it takes at most a quarter.
        let time = work.began.elapsed();
        self.next_start = Instant::now() + time;
        let mut inputs = match work.thread.join() {
            Ok(Ok(inputs)) => inputs,
            // afl-fuzz rewrites an entry that it trims.
            Ok(Err(cause)) if cause.kind() == io::ErrorKind::NotFound && !work.entry.exists() => {
                return;
            }
            Ok(Err(cause)) => return live.say(&format!("the solver cannot run: {cause}")),
            Err(panic) => {
                return (live.shared.notices).say_panicked(
                    "the solver",
                    &*panic,
                    "fuzzing goes on",
                );
            }
        };
        self.has_had_solution |= !inputs.is_empty();
        if !self.has_had_solution && self.solved.len() == MAX_BARREN_RUNS {
            live.say(
                "the solver has found nothing in its first runs: check it with `fpctl doctor`",
            );
        }
        inputs.retain(|input| live.harm_filter().is_harmless(input));
        let entry = work.entry.file_name().unwrap_or_default().to_string_lossy();
        let detail =
            json!({"entry": entry, "solutions": inputs.len(), "seconds": time.as_secs_f64()});
        live.log("solver_run", detail);
        live.shared
            .batches
            .lock()
            .push(Batch::import(RECIPE, inputs));
    }

    /// The campaign has been cancelled, so this only waits for the solver to be killed.
    pub fn finish(self) {
        self.work
            .into_iter()
            .for_each(|work| drop(work.thread.join()));
    }
}

/// The entry that runs in the best functions of the frontier. Without a frontier, as in a program
/// that AFL++ did not compile, it is the one that was last to reach the most edges.
fn nearest(
    entries: Vec<Entry>,
    frontier: &[FrontierFunction],
    coverage: &Coverage,
) -> Option<PathBuf> {
    let (mut nearness, held) = (HashMap::new(), coverage.edges_held());
    for (rank, function) in frontier.iter().enumerate() {
        for id in coverage.holders_of(function.map_entries.clone()) {
            *nearness.entry(id).or_insert(0) += frontier.len() - rank;
        }
    }
    let merit = |entry: &Entry| {
        let id = entry.id.unwrap_or(u32::MAX);
        (
            nearness.get(&id).copied(),
            held.get(&id).copied(),
            entry.may_hold_edges(),
            id,
        )
    };
    entries
        .into_iter()
        .max_by_key(merit)
        .map(|entry| entry.path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_in_the_best_frontier_function_goes_first() {
        let coverage = Coverage::default();
        coverage.set_map_len(8);
        coverage.hold(&[1, 1, 1, 1, 0, 0, 0, 0], 1);
        coverage.hold(&[0, 0, 0, 0, 0, 1, 0, 0], 2);
        let entry = |id: u32| Entry {
            path: id.to_string().into(),
            id: Some(id),
            len: 1,
            is_seed: false,
            has_new_edges: id < 3,
        };
        let function = |map_entries| FrontierFunction {
            map_entries,
            ..FrontierFunction::default()
        };
        let first = |frontier: &[_]| nearest([1, 2, 3].map(entry).into(), frontier, &coverage);
        assert_eq!(first(&[function(5..8), function(0..5)]), Some("2".into()));
        assert_eq!(first(&[]), Some("1".into()));
    }
}
