//! Continuous learning: turns seeds, dictionaries, the binary and the growing queue into recipes.

mod binary;
mod byte_values;
mod delimiters;
mod formats;
mod layouts;
mod probing;
mod samples;
mod seeds;

use crate::campaign::Campaign;
use crate::coverage::Coverage;
use crate::link::Find;
use crate::live::Live;
use binary::Binary;
use byte_values::ByteValues;
use formats::Formats;
use fuzzpilot_analysis::mining::{FrontierFunction, Knowledge};
use fuzzpilot_base::files::read_head;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::afl::queue::MAX_ENTRY_BYTES;
use fuzzpilot_campaign::config::Learners;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::dictionary;
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::{Recipe, limits};
use layouts::Layouts;
use parking_lot::Mutex;
use probing::{Evidence, Probing};
use samples::Samples;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Files and bytes read in one update, which bound our CPU use however fast the queue grows.
const READS_PER_UPDATE: usize = 64;
const BYTES_PER_UPDATE: usize = 1 << 20;
const MAX_UNREAD_FINDS: usize = 1024;
const MIN_REST: Duration = Duration::from_secs(1);
const MAX_REST: Duration = Duration::from_secs(30);
/// After relearning, rest this many times as long as it took.
const REST_FACTOR: u32 = 150;
/// The starting share of a recipe with only one or two operators.
const NARROW_PRIORITY: u32 = 20;

/// Weights for a recipe whose tokens are binary values, which mostly replace other bytes.
pub(crate) const VALUE_OPERATORS: [(Operator, f32); 2] = [
    (Operator::OverwriteToken, 2.0),
    (Operator::InsertToken, 1.0),
];

/// A recipe's `operators`, with the same weight for each.
pub(crate) fn equal_weights(list: impl IntoIterator<Item = Operator>) -> BTreeMap<Operator, f32> {
    list.into_iter().map(|operator| (operator, 1.0)).collect()
}

pub(crate) struct Learning {
    learners: Learners,
    seeds: Vec<Vec<u8>>,
    backlog: Box<dyn Iterator<Item = PathBuf>>,
    unread: VecDeque<Find>,
    edge_finds: usize,
    /// How many of those took an error path.
    rejected_finds: usize,
    samples: Samples,
    byte_values: ByteValues,
    binary: Binary,
    formats: Formats,
    layouts: Layouts,
    /// Starts once the binary is mined, since probes need its words and its hazards.
    probing: Option<Probing>,
    has_news: bool,
    next_relearning: Instant,
}

impl Learning {
    pub fn start(campaign: &Campaign, live: &mut Live) -> Self {
        let instance = campaign.instance.clone();
        *live.harm_filter_mut() = HarmFilter::new(campaign.config.is_contained);
        let seeds = seeds::read(campaign, live);
        load_dictionaries(campaign, live);
        let queue_of = |instance: PathBuf| inputs::readable(&instance.join("queue"), Kind::Saved);
        let mut formats = Formats::new(&campaign.config.packs, live);
        formats.choose_packs(&seeds, None, live);
        Self {
            learners: campaign.config.learners,
            backlog: Box::new(instance.into_iter().flat_map(queue_of)),
            unread: VecDeque::new(),
            edge_finds: 0,
            rejected_finds: 0,
            samples: Samples::new(&seeds),
            seeds,
            byte_values: ByteValues::new(),
            binary: Binary::start(campaign, live),
            formats,
            layouts: Layouts::default(),
            probing: None,
            has_news: true,
            next_relearning: Instant::now(),
        }
    }

    pub fn is_mining(&self) -> bool {
        self.binary.is_mining()
    }

    pub fn knowledge(&self) -> Option<&Knowledge> {
        self.binary.knowledge()
    }

    pub fn frontier(&self, coverage: &Coverage) -> Vec<FrontierFunction> {
        self.binary.frontier(coverage)
    }

    pub fn take(&mut self, find: Find) {
        self.edge_finds += usize::from(find.has_new_edges);
        self.rejected_finds += usize::from(find.has_new_edges && find.is_rejected);
        // A piece of a refused input would mostly break the input that it joined. But a target that
        // goes on after an error finds most of its code that way.
        if find.is_rejected && self.rejected_finds * 3 < self.edge_finds * 2 {
            return;
        }
        if find.has_new_edges {
            self.unread.push_front(find);
        } else {
            self.unread.push_back(find);
        }
        self.unread.truncate(MAX_UNREAD_FINDS);
    }

