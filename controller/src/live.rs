//! The live recipes of a campaign: compiles them, logs their coming and going, and publishes them.

use crate::link::Shared;
use fuzzpilot_campaign::credit::Credit;
use fuzzpilot_campaign::record::{Record, YieldRow};
use fuzzpilot_engine::arena::Writer;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_engine::playbook::{CompiledRecipe, Experience, PlaybookFull};
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, RecipeError};
use fuzzpilot_engine::scheduler::reward;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// An earlier run's yields weigh as much as this much reward at most, so they can be unlearned.
const REMEMBERED_REWARD: f32 = 200.0;
const MAX_LOGGED_WORDS: usize = 512;
/// These only repeat a sample of the queue, of which an export makes a better choice.
const UNSAVED_RECIPES: [&str; 2] = ["queue", "markov"];

/// A recipe as it was given, which is filtered anew when more is known of the target or the user.
struct Filtered {
    recipe: Recipe,
    expires: Option<SystemTime>,
    withheld: BTreeSet<Blob>,
}

pub(crate) struct Live {
    portfolio: Portfolio,
    arena: Writer,
    pub shared: Arc<Shared>,
    pub record: Option<Record>,
    earlier_yields: Vec<YieldRow>,
    announced: HashSet<String>,
    harm_filter: HarmFilter,
    /// The recipes that are not the user's, by their keys in the portfolio.
    filtered: BTreeMap<(Origin, String), Filtered>,
    is_filter_changed: bool,
    logged_words: BTreeSet<Blob>,
    /// The learned recipes that have changed since they were last saved.
    unsaved: BTreeSet<String>,
    /// By tag, for the user's and the planned recipes. A built-in one's follows from its name.
    pub credits: BTreeMap<String, Credit>,
    /// As last published.
    pub playbook: Vec<u32>,
    /// Our stage mutates nothing, so no recipe goes live.
    pub is_muted: bool,
}

impl Live {
    pub fn new(arena: Writer, record: Option<Record>, shared: Arc<Shared>, is_muted: bool) -> Self {
        let earlier_yields = record.as_ref().map(Record::yields).unwrap_or_default();
        let mut live = Self {
            portfolio: Portfolio::default(),
            arena,
            shared,
            record,
            earlier_yields,
            announced: HashSet::new(),
            harm_filter: HarmFilter::default(),
            filtered: BTreeMap::new(),
            is_filter_changed: false,
            logged_words: BTreeSet::new(),
            unsaved: BTreeSet::new(),
            credits: BTreeMap::new(),
            playbook: Vec::new(),
            is_muted,
        };
        live.set_built_in(&Recipe::base());
        live
    }

    pub fn recipe_tags(&self) -> Vec<String> {
        let tags = self.portfolio.tags().into_iter();
        tags.filter(|_| !self.is_muted).collect()
    }

    pub fn say(&self, message: &str) {
        self.shared.notices.say(message);
    }

    /// Says that a file of the user's, of the kind `what`, is left out.
    pub fn say_unused(&self, what: &str, path: &Path, cause: impl Display) {
        self.say(&format!("{what} {} is not used: {cause}", path.display()));
    }

    pub fn log(&mut self, kind: &str, detail: Value) {
        if let Some(record) = &mut self.record {
            record.event(kind, detail);
        }
    }

    pub fn harm_filter(&self) -> &HarmFilter {
        &self.harm_filter
    }

    /// A change also holds for the recipes that are live, from the next [`Self::publish`] on.
    pub fn harm_filter_mut(&mut self) -> &mut HarmFilter {
        self.is_filter_changed = true;
        &mut self.harm_filter
    }

    /// Adds or updates a pack or a learned recipe.
    pub fn set_built_in(&mut self, recipe: &Recipe) {
        if self.is_muted {
            return;
        }
        let name = &recipe.name;
        if let Err(cause) = self.set_filtered(Origin::BuiltIn, name, recipe, None) {
            return self.say(&format!("built-in recipe {name}: {cause}"));
        }
        let is_learned = matches!(
            Credit::of_built_in(name),
            Credit::SourceTree | Credit::Queue
        );
        if is_learned && !UNSAVED_RECIPES.contains(&name.as_str()) {
            self.unsaved.insert(name.clone());
        }
        if self.announced.insert(name.clone()) {
            self.log("recipe_live", json!({"recipe": name}));
        }
    }

    pub fn remove_built_in(&mut self, name: &str) {
        if self.remove_filtered(Origin::BuiltIn, name) {
            self.announced.remove(name);
            self.unsaved.insert(name.to_owned());
            self.log("recipe_removed", json!({"recipe": name}));
        }
    }

    /// Brings the record's copies of the learned recipes up to date.
    pub fn save_learned(&mut self) {
        let Some(record) = &mut self.record else {
            return;
        };
        for name in std::mem::take(&mut self.unsaved) {
            let tag = Recipe::named(&name).tag();
            let live = self.filtered.get(&(Origin::BuiltIn, name));
            let kept = live.and_then(|live| self.harm_filter.apply(&live.recipe));
            record.save_learned(&tag, kept.as_ref());
        }
    }

