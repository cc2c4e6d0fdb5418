//! The user's seeds, which show the format undamaged.
//!
//! AFL++ trims the seeds in its queue, down to nothing but what gives coverage. So they are read
//! from the folder that the user gave, and the first of them are kept for resumed runs.

use crate::afl::folder::FOLDER_NAME;
use crate::afl::inputs::{self, Kind};
use crate::afl::queue::{self, has_seed_name};
use fuzzpilot_base::files;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::blob::Blob;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

const FILE: &str = "seeds.json";
const MAX_SEEDS: usize = 32;
/// Seeds are read whole while they fit in this, because a layout shows only in a whole file.
const WHOLE_SEEDS_BYTES: usize = 3 * MAX_INPUT;
/// What is read of a seed that does not fit.
const HEAD_BYTES: usize = 64 << 10;
/// JSON takes up to six bytes for one.
const MAX_FILE_BYTES: u64 = 6 * (WHOLE_SEEDS_BYTES + MAX_SEEDS * (HEAD_BYTES + 2)) as u64;
const MAX_SKIMMED_SEEDS: usize = 1 << 14;
const MAX_SKIMMED_BYTES: usize = 8 << 20;

/// The folder that afl-fuzz reads when it is given `-i folder`.
pub fn folder_of(given: &Path) -> PathBuf {
    let queue = given.join(queue::FOLDER_NAME);
    if queue.is_dir() { queue } else { given.into() }
}

/// The first files of a folder of seeds or, of a queue, those that were seeds.
pub fn first_in(folder: &Path) -> Vec<Vec<u8>> {
    let mut first = BTreeSet::new();
    for path in inputs::readable(folder, Kind::Corpus) {
        let is_cut = (path.metadata()).is_ok_and(|file| file.len() > MAX_INPUT as u64);
        first.insert((!has_seed_name(&path), is_cut, path));
        if first.len() > MAX_SEEDS {
            first.pop_last();
        }
    }
    let has_seeds = first.first().is_some_and(|(is_find, ..)| !is_find);
    let chosen = first
        .iter()
        .filter(|(is_find, ..)| !(has_seeds && *is_find));
    let mut room = WHOLE_SEEDS_BYTES;
    let read = |(_, is_cut, path): &(bool, bool, PathBuf)| {
        let limit = if *is_cut { 0 } else { room.min(MAX_INPUT) };
        let seed = files::read_head(path, limit.max(HEAD_BYTES) as u64)?;
        room = room.saturating_sub(seed.len());
        Some(seed)
    };
    chosen.filter_map(read).collect()
}

/// The first seeds of an instance: those that it kept, or else what is left of them in its queue.
pub fn of_instance(instance: &Path) -> Vec<Vec<u8>> {
    kept_by(instance).unwrap_or_else(|| first_in(&instance.join(queue::FOLDER_NAME)))
}

/// What [`keep`] saved, unless it is gone or damaged.
pub fn kept_by(instance: &Path) -> Option<Vec<Vec<u8>>> {
    let json = files::read_head(&instance.join(FOLDER_NAME).join(FILE), MAX_FILE_BYTES)?;
    let seeds: Vec<Blob> = serde_json::from_slice(&json).ok()?;
    Some(seeds.into_iter().map(|seed| seed.0).collect())
}

/// Saves the first seeds in the instance's folder, in place of those of an earlier campaign.
pub fn keep(instance: &Path, seeds: &[Vec<u8>]) -> io::Result<()> {
    let path = instance.join(FOLDER_NAME).join(FILE);
    // If the writing fails, no seeds are better than another campaign's.
    let _ = std::fs::remove_file(&path);
    let seeds: Vec<Blob> = seeds.iter().cloned().map(Blob).collect();
    files::replace(&path, serde_json::to_vec(&seeds)?)
}

/// The seeds among the entries of an instance's queue.
pub fn in_queue(instance: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    inputs::readable(&instance.join(queue::FOLDER_NAME), Kind::Corpus)
        .filter(|path| has_seed_name(path))
}

/// The starts of as many of these seeds as can be read in a moment.
pub fn skim(paths: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = Vec<u8>> {
    let heads = (paths.take(MAX_SKIMMED_SEEDS))
        .filter_map(|path| files::read_head(&path, HEAD_BYTES as u64));
    heads.scan(MAX_SKIMMED_BYTES, |room, head| {
        *room = room.checked_sub(head.len())?;
        Some(head)
    })
}

/// Those of the first seeds. AFL++ keeps a seed's name at the end of its name in the queue.
pub fn extensions(instance: &Path) -> Vec<OsString> {
    const MAX_NAMED_SEEDS: usize = 64;
    let paths = in_queue(instance).take(MAX_NAMED_SEEDS);
    Vec::from_iter(paths.filter_map(|path| Some(path.extension()?.to_owned())))
}
