//! Tells the new, the known and the fixed bugs apart, by an earlier `bugs.json`.

use crate::exec::{self, Detector};
use crate::fault::base_name;
use crate::triage::step::Found;
use crate::triage::{Bug, FILE_NAME, Findings, Rank, Reliability, inputs};
use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use fuzzpilot_campaign::target::Target;
use serde::{Deserialize, Serialize};
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const MAX_ENCODED_INPUT_BYTES: u64 = 64 << 10;
/// The runs that a flaky bug's input must pass before the bug counts as fixed.
const FLAKY_RUNS: u32 = 30;

/// The present bugs and a baseline's, sorted by what became of them. Noise is in no list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub new: Vec<Listed>,
    pub known: Vec<Listed>,
    /// Their inputs now run to a normal end.
    pub fixed: Vec<Listed>,
    /// They stay in the SARIF file, and in these findings if those become the next baseline.
    pub unconfirmed: Vec<Unconfirmed>,
}

/// A bug in a [`Comparison`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub id: String,
    pub title: String,
}

impl Listed {
    pub fn of(bug: &Bug) -> Self {
        Self {
            id: bug.id.clone(),
            title: bug.headline(),
        }
    }
}

/// A baseline's bug that did not show, and is not known to be fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unconfirmed {
    pub reason: String,
    #[serde(flatten)]
    pub bug: Bug,
}

/// The bugs of an earlier `bugs.json`, against which a triage is judged.
pub struct Baseline {
    bugs: Vec<Bug>,
    /// Read at the start, as the triage may replace these files.
    inputs: Vec<Option<Vec<u8>>>,
}

/// The copies of a baseline's inputs, by the indexes of their bugs.
type Tried = BTreeMap<usize, PathBuf>;

pub fn encoded_input(bug: &Bug) -> Option<String> {
    let input = (bug.input_bytes <= MAX_ENCODED_INPUT_BYTES).then(|| inputs::read(&bug.input));
    Some(BASE64_STANDARD.encode(input?.ok()?))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let file = match path.is_dir() {
            true => path.join(FILE_NAME),
            false => path.to_owned(),
        };
        let findings = Findings::read_file(&file).with_context(|| {
            format!("the baseline must be the {FILE_NAME} of an earlier triage")
        })?;
        let unconfirmed = (findings.review.baseline.into_iter()).flat_map(|last| last.unconfirmed);
        let mut bugs = findings.bugs;
        bugs.extend(unconfirmed.map(|entry| entry.bug));
        Ok(Self {
            inputs: bugs.iter().map(|bug| input_of(bug, &file)).collect(),
            bugs,
        })
    }

    /// Copies into the store the inputs of the bugs that were not found.
    pub fn save_inputs(&self, found: &Found) -> Result<Tried> {
        let unseen = self.unseen(&Bug::predecessors(&found.findings.bugs, &self.bugs));
        let save = |at: usize| {
            let input = self.inputs[at].as_ref()?;
            // A bug whose line was edited is known again by the name of its input.
            let name = Path::new(&self.bugs[at].original).file_name()?;
            let name = Path::new(&inputs::hash(input)).join(name);
            Some(
                found
                    .store
                    .write_baseline_input(&name, input)
                    .map(|file| (at, file)),
            )
        };
        unseen.into_iter().filter_map(save).collect()
    }

    fn unseen(&self, predecessors: &[Vec<usize>]) -> Vec<usize> {
        let seen: BTreeSet<&usize> = predecessors.iter().flatten().collect();
        let is_unseen = |at: &usize| !seen.contains(at) && self.bugs[*at].rank != Rank::Noise;
        (0..self.bugs.len()).filter(is_unseen).collect()
    }

    /// Also takes the tried inputs that passed out of the findings, as they are not the user's.
    pub fn compare(&self, found: &mut Found, tried: &Tried, runs: u32) -> Comparison {
        let findings = &found.findings;
        let predecessors = Bug::predecessors(&findings.bugs, &self.bugs);
        let mut comparison = Comparison::default();
        for (bug, earlier) in findings.bugs.iter().zip(&predecessors) {
            match earlier.is_empty() {
                _ if bug.rank == Rank::Noise => {}
                true => comparison.new.push(Listed::of(bug)),
                false => comparison.known.push(Listed::of(bug)),
            }
        }
        let detectors = Vec::from_iter(found.builds.targets.iter().flat_map(sanitizers_of));
        for at in self.unseen(&predecessors) {
            let bug = self.bugs[at].clone();
            match Self::doubt(&bug, tried.get(&at), found, &detectors, runs) {
                Some(reason) => comparison.unconfirmed.push(Unconfirmed { reason, bug }),
                None => comparison.fixed.push(Listed::of(&bug)),
            }
        }
        let findings = &mut found.findings;
        let before = findings.not_reproduced.len();
        (findings.not_reproduced)
            .retain(|name| !tried.values().any(|file| file == Path::new(name)));
        findings.inputs -= before - findings.not_reproduced.len();
        findings.new_inputs = findings.new_inputs.min(findings.inputs);
        comparison
    }

    /// Why a bug that did not show may still be there.
    fn doubt(
        bug: &Bug,
        input: Option<&PathBuf>,
        found: &Found,
        detectors: &[Detector],
        runs: u32,
    ) -> Option<String> {
        let Some(input) = input.map(|file| file.to_string_lossy().into_owned()) else {
            return Some("its input is neither in the baseline nor beside it".into());
        };
        let (findings, detector) = (&found.findings, bug.fault.detector);
        if let Some(other) = (findings.bugs.iter()).find(|other| other.inputs.contains(&input)) {
            Some(format!(
                "its input now shows {}, which may hide it",
                other.id
            ))
        } else if !findings.not_reproduced.contains(&input) {
            Some("its input could not be run".into())
        } else if found.unread.contains(&input) {
            Some("the target ended without reading its input".into())
        } else if exec::sanitizer_name(detector).is_some()
            && !bug.fault.is_signal()
            && !detectors.contains(&detector)
        {
            Some(format!(
                "this build lacks {}, which found it",
                detector.words()
            ))
        } else if bug.reliability == Reliability::Flaky && runs < FLAKY_RUNS {
            Some(format!(
                "it is flaky, so only --runs {FLAKY_RUNS} or more can tell"
            ))
        } else {
            None
        }
    }
}

