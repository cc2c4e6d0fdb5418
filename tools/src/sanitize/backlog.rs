//! The inputs of a running campaign that no sanitizer has seen yet.

use crate::engines::afl::{FuzzJob, Instance, Role, Seeds};
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use std::collections::HashMap;
use std::path::PathBuf;

/// An input's file, and the folder of the instance that keeps it if it fails.
pub struct Entry {
    pub file: PathBuf,
    pub instance: PathBuf,
}

/// Hands out each seed, and each queue entry as it appears or changes.
pub struct Backlog {
    instances: Vec<PathBuf>,
    /// Those that were handed out and given back, and the seeds.
    waiting: Vec<Entry>,
    /// The length that each queue entry had when it was handed out.
    lengths: HashMap<PathBuf, u64>,
}

impl Backlog {
    pub fn new(job: &FuzzJob, instances: &[Instance]) -> Self {
        // afl-fuzz trims its copies of the seeds, which can remove the very bytes that overflow.
        let reads_seeds = |one: &&Instance| one.role != Role::Secondary && !one.is_resumed;
        let mut waiting = Vec::new();
        if let Some((instance, seeds)) = instances.iter().find(reads_seeds).zip(job.seeds.as_ref())
        {
            let entry = |file| Entry {
                file,
                instance: instance.folder(),
            };
            waiting.extend(Seeds::list(seeds).files.into_iter().map(entry));
        }
        Self {
            instances: instances.iter().map(Instance::folder).collect(),
            waiting,
            lengths: HashMap::new(),
        }
    }

    /// All that is new since the last call. An entry whose length has changed comes again, as it was
    /// trimmed, or still being written.
    pub fn take(&mut self) -> Vec<Entry> {
        let mut entries = std::mem::take(&mut self.waiting);
        for instance in &self.instances {
            for file in inputs::readable(&instance.join("queue"), Kind::Corpus) {
                let length = file.metadata().map_or(0, |file| file.len());
                if self.lengths.insert(file.clone(), length) != Some(length) {
                    let instance = instance.clone();
                    entries.push(Entry { file, instance });
                }
            }
        }
        entries
    }

    pub fn give_back(&mut self, entries: impl Iterator<Item = Entry>) {
        self.waiting.extend(entries);
    }
}
