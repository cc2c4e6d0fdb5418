//! The finished work for one build of the target, a line at a time, so that none is lost.

use super::examination::Examination;
use super::replay::Sighting;
use super::symptom::Symptom;
use crate::fault::Fault;
use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

/// What the runs of one input showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub runs: u32,
    /// Indexes into [`Journal::symptoms`], each with the number of runs that showed it.
    pub shown: Vec<(usize, u32)>,
    /// For each of `shown`, the build that showed it.
    #[serde(default)]
    builds: Vec<usize>,
    /// The target may not have got as far as the bug, so every triage runs the input again.
    #[serde(default)]
    pub is_doubtful: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// Numbered by their order.
    Symptom(Symptom, Box<Fault>),
    Verdict(String, Verdict),
    Examination(String, Box<Examination>),
}

/// The results so far, in memory and in a file that only grows.
pub struct Journal {
    path: PathBuf,
    file: File,
    /// Each with the first fault that showed it.
    pub symptoms: Vec<(Symptom, Fault)>,
    numbers: HashMap<Symptom, usize>,
    /// By the input's hash.
    pub verdicts: HashMap<String, Verdict>,
    /// By the bug's id.
    pub examinations: HashMap<String, Examination>,
}

impl Journal {
    /// Drops what follows a line that a crash or a full disk cut short: that work is done again.
    pub fn open(path: &Path, starts_afresh: bool) -> Result<Self> {
        let open = || {
            let file = (File::options().read(true).append(true).create(true)).open(path)?;
            let mut lines = BufReader::new(file.try_clone()?);
            let mut journal = Self {
                path: path.to_owned(),
                file,
                symptoms: Vec::new(),
                numbers: HashMap::new(),
                verdicts: HashMap::new(),
                examinations: HashMap::new(),
            };
            let (mut line, mut sound_bytes) = (Vec::new(), 0);
            while !starts_afresh
                && lines.read_until(b'\n', &mut line)? > 0
                && line.ends_with(b"\n")
                && serde_json::from_slice(&line).is_ok_and(|entry| journal.apply(entry))
            {
                sound_bytes += line.len() as u64;
                line.clear();
            }
            journal.file.set_len(sound_bytes).map(|()| journal)
        };
        open().with_context(|| format!("cannot use {path:?}"))
    }

    pub fn add_verdict(&mut self, hash: &str, runs: u32, sightings: Vec<Sighting>) -> Result<()> {
        let builds = sightings.iter().map(|sighting| sighting.build).collect();
        let mut shown = Vec::with_capacity(sightings.len());
        for sighting in sightings {
            let symptom = sighting.symptom;
            if !self.numbers.contains_key(&symptom) {
                self.add(Entry::Symptom(symptom.clone(), Box::new(sighting.fault)))?;
            }
            shown.push((self.numbers[&symptom], sighting.reproduced));
        }
        let verdict = Verdict {
            runs,
            shown,
            builds,
            is_doubtful: false,
        };
        self.add(Entry::Verdict(hash.to_owned(), verdict))
    }

    /// Notes that no run of the input failed.
    pub fn add_pass(&mut self, hash: &str, runs: u32, is_doubtful: bool) -> Result<()> {
        let verdict = Verdict {
            runs,
            is_doubtful,
            ..Verdict::default()
        };
        if self.verdicts.get(hash) == Some(&verdict) {
            return Ok(());
        }
        self.add(Entry::Verdict(hash.to_owned(), verdict))
    }

    /// Has the next triage run the input again.
    pub fn add_doubt(&mut self, hash: &str) -> Result<()> {
        let mut verdict = self.verdicts.get(hash).cloned().unwrap_or_default();
        verdict.is_doubtful = true;
        self.add(Entry::Verdict(hash.to_owned(), verdict))
    }

    /// Whether the input with this hash has run, and never failed.
    pub fn has_passed(&self, hash: &str) -> bool {
        (self.verdicts.get(hash)).is_some_and(|verdict| verdict.shown.is_empty())
    }

    /// The build under which the input with this hash showed `symptom`.
    pub fn build_of(&self, hash: &str, symptom: &Symptom) -> usize {
        let build = self.verdicts.get(hash).and_then(|verdict| {
            let mut shown = verdict.shown.iter();
            let place = shown.position(|&(at, _)| self.symptoms[at].0 == *symptom)?;
            verdict.builds.get(place).copied()
        });
        build.unwrap_or(0)
    }

    pub fn add_examination(&mut self, bug: &str, examination: Examination) -> Result<()> {
        self.add(Entry::Examination(bug.to_owned(), Box::new(examination)))
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        let mut line = serde_json::to_vec(&entry)?;
        line.push(b'\n');
        (self.file.write_all(&line)).with_context(|| format!("cannot write {:?}", self.path))?;
        self.apply(entry);
        Ok(())
    }

    /// Returns false for a verdict that names an unknown symptom, as a damaged file may.
    fn apply(&mut self, entry: Entry) -> bool {
        match entry {
            Entry::Symptom(symptom, fault) => {
                self.numbers.insert(symptom.clone(), self.symptoms.len());
                self.symptoms.push((symptom, *fault));
            }
            Entry::Verdict(hash, verdict) => {
                let known = self.symptoms.len();
                if verdict.shown.iter().any(|&(at, _)| at >= known) {
                    return false;
                }
                self.verdicts.insert(hash, verdict);
            }
            Entry::Examination(bug, examination) => {
                self.examinations.insert(bug, *examination);
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn add(journal: &mut Journal, number: u32) {
        let fault = Fault {
            kind: format!("kind-{}", number % 3),
            ..Fault::default()
        };
        let sighting = Sighting {
            symptom: Symptom::of(&fault),
            fault,
            reproduced: 3,
            build: 0,
        };
        (journal.add_verdict(&number.to_string(), 3, vec![sighting])).unwrap();
    }

    proptest! {
        #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn a_cut_loses_only_what_follows_it(part in 0.0..1.0) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut journal = Journal::open(file.path(), false).unwrap();
            let mut ends = Vec::new();
            for number in 0..8 {
                add(&mut journal, number);
                ends.push(file.as_file().metadata().unwrap().len());
            }
            let cut = (ends[7] as f64 * part) as u64;
            file.as_file().set_len(cut).unwrap();
            add(&mut Journal::open(file.path(), false).unwrap(), 8);

            let journal = Journal::open(file.path(), false).unwrap();
            prop_assert_eq!(journal.verdicts.len(), 1 + ends.iter().filter(|&&end| end <= cut).count());
            for (hash, verdict) in &journal.verdicts {
                let kind = format!("kind-{}", hash.parse::<u32>().unwrap() % 3);
                prop_assert_eq!(&journal.symptoms[verdict.shown[0].0].0.kind, &kind);
            }
        }
    }
}