/// The bugs that were fixed before the `last` triage or since, and have not come back.
pub fn fixed_since(last: &Findings, found: &Found, runs: u32) -> Vec<Listed> {
    let present = &found.findings;
    let seen = BTreeSet::from_iter(
        Bug::predecessors(&present.bugs, &last.bugs)
            .into_iter()
            .flatten(),
    );
    let detectors =
        LazyCell::new(|| Vec::from_iter(found.builds.targets.iter().flat_map(sanitizers_of)));
    let is_fixed = |(at, bug): &(usize, &Bug)| {
        let has_its_name = |path: &&String| base_name(path) == base_name(&bug.original);
        let input = || {
            present
                .not_reproduced
                .iter()
                .find(has_its_name)
                .map(PathBuf::from)
        };
        !seen.contains(at)
            && bug.rank != Rank::Noise
            && Baseline::doubt(bug, input().as_ref(), found, &detectors, runs).is_none()
    };
    let newly = last
        .bugs
        .iter()
        .enumerate()
        .filter(is_fixed)
        .map(|(_, bug)| Listed::of(bug));
    let mut fixed = Vec::from_iter(last.review.fixed.iter().cloned().chain(newly));
    fixed.retain(|it| present.bugs.iter().all(|bug| bug.id != it.id));
    fixed
}

fn input_of(bug: &Bug, baseline: &Path) -> Option<Vec<u8>> {
    if let Some(text) = &bug.details.input_base64 {
        return BASE64_STANDARD.decode(text).ok();
    }
    // The triage folder may have been moved, and may have set the bug aside.
    let name = Path::new(&bug.id).join(bug.input.file_name()?);
    let beside = ["bugs", "earlier"].map(|folder| baseline.with_file_name(folder).join(&name));
    let mut files = beside.into_iter().chain([bug.input.clone()]);
    let is_same_size = |input: &Vec<u8>| input.len() as u64 == bug.input_bytes;
    files.find_map(|file| inputs::read(&file).ok().filter(is_same_size))
}

/// In `env ./target`, the program that matters is an argument.
fn sanitizers_of(target: &Target) -> Vec<Detector> {
    let named = target
        .args
        .iter()
        .map(|word| target.working_folder.join(word));
    let files = named
        .chain([target.path.clone()])
        .filter(|file| file.is_file());
    let programs = files.flat_map(std::fs::read);
    programs
        .flat_map(|program| exec::sanitizers_in(&program))
        .collect()
}
