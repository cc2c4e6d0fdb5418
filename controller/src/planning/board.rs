//! The blackboard: what one round of planning knows about the campaign.

use super::examples;
use crate::campaign::Campaign;
use fuzzpilot_analysis::ghidra::{self, Decompiled, GhidraError};
use fuzzpilot_analysis::mining::{FrontierFunction, Knowledge};
use fuzzpilot_analysis::source::{self, Excerpt};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::files::read_head;
use fuzzpilot_campaign::afl::queue::Entry;
use fuzzpilot_campaign::blockers::{self, Blocker};
use fuzzpilot_campaign::discovery::Outlook;
use fuzzpilot_campaign::record::memory::Memo;
use fuzzpilot_campaign::record::{Telemetry, YieldRow};
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_harvest::{Passage, relevant_passages};
use std::collections::BTreeMap;
use std::path::Path;

const MAX_SEEDS: usize = 4;
const MAX_FINDS: usize = 12;
const MAX_SAMPLE_BYTES: u64 = 64 << 10;
const MAX_WORDS: usize = 2048;
const MAX_PHRASES: usize = 256;
const MAX_CONSTANTS: usize = 256;
const MAX_PASSAGES: usize = 16;
/// In the choice of passages, a word of the frontier outweighs this many of the binary's others.
const FRONTIER_WORD_WEIGHT: f32 = 4.0;

/// The facts about a campaign that prompts and rules draw on.
#[derive(Clone, Debug, Default)]
pub struct Board {
    /// The target's file name.
    pub target: String,
    /// Counted from 0, the round at start-up.
    pub round: u32,
    /// Why this round is held.
    pub reason: String,
    pub telemetry: Option<Telemetry>,
    pub outlook: Option<Outlook>,
    /// Seeds first, then finds from the latest back.
    pub samples: Vec<Sample>,
    /// Inputs from the source tree that reached new code, the most instructive first.
    pub examples: Vec<Sample>,
    /// From the project's documentation, the most relevant first.
    pub docs: Vec<Passage>,
    pub frontier: Vec<FrontierFunction>,
    /// From `fpctl cover`, if it has been run on the campaign.
    pub blockers: Vec<Blocker>,
    pub excerpts: BTreeMap<String, Excerpt>,
    pub decompiled: BTreeMap<String, Decompiled>,
    pub words: Vec<Vec<u8>>,
    pub phrases: Vec<Vec<u8>>,
    pub constants: Vec<Vec<u8>>,
    /// Every proposal passes through this.
    pub harm_filter: HarmFilter,
    pub live_recipes: Vec<String>,
    pub yields: Vec<YieldRow>,
    /// Oldest first.
    pub memory: Vec<Memo>,
    /// What this round's diagnosis said.
    pub diagnosis: String,
}

/// A seed or queue entry with its content.
#[derive(Clone, Debug)]
pub struct Sample {
    pub id: Option<u32>,
    pub is_seed: bool,
    pub bytes: Vec<u8>,
}

impl Sample {
    pub fn read(entry: &Entry) -> Option<Self> {
        Some(Self {
            id: entry.id,
            is_seed: entry.is_seed,
            bytes: read_head(&entry.path, entry.len.min(MAX_SAMPLE_BYTES))?,
        })
    }
}

impl Board {
    pub fn about(campaign: &Campaign) -> Self {
        let name = campaign.target.path.file_name().unwrap_or_default();
        Self {
            target: name.to_string_lossy().into_owned(),
            harm_filter: HarmFilter::new(campaign.config.is_contained),
            ..Self::default()
        }
    }

    pub fn add_knowledge(&mut self, knowledge: &Knowledge, frontier: Vec<FrontierFunction>) {
        let first = |list: &[Vec<u8>], most: usize| list[..list.len().min(most)].to_vec();
        self.words = first(&knowledge.words, MAX_WORDS);
        self.phrases = first(&knowledge.phrases, MAX_PHRASES);
        self.constants = first(&knowledge.constants, MAX_CONSTANTS);
        self.frontier = frontier;
        self.harm_filter.learn(&knowledge.hazards);
    }

    /// Reads the first seeds and the latest finds with new edges. `entries` are in the queue's order.
    pub fn add_samples(&mut self, entries: &[Entry]) {
        let usable = entries.iter().filter(|entry| entry.len <= MAX_SAMPLE_BYTES);
        let seeds = usable.clone().filter(|entry| entry.is_seed).take(MAX_SEEDS);
        let finds = usable.filter(|entry| !entry.is_seed && entry.may_hold_edges());
        let chosen = seeds.chain(finds.rev().take(MAX_FINDS));
        self.samples = chosen.filter_map(Sample::read).collect();
        for seed in self.samples.iter().filter(|sample| sample.is_seed) {
            self.harm_filter.allow(&seed.bytes);
        }
    }

    /// Adds what `fpctl cover` last found in the campaign of `instance`.
    pub fn add_blockers(&mut self, campaign: &Campaign, instance: &Path) {
        if let Some(target) = campaign.program_to_analyse() {
            self.blockers = blockers::read(instance, &target);
        }
    }

    /// Adds what only a model has a use for, unless prompts are private: the frontier's source,
    /// and the source tree's examples and documentation. `entries` are the queue's.
    pub fn add_source(&mut self, campaign: &Campaign, entries: &[Entry], cancel: &Cancel) {
        if campaign.config.model.is_private {
            return;
        }
        if let Some(binary) = campaign.program().filter(|_| !self.frontier.is_empty()) {
            self.excerpts = source::excerpts(&binary, &self.frontier, cancel);
        }
        let seeds = self.samples.iter().filter(|sample| sample.is_seed);
        self.examples = examples::choose(entries, &Vec::from_iter(seeds.cloned()));
        // The learners report a tree that cannot be read.
        if let Some(Ok(tree)) = campaign.open_source_tree(cancel) {
            let unreached = self.frontier.iter().flat_map(|function| &function.words);
            let words = (unreached.map(|word| (word.as_slice(), FRONTIER_WORD_WEIGHT)))
                .chain(self.words.iter().map(|word| (word.as_slice(), 1.0)));
            self.docs = relevant_passages(&tree, &Vec::from_iter(words), MAX_PASSAGES, cancel);
        }
    }

    /// Adds what Ghidra makes of the frontier, if it is configured. This can take minutes.
    /// Ghidra keeps its project under `home`.
    pub fn add_decompiled(
        &mut self,
        campaign: &Campaign,
        home: &Path,
        cancel: &Cancel,
    ) -> Result<(), GhidraError> {
        let binary = campaign.program().filter(|_| !self.frontier.is_empty());
        if let Some((settings, binary)) = campaign.config.ghidra.as_ref().zip(binary) {
            let (folder, env) = (home.join("ghidra"), &campaign.environment);
            self.decompiled =
                ghidra::decompile(settings, &binary, &self.frontier, &folder, env, cancel)?;
        }
        Ok(())
    }
}
