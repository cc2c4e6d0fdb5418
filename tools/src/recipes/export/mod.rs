//! Writes what a campaign has learned as recipes, from which another campaign can start.

mod inputs;

use super::files::{checked_json, save};
use crate::{Context, report};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_analysis::mining;
use fuzzpilot_campaign::credit::EXPORT_PREFIX;
use fuzzpilot_campaign::overview::{Instance, Overview};
use fuzzpilot_campaign::record::learned;
use fuzzpilot_campaign::seeds;
use fuzzpilot_campaign::target::Target;
use fuzzpilot_controller::planning::{outline, promoted};
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_engine::recipe::{FORMAT_VERSION, Recipe};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Every recipe in a store takes some of the next campaign's time.
const MAX_PROMOTED: usize = 32;

/// Which campaign to export, and where to.
pub struct Request {
    /// A campaign's output folder, or one instance's.
    pub campaign: PathBuf,
    pub output: PathBuf,
    /// Replaces the files of an earlier export.
    pub overwrite: bool,
}

/// One recipe's file.
pub struct Exported {
    pub file: PathBuf,
    /// One line on what it holds.
    pub outline: String,
}

/// Writes nothing if any of the files exists, unless that is allowed.
pub fn run(request: &Request, context: &Context) -> Result<Vec<Exported>> {
    let overview = report::read_overview(&request.campaign)?;
    let mut recipes = load_all(&overview, learned::files, context);
    recipes.extend(best_promoted(&overview, context));
    let filter = harm_filter(&overview.lead().folder, context);
    context.cancel.check()?;
    match &filter {
        Ok(filter) => recipes.extend(inputs::recipe(&overview.instances, filter, context)?),
        Err(cause) => context.warn(&format!(
            "the queue's inputs are left out, since only the target shows which words are harmful: {cause:#}"
        )),
    }
    let filter = filter.unwrap_or_default();
    let mut files = Vec::new();
    for recipe in recipes.iter().flat_map(|recipe| portable(recipe, &filter)) {
        let exported = Exported {
            file: request.output.join(format!("{}.json", recipe.name)),
            outline: outline(&recipe),
        };
        ensure!(
            request.overwrite || exported.file.symlink_metadata().is_err(),
            "{} exists; name another folder, or replace an earlier export with --overwrite",
            exported.file.display()
        );
        match checked_json(&recipe) {
            Ok(json) => files.push((exported, json)),
            Err(cause) => context.warn(&format!("{} is left out: {cause:#}", recipe.name)),
        }
    }
    ensure!(
        !files.is_empty(),
        "{} has learned nothing that can be exported",
        request.campaign.display()
    );
    files.sort_by(|a, b| a.0.file.cmp(&b.0.file));
    let write = |(exported, json): (Exported, String)| {
        save(&exported.file, &json, request.overwrite).map(|()| exported)
    };
    files.into_iter().map(write).collect()
}

/// The recipes in the `files` of every instance. Of those with one name, the lead's is taken.
fn load_all(
    overview: &Overview,
    files: fn(&Path) -> Vec<PathBuf>,
    context: &Context,
) -> Vec<Recipe> {
    let instances = [overview.lead()].into_iter().chain(&overview.instances);
    let files = instances.flat_map(|Instance { folder, .. }| files(folder));
    let mut names = HashSet::new();
    let distinct = files.filter(|file| names.insert(file.file_name().map(PathBuf::from)));
    let load = |file: PathBuf| {
        let warn = |cause| context.warn(&format!("{} is left out: {cause}", file.display()));
        Recipe::load(&file).map_err(warn).ok()
    };
    distinct.filter_map(load).collect()
}

/// The most fruitful, without those that were made for one entry of this campaign's queue.
fn best_promoted(overview: &Overview, context: &Context) -> Vec<Recipe> {
    let mut recipes = load_all(overview, promoted::files, context);
    recipes.retain(|recipe| {
        recipe.applies_to.seed_id.is_none() && recipe.applies_to.seed_hash.is_none()
    });
    recipes.sort_by_cached_key(|recipe| {
        let tag = recipe.tag();
        let rank = overview.recipes.iter().position(|sum| sum.name == tag);
        rank.unwrap_or(usize::MAX)
    });
    recipes.truncate(MAX_PROMOTED);
    recipes
}

/// A store's words are never withheld, and the next campaign may run on anyone's machine. So this
/// filter holds even for a campaign whose target was contained.
fn harm_filter(instance: &Path, context: &Context) -> Result<HarmFilter> {
    let target = Target::of_instance(instance, &context.environment)?;
    let library_path = target.library_path(&context.environment);
    let knowledge = mining::mine(&target.path, &library_path, &context.cancel)
        .context("the target is not mined")?;
    let mut filter = HarmFilter::default();
    filter.learn(&knowledge.hazards);
    for seed in seeds::kept_by(instance).unwrap_or_default() {
        filter.allow(&seed);
    }
    Ok(filter)
}

/// The recipe without harmful words or an expiry, under a name that hides no built-in recipe, and
/// with its inputs in an order that keeps differences between two exports small.
fn portable(recipe: &Recipe, filter: &HarmFilter) -> Option<Recipe> {
    let mut recipe = filter.apply(recipe)?;
    recipe.name = format!("{EXPORT_PREFIX}{}", recipe.tag());
    (recipe.version, recipe.ttl_sec) = (Some(FORMAT_VERSION), None);
    for inputs in [&mut recipe.fragments, &mut recipe.samples] {
        inputs.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        inputs.dedup();
    }
    Some(recipe)
}
