//! Groups the files into kinds, and estimates what the next runs of each kind will find.
//!
//! A *kind* is one method applied to the files of one folder and extension. Its *family* is the
//! same method and extension in any folder, and stands in for it until it has a record of its own.

use super::extract::{Method, has_known_use};
use super::format::Format;
use super::novelty::LAST_PASS;
use crate::{Tree, TreeFile};
use fuzzpilot_engine::rng::Rng;
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

/// Past this many, files are grouped by their extension alone, and past twice as many not at all.
const MAX_GROUPS: usize = 2048;
const MIN_GROUP_FILES: usize = 3;
const MAX_RARE_ENDINGS: usize = 12;
/// So many groups have a file's start compared with the seeds.
const MAX_SNIFFED_GROUPS: usize = 512;
const SNIFFED_BYTES: usize = 64;
/// A find makes up for a stall of this many runs.
const RUNS_PER_FIND: f32 = 32.0;
const FIRST_RUNS: u32 = 2;
/// A guess counts for as much as this many runs.
const GUESS_RUNS: f32 = 8.0;
/// A record fades over this many runs, as finds get rarer.
const WINDOW_RUNS: f32 = 256.0;
/// A kind's whole history counts this much too, so that a few barren files don't end its turn.
const LIFELONG_WEIGHT: f32 = 0.25;
/// A kind ends once it has cost this many runs for each that was accepted or found something.
const MAX_COST_PER_USE: f32 = 400.0;
/// Folders with these in their names tend to hold inputs.
const PROMISING_FOLDERS: &str = "test spec example sample corp seed fuzz data regress fixture demo";

/// A kind report counts what one method made of the files of one folder and extension.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KindReport {
    pub folder: PathBuf,
    pub extension: String,
    pub method: &'static str,
    pub runs: u32,
    pub accepted: u32,
    /// The runs that reached new edges.
    pub finds: u32,
    pub new_edges: u32,
}

/// A part is a file from some offset on.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub file: usize,
    pub offset: u64,
}

/// Recent reward and cost, the latter in runs of a seed.
#[derive(Clone, Copy, Default)]
struct Record {
    reward: f32,
    cost: f32,
}

pub(super) struct Kind {
    pub report: KindReport,
    pub method: Method,
    pub family: usize,
    /// Each pass over the files asks for less novelty than the one before.
    pub pass: usize,
    files: Vec<usize>,
    /// How many of the files this pass has begun.
    begun: usize,
    /// What is left of those.
    pub unfinished: VecDeque<Part>,
    /// The reward for each run that the names of the files suggest.
    guess: f32,
    record: Record,
    total_reward: f32,
    total_cost: f32,
    /// The cost of the runs that hung or nearly did. They are too rare for a record that fades.
    pub stall_cost: f32,
    /// Its candidates in the batch that is being gathered.
    pub pending: u32,
    is_finished: bool,
}

pub(super) struct Catalog {
    pub kinds: Vec<Kind>,
    families: Vec<Record>,
}

impl Record {
    fn charge(&mut self, cost: f32) {
        // Reading a large file must not wipe out all that was known.
        let kept = (-cost / WINDOW_RUNS).exp().max(0.5);
        (self.reward, self.cost) = (self.reward * kept, self.cost * kept + cost);
    }

    fn rate(self, guess: f32) -> f32 {
        (self.reward + guess * GUESS_RUNS) / (self.cost + GUESS_RUNS)
    }
}

/// In lower case, and empty for an ending such as a number, which names no format.
fn extension_of(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let is_name = extension.len() <= 12
        && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && (extension.len() == 1 || extension.bytes().any(|byte| byte.is_ascii_alphabetic()));
    if is_name {
        extension.to_ascii_lowercase()
    } else {
        String::new()
    }
}

