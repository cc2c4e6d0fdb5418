//! Writes harnesses without a model, by searching for sequences of calls that reach much code.
//!
//! The `catalog` holds every statement that a harness could have, and the `table` compiles them
//! all into one program. The search finds a *core* for each entry point, takes the cores that add
//! the most, and extends each with optional calls.

mod arguments;
mod bench;
mod buffers;
mod catalog;
mod cores;
mod emit;
mod extension;
mod handles;
mod plan;
mod prelude;
mod round_trip;
mod scalars;
mod statements;
mod stubs;
mod table;

pub use catalog::Catalog;
pub use emit::ROUND_TRIP_CHECK;

use crate::api::Api;
use crate::harness::samples;
use crate::names;
use crate::project::{Compiler, Toolchain, Unit};
use anyhow::Result;
use bench::Bench;
use cores::Core;
use extension::{Extension, Progress};
use fuzzpilot_engine::rng::Rng;
use plan::Plan;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};
use table::Table;

const MAX_HARNESSES: usize = 6;
const MAX_ENTRIES: usize = 48;
const MAX_TEST_LITERALS: usize = 80;
/// So much code that a core could reach, though no sample did, counts as one edge.
const WEIGHT_PER_EDGE: u64 = 1000;
/// A further harness must promise one edge for this many that are covered.
const MIN_SHARE_DIVISOR: u64 = 50;

/// A harness that is yet to be saved.
pub struct Written {
    /// The function that it is named after.
    pub function: usize,
    /// It checks that what the library prints reads back the same.
    pub is_round_trip: bool,
    /// All the library's functions that it calls.
    pub called: Vec<usize>,
    pub code: String,
    pub seeds: Vec<Vec<u8>>,
}

/// A search for the harnesses of one library.
pub struct Search<'a> {
    bench: Bench<'a>,
    compiler: &'a Compiler<'a>,
    pool: Vec<Vec<u8>>,
    /// The entries that have been tried, and that gave a core.
    cores: BTreeMap<usize, Option<Core>>,
    /// Why functions are in no harness.
    pub obstacles: BTreeMap<usize, &'static str>,
}

impl<'a> Search<'a> {
    pub fn start(
        api: &'a Api,
        catalog: &'a Catalog,
        pool: &[Vec<u8>],
        compiler: &'a Compiler<'a>,
    ) -> Result<Self> {
        compiler
            .site
            .context
            .progress("compiling the call table", 0, 1);
        let mut literals = BTreeSet::from_iter(api.usage.test_literals());
        literals.retain(|literal| (6..=samples::MAX_SAMPLE_BYTES).contains(&literal.len()));
        let literals = samples::spread(Vec::from_iter(literals), MAX_TEST_LITERALS);
        Ok(Self {
            bench: Bench {
                api,
                catalog,
                table: Table::start(api, catalog, compiler)?,
                rng: Rng::new(1),
            },
            compiler,
            pool: [pool, &literals].concat(),
            cores: BTreeMap::new(),
            obstacles: catalog.obstacles.clone(),
        })
    }

