//! The planned recipes that are live in this instance, and the memory of all that have been.

use super::expiry::{Expiry, Review};
use super::promoted::{self, Watcher};
use super::proposal;
use crate::live::Live;
use crate::observer::Situation;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::credit::Credit;
use fuzzpilot_campaign::record::memory::{self, Memo, MemoKind};
use fuzzpilot_campaign::record::{MEMORY_FILE, Record, YieldRow};
use fuzzpilot_engine::recipe::Recipe;
use serde_json::json;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Past this, the recipe that has gone longest without a find makes room.
const MAX_LIVE_RECIPES: usize = 32;

/// The terms on which a recipe goes live.
enum Standing<'a> {
    Probation,
    /// With its file, unless that could not be saved.
    Winner(Option<&'a Path>),
}

pub(super) struct Roster {
    instance: PathBuf,
    target: String,
    campaign_id: String,
    expiries: Vec<Expiry>,
    watcher: Watcher,
    pub memory: Vec<Memo>,
}

impl Roster {
    /// `handed` is the memory of another campaign, which the user passes on.
    pub fn new(instance: &Path, target: String, handed: Option<&Path>, live: &Live) -> Self {
        let own = instance.join(FOLDER_NAME).join(MEMORY_FILE);
        let mut memory = Vec::new();
        for path in handed.into_iter().chain([own.as_path()]) {
            let is_own = path == own;
            match memory::read(path) {
                Ok(mut memos) => {
                    // An output folder may have served another target before.
                    memos.retain(|memo| !is_own || memo.target == target);
                    memory.extend(memos);
                }
                Err(cause) if is_own && matches!(cause.kind(), NotFound | NotADirectory) => {}
                Err(cause) => live.say_unused("memory", path, cause),
            }
        }
        Self {
            watcher: Watcher::new(instance.join("..")),
            instance: instance.to_owned(),
            target,
            campaign_id: live.record.iter().map(Record::campaign_id).collect(),
            expiries: Vec::new(),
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
        if self.admit(&recipe, Standing::Probation, now, live) {
            let detail = json!({"recipe": recipe.name, "elapsed_sec": now.elapsed_sec()});
            live.log("recipe_on_probation", detail);
            let outline = proposal::outline(&recipe);
            self.remember(Memo::new(MemoKind::Probation, &recipe.name, outline), live);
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
        self.admit(recipe, Standing::Winner(file.as_deref().ok()), now, live);
        log_change("recipe_promoted", &recipe.name, &memo.text, now, live);
        self.remember(memo, live);
    }

    pub fn count(&mut self, rows: &[YieldRow], age: Duration) {
        self.expiries
            .iter_mut()
            .for_each(|expiry| expiry.count(rows, age));
    }

    /// Promotes and retires recipes by their yields, and returns whether any was promoted.
    pub fn review(&mut self, now: &Situation, live: &mut Live) -> bool {
        let mut has_promoted = false;
        let review = |expiry: &Expiry| expiry.review(now.age, now.window);
        let is_due = |expiry: &Expiry| review(expiry) != Review::Stay;
        while let Some(place) = self.expiries.iter().position(is_due) {
            let expiry = self.expiries.swap_remove(place);
            match (review(&expiry), expiry.on_probation) {
                (Review::Promote(why), Some(recipe)) => {
                    let memo = Memo::new(MemoKind::Promoted, &recipe.name, why);
                    self.promote(&recipe, memo, now, live);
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
                Ok(recipe) => _ = self.admit(&recipe, Standing::Winner(Some(&file)), now, live),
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

    /// Makes the recipe live and starts to track its yield. False if the recipe is refused.
    fn admit(&mut self, recipe: &Recipe, kind: Standing, now: &Situation, live: &mut Live) -> bool {
        let (file, on_probation) = match kind {
            Standing::Probation => (None, Some(recipe.clone())),
            Standing::Winner(file) => (file, None),
        };
        if let Err(cause) = live.set_planned(recipe, file) {
            live.say(&format!("recipe {} refused: {cause}", recipe.name));
            return false;
        }
        if on_probation.is_none() {
            live.credits.insert(recipe.tag(), Credit::Promoted);
        }
        self.expiries.retain(|expiry| expiry.tag != recipe.tag());
        if self.expiries.len() >= MAX_LIVE_RECIPES {
            self.expiries.sort_by_key(|expiry| expiry.last_paid);
            let idlest = self.expiries.remove(0);
            let why = format!("the idlest of {MAX_LIVE_RECIPES} planned recipes");
            self.retire(&idlest.tag, why, now, live);
        }
        self.expiries
            .push(Expiry::new(recipe.tag(), on_probation, now.age));
        true
    }

    fn retire(&mut self, tag: &str, why: String, now: &Situation, live: &mut Live) {
        live.remove_planned(tag);
        log_change("recipe_retired", tag, &why, now, live);
        self.remember(Memo::new(MemoKind::Retired, tag, why), live);
    }
}

fn log_change(kind: &str, recipe: &str, why: &str, now: &Situation, live: &mut Live) {
    let detail = json!({"recipe": recipe, "why": why, "elapsed_sec": now.elapsed_sec()});
    live.log(kind, detail);
}
