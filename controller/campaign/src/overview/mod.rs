//! A campaign's present state and its past, from FuzzPilot's files or plain AFL++'s.
//!
//! Readers open no database and take no lock, so they are safe beside a live campaign.

mod curve;
mod edges;
mod events;
mod history;
mod instance;
mod lines;
mod stages;

pub use curve::{Plateau, Sample, Trend};
pub use events::{Event, Events};
pub use history::History;
pub use instance::{Instance, State, now};
pub use stages::StageFinds;

use crate::credit::Credit;
use crate::discovery::Outlook;
use crate::effect::Effect;
use crate::record::summary::ModelUse;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A campaign's present state, cheap enough to read every few seconds.
#[derive(Clone, Debug)]
pub struct Overview {
    pub folder: PathBuf,
    /// By name; never empty.
    pub instances: Vec<Instance>,
    pub totals: Totals,
    /// The most fruitful first.
    pub recipes: Vec<RecipeYield>,
    /// The same, summed by their source and named after it.
    pub sources: Vec<RecipeYield>,
    lead: usize,
}

/// The figures of all of a campaign's instances together.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub alive: usize,
    /// The longest of any instance.
    pub elapsed_sec: f64,
    pub edges: u32,
    /// How many bitmaps `edges` is the union of; `None` if it is the best instance's count.
    pub bitmaps_joined: Option<usize>,
    pub total_edges: u32,
    pub execs: u64,
    /// The sum over the live instances, or of every instance's mean if none is alive.
    pub execs_per_sec: f64,
    /// The largest queue.
    pub corpus: u32,
    /// Sums, so a bug that several instances found counts several times.
    pub crashes: u64,
    pub hangs: u64,
    /// Unix seconds, like the next.
    pub last_find_ts: Option<u64>,
    pub updated_ts: f64,
    /// The lead instance's, like the next two.
    pub plateau_sec: Option<f64>,
    pub outlook: Option<Outlook>,
    pub effect: Option<Effect>,
    pub our_execs: u64,
    pub our_finds: u64,
    pub model: ModelUse,
}

/// What a recipe, or one of its operators, achieved in all instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RecipeYield {
    pub name: String,
    /// `None` in a record from before sources were credited.
    pub source: Option<Credit>,
    pub is_live: bool,
    pub execs: u64,
    pub finds: u64,
    /// The finds that reached a new edge.
    pub edge_finds: u64,
    /// Crashes and hangs.
    pub faults: u64,
}

impl RecipeYield {
    pub fn add(&mut self, row: &crate::record::YieldRow) {
        self.execs = self.execs.saturating_add(row.execs);
        self.finds = self.finds.saturating_add(row.finds);
        self.edge_finds = self.edge_finds.saturating_add(row.edge_finds);
        self.faults = self.faults.saturating_add(row.faults);
    }

    pub fn merit(&self) -> Reverse<(u64, u64, u64)> {
        Reverse((self.edge_finds, self.finds, self.execs))
    }
}

impl Overview {
    /// Also works out the plateau of a campaign that plain AFL++ ran.
    pub fn with_trend(out: &Path, instances: Vec<Instance>) -> Self {
        let mut overview = Self::new(out, instances);
        if !overview.lead().has_fuzzpilot {
            let trend = overview.lead().plot_trend();
            overview.instances[overview.lead].set_trend(&trend);
            (overview.totals.plateau_sec, overview.totals.outlook) =
                (trend.plateau_sec, trend.outlook);
        }
        overview
    }

    /// # Panics
    /// If there is no instance.
    pub fn new(folder: &Path, instances: Vec<Instance>) -> Self {
        let rank = |&index: &usize| {
            let Instance { state, summary, .. } = &instances[index];
            let edges = summary.telemetry.edges_found;
            (state.is_alive(), summary.is_planner, edges, Reverse(index))
        };
        let lead = (0..instances.len())
            .max_by_key(rank)
            .expect("a campaign has an instance");
        let recipes = recipes(&instances);
        Self {
            folder: folder.to_owned(),
            totals: totals(&instances, &instances[lead]),
            sources: sources(&recipes),
            recipes,
            instances,
            lead,
        }
    }

