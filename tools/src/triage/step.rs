//! One triage from start to end: replay the new inputs, examine the new bugs, write the findings.

use super::examination::Examination;
use super::findings::{self, Findings};
use super::groups::{self, Group};
use super::inputs::{self, Input};
use super::journal::Journal;
use super::rank::Harness;
use super::replay::replay;
use super::store::{Store, default_output};
use super::{Bug, entry, target};
use crate::Context;
use crate::exec::{self, Limits};
use crate::fault::{Replayer, Symbolizer};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::afl::folder::is_triage_folder;
use fuzzpilot_campaign::target::Target;
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const DEFAULT_RUNS: u32 = 3;

/// Which inputs to triage, and how.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A campaign's, an instance's, or any with inputs.
    pub folder: PathBuf,
    /// If empty, that of the last triage, or else the campaign's.
    pub command: Vec<OsString>,
    pub output: Option<PathBuf>,
    /// How often each input runs; [`DEFAULT_RUNS`] unless given.
    pub runs: Option<u32>,
    pub jobs: Option<usize>,
    pub timeout: Option<Duration>,
    pub memory_mb: Option<u64>,
    /// Replays every input, not only the new ones.
    pub again: bool,
}

/// What the workers of one triage share.
struct Work<'a> {
    request: &'a Request,
    target: &'a Target,
    /// `target`, kept off the input file of a running fuzzer.
    runnable: Target,
    limits: Limits,
    symbolizer: Symbolizer,
    context: &'a Context,
}

/// Triages a folder. If cancelled, it still writes and returns the findings so far.
pub fn run(request: &Request, context: &Context) -> Result<Findings> {
    let folder = &request.folder;
    (folder.metadata()).with_context(|| format!("cannot read {folder:?}"))?;
    ensure!(
        !is_triage_folder(folder),
        "{folder:?} holds the results of a triage: name the campaign or the inputs"
    );
    let output = (request.output.clone()).unwrap_or_else(|| default_output(folder));
    let (mut target, limits) = target::choose(request, &output, context)?;
    let files = inputs::list(folder)?;
    if !target.is_from_afl {
        target.extension = inputs::common_extension(&files);
    }
    let work = Work {
        request,
        target: &target,
        runnable: exec::beside_fuzzers(target.clone(), &target::instances_of(folder))?,
        limits,
        symbolizer: Symbolizer::start(context)?,
        context,
    };
    let store = Store::claim(&output, context)?;
    let file_count = files.len();
    let (inputs, skipped) = inputs::distinct(files, context)?;
    let fingerprint = target::fingerprint(&target, limits, context)?;
    let journal = Mutex::new(Journal::open(&store.journal(&fingerprint), request.again)?);

    let files_left = || count_files(&request.unfinished(&inputs, &journal.lock()));
    let files_left_before = files_left();
    work.replay(&inputs, &journal)?;
    work.examine(&inputs, &journal)?;
    let pending_inputs = files_left();

    let journal = journal.lock();
    let is_passed = |input: &&Input| {
        (journal.verdicts.get(&input.hash)).is_some_and(|verdict| verdict.shown.is_empty())
    };
    let findings = Findings {
        version: findings::VERSION,
        bugs: work.write_bugs(&inputs, &journal, &store)?,
        not_reproduced: entry::names(inputs.iter().filter(is_passed)),
        skipped,
        inputs: file_count,
        new_inputs: files_left_before - pending_inputs,
        pending_inputs,
        target,
        limits,
    };
    store.write_findings(&findings).map(|()| findings)
}

impl Request {
    /// The usual triage of a folder.
    pub fn of(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            ..Self::default()
        }
    }

    fn runs(&self) -> u32 {
        self.runs.unwrap_or(DEFAULT_RUNS)
    }

    fn unfinished<'a>(&self, inputs: &'a [Input], journal: &Journal) -> Vec<&'a Input> {
        let runs = |input: &Input| journal.verdicts.get(&input.hash).map_or(0, |v| v.runs);
        let is_unfinished = |input: &&Input| runs(input) < self.runs();
        inputs.iter().filter(is_unfinished).collect()
    }
}

impl Work<'_> {
    fn replay(&self, inputs: &[Input], journal: &Mutex<Journal>) -> Result<()> {
        let new = self.request.unfinished(inputs, &journal.lock());
        let runs = self.request.runs();
        self.each("replaying inputs", &new, |replayer, input| {
            let path = &input.paths[0];
            let bytes = inputs::read(path).with_context(|| format!("cannot read {path:?}"))?;
            // A file that a fuzzer was still writing waits for the next triage.
            if bytes.len() as u64 == input.bytes
                && let Some(seen) = replay(replayer, &bytes, runs, &self.context.cancel)?
            {
                journal.lock().add_verdict(&input.hash, runs, seen)?;
            }
            Ok(())
        })
    }

    /// A bug is examined again only for an input that shows it better.
    fn examine(&self, inputs: &[Input], journal: &Mutex<Journal>) -> Result<()> {
        let examined = Mutex::new(Vec::new());
        let mut journal = journal.lock();
        let mut groups = groups::gather(inputs, &journal);
        groups.retain(|group| current(group, &journal).is_none());
        let outcome = self.each("minimising bugs", &groups, |replayer, group| {
            if let Some(done) = Examination::thorough(group.best(), replayer, self.context)? {
                examined.lock().push((group.cause.id(), done));
            }
            Ok(())
        });
        for (id, examination) in examined.lock().drain(..) {
            journal.add_examination(&id, examination)?;
        }
        outcome
    }

    fn write_bugs(&self, inputs: &[Input], journal: &Journal, store: &Store) -> Result<Vec<Bug>> {
        let (target, context) = (self.target, self.context);
        let harness = Harness::of(journal.symptoms.iter().map(|(_, fault)| fault));
        let mut bugs = Vec::new();
        let groups = groups::gather(inputs, journal);
        for group in &groups {
            let seen = match current(group, journal) {
                Some(examination) => examination.clone(),
                None => Examination::cursory(group.best())?,
            };
            let mut bug = entry::describe(group, &seen, &harness, target, store, context);
            bug.evidence.extend(group.warnings(&groups));
            store.write_bug(&bug, target, &seen.input)?;
            bugs.push(bug);
        }
        bugs.sort_by_cached_key(|bug| (Reverse((bug.rank, bug.severity)), bug.cause.clone()));
        Ok(bugs)
    }

    fn each<T: Sync>(
        &self,
        task: &'static str,
        items: &[T],
        work: impl Fn(&mut Replayer, &T) -> Result<()> + Sync,
    ) -> Result<()> {
        let jobs = exec::jobs_for(&self.runnable, self.request.jobs);
        let start = || Replayer::new(&self.runnable, self.limits, &self.symbolizer, self.context);
        exec::each(task, items, jobs, self.context, start, work)
    }
}

/// The bug's saved examination, unless a better input or more runs have outdated it.
fn current<'a>(group: &Group, journal: &'a Journal) -> Option<&'a Examination> {
    let examination = journal.examinations.get(&group.cause.id());
    let best = group.best();
    examination.filter(|done| done.merit == best.merit() && done.runs >= best.runs)
}

fn count_files(inputs: &[&Input]) -> usize {
    inputs.iter().map(|input| input.paths.len()).sum()
}
