//! What to run at each commit: the input of each triaged bug, and every file that is in no bug.

use super::finders::Finders;
use super::warnings;
use crate::Context;
use crate::exec::Limits;
use crate::fault::Identity;
use crate::triage::{self, Bug, Findings, Reliability};
use anyhow::{Result, ensure};
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::target::Target;
use std::collections::{BTreeSet, HashSet};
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
    /// The engines that found it, or another input of its bug.
    pub found_by: BTreeSet<String>,
}

/// The bug that triage found with an input.
pub struct Known {
    pub id: String,
    pub title: String,
    pub identity: Identity,
    pub has_source: bool,
}

impl Input {
    fn of_bug(bug: &Bug, finders: &mut Finders) -> Self {
        // Assume one more miss than was seen, because a few runs easily overstate the chance.
        let chance = f64::from(bug.reproduced) / (f64::from(bug.runs) + 1.0);
        let needed = (MISS_CHANCE.ln() / (1.0 - chance).ln()).ceil() as u32;
        Self {
            path: bug.input.clone(),
            found_by: finders.of(bug.inputs.iter().map(Path::new)),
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

/// The inputs, with the program and the limits of the first triage, on which its bugs may depend.
/// A bug that several folders have is run with the input of the first.
pub fn gather(folders: &[PathBuf], context: &Context) -> Result<(Vec<Input>, Target, Limits)> {
    let (mut all, mut first_triage) = (Vec::<Input>::new(), None);
    for folder in folders {
        let mut finders = Finders::new(folder, folders.len() > 1);
        let (inputs, findings) = of_folder(folder, &mut finders, context)?;
        first_triage = first_triage.or(findings.map(|it| (it.target, it.limits)));
        let earlier = all.len();
        for input in inputs {
            let is_same = |other: &&mut Input| {
                let bugs = input.bug.as_ref().zip(other.bug.as_ref());
                bugs.is_some_and(|(one, other)| one.identity.matches(&other.identity))
            };
            match all[..earlier].iter_mut().find(is_same) {
                Some(known) => known.found_by.extend(input.found_by),
                None => all.push(input),
            }
        }
    }
    ensure!(
        !all.is_empty() || context.is_cancelled(),
        "{} no input to run: give a campaign with crashes, or a folder of them",
        match folders {
            [folder] => format!("{folder:?} holds"),
            _ => "these folders hold".into(),
        }
    );
    let (program, limits) = first_triage.unwrap_or_default();
    Ok((all, program, limits))
}

fn of_folder(
    folder: &Path,
    finders: &mut Finders,
    context: &Context,
) -> Result<(Vec<Input>, Option<Findings>)> {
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
    let mut inputs = Vec::from_iter(bugs.map(|bug| Input::of_bug(bug, finders)));
    inputs.extend(usable(files, context).into_iter().map(|path| Input {
        found_by: finders.of([&*path]),
        path,
        bug: None,
        tries: TRIES,
    }));
    Ok((inputs, findings))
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