    /// The instance whose plateaus and outlook stand for the campaign: a live one if there is any,
    /// and of those the planner, or else the one with the most edges.
    pub fn lead(&self) -> &Instance {
        &self.instances[self.lead]
    }
}

fn totals(instances: &[Instance], lead: &Instance) -> Totals {
    let edges_of = |instance: &&Instance| instance.summary.telemetry.edges_found;
    let best = instances.iter().max_by_key(edges_of).unwrap_or(lead);
    let best_edges = edges_of(&best);
    // Bitmaps are up to a minute old, so one instance may know of more.
    let union = edges::union(instances, best).filter(|&(edges, _)| edges >= best_edges);
    let mut totals = Totals {
        alive: instances.iter().filter(|one| one.state.is_alive()).count(),
        edges: union.map_or(best_edges, |(edges, _)| edges),
        bitmaps_joined: union.map(|(_, joined)| joined),
        total_edges: best.summary.telemetry.total_edges,
        plateau_sec: lead.summary.plateau_sec,
        outlook: lead.summary.outlook,
        effect: lead.summary.effect,
        ..Totals::default()
    };
    for instance in instances {
        let Instance { state, summary, .. } = instance;
        let (figures, model) = (&summary.telemetry, &summary.model);
        for (sum, part) in [
            (&mut totals.execs, figures.execs_done),
            (&mut totals.crashes, figures.unique_crashes),
            (&mut totals.hangs, figures.unique_hangs),
            (&mut totals.our_execs, figures.our_execs),
            (&mut totals.our_finds, figures.our_finds),
            (&mut totals.model.valid_replies, model.valid_replies),
            (&mut totals.model.failures, model.failures),
        ] {
            *sum = sum.saturating_add(part);
        }
        totals.model.usage += model.usage;
        if state.is_alive() || totals.alive == 0 {
            totals.execs_per_sec += figures.execs_per_sec;
        }
        totals.elapsed_sec = totals.elapsed_sec.max(figures.elapsed.as_secs_f64());
        totals.corpus = totals.corpus.max(figures.paths_total);
        totals.updated_ts = totals.updated_ts.max(summary.ts);
        let last_find = instance.stats.as_ref().map(|stats| stats.last_find);
        totals.last_find_ts = totals.last_find_ts.max(last_find.filter(|&ts| ts > 0));
    }
    totals
}

fn recipes(instances: &[Instance]) -> Vec<RecipeYield> {
    let is_over = !instances.iter().any(|instance| instance.state.is_alive());
    let mut by_name: BTreeMap<&str, RecipeYield> = BTreeMap::new();
    for Instance { state, summary, .. } in instances {
        for row in &summary.yields {
            by_name.entry(&row.recipe).or_default().add(row);
        }
        if is_over || state.is_alive() {
            for name in &summary.live_recipes {
                by_name.entry(name).or_default().is_live = true;
            }
        }
    }
    for (name, &credit) in instances.iter().flat_map(|one| &one.summary.credits) {
        if let Some(sum) = by_name.get_mut(name.as_str()) {
            // One instance may know of a promotion before another, and that variant sorts later.
            sum.source = sum.source.max(Some(credit));
        }
    }
    let named = |(name, sum): (&str, RecipeYield)| RecipeYield {
        name: name.to_owned(),
        ..sum
    };
    let mut recipes: Vec<RecipeYield> = by_name.into_iter().map(named).collect();
    recipes.sort_by_key(RecipeYield::merit);
    recipes
}

fn sources(recipes: &[RecipeYield]) -> Vec<RecipeYield> {
    let mut by_source: BTreeMap<Credit, RecipeYield> = BTreeMap::new();
    for recipe in recipes {
        let Some(source) = recipe.source else {
            continue;
        };
        let sum = by_source.entry(source).or_default();
        (sum.name, sum.source) = (source.label().to_owned(), Some(source));
        sum.is_live |= recipe.is_live;
        sum.execs = sum.execs.saturating_add(recipe.execs);
        sum.finds = sum.finds.saturating_add(recipe.finds);
        sum.edge_finds = sum.edge_finds.saturating_add(recipe.edge_finds);
        sum.faults = sum.faults.saturating_add(recipe.faults);
    }
    let mut sources: Vec<RecipeYield> = by_source.into_values().collect();
    sources.sort_by_key(RecipeYield::merit);
    sources
}
