//! The bugs of each campaign's last triage, and one list over several campaigns.

use super::standing::{check_files, check_instances};
use super::{Views, in_words};
use crate::cache::version_of;
use crate::catalog::Run;
use anyhow::{Context as _, Result};
use fuzzpilot_campaign::overview::now;
use fuzzpilot_tools::triage::{self, Bug, Findings, Listed, Rank, SavedFaults, Severity};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Without a baseline, a bug is new for this long after its first crash.
const NEW_SEC: f64 = 86_400.0;

/// A bug as a line of a list. A fixed one has only its id and title.
#[derive(Clone, Serialize)]
pub struct Row {
    pub id: String,
    pub title: String,
    #[serde(skip)]
    pub urgency: Option<(Rank, Severity)>,
    pub inputs: usize,
    /// When its first and its last crash were saved, in Unix seconds.
    pub seen: Option<[i64; 2]>,
    /// Whether the baseline lacks it, if there is one.
    #[serde(skip)]
    is_new_to_baseline: Option<bool>,
}

/// One campaign's bugs, without noise.
pub struct BugList {
    pub rows: Vec<Row>,
    /// The names of all the inputs that triage has seen.
    pub triaged: Vec<String>,
}

/// A bug with the campaigns that have it, those where it is fixed last.
pub struct Merged<'a> {
    pub bug: Row,
    pub runs: Vec<&'a Run>,
}

impl Row {
    fn of_fixed(bug: &Listed) -> Self {
        Self {
            id: bug.id.clone(),
            title: bug.title.clone(),
            urgency: None,
            inputs: 0,
            seen: None,
            is_new_to_baseline: None,
        }
    }

    pub fn is_new(&self) -> bool {
        let is_recent = self
            .seen
            .is_some_and(|[first, _]| now() - (first as f64) < NEW_SEC);
        self.urgency.is_some() && self.is_new_to_baseline.unwrap_or(is_recent)
    }

    pub fn state(&self) -> &'static str {
        match self.urgency {
            None => "fixed",
            Some(_) if self.is_new() => "new",
            Some(_) => "known",
        }
    }
}

impl BugList {
    pub fn present(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|it| it.urgency.is_some())
    }
}

pub fn triage_folder(run: &Run) -> PathBuf {
    run.folder.join("triage")
}

/// `None` before any triage.
pub fn findings(run: &Run) -> Result<Option<Findings>> {
    check_files(&run.folder, &triage_folder(run), &[triage::FILE_NAME])?;
    let file = triage_folder(run).join(triage::FILE_NAME);
    file.exists()
        .then(|| Findings::read_file(&file))
        .transpose()
        .context("triage again to list its bugs")
}

impl Views {
    pub fn bugs(&self, run: &Run) -> Arc<Result<Option<BugList>, String>> {
        let own = triage_folder(run).join(triage::FILE_NAME);
        let launched = run
            .launch()
            .map(|it| it.folder.join(fuzzpilot_launch::FILE_NAME));
        let version = version_of([&*own].into_iter().chain(launched.as_deref()));
        self.bug_lists.versioned(&run.id, version, || {
            Ok(findings(run)
                .map_err(in_words)?
                .map(|it| self.list(run, &it)))
        })
    }

    fn list(&self, run: &Run, findings: &Findings) -> BugList {
        let (saved, review) = (
            check_instances(&run.folder)
                .and_then(|_| SavedFaults::list(&run.folder))
                .unwrap_or_default(),
            &findings.review,
        );
        let launch = run.launch().map(|it| self.launch(it));
        let launch = launch.as_deref().and_then(|it| it.as_ref().ok());
        let new = match launch {
            Some(launch) => launch.summary.baseline.as_ref().map(|it| &it.new),
            None => review.baseline.as_ref().map(|it| &it.new),
        };
        let row = |bug: &Bug| Row {
            id: bug.id.clone(),
            title: bug.headline(),
            urgency: Some((bug.rank, bug.severity)),
            inputs: bug.inputs.len(),
            seen: saved.first_and_last(bug),
            is_new_to_baseline: new.map(|new| new.iter().any(|it| it.id == bug.id)),
        };
        let counts = |bug: &&Bug| {
            bug.rank != Rank::Noise && launch.is_none_or(|it| it.bug_ids.contains(&bug.id))
        };
        // Repairing a harness makes its misuse go away too, which is no fix of the project.
        let misuses = launch
            .iter()
            .flat_map(|it| &it.summary.harnesses)
            .flat_map(|it| &it.misuses);
        let fixed = review
            .fixed
            .iter()
            .chain(review.baseline.iter().flat_map(|it| &it.fixed));
        let fixed = fixed.filter(|bug| misuses.clone().all(|it| it.title != bug.title));
        BugList {
            rows: findings
                .bugs
                .iter()
                .filter(counts)
                .map(row)
                .chain(fixed.map(Row::of_fixed))
                .collect(),
            triaged: findings.input_names().map(String::from).collect(),
        }
    }

    /// Also returns what could not be read. A bug is fixed only if no campaign still has it, and new
    /// only if it is so in all that have it.
    pub fn merged_bugs<'a>(
        &self,
        runs: impl Iterator<Item = &'a Run>,
    ) -> (Vec<Merged<'a>>, Vec<String>) {
        let (mut all, mut troubles) = (BTreeMap::<String, Merged>::new(), Vec::new());
        for run in runs {
            let list = self.bugs(run);
            troubles.extend(Result::as_ref(&list).err().cloned());
            for row in list.iter().flatten().flat_map(|it| &it.rows) {
                let new = || Merged {
                    bug: Row {
                        inputs: 0,
                        ..row.clone()
                    },
                    runs: Vec::new(),
                };
                all.entry(row.id.clone()).or_insert_with(new).add(row, run);
            }
        }
        (all.into_values().collect(), troubles)
    }
}

impl<'a> Merged<'a> {
    fn add(&mut self, row: &Row, run: &'a Run) {
        let bug = &mut self.bug;
        if row.urgency.is_some() {
            bug.is_new_to_baseline = Some(row.is_new() && (bug.urgency.is_none() || bug.is_new()));
        }
        if self.runs.iter().all(|it| it.id != run.id) {
            let is_best = row.urgency > bug.urgency;
            if is_best {
                bug.title.clone_from(&row.title);
            }
            self.runs
                .insert(if is_best { 0 } else { self.runs.len() }, run);
        }
        (bug.urgency, bug.inputs) = (bug.urgency.max(row.urgency), bug.inputs + row.inputs);
        let times = [bug.seen, row.seen].into_iter().flatten();
        bug.seen = times.reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])]);
    }
}
