//! What to run at each commit: the input of each triaged bug, and every file that is in no bug.

use super::warnings;
use crate::Context;
use crate::exec::Limits;
use crate::fault::Identity;
use crate::triage::{self, Bug, Findings, Reliability};
use anyhow::{Result, ensure};
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::target::Target;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Runs before a commit counts as a pass.
const TRIES: u32 = 3;
pub const FLAKY_TRIES: u32 = 30;
const MAX_TRIES: u32 = 200;
/// The accepted chance that a flaky bug hides from all tries at a commit.
const MISS_CHANCE: f64 = 0.001;

/// A file to run at each commit.
pub struct Input {
    pub path: PathBuf,
    /// Without one, its bugs are whichever the commits show.
    pub bug: Option<Known>,
    pub tries: u32,
}

/// The bug that triage found with an input.
pub struct Known {
    pub id: String,
    pub title: String,
    pub identity: Identity,
    pub has_source: bool,
}

impl Input {
    fn of_bug(bug: &Bug) -> Self {
        // Assume one more miss than was seen, because a few runs easily overstate the chance.
        let chance = f64::from(bug.reproduced) / (f64::from(bug.runs) + 1.0);
        let needed = (MISS_CHANCE.ln() / (1.0 - chance).ln()).ceil() as u32;
        Self {
            path: bug.input.clone(),
            bug: Some(Known {
                id: bug.id.clone(),
                title: bug.title.clone(),
                identity: Identity::of(&bug.fault),
                has_source: warnings::has_source(&bug.fault),
            }),
            tries: match bug.reliability {
                Reliability::Reliable => TRIES,
                Reliability::Flaky => needed.clamp(FLAKY_TRIES, MAX_TRIES),
            },
        }
    }

    pub fn is_flaky(&self) -> bool {
        self.tries > TRIES
    }
}

/// The inputs, with the program and the limits of their triage, on which its bugs may depend.
pub fn gather(folder: &Path, context: &Context) -> Result<(Vec<Input>, Target, Limits)> {
    ensure!(
        folder.exists(),
        "{folder:?} does not exist: give a campaign with crashes, or a folder of them"
    );
    let (findings, mut files) = match Findings::read(folder) {
        Ok(Some(findings)) => {
            let files = findings.not_reproduced.iter().map(PathBuf::from).collect();
            (Some(findings), files)
        }
        Err(cause) if folder.is_dir() => return Err(cause),
        _ => {
            let files = triage::inputs::list(folder)?;
            (findings_of(folder, context)?, files)
        }
    };
    let bugs = findings.iter().flat_map(|findings| &findings.bugs);
    let skipped = findings.iter().flat_map(|findings| &findings.skipped);
    let settled = (bugs.clone().flat_map(|bug| &bug.inputs)).chain(skipped.map(|file| &file.path));
    let settled: HashSet<PathBuf> = settled.flat_map(fs::canonicalize).collect();
    files.retain(|path| !fs::canonicalize(path).is_ok_and(|path| settled.contains(&path)));
    let loose = usable(files, context).into_iter().map(|path| Input {
        path,
        bug: None,
        tries: TRIES,
    });
    let inputs: Vec<Input> = bugs.map(Input::of_bug).chain(loose).collect();
    ensure!(
        !inputs.is_empty() || context.is_cancelled(),
        "{folder:?} holds no input to run: give a campaign with crashes, or a folder of them"
    );
    let (program, limits) = findings.map(|f| (f.target, f.limits)).unwrap_or_default();
    Ok((inputs, program, limits))
}

/// Earlier findings are taken as they are: the target may since have been rebuilt with the fixes.
fn findings_of(folder: &Path, context: &Context) -> Result<Option<Findings>> {
    let earlier = Findings::read(&triage::default_output(folder))?;
    if earlier.is_some() || instances(folder).is_err() {
        return Ok(earlier);
    }
    let findings = triage::run(&triage::Request::of(folder), context);
    let tell = |cause: &_| context.warn(&format!("going on without triage, which says: {cause:#}"));
    Ok(findings.inspect_err(tell).ok())
}

fn usable(mut files: Vec<PathBuf>, context: &Context) -> Vec<PathBuf> {
    let (before, mut example) = (files.len(), None);
    files.retain(|path| {
        let note = |cause: &_| example = Some(format!("{path:?}: {cause:#}"));
        triage::inputs::read(path).inspect_err(note).is_ok()
    });
    if let Some(example) = example {
        let number = before - files.len();
        let notice = format!("leaving out {number} of the files, such as {example}");
        context.warn(&notice);
    }
    files
}