    pub fn update(&mut self, campaign: &Campaign, coverage: &Coverage, live: &mut Live) {
        if self.binary.poll(live) {
            self.formats
                .choose_packs(&self.seeds, self.binary.knowledge(), live);
            (self.has_news, self.next_relearning) = (true, Instant::now());
        }
        // With our stage off, only planning has a use for what is known.
        if live.is_muted {
            return;
        }
        if let Some(probing) = &self.probing {
            probing.poll(live);
        } else if campaign.is_in_afl_fuzz() && !self.is_mining() {
            let evidence = Evidence {
                seeds: self.seeds.clone(),
                binary: self.binary.shared_knowledge(),
                harm_filter: live.harm_filter().clone(),
                samples: Mutex::new(self.samples.all().into()),
            };
            self.probing = Some(Probing::start(
                campaign,
                evidence,
                self.formats.guesses(),
                live,
            ));
        }
        let mut bytes_read = 0;
        for _ in 0..READS_PER_UPDATE {
            let old_entry = || {
                self.backlog.next().map(|path| Find {
                    path,
                    parent: None,
                    has_new_edges: true,
                    is_rejected: false,
                })
            };
            let Some(find) = self.unread.pop_front().or_else(old_entry) else {
                break;
            };
            bytes_read += self.read(&find);
            if bytes_read >= BYTES_PER_UPDATE {
                break;
            }
        }
        let began = Instant::now();
        if self.has_news && began >= self.next_relearning {
            self.has_news = false;
            self.relearn(coverage, live);
            self.next_relearning =
                Instant::now() + (began.elapsed() * REST_FACTOR).clamp(MIN_REST, MAX_REST);
        }
    }

    /// Returns how many bytes were read.
    fn read(&mut self, find: &Find) -> usize {
        if !find.has_new_edges && !self.samples.wants_any_entry() {
            return 0;
        }
        let parent = find.parent.as_ref().filter(|_| find.has_new_edges);
        let parent = parent.and_then(|path| read_head(path, MAX_INPUT as u64));
        // Beside its parent, a large entry shows which part of it is new.
        let limit = (parent.as_ref()).map_or(MAX_ENTRY_BYTES, |_| MAX_INPUT as u64);
        let Some(entry) = read_head(&find.path, limit) else {
            return 0;
        };
        if let Some(parent) = parent.as_ref().filter(|_| self.learners.byte_values) {
            self.byte_values.learn(parent, &entry);
        }
        let parent = parent.unwrap_or_default();
        self.samples.offer(&entry, &parent);
        self.has_news = true;
        entry.len() + parent.len()
    }

    fn relearn(&mut self, coverage: &Coverage, live: &mut Live) {
        let (enabled, samples) = (self.learners, self.samples.all());
        if let Some(probing) = &self.probing {
            probing.share_samples(samples);
        }
        let with_samples = |name: &str, operator: Option<Operator>| {
            let mut recipe = Recipe::named(name);
            recipe.samples = samples.to_vec();
            recipe.priority = operator.map(|_| NARROW_PRIORITY);
            recipe.operators = equal_weights(operator);
            recipe
        };
        if enabled.splicing && !samples.is_empty() {
            let mut recipe = with_samples("queue", None);
            recipe.tokens = self.samples.common_words();
            live.set_built_in(&recipe);
        }
        if enabled.markov && !samples.is_empty() {
            live.set_built_in(&with_samples("markov", Some(Operator::Markov)));
        }
        if enabled.delimiters
            && let found @ [_, ..] = delimiters::infer(samples).as_slice()
        {
            let mut recipe = with_samples("delimiters", Some(Operator::EditField));
            recipe.delimiters = found.to_vec();
            live.set_built_in(&recipe);
        }
        if enabled.byte_values
            && let Some(recipe) = self.byte_values.recipe()
        {
            live.set_built_in(&recipe);
        }
        if enabled.layouts {
            let types = layouts::type_words(self.binary.knowledge());
            self.layouts.publish(&self.seeds, samples, types, live);
        }
        if enabled.frontier {
            self.binary.publish_frontier(coverage, live);
            self.binary.publish_nearby(coverage, live);
        }
    }
}

/// AFL++ uses its dictionaries only as bytes; as a recipe they also serve the text operators.
fn load_dictionaries(campaign: &Campaign, live: &mut Live) {
    let mut tokens = BTreeSet::<Blob>::new();
    let given = campaign.target.afl.values(b'x').map(Path::new);
    for path in given.chain(campaign.config.dictionary.as_deref()) {
        match dictionary::load(path) {
            Ok(more) => tokens.extend(more),
            Err(cause) => live.say_unused("dictionary", path, cause),
        }
    }
    if !tokens.is_empty() {
        let mut recipe = Recipe::named("dictionary");
        recipe.tokens = tokens.into_iter().take(limits::MAX_TOKENS).collect();
        live.harm_filter_mut().allow_recipe(&recipe);
        live.set_built_in(&recipe);
    }
}