    /// The first step of each entry, those that can reach the most code first.
    fn ranked_entries(&self) -> Vec<usize> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let weight = |step: usize| {
            catalog.steps[step]
                .function
                .map_or(0, |it| api.reaches[it].weight())
        };
        let mut entries = Vec::from_iter(catalog.entries.iter().map(|&it| catalog.groups[it][0]));
        entries.sort_by_cached_key(|&entry| {
            let step = &catalog.steps[entry];
            let is_own = |it: &String| step.needs.contains(it) || step.provides.contains(it);
            let uses = catalog.uses.iter().map(|actions| actions[0].borrowed);
            let readers = uses.filter(|&it| catalog.steps[it].needs.iter().any(is_own));
            let through_reader = readers
                .map(weight)
                .max()
                .filter(|_| self.bench.may_only_attach(entry));
            Reverse(weight(entry).max(through_reader.unwrap_or(0)))
        });
        entries
    }

    /// The functions that take input, those that can reach the most code first.
    pub fn entry_points(&self) -> Vec<usize> {
        let steps = &self.bench.catalog.steps;
        self.ranked_entries()
            .into_iter()
            .filter_map(|it| steps[it].function)
            .collect()
    }

    /// Tries the entries that are new, until the time is up and at least one has a core.
    fn find_cores(&mut self, entries: &[usize], time: Duration) -> Result<()> {
        let (began, context) = (Instant::now(), &self.compiler.site.context);
        for (done, &entry) in entries.iter().enumerate() {
            let has_core = self.cores.values().any(Option::is_some);
            if began.elapsed() > time * if has_core { 1 } else { 3 } {
                break;
            } else if !self.cores.contains_key(&entry) {
                context.progress("trying entry points", done, entries.len());
                let core = self.bench.core(entry, &self.pool)?;
                let function = self.bench.catalog.steps[entry].function;
                self.obstacles
                    .extend(function.zip(core.as_ref().err().copied()));
                self.cores.insert(entry, core.ok());
            }
        }
        Ok(())
    }

    /// Harnesses for as much of the library as possible. `fuzzed` is the source of those that exist.
    pub fn cover(&mut self, fuzzed: &str, time: Duration) -> Result<Vec<Written>> {
        let (api, context, began) = (self.bench.api, &self.compiler.site.context, Instant::now());
        let mut entries = self.ranked_entries();
        entries.truncate(MAX_ENTRIES);
        self.find_cores(&entries, time / 2)?;
        let sections = |function: usize| api.reaches[function].weights.iter().map(|it| it.0);
        let is_fuzzed = |it: &usize| names::mentions(fuzzed, api.functions[*it].short_name());
        let mut reachable = BTreeSet::from_iter(
            (0..api.functions.len())
                .filter(is_fuzzed)
                .flat_map(sections),
        );
        let (mut progress, mut written) = (Progress::default(), Vec::new());
        let mut cores = Vec::from_iter(self.cores.values().flatten());
        while written.len() < MAX_HARNESSES {
            let promise = |core: &Core| {
                let called = core.plan.functions(self.bench.catalog);
                let weights =
                    BTreeMap::from_iter(called.flat_map(|it| api.reaches[it].weights.clone()));
                let unreached = weights
                    .into_iter()
                    .filter(|(it, _)| !reachable.contains(it));
                let unreached: u64 = unreached.map(|(_, weight)| weight).sum();
                u64::from(core.edges.count_beyond(&progress.covered)) + unreached / WEIGHT_PER_EDGE
            };
            let promises = cores
                .iter()
                .enumerate()
                .map(|(at, core)| (promise(core), Reverse(at)));
            let least = u64::from(progress.covered.count()) / MIN_SHARE_DIVISOR;
            let Some((_, Reverse(best))) = promises.max().filter(|&(promise, _)| promise > least)
            else {
                break;
            };
            context.progress("writing harnesses", written.len(), MAX_HARNESSES);
            let core = cores.remove(best);
            // The first harnesses are worth the most, so each may take half of the time that is left.
            let extension = Extension {
                bench: &mut self.bench,
                core,
                progress: &mut progress,
                deadline: context
                    .cancel
                    .within((time.saturating_sub(began.elapsed()) / 2).max(time / 20)),
            };
            let (plan, seeds) = extension.run()?;
            let called = plan.functions(self.bench.catalog);
            reachable.extend(called.flat_map(sections));
            written.push(self.write_with(emit::source, core.function, &plan, seeds)?);
        }
        for function in progress.failed {
            self.obstacles
                .entry(function)
                .or_insert("it crashed or leaked as a further call of another harness");
        }
        Ok(written)
    }

    /// A harness that calls one function: as its entry point, or else on what another one has made.
    /// It also calls those of `further` that add coverage.
    pub fn aim(
        &mut self,
        function: usize,
        further: &BTreeSet<usize>,
        time: Duration,
    ) -> Result<Option<Written>> {
        let catalog = self.bench.catalog;
        let mut entries = self.ranked_entries();
        let is_own = |it: &usize| catalog.steps[*it].function == Some(function);
        match entries.iter().any(is_own) {
            true => entries.retain(is_own),
            false => entries.truncate(MAX_ENTRIES),
        }
        self.find_cores(&entries, time / 2)?;
        let mut cores =
            Vec::from_iter(entries.iter().filter_map(|it| self.cores.get(it)?.as_ref()));
        cores.sort_by_key(|core| Reverse(core.edges.count()));
        let uses = catalog.settings.iter().chain(&catalog.uses).flatten();
        let can_follow = uses.map(|it| &it.borrowed).any(is_own);
        cores.retain(|core| core.function == function || can_follow);
        let deadline = self.compiler.site.context.cancel.within(time);
        for core in cores.into_iter().take_while(|_| !deadline.is_cancelled()) {
            let others = (0..self.bench.api.functions.len())
                .filter(|it| *it != function && !further.contains(it));
            let mut progress = Progress {
                wanted: Some(function),
                spent: others.collect(),
                ..Progress::default()
            };
            let extension = Extension {
                bench: &mut self.bench,
                core,
                progress: &mut progress,
                deadline: deadline.clone(),
            };
            let (plan, seeds) = extension.run()?;
            if plan.functions(catalog).any(|called| called == function) {
                return self
                    .write_with(emit::source, function, &plan, seeds)
                    .map(Some);
            }
        }
        Ok(None)
    }

    /// Includes only the headers that the plan needs, if it compiles with those.
    fn write_with(
        &self,
        emit: fn(&Plan, &str, &Api, &Catalog) -> String,
        function: usize,
        plan: &Plan,
        seeds: Vec<Vec<u8>>,
    ) -> Result<Written> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let called = Vec::from_iter(plan.functions(catalog));
        let used = called
            .iter()
            .map(|&it| api.functions[it].header.as_path())
            .collect();
        let (all, few) = (api.headers.lines(), api.headers.lines_for(&used));
        let mut code = emit(plan, &all, api, catalog);
        if let Some(few) = few.filter(|few| *few != all) {
            let shorter = emit(plan, &few, api, catalog);
            let mut unit: Unit = api.headers.unit.clone();
            unit.source
                .set_file_name(if api.is_cxx { "draft.cpp" } else { "draft.c" });
            fs::write(&unit.source, &shorter)?;
            if self.compiler.compile(&unit, Toolchain::Sanitized)?.is_ok() {
                code = shorter;
            }
        }
        Ok(Written {
            function,
            is_round_trip: false,
            called,
            code,
            seeds,
        })
    }
}
