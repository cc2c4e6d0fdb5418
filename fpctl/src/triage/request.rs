//! One triage from start to end: replay the new inputs, examine the new bugs, write the findings.

use super::examination::Examination;
use super::findings::{self, Findings};
use super::groups::{self, Group};
use super::inputs::{self, Input};
use super::journal::Journal;
use super::progress::Progress;
use super::rank::Harness;
use super::replay::replay;
use super::store::{Store, default_output, is_triage_folder};
use super::{Bug, entry, target};
use crate::fault::{Limits, Runner, Symbolizer};
use crate::launch::host::usable_cores;
use crate::pool::{self, lock};
use crate::program::Program;
use crate::terminal::Interrupt;
use anyhow::{Context, Result, ensure};
use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

pub const DEFAULT_RUNS: u32 = 3;

#[derive(Clone, Debug)]
pub struct Request {
    /// A campaign's, an instance's, or any with inputs.
    pub folder: PathBuf,
    /// If empty, that of the last triage, or else the campaign's.
    pub command: Vec<OsString>,
    pub output: Option<PathBuf>,
    pub runs: u32,
    pub jobs: Option<usize>,
    pub timeout: Option<Duration>,
    pub memory_mb: Option<u64>,
    pub again: bool,
    /// Shows no progress.
    pub is_quiet: bool,
}

/// What the workers of one triage share.
struct Work<'a> {
    request: &'a Request,
    program: &'a Program,
    /// The same, as it can run beside the fuzzer.
    runnable: Program,
    limits: Limits,
    symbolizer: Symbolizer,
    interrupt: &'a Interrupt,
}

impl Request {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            command: Vec::new(),
            output: None,
            runs: DEFAULT_RUNS,
            jobs: None,
            timeout: None,
            memory_mb: None,
            again: false,
            is_quiet: false,
        }
    }

    /// After an interrupt, gives what is finished.
    pub fn perform(&self, interrupt: &Interrupt) -> Result<Findings> {
        let folder = &self.folder;
        (folder.metadata()).with_context(|| format!("cannot read {folder:?}"))?;
        ensure!(
            !is_triage_folder(folder),
            "{folder:?} holds the results of a triage: name the campaign or the inputs"
        );
        let output = (self.output.clone()).unwrap_or_else(|| default_output(folder));
        let (mut program, limits) = target::choose(self, &output)?;
        let files = inputs::list(folder)?;
        if !program.is_from_afl {
            program.extension = inputs::common_extension(&files);
        }
        let work = Work {
            request: self,
            program: &program,
            runnable: program.clone().beside(&target::instances_of(folder))?,
            limits,
            symbolizer: Symbolizer::start()?,
            interrupt,
        };
        let store = Store::claim(&output, self.is_quiet, interrupt)?;
        let file_count = files.len();
        let (inputs, skipped) = inputs::distinct(files, interrupt).context("interrupted")?;
        let fingerprint = target::fingerprint(&program, limits)?;
        let journal = Mutex::new(Journal::open(&store.journal(&fingerprint), self.again)?);

        let files_left = || count_files(&self.unfinished(&inputs, &lock(&journal)));
        let files_left_before = files_left();
        work.replay(&inputs, &journal)?;
        work.examine(&inputs, &journal)?;
        let pending_inputs = files_left();

        let journal = lock(&journal);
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
            target: program.clone(),
            limits,
        };
        store.write_findings(&findings)?;
        Ok(findings)
    }

    fn unfinished<'a>(&self, inputs: &'a [Input], journal: &Journal) -> Vec<&'a Input> {
        let runs = |input: &Input| journal.verdicts.get(&input.hash).map_or(0, |v| v.runs);
        inputs
            .iter()
            .filter(|input| runs(input) < self.runs)
            .collect()
    }
}

impl Work<'_> {
    fn replay(&self, inputs: &[Input], journal: &Mutex<Journal>) -> Result<()> {
        let new = self.request.unfinished(inputs, &lock(journal));
        let runs = self.request.runs;
        self.each("replaying inputs", &new, |runner, input| {
            let path = &input.paths[0];
            let bytes = inputs::read(path).with_context(|| format!("cannot read {path:?}"))?;
            // A file that a fuzzer was still writing waits for the next triage.
            if bytes.len() as u64 == input.bytes
                && let Some(seen) = replay(runner, &bytes, runs, self.interrupt.flag())?
            {
                lock(journal).add_verdict(&input.hash, runs, seen)?;
            }
            Ok(())
        })
    }

    /// A bug is examined again only for an input that shows it better.
    fn examine(&self, inputs: &[Input], journal: &Mutex<Journal>) -> Result<()> {
        let examined = Mutex::new(Vec::new());
        let mut journal = lock(journal);
        let mut groups = groups::gather(inputs, &journal);
        groups.retain(|group| current(group, &journal).is_none());
        let outcome = self.each("minimising bugs", &groups, |runner, group| {
            let examination = Examination::thorough(group.best(), runner, self.interrupt.flag())?;
            lock(&examined).extend(examination.map(|done| (group.cause.id(), done)));
            Ok(())
        });
        for (id, examination) in lock(&examined).drain(..) {
            journal.add_examination(&id, examination)?;
        }
        outcome
    }

    fn write_bugs(&self, inputs: &[Input], journal: &Journal, store: &Store) -> Result<Vec<Bug>> {
        let harness = Harness::of(journal.symptoms.iter().map(|(_, fault)| fault));
        let mut bugs = Vec::new();
        let groups = groups::gather(inputs, journal);
        for group in &groups {
            let examination = match current(group, journal) {
                Some(examination) => examination.clone(),
                None => Examination::cursory(group.best())?,
            };
            let mut bug = entry::describe(group, &examination, &harness, self.program, store);
            bug.evidence.extend(group.doubts(&groups));
            store.write_bug(&bug, self.program, &examination.input)?;
            bugs.push(bug);
        }
        bugs.sort_by_cached_key(|bug| (Reverse((bug.rank, bug.severity)), bug.cause.clone()));
        Ok(bugs)
    }

    fn each<T: Sync>(
        &self,
        task: &'static str,
        items: &[T],
        work: impl Fn(&mut Runner, &T) -> Result<()> + Sync,
    ) -> Result<()> {
        let progress = Progress::start(task, items.len(), self.request.is_quiet);
        let jobs = self.request.jobs.unwrap_or_else(usable_cores);
        let start = || Runner::new(&self.runnable, self.limits, &self.symbolizer);
        pool::each(items, jobs, self.interrupt, start, |runner, item| {
            work(runner, item).inspect(|()| progress.step())
        })
    }
}

fn current<'a>(group: &Group, journal: &'a Journal) -> Option<&'a Examination> {
    let examination = journal.examinations.get(&group.cause.id());
    let best = group.best();
    examination.filter(|done| done.merit == best.merit() && done.runs >= best.runs)
}

fn count_files(inputs: &[&Input]) -> usize {
    inputs.iter().map(|input| input.paths.len()).sum()
}
