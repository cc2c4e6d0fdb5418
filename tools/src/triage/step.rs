//! The search for bugs: replay the new inputs, examine the new bugs, gather the findings.

use super::advice::{self, Miss};
use super::builds::{Builds, Replayed, Replayers};
use super::examination::Examination;
use super::findings::{self, Findings};
use super::groups::{self, Group};
use super::inputs::{self, Input};
use super::journal::Journal;
use super::rank::Harness;
use super::store::{Store, default_output};
use super::{Bug, entry, target};
use crate::Context;
use crate::build::{Profile, project_command};
use crate::corpus::{self, Processed};
use crate::exec;
use crate::fault::Symbolizer;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::afl::folder::is_triage_folder;
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const DEFAULT_RUNS: u32 = 3;

/// Which inputs to triage, and how.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A campaign's, an instance's, or any with inputs.
    pub folder: PathBuf,
    /// If empty, the last that was given, or else the campaign's.
    pub command: Vec<OsString>,
    pub output: Option<PathBuf>,
    /// How often each input runs; [`DEFAULT_RUNS`] unless given.
    pub runs: Option<u32>,
    pub jobs: Option<usize>,
    pub timeout: Option<Duration>,
    pub memory_mb: Option<u64>,
    /// Replays every input, not only the new ones.
    pub again: bool,
    /// Leaves out what a campaign has saved as hangs.
    pub skips_hangs: bool,
    /// An earlier `bugs.json`, to compare with.
    pub baseline: Option<PathBuf>,
    /// The project's real program and its arguments, to try each bug on.
    pub program: Vec<OsString>,
}

/// Findings that are yet to be written, with their locked folder.
pub struct Found {
    pub findings: Findings,
    pub store: Store,
    /// Safe to run beside a fuzzer.
    pub builds: Builds,
    /// The inputs that passed without having been read.
    pub unread: Vec<String>,
}

/// What the workers of one triage share.
pub struct Work<'a> {
    pub jobs: Option<usize>,
    pub builds: &'a Builds,
    /// `builds`, kept off the input file of a running fuzzer.
    pub runnable: Builds,
    pub processed: Processed,
    pub symbolizer: Symbolizer,
    pub context: &'a Context,
}

/// `known` are a baseline's inputs, which are already post-processed and are expected to pass.
/// If cancelled, it returns the findings so far.
pub fn find(request: &Request, known: &[PathBuf], context: &Context) -> Result<Found> {
    let folder = &request.folder;
    (folder.metadata()).with_context(|| format!("cannot read {folder:?}"))?;
    ensure!(
        !is_triage_folder(folder),
        "{folder:?} holds the results of a triage: name the campaign or the inputs"
    );
    let output = (request.output.clone()).unwrap_or_else(|| default_output(folder));
    let places = folder.canonicalize().ok().zip(output.canonicalize().ok());
    ensure!(
        !places.is_some_and(|(folder, output)| folder != output
            && folder.starts_with(&output)
            && is_triage_folder(&output)),
        "{folder:?} is inside {output:?}, which this triage would rewrite: give -o another folder"
    );
    let mut builds = target::choose(request, &output, context)?;
    let mut files = inputs::list(folder)?;
    if request.skips_hangs {
        let instances = target::instances_of(folder);
        let hangs = Vec::from_iter(instances.iter().flat_map(|it| inputs::folders(it, "hangs")));
        files.retain(|file| !hangs.iter().any(|folder| file.starts_with(folder)));
    }
    if !builds.targets[0].is_from_afl {
        builds.targets[0].extension = corpus::files::common_extension(&files);
    }
    let runnable = builds.beside_fuzzers(&target::instances_of(folder))?;
    let symbolizer = Symbolizer::start(context)?;
    let store = Store::claim(&output, context)?;
    let files = [files, known.to_vec()].concat();
    let file_count = files.len();
    let (inputs, skipped) = inputs::distinct(files, context)?;
    let mut originals: Vec<PathBuf> = inputs.iter().map(|it| it.paths[0].clone()).collect();
    originals.retain(|path| !known.contains(path));
    let work = Work {
        jobs: request.jobs,
        builds: &builds,
        runnable,
        processed: Processed::of(&builds.targets[0], &originals, context)?,
        symbolizer,
        context,
    };
    let fingerprint = target::fingerprint(&builds, context)?;
    let journal = Mutex::new(Journal::open(&store.journal(&fingerprint), request.again)?);

    let files_left = || count_files(&request.unfinished(&inputs, &journal.lock()));
    let files_left_before = files_left();
    let mut misses = work.replay(&inputs, request.runs(), &journal)?;
    work.examine(&inputs, &journal)?;
    let pending_inputs = files_left();

    let journal = journal.lock();
    let is_passed = |input: &&Input| journal.has_passed(&input.hash);
    let mut passed: Vec<(&Input, Miss)> = (inputs.iter().filter(is_passed))
        .map(|input| (input, misses.remove(&input.hash).unwrap_or_default()))
        .collect();
    if passed.len() == inputs.len() && !context.is_cancelled() {
        advice::check_has_run(&passed, &builds)?;
    }
    let unread = passed.iter().filter(|(_, miss)| !miss.has_read_input);
    let unread = entry::names(unread.map(|(input, _)| *input));
    passed.retain(|(input, _)| !known.contains(&input.paths[0]));
    let findings = Findings {
        version: findings::VERSION,
        bugs: work.write_bugs(&inputs, &journal, &store)?,
        not_reproduced: entry::names(inputs.iter().filter(is_passed)),
        advice: advice::reasons(&passed, &builds, context),
        skipped,
        inputs: file_count,
        new_inputs: files_left_before - pending_inputs,
        pending_inputs,
        target: builds.targets[0].clone(),
        limits: builds.limits,
        review: Default::default(),
    };
    Ok(Found {
        findings,
        store,
        builds: work.runnable,
        unread,
    })
}

