//! Sorts crashes into bugs at the least cost, with no minimising and no pages.

use super::journal::Journal;
use super::step::{DEFAULT_RUNS, Work};
use super::{entry, findings, groups, inputs, target};
use crate::Context;
use crate::corpus::Processed;
use crate::exec::{Detector, Limits};
use crate::fault::{Family, Symbolizer, title};
use anyhow::{Context as _, Result};
use fuzzpilot_campaign::target::Target;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A bug, named as a full triage names it, and the files that show it.
pub struct Entry {
    pub id: String,
    pub title: String,
    /// The one of `files` that shows the bug best.
    pub input: PathBuf,
    pub files: Vec<PathBuf>,
}

/// A file that is in no entry did not crash again, or was not run. The folder `journals` keeps the
/// replays for the next call, and the caller must have it to itself.
pub fn take(
    target: Target,
    others: Vec<Result<Target>>,
    files: Vec<PathBuf>,
    journals: &Path,
    jobs: usize,
    context: &Context,
) -> Result<Vec<Entry>> {
    let limits = Limits::of(&target);
    let builds = target::with_companions(target, others, limits, context)?;
    let (inputs, _) = inputs::distinct(files, context)?;
    let originals = Vec::from_iter(inputs.iter().map(|input| input.paths[0].clone()));
    let work = Work {
        jobs: Some(jobs),
        builds: &builds,
        runnable: builds.beside_fuzzers(&[])?,
        processed: Processed::of(&builds.targets[0], &originals, context)?,
        symbolizer: Symbolizer::start(context)?,
        context,
    };
    fs::create_dir_all(journals).with_context(|| format!("cannot create {journals:?}"))?;
    let journal = journals.join(target::fingerprint(&builds, context)? + ".jsonl");
    let journal = Mutex::new(Journal::open(&journal, false)?);

    // One run names the bug. Only an input that passes it gets more, as it may be flaky.
    let replayed = work.replay(&inputs, 1, &journal).and_then(|_| {
        let passed = inputs
            .iter()
            .filter(|it| journal.lock().has_passed(&it.hash));
        work.replay(Vec::from_iter(passed), DEFAULT_RUNS, &journal)
    });
    if let Err(cause) = replayed {
        context.cancel.check()?;
        context.warn(&format!("not all crashes were replayed: {cause:#}"));
    }

    let (journal, mut taken) = (journal.lock(), HashSet::new());
    let mut groups = groups::gather(&inputs, &journal);
    // A replay that leaks or meets one of our limits does not show why the input once crashed.
    groups.retain(|group| {
        group.cause.family != Family::Leak && group.best().fault.detector != Detector::Limit
    });
    let describe = |group: &groups::Group| {
        let (best, members) = (group.best(), group.members.iter());
        Entry {
            id: entry::new_id(group.cause, &mut taken),
            title: findings::headline(&title(group.cause, best.fault), best.fault),
            input: best.input.paths[0].clone(),
            files: members.flat_map(|one| one.input.paths.clone()).collect(),
        }
    };
    Ok(groups.iter().map(describe).collect())
}
