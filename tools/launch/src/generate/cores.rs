//! Finds, for one entry point, the shortest harness that feeds it the input without misusing it.

use super::arguments::Obstacle;
use super::bench::Bench;
use super::catalog::Making;
use super::plan::{Plan, Section};
use crate::harness::edges::Edges;
use crate::harness::samples::{self, GARBAGE};
use crate::harness::server::{Outcome, Trial};
use crate::names;
use anyhow::Result;
use std::cmp::Reverse;

const MAX_SAMPLES: usize = 12;
const MAX_LITERALS: usize = 40;
const MAX_POOL_CRASHES: u32 = 24;
const MAX_READERS: usize = 8;
/// With fewer edges that depend on the input, an entry has probably only stored it.
const MIN_PARSING_EDGES: u32 = 12;
const ATTACHING_WORDS: &str =
    "input source src io open init reader begin scanner lexer stream mem memory";
const CRASHING: Obstacle = "each harness that was tried for it crashed or hung too often";
const LEAKING: Obstacle = "each harness that was tried for it leaked";
const IDLE: Obstacle = "the input changes nothing in it";

/// A harness with only the calls that it cannot do without.
pub struct Core {
    pub function: usize,
    pub plan: Plan,
    /// Garbage, and then the inputs that reach the most.
    pub samples: Vec<Vec<u8>>,
    /// Variations of those, on all of which the plan runs cleanly.
    pub inputs: Vec<Vec<u8>>,
    /// The few that crash, which are likely to show bugs.
    pub crashing: Vec<Vec<u8>>,
    pub edges: Edges,
    /// How many of the inputs run to the end.
    completed: usize,
}

impl Core {
    /// Whether a longer plan still does the core's work, and goes on to the calls that follow.
    pub fn is_kept_by(&self, trial: &Trial) -> bool {
        3 * trial.count(Outcome::Completed) >= self.completed
            && self.edges.count_beyond(&trial.edges()) <= self.edges.count() / 10
    }
}

