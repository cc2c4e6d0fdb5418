//! A harness as a sequence of steps.

use super::catalog::{Catalog, Making, Step};
use crate::api::Api;
use crate::names;
use std::cmp::Reverse;

/// How many creators may stand in a row to make what one call needs.
const MAX_CREATION_DEPTH: usize = 3;
const CREATING_WORDS: &str = "new create init initialize open alloc make";

/// The parts of a harness, in the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Makes the handles.
    Setup,
    /// Changes settings, and may be left out.
    Settings,
    /// Hands over the input.
    Core,
    /// Works on the result, and may be left out.
    Uses,
    Cleanup,
}

/// The steps of a harness, in order, each with its section.
#[derive(Clone, Default, PartialEq)]
pub struct Plan(pub Vec<(Section, usize)>);

impl Plan {
    pub fn steps_in(&self, section: Section) -> impl Iterator<Item = usize> {
        (self.0.iter()).filter_map(move |&(it, step)| (it == section).then_some(step))
    }

    /// The library's functions that the steps call.
    pub fn functions(&self, catalog: &Catalog) -> impl Iterator<Item = usize> {
        (self.0.iter()).filter_map(|&(_, step)| catalog.steps[step].function)
    }

    /// Whether a step in or before `section` makes the handle.
    pub fn has(&self, record: &String, section: Section, catalog: &Catalog) -> bool {
        let mut earlier = self.0.iter().filter(|&&(it, _)| it <= section);
        earlier.any(|&(_, step)| catalog.steps[step].provides.contains(record))
    }

    pub fn can_run(&self, step: &Step, section: Section, catalog: &Catalog) -> bool {
        step.needs.iter().all(|it| self.has(it, section, catalog))
            && !step
                .provides
                .iter()
                .any(|it| self.has(it, Section::Cleanup, catalog))
    }

    /// The plan with a step at the end of a section, and with the destructor of what it makes.
    pub fn with(&self, section: Section, step: usize, api: &Api, catalog: &Catalog) -> Self {
        let mut plan = self.clone();
        let at = plan.0.partition_point(|&(it, _)| it <= section);
        plan.0.insert(at, (section, step));
        let made = &catalog.steps[step];
        if let Some(record) = made.provides.first() {
            let is_usable = |it: &usize| plan.can_run(&catalog.steps[*it], section, catalog);
            let destructors = catalog.groups[catalog.destructors[record]].iter().copied();
            let likeness = |it: &usize| Reverse(likeness(made, &catalog.steps[*it], api));
            let destructor = destructors.filter(is_usable).min_by_key(likeness);
            let at = plan.0.partition_point(|&(it, _)| it < Section::Cleanup);
            plan.0
                .splice(at..at, destructor.map(|step| (Section::Cleanup, step)));
        }
        plan
    }

    /// Like [`Self::with`] for the core, but first sets up the handles that the step needs.
    pub fn with_core(&self, step: usize, api: &Api, catalog: &Catalog) -> Option<Self> {
        let plan = self.providing(&catalog.steps[step], MAX_CREATION_DEPTH, api, catalog)?;
        let can_run = plan.can_run(&catalog.steps[step], Section::Core, catalog);
        can_run.then(|| plan.with(Section::Core, step, api, catalog))
    }

    fn providing(&self, user: &Step, depth: usize, api: &Api, catalog: &Catalog) -> Option<Self> {
        let mut plan = self.clone();
        for record in &user.needs {
            if plan.has(record, Section::Core, catalog) {
                continue;
            }
            let depth = depth.checked_sub(1)?;
            let create = |step: usize| {
                let creator = &catalog.steps[step];
                let plan = plan.providing(creator, depth, api, catalog)?;
                let mut sections = [Section::Setup, Section::Core].into_iter();
                let section = sections.find(|&it| plan.can_run(creator, it, catalog))?;
                Some(plan.with(section, step, api, catalog))
            };
            plan = creators(record, user, api, catalog)
                .into_iter()
                .take(4)
                .find_map(create)?;
        }
        Some(plan)
    }

    /// The plans that differ from this one only in the step at `place`.
    pub fn variants(&self, place: usize, api: &Api, catalog: &Catalog) -> Vec<Self> {
        let (section, step) = self.0[place];
        let (current, earlier) = (&catalog.steps[step], Self(self.0[..place].into()));
        let mut others = catalog.alternatives(step).to_vec();
        if let Some(record) = current.provides.first()
            && catalog.creators.get(record) == Some(&current.group)
        {
            let entry = self.steps_in(Section::Core).next().unwrap_or(step);
            others = creators(record, &catalog.steps[entry], api, catalog);
        }
        others.retain(|&other| {
            let other = &catalog.steps[other];
            other.provides == current.provides && earlier.can_run(other, section, catalog)
        });
        let replace = |other: usize| {
            let mut plan = self.clone();
            plan.0[place].1 = other;
            plan
        };
        others
            .into_iter()
            .filter(|&other| other != step)
            .map(replace)
            .collect()
    }

    /// The steps as they run, with the `setjmp` of each handle behind the set-up.
    pub fn with_jumps(&self, catalog: &Catalog) -> Self {
        let jumps = catalog
            .jumps
            .iter()
            .filter(|(it, _)| self.has(it, Section::Setup, catalog));
        let at = self.steps_in(Section::Setup).count();
        let mut plan = self.clone();
        plan.0
            .splice(at..at, jumps.map(|(_, &step)| (Section::Setup, step)));
        plan
    }
}

/// The steps that make a record, those that suit `user` best first.
pub fn creators(record: &str, user: &Step, api: &Api, catalog: &Catalog) -> Vec<usize> {
    let group = catalog.creators.get(record);
    let mut steps = group
        .map(|&group| catalog.groups[group].clone())
        .unwrap_or_default();
    // One type may serve both ways, but a writer that is made to read fails only by luck.
    steps.retain(|&step| is_for_writing(user, api) || !is_for_writing(&catalog.steps[step], api));
    steps.sort_by_cached_key(|&step| {
        let step = &catalog.steps[step];
        let name = step
            .function
            .map_or("", |it| api.functions[it].short_name());
        let is_creating =
            names::has_word(name, CREATING_WORDS) || step.making == Making::Constructed;
        // Where the library can allocate an object, its `init` functions are often only for itself.
        let is_allocated = step.making != Making::InPlace;
        let merit = (
            is_creating,
            is_allocated,
            Reverse(step.needs.len()),
            likeness(user, step, api),
        );
        Reverse((merit, api.usage.call_count(name)))
    });
    steps
}

pub fn is_for_writing(step: &Step, api: &Api) -> bool {
    (step.function)
        .is_some_and(|it| names::has_word(api.functions[it].short_name(), "write writer"))
}

/// How well two steps' names go together, as `create_reader` and `destroy_reader` do.
fn likeness(one: &Step, other: &Step, api: &Api) -> usize {
    let name = |step: &Step| {
        step.function
            .map_or("", |it| api.functions[it].short_name())
    };
    match other.code.as_str() {
        "" => 0,
        code if code.starts_with("delete ") && one.making == Making::Constructed => usize::MAX,
        _ => 1 + names::shared_words(name(one), name(other)),
    }
}
