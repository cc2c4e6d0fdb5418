//! The planned recipes that are live in this instance, and the memory of all that have been.

use super::expiry::{Expiry, Review};
use super::promoted::{self, Watcher};
use super::proposal;
use crate::live::Live;
use crate::observer::Situation;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::record::memory::{self, Memo, MemoKind};
use fuzzpilot_campaign::record::{MEMORY_FILE, YieldRow};
use fuzzpilot_engine::recipe::Recipe;
use serde_json::json;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Past this, the recipe that has gone longest without a find makes room.
const MAX_LIVE_RECIPES: usize = 32;

pub(super) struct Roster {
    instance: PathBuf,
    target: String,
    campaign_id: String,
    expirys: Vec<Expiry>,
    watcher: Watcher,
    pub memory: Vec<Memo>,
}

impl Roster {
    /// `handed` is the memory of another campaign, which the user passes on.
    pub fn new(instance: &Path, target: String, handed: Option<&Path>, live: &Live) -> Self {
        let own = instance.join(FOLDER_NAME).join(MEMORY_FILE);
        let mut memory = Vec::new();
        for path in handed.into_iter().chain([own.as_path()]) {
            match memory::read(path) {
                // An output folder may have served another target before.
                Ok(memos) => memory.extend(
                    memos
                        .into_iter()
                        .filter(|memo| path != own || memo.target == target),
                ),
                Err(cause)
                    if path == own
                        && matches!(
                            cause.kind(),
                            ErrorKind::NotFound | ErrorKind::NotADirectory
                        ) => {}
                Err(cause) => live.say(&format!("memory {} is not used: {cause}", path.display())),
            }
        }
        Self {
            watcher: Watcher::new(instance.join("..")),
            instance: instance.to_owned(),
            target,
            campaign_id: live
                .record
                .as_ref()
                .map_or("", |record| record.campaign_id())
                .to_owned(),
            expirys: Vec::new(),
            memory,
        }
    }

    pub fn remember(&mut self, mut memo: Memo, live: &mut Live) {
        (memo.target, memo.campaign_id) = (self.target.clone(), self.campaign_id.clone());
        if let Some(record) = &mut live.record {
            record.memo(&memo);
        }
        self.memory.push(memo);
        memory::keep_latest(&mut self.memory);
    }

    pub fn put_on_probation(&mut self, recipe: Recipe, now: &Situation, live: &mut Live) {
        if self.admit(&recipe, None, now, live) {
            live.log(
                "recipe_on_probation",
                json!({"recipe": recipe.name, "elapsed_sec": now.elapsed_sec()}),
            );
            self.remember(
                Memo::new(
                    MemoKind::Probation,
                    &recipe.name,
                    proposal::outline(&recipe),
                ),
                live,
            );
            self.expirys
                .push(Expiry::new(recipe.tag(), Some(recipe), now.age));
        }
    }

    pub fn promote(&mut self, recipe: &Recipe, memo: Memo, now: &Situation, live: &mut Live) {
        let file = promoted::save(&self.instance, recipe);
        match &file {
            Ok(file) => self.watcher.pass_over(file),
            Err(cause) => live.say(&format!(
                "winning recipes are live, but cannot be saved: {cause}"
            )),
        }
        if self.admit(recipe, file.as_deref().ok(), now, live) {
            self.expirys.push(Expiry::new(recipe.tag(), None, now.age));
        }
        live.log(
            "recipe_promoted",
            json!({"recipe": recipe.name, "why": memo.text, "elapsed_sec": now.elapsed_sec()}),
        );
        self.remember(memo, live);
    }

    pub fn count(&mut self, rows: &[YieldRow], age: Duration) {
        self.expirys
            .iter_mut()
            .for_each(|expiry| expiry.count(rows, age));
    }

    /// Promotes and retires recipes by their yields, and returns whether any was promoted.
    pub fn review(&mut self, now: &Situation, live: &mut Live) -> bool {
        let mut has_promoted = false;
        let review = |expiry: &Expiry| expiry.review(now.age, now.window);
        while let Some(place) = self
            .expirys
            .iter()
            .position(|expiry| review(expiry) != Review::Stay)
        {
            let expiry = self.expirys.swap_remove(place);
            match (review(&expiry), expiry.on_probation) {
                (Review::Promote(why), Some(recipe)) => {
                    self.promote(
                        &recipe,
                        Memo::new(MemoKind::Promoted, &recipe.name, why),
                        now,
                        live,
                    );
                    has_promoted = true;
                }
                (Review::Retire(why), _) => self.retire(&expiry.tag, why, now, live),
                _ => {}
            }
        }
        has_promoted
    }

    /// Takes up what other instances, earlier runs and `fpctl trial` have promoted.
    pub fn adopt_promoted(&mut self, now: &Situation, live: &mut Live) {
        for file in self.watcher.new_files() {
            match Recipe::load(&file) {
                Ok(recipe) if self.was_retired(&recipe.tag()) => {}
                Ok(recipe) => {
                    if self.admit(&recipe, Some(&file), now, live) {
                        self.expirys.push(Expiry::new(recipe.tag(), None, now.age));
                    }
                }
                Err(cause) => live.say(&format!("recipe {} refused: {cause}", file.display())),
            }
        }
    }

    fn was_retired(&self, tag: &str) -> bool {
        let is_about = |memo: &&Memo| memo.recipe == tag && memo.campaign_id == self.campaign_id;
        let mut fates = self.memory.iter().filter(is_about).map(|memo| memo.kind);
        fates.rfind(|kind| matches!(kind, MemoKind::Promoted | MemoKind::Retired))
            == Some(MemoKind::Retired)
    }

    /// Makes the recipe live, with room for its expiry.
    fn admit(
        &mut self,
        recipe: &Recipe,
        file: Option<&Path>,
        now: &Situation,
        live: &mut Live,
    ) -> bool {
        if let Err(cause) = live.set_planned(recipe, file) {
            live.say(&format!("recipe {} refused: {cause}", recipe.name));
            return false;
        }
        self.expirys.retain(|expiry| expiry.tag != recipe.tag());
        if self.expirys.len() >= MAX_LIVE_RECIPES {
            self.expirys.sort_by_key(|expiry| expiry.last_paid);
            let idlest = self.expirys.remove(0);
            self.retire(
                &idlest.tag,
                format!("the idlest of {MAX_LIVE_RECIPES} planned recipes"),
                now,
                live,
            );
        }
        true
    }

    fn retire(&mut self, tag: &str, why: String, now: &Situation, live: &mut Live) {
        live.remove_planned(tag);
        live.log(
            "recipe_retired",
            json!({"recipe": tag, "why": why, "elapsed_sec": now.elapsed_sec()}),
        );
        self.remember(Memo::new(MemoKind::Retired, tag, why), live);
    }
}
