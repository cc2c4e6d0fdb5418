//! Adds to a core the settings and further calls that reach code which no harness reaches yet.

use super::bench::Bench;
use super::catalog::{Action, Catalog, Making, Step};
use super::cores::{self, Core};
use super::plan::{self, Plan, Section};
use crate::api::Api;
use crate::harness::edges::Edges;
use crate::names;
use anyhow::Result;
use fuzzpilot_base::cancel::Cancel;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// More would make a harness slow, and hard to read.
const MAX_OPTIONAL_STEPS: usize = 32;
const MAX_FURTHER_HANDLES: usize = 4;
const MIN_GAIN: u32 = 2;

/// What the harnesses so far have achieved, and what remains to be tried.
#[derive(Default)]
pub struct Progress {
    pub covered: Edges,
    /// The functions that a harness calls already, or that added nothing.
    pub spent: BTreeSet<usize>,
    /// Functions that were tried and crashed or leaked.
    pub failed: BTreeSet<usize>,
    /// A function that a harness must call if it can, whatever that adds.
    pub wanted: Option<usize>,
}

/// One core that is being extended.
pub struct Extension<'a, 'b> {
    pub bench: &'b mut Bench<'a>,
    pub core: &'b Core,
    pub progress: &'b mut Progress,
    pub deadline: Cancel,
}

