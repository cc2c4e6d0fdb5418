//! The set of live recipes: which are in it, until when, and the playbook that they make.

use crate::playbook::{CompiledRecipe, PlaybookBuilder};
use crate::recipe::Recipe;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

/// The origin of a recipe decides which recipes are left out when the playbook is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Origin {
    /// The base recipe, packs and learned recipes, which are added to the playbook first.
    BuiltIn,
    /// A user's recipe hides a built-in one of the same name.
    User,
    /// Recipes proposed while fuzzing, which are added to the playbook last.
    Planned,
}

#[derive(Clone)]
struct Entry {
    recipe: Arc<CompiledRecipe>,
    expires: Option<SystemTime>,
}

/// A portfolio is the set of live recipes, each with an optional expiry.
#[derive(Clone)]
pub struct Portfolio {
    entries: BTreeMap<(Origin, String), Entry>,
    is_changed: bool,
}

/// An assembly is a playbook, with the keys of the recipes that did not fit in it.
pub struct Assembly {
    pub playbook: Vec<u32>,
    pub left_out: Vec<String>,
}

impl Default for Portfolio {
    /// Holds [`Recipe::base`].
    fn default() -> Self {
        let mut portfolio = Self {
            entries: BTreeMap::new(),
            is_changed: false,
        };
        let base = CompiledRecipe::new(&Recipe::base()).expect("a recipe with no fields is valid");
        portfolio.set(Origin::BuiltIn, &base.tag(), base, None);
        portfolio
    }
}

impl Portfolio {
    /// Adds a recipe, or replaces the one with the same origin and key.
    pub fn set(
        &mut self,
        origin: Origin,
        key: &str,
        recipe: CompiledRecipe,
        expires: Option<SystemTime>,
    ) {
        let recipe = Arc::new(recipe);
        self.entries
            .insert((origin, key.to_owned()), Entry { recipe, expires });
        self.is_changed = true;
    }

    /// Removes a recipe, and returns whether it was there.
    pub fn remove(&mut self, origin: Origin, key: &str) -> bool {
        let was_live = self.entries.remove(&(origin, key.to_owned())).is_some();
        self.is_changed |= was_live;
        was_live
    }

    /// The recipes' names as they appear in finds, each once.
    pub fn tags(&self) -> BTreeSet<String> {
        self.entries
            .values()
            .map(|entry| entry.recipe.tag())
            .collect()
    }

    pub fn next_expiry(&self) -> Option<SystemTime> {
        self.entries
            .values()
            .filter_map(|entry| entry.expires)
            .min()
    }

    /// Removes the recipes whose time is up, and returns their keys.
    pub fn expire(&mut self, now: SystemTime) -> Vec<String> {
        let mut expired = Vec::new();
        self.entries.retain(|(_, key), entry| {
            let is_live = entry.expires.is_none_or(|expires| now < expires);
            if !is_live {
                expired.push(key.clone());
            }
            is_live
        });
        self.is_changed |= !expired.is_empty();
        expired
    }

    /// Whether anything changed since the last [`Self::assemble`].
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    pub fn assemble(&mut self) -> Assembly {
        self.is_changed = false;
        let users = self
            .entries
            .iter()
            .filter(|((origin, _), _)| *origin == Origin::User);
        let hidden: HashSet<String> = users.map(|(_, entry)| entry.recipe.tag()).collect();
        let mut builder = PlaybookBuilder::default();
        let mut left_out = Vec::new();
        for ((origin, key), entry) in &self.entries {
            let is_hidden = *origin == Origin::BuiltIn && hidden.contains(&entry.recipe.tag());
            if !is_hidden && builder.add(&entry.recipe).is_err() {
                left_out.push(key.clone());
            }
        }
        Assembly {
            playbook: builder.finish(),
            left_out,
        }
    }
}
