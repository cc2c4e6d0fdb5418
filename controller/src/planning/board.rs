//! The blackboard: what one round of planning knows about the campaign.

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
use std::collections::BTreeMap;
use std::path::Path;

const MAX_SEEDS: usize = 4;
const MAX_FINDS: usize = 12;
const MAX_SAMPLE_BYTES: u64 = 64 << 10;
const MAX_WORDS: usize = 2048;
const MAX_PHRASES: usize = 256;
const MAX_CONSTANTS: usize = 256;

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
            bytes: read_head(&entry.path, entry.len)?,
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

    /// Adds the frontier's source, if there is a model that may see it.
    pub fn add_source(&mut self, campaign: &Campaign, has_model: bool, cancel: &Cancel) {
        let is_wanted = has_model && !campaign.config.model.is_private && !self.frontier.is_empty();
        if let Some(binary) = campaign.program().filter(|_| is_wanted) {
            self.excerpts = source::excerpts(&binary, &self.frontier, cancel);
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
