//! Tokens and inputs for an engine that cannot run our stage, gathered once before it starts.

use crate::campaign::Campaign;
use fuzzpilot_analysis::mining::{self, Knowledge};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_campaign::config::PackChoice;
use fuzzpilot_campaign::seeds;
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_engine::packs::{self, Pack};
use fuzzpilot_engine::probe::Outcome;
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use fuzzpilot_harvest::samples::{Clues, Harvester, Progress};
use fuzzpilot_harvest::{Tree, Vocabulary};
use std::collections::HashSet;
use std::time::Duration;

/// An engine picks its tokens evenly, so only the best of each source are worth their place.
const MAX_TOKENS_PER_SOURCE: usize = 1024;
const MAX_HARVESTED: usize = 4096;
const MAX_HARVESTED_BYTES: usize = 16 << 20;
const MAX_HARVEST_TIME: Duration = Duration::from_secs(10);

/// What FuzzPilot knows of a format before anything has run. It holds no harmful word.
#[derive(Default)]
pub struct StarterKit {
    pub tokens: Vec<Vec<u8>>,
    /// Each with the tag of the recipe that it stands for. The engine keeps those that reach new code.
    pub inputs: Vec<(String, Vec<u8>)>,
}

impl StarterKit {
    fn add_tokens(&mut self, tokens: impl IntoIterator<Item = Vec<u8>>) {
        self.tokens
            .extend(tokens.into_iter().take(MAX_TOKENS_PER_SOURCE));
    }

    fn add_recipe(&mut self, recipe: Recipe) {
        let tag = recipe.tag();
        let words = recipe.tokens.into_iter().chain(recipe.word_groups.concat());
        self.add_tokens(words.map(|word| word.0));
        let inputs = recipe.fragments.into_iter().chain(recipe.samples);
        self.inputs
            .extend(inputs.map(|input| (tag.clone(), input.0)));
    }

    /// No edges can be had from the engine, so every candidate counts as accepted.
    fn harvest(&mut self, tree: &Tree, clues: &Clues, cancel: &Cancel) -> Option<()> {
        let accepted = Outcome {
            edges: vec![0],
            ..Outcome::default()
        };
        let accept = |inputs: &[Vec<u8>]| Some(vec![accepted.clone(); inputs.len()]);
        let mut harvester = Harvester::start(tree, clues, &mut &accept)?;
        let (deadline, mut count, mut bytes) = (cancel.within(MAX_HARVEST_TIME), 0, 0);
        while count < MAX_HARVESTED && bytes < MAX_HARVESTED_BYTES && !deadline.is_cancelled() {
            let mut keep = |inputs: &[Vec<u8>]| {
                count += inputs.len();
                bytes += inputs.iter().map(Vec::len).sum::<usize>();
                self.inputs
                    .extend(inputs.iter().map(|input| ("source".into(), input.clone())));
                accept(inputs)
            };
            if harvester.step(&mut keep)? == Progress::Finished {
                break;
            }
        }
        Some(())
    }
}

impl Campaign {
    /// From the user's recipes, the packs, the binary and the source tree. Empty if our stage is off.
    pub fn starter_kit(&self, cancel: &Cancel) -> StarterKit {
        let mut kit = StarterKit::default();
        let (config, instance) = (&self.config, self.instance.as_deref());
        let Some(instance) = instance.filter(|_| config.mutation_enabled) else {
            return kit;
        };
        let seeds = seeds::of_instance(instance);
        let mine = |program| mining::mine(program, &self.library_path(), cancel).ok();
        let binary = self.program_to_analyse().as_deref().and_then(mine);
        let mut filter = HarmFilter::new(config.is_contained);
        binary.iter().for_each(|known| filter.learn(&known.hazards));
        seeds.iter().for_each(|seed| filter.allow(seed));

        let files = config
            .recipe_store
            .iter()
            .flat_map(|store| recipe_files(store));
        for recipe in files.flatten().flat_map(|file| Recipe::load(&file)) {
            filter.allow_recipe(&recipe);
            kit.add_recipe(recipe);
        }
        let packs = self.packs(&seeds, binary.as_ref()).into_iter();
        packs
            .flat_map(Pack::recipe)
            .for_each(|recipe| kit.add_recipe(recipe));
        let binary = binary.unwrap_or_default();
        kit.add_tokens(binary.words.iter().cloned());
        kit.add_tokens(binary.constants.iter().cloned());
        if let Some(Ok(tree)) = self.open_source_tree(cancel) {
            let lists = [&binary.words, &binary.constants, &binary.phrases];
            let in_binary = lists.into_iter().flatten().map(Vec::as_slice).collect();
            kit.add_tokens(Vocabulary::read(&tree, &in_binary, &seeds, cancel).tokens);
            let clues = Clues {
                seeds: &seeds,
                extensions: &seeds::extensions(instance),
                words: &binary.words,
            };
            kit.harvest(&tree, &clues, cancel);
        }
        let mut seen = HashSet::new();
        (kit.tokens).retain(|token| filter.is_harmless(token) && seen.insert(token.clone()));
        (kit.inputs).retain(|(_, input)| !input.is_empty() && filter.is_harmless(input));
        kit
    }

    /// Of the packs that might fit, only the likeliest is taken, since no run can show a guess wrong.
    fn packs(&self, seeds: &[Vec<u8>], binary: Option<&Knowledge>) -> Vec<Pack> {
        let seeds = Vec::from_iter(seeds.iter().map(Vec::as_slice));
        let has = |string: &[u8]| binary.is_some_and(|known| known.has_string(string));
        match &self.config.packs {
            PackChoice::Off => Vec::new(),
            PackChoice::Named(names) => names.iter().filter_map(|it| Pack::named(it)).collect(),
            PackChoice::Auto => packs::recognise(&seeds, &has).into_iter().take(1).collect(),
        }
    }
}