impl Request {
    /// The usual triage of a folder.
    pub fn of(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            ..Self::default()
        }
    }

    /// Takes the project file's target, where neither the user, an earlier triage nor a campaign
    /// names one.
    pub fn complete(&mut self, context: &mut Context) -> Result<()> {
        let output = (self.output.clone()).unwrap_or_else(|| default_output(&self.folder));
        if self.command.is_empty()
            && !output.join(findings::FILE_NAME).exists()
            && target::instances_of(&self.folder).is_empty()
        {
            self.command = project_command(&self.folder, Profile::AsanUbsan, context)?;
        }
        Ok(())
    }

    pub(super) fn runs(&self) -> u32 {
        self.runs.unwrap_or(DEFAULT_RUNS)
    }

    fn unfinished<'a>(&self, inputs: &'a [Input], journal: &Journal) -> Vec<&'a Input> {
        let runs = |input: &Input| journal.verdicts.get(&input.hash).map_or(0, |v| v.runs);
        let is_unfinished = |input: &&Input| runs(input) < self.runs();
        inputs.iter().filter(is_unfinished).collect()
    }
}

impl Work<'_> {
    /// Returns how each input ended that ran now and did not fail, by its hash.
    pub fn replay<'i>(
        &self,
        inputs: impl IntoIterator<Item = &'i Input>,
        runs: u32,
        journal: &Mutex<Journal>,
    ) -> Result<HashMap<String, Miss>> {
        let misses = Mutex::new(HashMap::new());
        let is_due = |input: &&Input| {
            let journal = journal.lock();
            (journal.verdicts.get(&input.hash)).is_none_or(|it| it.runs < runs || it.is_doubtful)
        };
        let due: Vec<&Input> = inputs.into_iter().filter(is_due).collect();
        self.each("replaying inputs", &due, |replayers, input| {
            let (original, hash) = (&input.paths[0], &input.hash);
            let path = self.processed.path_of(original);
            let bytes = inputs::read(path).with_context(|| format!("cannot read {path:?}"))?;
            // A file that a fuzzer was still writing waits for the next triage.
            if original.metadata()?.len() != input.bytes {
                return Ok(());
            }
            match replayers.replay(&bytes, runs)? {
                Replayed::Failed {
                    seen,
                    is_before_input,
                } => {
                    let mut journal = journal.lock();
                    journal.add_verdict(hash, runs, seen)?;
                    if is_before_input {
                        journal.add_doubt(hash)
                    } else {
                        Ok(())
                    }
                }
                Replayed::Passed(miss) => {
                    journal.lock().add_pass(hash, runs, miss.is_doubtful())?;
                    misses.lock().insert(hash.clone(), miss);
                    Ok(())
                }
                Replayed::Interrupted => Ok(()),
            }
        })?;
        Ok(misses.into_inner())
    }

    /// What is known of a bug's best input without another run.
    fn cursory(&self, group: &Group, journal: &Journal) -> Result<Examination> {
        let best = group.best();
        let build = journal.build_of(&best.input.hash, best.symptom);
        Examination::cursory(best, build, &self.processed)
    }

    /// A bug is examined again only for an input that shows it better.
    fn examine(&self, inputs: &[Input], journal: &Mutex<Journal>) -> Result<()> {
        let examined = Mutex::new(Vec::new());
        let mut journal = journal.lock();
        let mut groups = groups::gather(inputs, &journal);
        groups.retain(|group| current(group, &journal).is_none());
        let outcome = self.each("minimising bugs", &groups, |replayers, group| {
            let first = self.cursory(group, &journal)?;
            let replayer = replayers.of(first.build)?;
            if let Some(done) = first.thorough(group.best(), replayer, self.context)? {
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
        let context = self.context;
        let harness = Harness::of(
            journal.symptoms.iter().map(|(_, fault)| fault),
            &context.cancel,
        );
        let (mut bugs, mut targets, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        let groups = groups::gather(inputs, journal);
        for group in &groups {
            let seen = match current(group, journal) {
                Some(examination) => examination.clone(),
                None => self.cursory(group, journal)?,
            };
            let target = &self.builds.targets[seen.build];
            bugs.push(entry::describe(
                group, &seen, &harness, target, store, context,
            ));
            targets.push(target);
            shown.push(seen.input);
        }
        entry::relate(&mut bugs, &targets, store, context);
        for (bug, input) in bugs.iter().zip(&shown) {
            store.write_input(bug, input)?;
        }
        bugs.sort_by_cached_key(|bug| (Reverse((bug.rank, bug.severity)), bug.cause.clone()));
        Ok(bugs)
    }

    fn each<T: Sync>(
        &self,
        task: &'static str,
        items: &[T],
        work: impl Fn(&mut Replayers, &T) -> Result<()> + Sync,
    ) -> Result<()> {
        let jobs = self.runnable.jobs(self.jobs);
        let start = || {
            Ok(Replayers::new(
                &self.runnable,
                &self.symbolizer,
                self.context,
            ))
        };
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
