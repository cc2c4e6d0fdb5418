//! Saves some of the crashes that AFL++ drops.
//!
//! AFL++ saves a crash only for an edge that sets it apart from all earlier crashes. A bug early in
//! a parser has no such edge once other crashes have passed through its code, and the deeper we
//! reach, the sooner that happens. Such a crash ends sooner than those that passed through, so we
//! keep, for each edge, the crash that has it among the fewest other edges.

use fuzzpilot_campaign::afl::faults::RESCUED;
use fuzzpilot_engine::crash_kinds::HIT;
use sha2::{Digest, Sha256};
use std::path::PathBuf;
use std::{fs, io};

/// The most that one run saves.
const MAX_CRASHES: usize = 5000;
/// Crashes wait in memory for a hook that may write files.
const MAX_WAITING_BYTES: usize = 1 << 20;

pub(super) struct DroppedCrashes {
    folder: PathBuf,
    /// For each map entry, the fewest edges of a saved crash that hit it.
    fewest_edges: Vec<u32>,
    /// The inputs that are still to be written, one after another, and their lengths.
    waiting: Vec<u8>,
    lengths: Vec<usize>,
    room: usize,
}

impl DroppedCrashes {
    pub fn new(map_len: usize, folder: PathBuf) -> Self {
        Self {
            folder,
            fewest_edges: vec![u32::MAX; map_len],
            waiting: Vec::with_capacity(MAX_WAITING_BYTES),
            lengths: Vec::with_capacity(MAX_CRASHES),
            room: MAX_CRASHES,
        }
    }

    /// Takes note of a crash that AFL++ has saved.
    pub fn add_saved(&mut self, trace: &[u8]) {
        let edges = edge_count(trace);
        for (fewest, &entry) in self.fewest_edges.iter_mut().zip(trace) {
            if entry == HIT {
                *fewest = edges.min(*fewest);
            }
        }
    }

    /// Takes a crash that AFL++ has dropped. An empty `input` is one that was too long to copy.
    pub fn add_dropped(&mut self, trace: &[u8], input: &[u8]) {
        let edges = edge_count(trace);
        let mut entries = self.fewest_edges.iter().zip(trace);
        let is_shortest = entries.any(|(&fewest, &entry)| entry == HIT && edges < fewest);
        let fits = (1..=MAX_WAITING_BYTES - self.waiting.len()).contains(&input.len());
        if is_shortest && fits && self.room > 0 {
            self.room -= 1;
            self.waiting.extend_from_slice(input);
            self.lengths.push(input.len());
            self.add_saved(trace);
        }
    }

    /// Writes the waiting crashes. AFL++ refuses to clear a folder in which a name does not start
    /// with `id:`, so there is no temporary file.
    pub fn write(&mut self) -> io::Result<()> {
        while let Some(&len) = self.lengths.last() {
            let start = self.waiting.len() - len;
            let input = &self.waiting[start..];
            let name = format!("id:{}{RESCUED}", hex::encode(&Sha256::digest(input)[..8]));
            fs::write(self.folder.join(name), input)?;
            self.lengths.pop();
            self.waiting.truncate(start);
        }
        Ok(())
    }
}

fn edge_count(trace: &[u8]) -> u32 {
    trace.iter().map(|&entry| u32::from(entry == HIT)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_base::files::children;
    use std::collections::BTreeSet;

    #[test]
    fn only_a_crash_that_ends_sooner_than_others_on_its_edges_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let trace = |edges: &str| Vec::from_iter(edges.bytes().map(|at| [1, HIT][at as usize % 2]));
        let mut crashes = DroppedCrashes::new(6, folder.path().to_owned());
        crashes.add_saved(&trace("111100"));
        crashes.add_saved(&trace("100011"));
        crashes.add_dropped(&trace("111011"), b"a detour");
        crashes.add_dropped(&trace("110000"), b"");
        crashes.add_dropped(&trace("111000"), b"sooner");
        crashes.add_dropped(&trace("111000"), b"a copy");
        crashes.add_dropped(&trace("110000"), b"soonest");
        crashes.write().unwrap();
        let read = |file| fs::read_to_string(file).unwrap();
        let written = BTreeSet::from_iter(children(folder.path()).map(read));
        assert_eq!(Vec::from_iter(written), ["sooner", "soonest"]);
    }
}
