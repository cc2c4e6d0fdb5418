//! Infers the record layouts of binary formats, and makes a recipe of each.

use crate::live::Live;
use fuzzpilot_analysis::mining::Knowledge;
use fuzzpilot_campaign::afl::queue::MAX_ENTRY_BYTES;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::layout::{self, LayoutSpec};
use fuzzpilot_engine::lexer::looks_like_text;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::{Recipe, limits};
use serde_json::json;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const INFERENCE_SAMPLES: usize = 16;
const LARGE_DONORS: usize = 2;
const MAX_LAYOUTS: usize = 4;
const MAX_TYPE_WORDS: usize = 2048;
/// Inference takes milliseconds, so it is tried on only this many kinds of file besides the first.
const MAX_OTHER_KINDS: usize = 16;
/// Files that begin with the same bytes, this many, are taken to be of one kind.
const MAGIC_BYTES: usize = 4;
/// The starting shares of the seeds' layout and of the others.
const PRIORITIES: [u32; 2] = [100, 30];
const WEIGHTS: [(Operator, f32); 9] = [
    (Operator::EditRecord, 4.0),
    (Operator::AddRecord, 2.0),
    (Operator::ResizeRecord, 2.0),
    (Operator::SpliceRecord, 1.0),
    (Operator::EditDeflated, 1.0),
    (Operator::RetypeRecord, 0.5),
    (Operator::DropRecord, 0.3),
    (Operator::ReorderRecords, 0.3),
    (Operator::BreakRecord, 0.3),
];

/// Constants and short words, any of which may be a record's type.
pub(super) fn type_words(binary: Option<&Knowledge>) -> Vec<Blob> {
    let words = binary
        .iter()
        .flat_map(|known| known.constants.iter().chain(&known.words));
    let short = words.filter(|word| word.len() <= 8).take(MAX_TYPE_WORDS);
    short.cloned().map(Blob).collect()
}

#[derive(Default)]
pub(super) struct Layouts {
    /// Each layout, with the files that it was inferred from.
    layouts: Vec<(LayoutSpec, Vec<Vec<u8>>)>,
    /// The seeds' layout is sought again each time the sample has grown to this size.
    next_inference: usize,
    /// The first bytes of the other kinds of file that have been tried.
    tried_kinds: BTreeSet<Vec<u8>>,
}

impl Layouts {
    pub fn publish(
        &mut self,
        seeds: &[Vec<u8>],
        samples: &[Blob],
        words: Vec<Blob>,
        live: &mut Live,
    ) {
        if self.layouts.is_empty() && samples.len() >= self.next_inference {
            // The first attempt sees only the seeds.
            let finds = samples.iter().rev().filter(|_| self.next_inference > 0);
            let inputs = seeds.iter().chain(finds.map(|find| &find.0));
            self.infer(inputs.map(Vec::as_slice).collect(), live);
            self.next_inference = samples.len().max(4) * 4;
        }
        if let Some(files) = self.next_kind(seeds, samples) {
            self.infer(files, live);
        }
        // A sample is too short to hold the records of a large seed.
        let large = seeds
            .iter()
            .filter(|seed| seed.len() as u64 > MAX_ENTRY_BYTES);
        let head = |seed: &Vec<u8>| Blob::from(&seed[..seed.len().min(limits::MAX_FRAGMENT_BYTES)]);
        for (number, (layout, files)) in self.layouts.iter().enumerate() {
            let mut recipe = match number {
                0 => Recipe::named("layout"),
                _ => Recipe::named(&format!("layout-{}", number + 1)),
            };
            recipe.priority = Some(PRIORITIES[number.min(1)]);
            recipe.samples = large.clone().take(LARGE_DONORS).map(head).collect();
            recipe.samples.extend_from_slice(samples);
            recipe.tokens = layout::likely_types(layout, files, &words);
            recipe.layout = Some(layout.clone());
            recipe.operators = WEIGHTS.into();
            live.set_built_in(&recipe);
        }
    }

    fn infer(&mut self, mut files: Vec<&[u8]>, live: &mut Live) {
        files.truncate(INFERENCE_SAMPLES);
        let is_new = |layout: &LayoutSpec| self.layouts.iter().all(|(known, _)| known != layout);
        if let Some(layout) = layout::infer(&files).filter(is_new) {
            live.log("layout_inferred", json!({"layout": layout}));
            self.layouts.push((
                layout,
                files.iter().take(2).map(|file| file.to_vec()).collect(),
            ));
        }
    }

    /// The files of the commonest kind that has not been tried, and that no layout explains.
    fn next_kind<'a>(
        &mut self,
        seeds: &'a [Vec<u8>],
        samples: &'a [Blob],
    ) -> Option<Vec<&'a [u8]>> {
        if self.layouts.len() == MAX_LAYOUTS || self.tried_kinds.len() == MAX_OTHER_KINDS {
            return None;
        }
        let first_magic = seeds.first()?.get(..MAGIC_BYTES)?;
        // A sample of the largest size is only the start of a file.
        let whole = samples
            .iter()
            .map(|sample| &sample.0)
            .filter(|sample| (sample.len() as u64) < MAX_ENTRY_BYTES);
        let mut kinds: BTreeMap<&[u8], Vec<&[u8]>> = BTreeMap::new();
        for file in seeds.iter().chain(whole) {
            let magic = file
                .get(..MAGIC_BYTES)
                .filter(|&magic| magic != first_magic);
            if let Some(magic) = magic.filter(|&magic| !self.tried_kinds.contains(magic)) {
                let files = kinds.entry(magic).or_default();
                if files.len() < INFERENCE_SAMPLES && !files.contains(&&file[..]) {
                    files.push(file);
                }
            }
        }
        kinds.retain(|_, files| files.len() > 1 && !looks_like_text(files[0]));
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_by_key(|(_, files)| Reverse(files.len()));
        let tables = self
            .layouts
            .iter()
            .filter_map(|(layout, _)| layout.compile(&[], &[]).ok());
        let tables: Vec<Vec<u32>> = tables.collect();
        let is_explained =
            |file: &&[u8]| tables.iter().any(|table| layout::has_records(table, file));
        let (magic, files) = kinds
            .into_iter()
            .find(|(_, files)| !files.iter().any(is_explained))?;
        self.tried_kinds.insert(magic.to_vec());
        Some(files)
    }
}
