//! Mines the target on a thread of its own, and turns what it knows into recipes.

use crate::campaign::Campaign;
use crate::coverage::Coverage;
use crate::live::Live;
use fuzzpilot_analysis::mining::{self, FrontierFunction, Knowledge, MiningError};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::{Recipe, limits};
use serde_json::json;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

const MAX_WORDS: usize = 4096;
const MAX_GROUP_WORDS: usize = 8192;
const MAX_PHRASES: usize = 1024;
const MAX_CONSTANTS: usize = 1024;
const MAX_FRONTIER_WORDS: usize = 384;

pub(super) struct Binary {
    miner: Option<JoinHandle<Result<Knowledge, MiningError>>>,
    knowledge: Option<Arc<Knowledge>>,
    has_nearby_words: bool,
    /// False where AFL++ has not compiled the target, whose lack of symbols and guards is no news.
    tells_note: bool,
}

fn blobs<'a>(
    items: impl IntoIterator<Item = &'a Vec<u8>>,
    longest: usize,
    most: usize,
) -> Vec<Blob> {
    let fitting = items.into_iter().filter(|item| item.len() <= longest);
    fitting.take(most).cloned().map(Blob).collect()
}

impl Binary {
    pub fn start(campaign: &Campaign, live: &Live) -> Self {
        let miner = campaign.program_to_analyse().and_then(|target| {
            let (library_path, cancel) = (campaign.library_path(), live.shared.cancel.clone());
            let thread = thread::Builder::new().name("fuzzpilot-mine".to_owned());
            thread
                .spawn(move || mining::mine(&target, &library_path, &cancel))
                .inspect_err(|cause| live.say(&format!("the target is not mined: {cause}")))
                .ok()
        });
        Self {
            miner,
            knowledge: None,
            has_nearby_words: false,
            tells_note: campaign.target.coverage_helper().is_none(),
        }
    }

    pub fn is_mining(&self) -> bool {
        self.miner.is_some()
    }

    pub fn knowledge(&self) -> Option<&Knowledge> {
        self.knowledge.as_deref()
    }

    pub fn shared_knowledge(&self) -> Option<Arc<Knowledge>> {
        self.knowledge.clone()
    }

    /// Publishes the binary's recipes and returns true, once, when mining has succeeded.
    pub fn poll(&mut self, live: &mut Live) -> bool {
        let Some(miner) = self.miner.take_if(|miner| miner.is_finished()) else {
            return false;
        };
        match miner.join() {
            Ok(Ok(knowledge)) => {
                if let Some(note) = knowledge.note.as_ref().filter(|_| self.tells_note) {
                    live.say(note);
                }
                publish(self.knowledge.insert(knowledge.into()), live)
            }
            Ok(Err(MiningError::Stopped)) => {}
            Ok(Err(cause)) => live.say(&format!("the target is not mined: {cause}")),
            Err(panic) => live.shared.notices.say_panicked(
                "mining the target",
                &*panic,
                "fuzzing goes on without its words",
            ),
        }
        self.knowledge.is_some()
    }

    pub fn frontier(&self, coverage: &Coverage) -> Vec<FrontierFunction> {
        let frontier = |known: &Knowledge| known.frontier(&coverage.snapshot(), coverage.map_len());
        self.knowledge().map(frontier).unwrap_or_default()
    }

    /// Offers each find the words of the functions that it was the first to reach.
    pub fn publish_nearby(&mut self, coverage: &Coverage, live: &mut Live) {
        let words =
            |known: &Knowledge| known.words_by_edge(&coverage.snapshot(), coverage.map_len());
        if !self.has_nearby_words
            && let Some(lists) = self.knowledge().and_then(words)
        {
            self.has_nearby_words = true;
            let mut recipe = Recipe::named("nearby");
            recipe.edge_tokens = lists;
            // `neighbor_word` is left out, as it needs a whole vocabulary.
            let operators = [
                Operator::InsertToken,
                Operator::OverwriteToken,
                Operator::ReplaceWord,
                Operator::InsertWord,
                Operator::FillString,
                Operator::WrapCall,
                Operator::Rename,
            ];
            recipe.operators = super::equal_weights(operators);
            live.set_built_in(&recipe);
        }
    }

    /// Favours the words of partly reached functions and of what they have yet to call.
    pub fn publish_frontier(&self, coverage: &Coverage, live: &mut Live) {
        let frontier = self.frontier(coverage);
        let mut seen = HashSet::new();
        let words = frontier.iter().flat_map(|function| &function.words);
        let words = words.filter(|&word| seen.insert(word));
        let mut recipe = Recipe::named("frontier");
        recipe.tokens = blobs(words, limits::MAX_TOKEN_BYTES, MAX_FRONTIER_WORDS);
        if recipe.tokens.is_empty() {
            live.remove_built_in(&recipe.name);
        } else {
            live.set_built_in(&recipe);
        }
    }
}

fn publish(knowledge: &Knowledge, live: &mut Live) {
    live.harm_filter_mut().learn(&knowledge.hazards);
    (live.shared.is_sanitized).store(knowledge.is_sanitized, Relaxed);
    let mut words = Recipe::named("binary");
    words.tokens = blobs(&knowledge.words, limits::MAX_TOKEN_BYTES, MAX_WORDS);
    words.phrases = blobs(&knowledge.phrases, limits::MAX_PHRASE_BYTES, MAX_PHRASES);
    let mut room = MAX_GROUP_WORDS;
    for table in &knowledge.tables {
        let group = blobs(table, limits::MAX_TOKEN_BYTES, room);
        room -= group.len();
        words
            .word_groups
            .extend((!group.is_empty()).then_some(group));
    }
    words.limits.clone_from(&knowledge.limits);
    let mut embedded = Recipe::named("embedded");
    embedded.samples = blobs(
        &knowledge.samples,
        limits::MAX_FRAGMENT_BYTES,
        limits::MAX_FRAGMENTS,
    );
    let mut constants = Recipe::named("constants");
    constants.priority = Some(super::NARROW_PRIORITY);
    constants.tokens = blobs(&knowledge.constants, limits::MAX_TOKEN_BYTES, MAX_CONSTANTS);
    constants.operators = super::VALUE_OPERATORS.into();
    constants.operators.insert(Operator::TileToken, 0.5);
    live.log("binary_mined", json!({"words": words.tokens.len(), "phrases": words.phrases.len(), "constants": constants.tokens.len()}));
    for recipe in [words, constants, embedded] {
        if recipe.has_material() || !recipe.limits.is_empty() {
            live.set_built_in(&recipe);
        }
    }
}