    /// Adds or updates the recipe of a user's file. Its time to live counts from when this
    /// campaign first saw this `version` of the file, even in an earlier run.
    pub fn set_users(
        &mut self,
        file: &str,
        version: u64,
        recipe: &Recipe,
    ) -> Result<(), RecipeError> {
        let compiled = self.compile(recipe)?;
        if let Some(warning) = recipe.warning() {
            self.say(&format!("recipe {file}: {warning}"));
        }
        self.harm_filter_mut().allow_recipe(recipe);
        let expires = self.expiry(recipe, file, version);
        self.portfolio.set(Origin::User, file, compiled, expires);
        (self.credits).insert(recipe.tag(), Credit::of_stored(&recipe.tag()));
        self.log("recipe_live", json!({"recipe": recipe.tag(), "file": file}));
        Ok(())
    }

    pub fn remove_users(&mut self, file: &str) {
        if self.portfolio.remove(Origin::User, file) {
            self.log("recipe_removed", json!({"file": file}));
        }
    }

    /// Adds a proposal on probation, or a winner, which is kept in `file`.
    pub fn set_planned(&mut self, recipe: &Recipe, file: Option<&Path>) -> Result<(), RecipeError> {
        if self.is_muted {
            return CompiledRecipe::new(recipe).map(drop);
        }
        let tag = recipe.tag();
        let expires = self.expiry(recipe, &tag, 0);
        self.set_filtered(Origin::Planned, &tag, recipe, expires)?;
        let file = file.map(Path::to_string_lossy);
        self.log("recipe_live", json!({"recipe": tag, "file": file}));
        Ok(())
    }

    pub fn remove_planned(&mut self, tag: &str) {
        self.remove_filtered(Origin::Planned, tag);
    }

    /// Drops expired recipes, and hands the set to the mutator if it changed.
    pub fn publish(&mut self) {
        if std::mem::take(&mut self.is_filter_changed) {
            self.filter_again();
        }
        for file in self.portfolio.expire(SystemTime::now()) {
            self.filtered.remove(&(Origin::Planned, file.clone()));
            self.log("recipe_expired", json!({"file": file}));
        }
        if !self.portfolio.is_changed() {
            return;
        }
        let assembly = self.portfolio.assemble();
        for key in &assembly.left_out {
            self.say(&format!("recipe {key} is not live: {PlaybookFull}"));
        }
        if let Err(cause) = self.arena.publish(&assembly.playbook) {
            self.say(&cause.to_string());
        }
        self.playbook = assembly.playbook;
    }

    /// Makes a recipe live without the words that are withheld.
    fn set_filtered(
        &mut self,
        origin: Origin,
        key: &str,
        recipe: &Recipe,
        expires: Option<SystemTime>,
    ) -> Result<(), RecipeError> {
        let withheld = self.harm_filter.withheld_from(recipe);
        let compiled = match withheld.is_empty() {
            true => Some(self.compile(recipe)),
            false => (self.harm_filter.apply(recipe)).map(|kept| self.compile(&kept)),
        };
        match compiled.transpose()? {
            Some(compiled) => self.portfolio.set(origin, key, compiled, expires),
            None => _ = self.portfolio.remove(origin, key),
        }
        let room = MAX_LOGGED_WORDS - self.logged_words.len();
        let unlogged = withheld.difference(&self.logged_words).take(room);
        let unlogged: Vec<Blob> = unlogged.cloned().collect();
        if !unlogged.is_empty() {
            self.log("words_withheld", json!({"recipe": key, "words": unlogged}));
            self.logged_words.extend(unlogged);
        }
        let filtered = Filtered {
            recipe: recipe.clone(),
            expires,
            withheld,
        };
        self.filtered.insert((origin, key.to_owned()), filtered);
        Ok(())
    }

    /// Returns whether the recipe had been set.
    fn remove_filtered(&mut self, origin: Origin, key: &str) -> bool {
        self.portfolio.remove(origin, key);
        self.filtered.remove(&(origin, key.to_owned())).is_some()
    }

    fn filter_again(&mut self) {
        for ((origin, key), old) in std::mem::take(&mut self.filtered) {
            if self.harm_filter.withheld_from(&old.recipe) == old.withheld {
                self.filtered.insert((origin, key), old);
            } else if let Err(cause) = self.set_filtered(origin, &key, &old.recipe, old.expires) {
                self.portfolio.remove(origin, &key);
                self.say(&format!("recipe {key} is not live: {cause}"));
            }
        }
    }

    fn expiry(&mut self, recipe: &Recipe, key: &str, version: u64) -> Option<SystemTime> {
        let time_to_live = Duration::from_secs(recipe.ttl_sec?);
        let record = self.record.as_mut();
        let first_seen =
            record.map_or_else(SystemTime::now, |record| record.first_seen(key, version));
        first_seen.checked_add(time_to_live)
    }

    fn compile(&self, recipe: &Recipe) -> Result<CompiledRecipe, RecipeError> {
        let mut compiled = CompiledRecipe::new(recipe)?;
        let all_execs: u64 = self.earlier_yields.iter().map(|row| row.execs).sum();
        let all_reward: f32 = self.earlier_yields.iter().map(reward_of).sum();
        let weight = (REMEMBERED_REWARD / all_reward).min(1.0);
        let tag = recipe.tag();
        for row in self.earlier_yields.iter().filter(|row| row.recipe == tag) {
            let expected = all_reward * row.execs as f32 / all_execs.max(1) as f32;
            let experience = Experience {
                reward: reward_of(row) * weight,
                expected: expected * weight,
            };
            if let Ok(operator) = row.operator.parse() {
                compiled.set_experience(operator, experience);
            }
        }
        Ok(compiled)
    }
}

fn reward_of(row: &YieldRow) -> f32 {
    let other_finds = row.finds.saturating_sub(row.edge_finds);
    row.edge_finds as f32 * reward(1) + other_finds as f32 * reward(0)
}