impl Bench<'_> {
    /// Whether the entry may do no more than tell a handle where the input is.
    pub fn may_only_attach(&self, entry: usize) -> bool {
        let step = &self.catalog.steps[entry];
        let name = step
            .function
            .map_or("", |it| self.api.functions[it].short_name());
        let has_handle = !(step.needs.is_empty() && step.provides.is_empty());
        has_handle && (step.may_only_attach || names::has_word(name, ATTACHING_WORDS))
    }

    /// `entry` is a step that takes the input.
    pub fn core(&mut self, entry: usize, pool: &[Vec<u8>]) -> Result<Result<Core, Obstacle>> {
        let (api, catalog) = (self.api, self.catalog);
        let function = catalog.steps[entry]
            .function
            .expect("an entry calls a function");
        let mut plans = catalog.alternatives(entry).iter();
        let Some(plan) = plans.find_map(|&step| Plan::default().with_core(step, api, catalog))
        else {
            return Ok(Err("no function makes the objects that it takes"));
        };
        let literals = api.usage.literals(api.functions[function].short_name());
        let literals = literals.filter(|it| !it.is_empty()).collect();
        let pool = [pool, &samples::spread(literals, MAX_LITERALS)].concat();
        let Some((mut plan, mut trial)) = self.first_trial(plan, &pool)? else {
            return Ok(Err(CRASHING));
        };
        if self.may_only_attach(entry) && trial.input_edges() < MIN_PARSING_EDGES {
            let attached = plan.clone();
            for reader in self.readers(&attached) {
                if let Some(longer) = attached.with_core(reader, api, catalog)
                    && let Some(tried) = self.first_trial(longer, &pool)?
                    && tried.1.input_edges() > trial.input_edges()
                {
                    (plan, trial) = tried;
                }
            }
        }
        if trial.input_edges() == 0 && trial.is_clean() {
            return Ok(Err(IDLE));
        }
        // The inputs that crash may be the only valid ones, so they take part in the choice of steps.
        let samples = [best(&pool, &trial), crashing(&pool, &trial, 2)].concat();
        let inputs = self.vary(&samples, 6, 3);
        let improved = self.improve(plan.clone(), &inputs)?;
        if improved != plan {
            trial = self
                .run(&improved, &pool, MAX_POOL_CRASHES)?
                .unwrap_or(trial);
        }
        let crashes = trial.count(Outcome::Crashed);
        if trial.count(Outcome::Untried) > 0 || 2 * crashes > trial.count(Outcome::Completed) {
            return Ok(Err(CRASHING));
        }
        let mut core = self.confirm(function, improved, best(&pool, &trial))?;
        if let Ok(core) = &mut core {
            core.crashing.extend(crashing(&pool, &trial, usize::MAX));
        }
        Ok(core)
    }

    /// Mends a plan until it survives a short input, and then runs it on the whole pool.
    fn first_trial(&mut self, mut plan: Plan, pool: &[Vec<u8>]) -> Result<Option<(Plan, Trial)>> {
        let basic = [GARBAGE.to_vec(), b"a".to_vec()];
        // A run that stops before the core has found no way to make its handles.
        let has_setup = plan.steps_in(Section::Setup).count() > 0;
        let is_sound = |trial: Trial| !has_setup || trial.count(Outcome::Completed) > 0;
        if !self.run_cleanly(&plan, &basic)?.is_some_and(is_sound) {
            plan = self.improve(plan, &basic)?;
        }
        let has_returned = |trial: Trial| trial.0.iter().any(|run| run.has_returned());
        if !self.run(&plan, &basic, 2)?.is_some_and(has_returned) {
            return Ok(None);
        }
        Ok(self
            .run(&plan, pool, MAX_POOL_CRASHES)?
            .map(|trial| (plan, trial)))
    }

    /// The calls that may read an input which a handle has been given, the largest first.
    fn readers(&self, plan: &Plan) -> Vec<usize> {
        let (catalog, steps) = (self.catalog, &self.catalog.steps);
        let makers = catalog
            .creators
            .values()
            .flat_map(|&group| catalog.groups[group].clone());
        let uses = catalog.uses.iter().map(|actions| actions[0].borrowed);
        let mut readers = Vec::from_iter(makers.chain(uses));
        readers.retain(|&it| {
            steps[it]
                .needs
                .iter()
                .any(|it| plan.has(it, Section::Core, catalog))
        });
        let weight = |&it: &usize| {
            steps[it]
                .function
                .map(|it| (self.api.reaches[it].weight(), it))
        };
        readers.sort_by_cached_key(|it| Reverse(weight(it)));
        readers.dedup_by_key(|it| (steps[*it].function, steps[*it].provides.is_empty()));
        readers.truncate(MAX_READERS);
        readers
    }

    /// A few failures are put down to the library, since old code has shallow bugs and leaks on
    /// errors. Many, or any where we hold something unreleased, mean that the harness misuses it.
    fn confirm(
        &mut self,
        function: usize,
        plan: Plan,
        samples: Vec<Vec<u8>>,
    ) -> Result<Result<Core, Obstacle>> {
        let inputs = self.vary(&samples, 6, 3);
        let Some(trial) = self.run(&plan, &inputs, inputs.len() as u32 / 8 + 1)? else {
            return Ok(Err(CRASHING));
        };
        // Bytes that are passed without a length, and are no `char *`, need not be a string at all.
        let is_cast = |step: usize| self.catalog.steps[step].code.contains(")text");
        let knows_length = !plan.steps_in(Section::Core).any(is_cast);
        let allowed_crashes = if knows_length { inputs.len() / 8 } else { 0 };
        let steps = &self.catalog.steps;
        let dropped = (plan.steps_in(Section::Cleanup)).filter(|&it| steps[it].code.is_empty());
        let dropped = Vec::from_iter(dropped.map(|it| &steps[it].needs[0]));
        let is_unreleased = (dropped.iter()).any(|it| !plan.has(it, Section::Setup, self.catalog));
        let drops_own_object = plan.steps_in(Section::Setup).any(|it| {
            steps[it].making != Making::InPlace
                && steps[it].provides.iter().any(|it| dropped.contains(&it))
        });
        let allowed_leaks = if is_unreleased || drops_own_object {
            0
        } else {
            2 * trial.count(Outcome::Completed)
        };
        if trial.0.iter().filter(|run| !run.has_returned()).count() > allowed_crashes {
            return Ok(Err(CRASHING));
        } else if trial.count(Outcome::Leaked) > allowed_leaks {
            return Ok(Err(LEAKING));
        } else if is_unreleased && trial.count(Outcome::Completed) == 0 {
            return Ok(Err("no sample shows whether its product must be released"));
        } else if trial.input_edges() == 0 {
            return Ok(Err(IDLE));
        }
        let select = |is_wanted: &dyn Fn(usize) -> bool, from: &[Vec<u8>]| {
            Vec::from_iter(
                (0..from.len())
                    .filter(|&at| is_wanted(at))
                    .map(|at| from[at].clone()),
            )
        };
        Ok(Ok(Core {
            function,
            samples: select(&|at| at == 0 || trial.0[at].is_clean(), &samples),
            crashing: crashing(&inputs, &trial, usize::MAX),
            inputs: select(&|at| trial.0[at].is_clean(), &inputs),
            edges: trial.edges(),
            completed: trial.count(Outcome::Completed),
            plan,
        }))
    }
}

/// Garbage, and then the inputs that reach the most.
fn best(pool: &[Vec<u8>], trial: &Trial) -> Vec<Vec<u8>> {
    let places = [0].into_iter().chain(trial.best(MAX_SAMPLES));
    places.map(|at| pool[at].clone()).collect()
}

pub fn crashing(inputs: &[Vec<u8>], trial: &Trial, most: usize) -> Vec<Vec<u8>> {
    let crashed = inputs
        .iter()
        .zip(&trial.0)
        .filter(|(_, run)| run.outcome == Outcome::Crashed);
    crashed.map(|(input, _)| input.clone()).take(most).collect()
}