fn group<'a>(files: &'a [TreeFile], format: &Format) -> Vec<((&'a Path, String), Vec<usize>)> {
    let mut groups: HashMap<(&Path, String), Vec<usize>> = HashMap::new();
    for (number, file) in files.iter().enumerate() {
        let anywhere = Path::new("");
        let folder = file.path.parent().unwrap_or(anywhere);
        let mut key = (folder, extension_of(&file.path));
        if groups.len() >= MAX_GROUPS && !groups.contains_key(&key) {
            key.0 = anywhere;
        }
        if groups.len() >= 2 * MAX_GROUPS && !groups.contains_key(&key) {
            key.1.clear();
        }
        groups.entry(key).or_default().push(number);
    }
    let mut rare_endings: HashMap<&Path, usize> = HashMap::new();
    for ((folder, _), files) in &groups {
        *rare_endings.entry(folder).or_default() += usize::from(files.len() < MIN_GROUP_FILES);
    }
    // In a folder of files such as `test.loops` and `test.calls`, the endings name no format.
    let mut merged: HashMap<(&Path, String), Vec<usize>> = HashMap::new();
    for ((folder, mut extension), files) in groups {
        let is_known = has_known_use(&extension) || format.extensions.contains(&extension);
        if files.len() < MIN_GROUP_FILES && !is_known && rare_endings[folder] > MAX_RARE_ENDINGS {
            extension.clear();
        }
        merged.entry((folder, extension)).or_default().extend(files);
    }
    let mut groups = Vec::from_iter(merged);
    groups
        .iter_mut()
        .for_each(|(_, files)| files.sort_unstable());
    groups.sort_unstable_by_key(|(_, files)| (std::cmp::Reverse(files.len()), files[0]));
    groups
}

impl Catalog {
    pub fn new(tree: &Tree, format: &Format) -> Self {
        let (mut kinds, mut rng) = (Vec::new(), Rng::new(0));
        let mut families: HashMap<(String, Method), usize> = HashMap::new();
        let len_of = |file: usize| tree.files()[file].len;
        for (rank, ((folder, extension), files)) in
            group(tree.files(), format).into_iter().enumerate()
        {
            let head = || tree.read(&tree.files()[files[files.len() / 2]], SNIFFED_BYTES);
            let is_like_seeds = format.extensions.contains(&extension)
                || (rank < MAX_SNIFFED_GROUPS && head().is_some_and(|h| format.has_magic(&h)));
            let name = folder.to_string_lossy().to_ascii_lowercase();
            let is_promising = PROMISING_FOLDERS.split(' ').any(|part| name.contains(part));
            for (method, guess) in Method::for_files(&extension, is_like_seeds, format) {
                let mut files = files.clone();
                files.retain(|&file| method.file_lengths().contains(&len_of(file)));
                // Neighbours test the same feature, and the smallest samples are the best parents.
                files.sort_by_cached_key(|&file| {
                    let size = len_of(file).max(256).ilog2() * u32::from(method.is_of_files());
                    (size, rng.bits())
                });
                let next_family = families.len();
                kinds.push(Kind {
                    report: KindReport {
                        folder: folder.to_owned(),
                        extension: extension.clone(),
                        method: method.name(),
                        ..KindReport::default()
                    },
                    method,
                    family: *(families.entry((extension.clone(), method))).or_insert(next_family),
                    pass: 0,
                    begun: 0,
                    unfinished: VecDeque::new(),
                    guess: guess * if is_promising { 1.0 } else { 0.3 },
                    record: Record::default(),
                    total_reward: 0.0,
                    total_cost: 0.0,
                    stall_cost: 0.0,
                    pending: 0,
                    is_finished: files.is_empty(),
                    files,
                });
            }
        }
        let families = vec![Record::default(); families.len()];
        Self { kinds, families }
    }

    /// The number of the kind that promises the most for its cost.
    pub fn best(&self) -> Option<usize> {
        let promise = |kind: &Kind| {
            let guess = self.families[kind.family].rate(kind.guess);
            let worth = kind.total_cost + RUNS_PER_FIND * kind.report.finds as f32;
            let stalling = 1.0
                + (kind.stall_cost / (1.0 + worth))
                    .powi(2)
                    .min(kind.stall_cost);
            let lifelong = kind.total_reward / (kind.total_cost + WINDOW_RUNS);
            (kind.record.rate(guess) + LIFELONG_WEIGHT * lifelong) / stalling
        };
        let open = (self.kinds.iter().enumerate().rev())
            .filter(|(_, kind)| !kind.is_finished && kind.room() > 0);
        let promises = open.map(|(number, kind)| (number, promise(kind)));
        Some(promises.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
    }

    pub fn charge(&mut self, number: usize, cost: f32) {
        let kind = &mut self.kinds[number];
        kind.record.charge(cost);
        kind.total_cost += cost;
        self.families[kind.family].charge(cost);
    }

    pub fn credit(&mut self, number: usize, reward: f32) {
        let kind = &mut self.kinds[number];
        kind.record.reward += reward;
        kind.total_reward += reward;
        self.families[kind.family].reward += reward;
    }
}

impl Kind {
    /// How many more candidates it may put in this batch. A project may keep a folder of inputs
    /// that hang, so a kind's share only doubles from batch to batch.
    pub fn room(&self) -> u32 {
        (self.report.runs + FIRST_RUNS).saturating_sub(self.pending)
    }

    /// What to read next. Once there is nothing, the kind is finished.
    pub fn next_part(&mut self) -> Option<Part> {
        let uses = self.report.accepted + self.report.finds;
        let is_pass_over = self.begun >= self.files.len() && self.unfinished.is_empty();
        if is_pass_over && self.pass < LAST_PASS && (uses > 0 || self.report.runs < 8) {
            (self.pass, self.begun) = (self.pass + 1, 0);
        }
        // A large folder may hold its few inputs anywhere, so its size buys it more patience.
        let patience = MAX_COST_PER_USE * (1 + uses) as f32 + 4.0 * self.files.len() as f32;
        let start = self
            .files
            .get(self.begun)
            .map(|&file| Part { file, offset: 0 });
        self.begun += 1;
        let part = start.or_else(|| self.unfinished.pop_front());
        let part = part.filter(|_| self.total_cost < patience);
        self.is_finished = part.is_none();
        part
    }
}