impl Extension<'_, '_> {
    /// Returns the plan, and the inputs with which to start fuzzing it.
    pub fn run(mut self) -> Result<(Plan, Vec<Vec<u8>>)> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let base = self.with_further_handles()?;
        let mut known = self.progress.covered.clone();
        known.add(&self.core.edges);
        let mut offers = Vec::new();
        for (section, function, actions) in self.candidates(&base) {
            if self.deadline.is_cancelled() {
                break;
            }
            match self.offer(&base, section, &actions)? {
                Some((step, edges)) => {
                    offers.push((self.gain(function, &edges, &known), section, step))
                }
                None => _ = self.progress.failed.insert(function),
            }
        }
        offers.sort_by_key(|&(gain, ..)| Reverse(gain));
        let (mut plan, mut added, floor) = (base, 0, known.clone());
        let mut reached = 0;
        for (gain, section, step) in offers {
            let function = catalog.steps[step]
                .function
                .expect("an offer calls a function");
            if gain < MIN_GAIN {
                self.progress.spent.insert(function);
            } else if added < MAX_OPTIONAL_STEPS {
                let longer = plan.with(section, step, api, catalog);
                if let Some(trial) = self.bench.run_cleanly(&longer, &self.core.inputs)?
                    && self.gain(function, &trial.edges(), &floor) >= reached + MIN_GAIN
                {
                    (plan, added, reached) =
                        (longer, added + 1, trial.edges().count_beyond(&floor));
                    self.progress.spent.insert(function);
                }
            }
        }
        let plan = self.without_unused_handles(plan);
        self.shake(self.with_readers_first(plan))
    }

    fn gain(&self, function: usize, edges: &Edges, known: &Edges) -> u32 {
        match self.progress.wanted == Some(function) {
            true => u32::MAX,
            false => edges.count_beyond(known),
        }
    }

    /// The calls that the plan has the handles for, those that can reach the most code first.
    fn candidates(&self, plan: &Plan) -> Vec<(Section, usize, Vec<Action>)> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let mut found = Vec::new();
        for actions in &catalog.settings {
            let is_early = plan.can_run(
                &catalog.steps[actions[0].borrowed],
                Section::Settings,
                catalog,
            );
            found.push((
                if is_early {
                    Section::Settings
                } else {
                    Section::Uses
                },
                actions.clone(),
            ));
        }
        found.extend(
            catalog
                .uses
                .iter()
                .map(|actions| (Section::Uses, actions.clone())),
        );
        found.extend(self.siblings().map(|actions| (Section::Uses, actions)));
        let mut setup = plan
            .steps_in(Section::Setup)
            .filter_map(|it| catalog.steps[it].function);
        let is_reader =
            setup.any(|it| names::has_word(api.functions[it].short_name(), "read reader"));
        let mut candidates = Vec::new();
        for (section, mut actions) in found {
            actions.retain(|it| {
                let step = &catalog.steps[it.borrowed];
                plan.can_run(step, section, catalog)
                    && (step.needs.is_empty() || depends_on_input(step, plan, catalog))
                    && !(is_reader && plan::is_for_writing(step, api))
                    && !is_of_other_family(step, plan, api, catalog)
            });
            let function = actions
                .first()
                .and_then(|it| catalog.steps[it.borrowed].function);
            let is_in_core = plan
                .0
                .iter()
                .any(|&(_, it)| catalog.steps[it].function == function);
            if let Some(function) =
                function.filter(|it| !is_in_core && !self.progress.spent.contains(it))
            {
                candidates.push((section, function, actions));
            }
        }
        candidates.sort_by_cached_key(|&(section, function, _)| {
            let is_wanted = self.progress.wanted == Some(function);
            Reverse((
                is_wanted,
                section == Section::Settings,
                api.reaches[function].weight(),
            ))
        });
        candidates
    }

    /// For an entry that has no handle, the others of its family, such as `encode` and `encode_fast`.
    fn siblings(&self) -> impl Iterator<Item = Vec<Action>> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let own = &api.functions[self.core.function].name;
        let is_sibling = move |&step: &usize| {
            let step = &catalog.steps[step];
            let name = step.function.map_or("", |it| &api.functions[it].name);
            !step.is_guarded && step.provides.is_empty() && names::shared_words(own, name) >= 2
        };
        let action = |borrowed| Action {
            borrowed,
            released: Vec::new(),
        };
        let entries = catalog
            .entries
            .iter()
            .filter(|_| self.core.plan.0.len() == 1);
        entries.map(move |&it| {
            catalog.groups[it]
                .iter()
                .copied()
                .filter(is_sibling)
                .map(action)
                .collect()
        })
    }

    /// The boldest way to make a call that runs cleanly, with the edges of the plan then.
    fn offer(
        &mut self,
        plan: &Plan,
        section: Section,
        actions: &[Action],
    ) -> Result<Option<(usize, Edges)>> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        for action in actions {
            let mut clean = Vec::new();
            for &step in [action.borrowed].iter().chain(&action.released) {
                let longer = plan.with(section, step, api, catalog);
                let trial = self.bench.run_cleanly(&longer, &self.core.inputs)?;
                let trial = trial.filter(|trial| self.core.is_kept_by(trial));
                clean.extend(trial.map(|trial| (step, trial.edges())));
            }
            // If both keeping and releasing pass, no input made a product, and its owner is unknown.
            let is_undecided = clean.len() > 1 && clean[0].0 == action.borrowed;
            if !clean.is_empty() && !is_undecided {
                return Ok(Some(clean.swap_remove(0)));
            }
        }
        Ok(None)
    }

    /// The core, followed by calls that make the handles which most other calls need.
    fn with_further_handles(&mut self) -> Result<Plan> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let mut demand = BTreeMap::<&String, u64>::new();
        for step in catalog
            .uses
            .iter()
            .map(|actions| &catalog.steps[actions[0].borrowed])
        {
            let function = step.function.filter(|it| !self.progress.spent.contains(it));
            let weight = function.map_or(0, |it| api.reaches[it].weight());
            step.needs
                .iter()
                .for_each(|record| *demand.entry(record).or_default() += weight);
        }
        let mut records = Vec::from_iter(demand);
        records.sort_by_key(|&(_, weight)| Reverse(weight));
        let (mut plan, mut added) = (self.core.plan.clone(), 0);
        let entry = &catalog.steps[plan.steps_in(Section::Core).next().unwrap_or_default()];
        for (record, _) in records {
            let mut creators = plan::creators(record, entry, api, catalog);
            // An empty object is only a last resort, for a call that needs one beside the input's.
            creators.retain(|&it| {
                let creator = &catalog.steps[it];
                let is_default =
                    creator.making == Making::Constructed && creator.code.contains("();");
                (is_default || depends_on_input(creator, &plan, catalog))
                    && plan.can_run(creator, Section::Uses, catalog)
            });
            creators.sort_by_key(|&it| catalog.steps[it].needs.is_empty());
            for creator in creators
                .into_iter()
                .take(3)
                .filter(|_| added < MAX_FURTHER_HANDLES)
            {
                if let Some(longer) = self.with_handle(&plan, creator)? {
                    plan = longer;
                    added += 1;
                    break;
                }
            }
        }
        Ok(plan)
    }

    /// The plan with a creator, if the runs show whether its product is ours to release.
    fn with_handle(&mut self, plan: &Plan, creator: usize) -> Result<Option<Plan>> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let first = plan.with(Section::Uses, creator, api, catalog);
        let destructor = first.0.partition_point(|&(it, _)| it < Section::Cleanup);
        let (mut clean, mut variants) = (Vec::new(), first.variants(destructor, api, catalog));
        variants.insert(0, first);
        for variant in &variants {
            clean.extend(
                self.bench
                    .run_cleanly(variant, &self.core.inputs)?
                    .map(|_| variant),
            );
        }
        let is_borrowing = |it: &&Plan| catalog.steps[it.0[destructor].1].code.is_empty();
        let is_undecided = clean.len() > 1 && clean.iter().any(is_borrowing);
        Ok(clean
            .first()
            .filter(|_| !is_undecided)
            .map(|&plan| plan.clone()))
    }

    /// A call that changes an object would keep those after it from seeing what the input made.
    fn with_readers_first(&self, mut plan: Plan) -> Plan {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        plan.0.sort_by_key(|&(section, step)| {
            let step = &catalog.steps[step];
            let first = step
                .function
                .and_then(|it| api.functions[it].parameters.first());
            let is_changing = first.is_some_and(|it| !it.kind.is_to_const());
            let is_use = section == Section::Uses && step.provides.is_empty();
            (section, is_use, is_use && is_changing)
        });
        plan
    }

    fn without_unused_handles(&self, mut plan: Plan) -> Plan {
        for step in Vec::from_iter(plan.steps_in(Section::Uses))
            .into_iter()
            .rev()
        {
            let steps = &self.bench.catalog.steps;
            let is_needed = |record: &String| {
                plan.steps_in(Section::Uses)
                    .any(|it| steps[it].needs.contains(record))
            };
            if !steps[step].provides.is_empty() && !steps[step].provides.iter().any(is_needed) {
                plan = self.without(&plan, step);
            }
        }
        plan
    }

    /// The plan without a step, and without those that need what it makes.
    fn without(&self, plan: &Plan, step: usize) -> Plan {
        let (mut shorter, catalog) = (Plan::default(), self.bench.catalog);
        for &(section, other) in plan.0.iter().filter(|&&(_, other)| other != step) {
            if shorter.can_run(&catalog.steps[other], section, catalog) {
                shorter.0.push((section, other));
            }
        }
        shorter
    }

    /// Tries many more inputs, and drops each optional step that fails on one which the core survives.
    fn shake(&mut self, mut plan: Plan) -> Result<(Plan, Vec<Vec<u8>>)> {
        let mut inputs = self.bench.vary(&self.core.samples, 48, 9);
        let alone = self
            .bench
            .run(&self.core.plan, &inputs, u32::MAX)?
            .unwrap_or_default();
        let mut seeds = self.core.crashing.clone();
        seeds.extend(cores::crashing(&inputs, &alone, usize::MAX));
        seeds.truncate(8);
        let mut runs = alone.0.iter();
        inputs.retain(|_| runs.next().is_some_and(|run| run.is_clean()));
        loop {
            let trial = self.bench.run(&plan, &inputs, 1)?.unwrap_or_default();
            let Some(at) = trial.0.iter().position(|run| !run.is_clean()) else {
                self.progress.covered.add(&trial.edges());
                seeds.extend(self.core.samples.iter().skip(1).cloned());
                seeds.extend(trial.best(40).into_iter().map(|at| inputs[at].clone()));
                return Ok((plan, seeds));
            };
            match self.culprit(&plan, &inputs[at..=at])? {
                Some(step) => plan = self.without(&plan, step),
                None => _ = inputs.remove(at),
            }
        }
    }

    /// Takes the optional steps away from the last on, and returns the one whose loss mends the run.
    fn culprit(&mut self, plan: &Plan, input: &[Vec<u8>]) -> Result<Option<usize>> {
        if self.bench.run_cleanly(plan, input)?.is_some() {
            return Ok(None);
        }
        let optional = plan
            .steps_in(Section::Settings)
            .chain(plan.steps_in(Section::Uses));
        let mut shorter = plan.clone();
        for step in Vec::from_iter(optional).into_iter().rev() {
            shorter = self.without(&shorter, step);
            if self.bench.run_cleanly(&shorter, input)?.is_some() {
                self.progress
                    .failed
                    .extend(self.bench.catalog.steps[step].function);
                return Ok(Some(step));
            }
        }
        Ok(None)
    }
}

/// One type may serve an encoder and a decoder, whose functions then differ in their first word.
/// A call belongs to the other side if that word is one of a creator which the plan does not use.
fn is_of_other_family(step: &Step, plan: &Plan, api: &Api, catalog: &Catalog) -> bool {
    let family = |it: &Step| {
        names::words(api.functions[it.function?].short_name())
            .into_iter()
            .next()
    };
    let makes_needed = |it: &&Step| it.provides.iter().any(|record| step.needs.contains(record));
    let (own, planned) = (
        family(step),
        plan.0.iter().map(|&(_, it)| &catalog.steps[it]),
    );
    !api.is_cxx
        && planned.filter(makes_needed).all(|it| family(it) != own)
        && (catalog.steps.iter().filter(makes_needed))
            .any(|it| it.needs.is_empty() && family(it) == own)
}

/// Whether a step takes a handle of the core, or one that was made from another.
fn depends_on_input(step: &Step, plan: &Plan, catalog: &Catalog) -> bool {
    let is_empty = |record: &String| {
        let mut makers = plan.steps_in(Section::Uses).map(|it| &catalog.steps[it]);
        makers.any(|maker| maker.provides.contains(record) && maker.needs.is_empty())
    };
    !step.needs.iter().all(is_empty)
}
