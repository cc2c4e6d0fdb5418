//! The results, in the shape of `--json`.

use super::builder::Tally;
use super::rows::{self, Row};
use super::search::Search;
use super::source::Source;
use super::survey::{Cell, Column, Survey};
use super::warnings;
use serde::Serialize;
use std::collections::BTreeSet;

/// Which of the commits that were tried have which bug.
#[derive(Serialize)]
pub struct Table {
    /// Those that were tried.
    pub commits: Vec<Tried>,
    /// With those that a bisection did not try.
    pub commits_in_all: usize,
    pub bugs: Vec<Bug>,
    /// The engines that looked for the bugs.
    pub finders: Vec<Finder>,
    pub builds: Option<Tally>,
    pub interrupted: bool,
}

/// An engine, or a folder of inputs, with what it has found.
#[derive(Serialize)]
pub struct Finder {
    pub name: String,
    /// For each of [`Table::commits`], the places in [`Table::bugs`] of its bugs that show there.
    pub bugs: Vec<Vec<usize>>,
}

/// A commit that was tried.
#[derive(Serialize)]
pub struct Tried {
    pub commit: String,
    pub name: Option<String>,
    pub subject: String,
    pub is_merge: bool,
}

/// One bug, with its result at each commit.
#[derive(Serialize)]
pub struct Bug {
    pub id: Option<String>,
    pub title: String,
    pub inputs: Vec<String>,
    pub found_by: BTreeSet<String>,
    pub tries: u32,
    /// One for each of [`Table::commits`].
    pub cells: Vec<Verdict>,
    #[serde(flatten)]
    pub bisection: Option<Bisection>,
    /// Why the builds may be unable to show it.
    #[serde(skip)]
    pub warning: Option<String>,
}

/// What a bug's input did at one commit.
#[derive(PartialEq, Serialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
pub enum Verdict {
    SameBug,
    OtherBug { title: String },
    Pass { exit_code: i32 },
    FailedBuild { reason: String, log: Option<String> },
}

/// The commits that brought a bug in and fixed it.
#[derive(Serialize)]
pub struct Bisection {
    pub introduced: Change,
    pub fixed: Change,
    pub comes_and_goes: bool,
}

/// The commit at which a bug came or went, as exactly as it is known.
#[derive(Clone, Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Change {
    Exact {
        commit: String,
    },
    /// In a commit after `after`, up to and including `by`.
    Between {
        after: String,
        by: String,
        /// Unknown if the commits are no unbroken line.
        candidates: Option<usize>,
    },
    /// No older commit passes, so the bug may be older than them all.
    AtOrBefore {
        by: String,
    },
    /// The newest commit shows the bug.
    NotFixed {
        at: String,
    },
    /// No newer commit passes or shows the bug.
    UnknownAfter {
        after: String,
    },
    NotSeen {
        longest_untried: usize,
    },
}

impl Table {
    pub(super) fn new(
        source: &Source,
        survey: &Survey,
        mut engines: BTreeSet<String>,
        is_bisection: bool,
        interrupted: bool,
    ) -> Self {
        let tried = |&at: &usize| {
            let commit = source.commits[at].clone();
            Tried {
                commit: commit.id,
                name: commit.name,
                subject: commit.subject,
                is_merge: commit.parents.len() > 1,
            }
        };
        let path = |&input: &usize| survey.inputs[input].path.to_string_lossy().into_owned();
        let bug = |row: &Row| Bug {
            id: row.id.map(String::from),
            title: row.title.into(),
            inputs: row.inputs.iter().map(path).collect(),
            found_by: (row
                .inputs
                .iter()
                .flat_map(|&at| survey.inputs[at].found_by.clone()))
            .collect(),
            tries: survey.inputs[row.inputs[0]].tries,
            cells: (survey.columns.values().map(|c| verdict(survey, row, c))).collect(),
            warning: warnings::of(survey, row),
            bisection: is_bisection
                .then(|| bisection(source, &row.search(survey, source.commits.len()))),
        };
        let bugs: Vec<Bug> = rows::of(survey).iter().map(bug).collect();
        let finder = |name: &String| {
            let shows = |bug: &Bug, at: usize| {
                bug.found_by.contains(name) && bug.cells[at] == Verdict::SameBug
            };
            let at_commit = |at| (0..bugs.len()).filter(|&it| shows(&bugs[it], at)).collect();
            Finder {
                name: name.clone(),
                bugs: (0..survey.columns.len()).map(at_commit).collect(),
            }
        };
        engines.extend(bugs.iter().flat_map(|bug| bug.found_by.clone()));
        Self {
            finders: engines.iter().map(finder).collect(),
            commits: survey.columns.keys().map(tried).collect(),
            commits_in_all: source.commits.len(),
            bugs,
            builds: source.tally(),
            interrupted,
        }
    }

    pub fn has_run_anything(&self) -> bool {
        let mut cells = self.bugs.iter().flat_map(|bug| &bug.cells);
        cells.any(|cell| !matches!(cell, Verdict::FailedBuild { .. }))
    }
}

fn verdict(survey: &Survey, row: &Row, column: &Column) -> Verdict {
    let failed = |reason| Verdict::FailedBuild {
        reason,
        log: (column.log.as_ref()).map(|log| log.to_string_lossy().into_owned()),
    };
    match column.cells.as_ref().map(|cells| cells[row.inputs[0]]) {
        Err(reason) => failed(reason.clone()),
        Ok(Cell::DidNotStart(code)) => failed(format!(
            "the program exited with {code}, as when it or a library cannot be loaded"
        )),
        Ok(Cell::Passed(exit_code)) => Verdict::Pass { exit_code },
        Ok(Cell::Failed(number)) if row.is(&survey.symptoms[number].identity) => Verdict::SameBug,
        Ok(Cell::Failed(number)) => Verdict::OtherBug {
            title: survey.symptoms[number].title.clone(),
        },
    }
}

fn bisection(source: &Source, search: &Search) -> Bisection {
    let id = |at: usize| source.commits[at].id.clone();
    let (introduced, fixed) = if let Some((start, end)) = search.edges() {
        let first = start.present;
        let is_root = source.has_repository() && source.commits[first].parents.is_empty();
        let introduced = match start.absent {
            Some(absent) => between(source, absent, first),
            None if is_root => Change::Exact { commit: id(first) },
            None => Change::AtOrBefore { by: id(first) },
        };
        let last = id(end.present);
        let fixed = match end.absent {
            Some(absent) => between(source, end.present, absent),
            None if end.present + 1 == search.length => Change::NotFixed { at: last },
            None => Change::UnknownAfter { after: last },
        };
        (introduced, fixed)
    } else {
        let longest_untried = search.widest_gap().len();
        let unseen = Change::NotSeen { longest_untried };
        (unseen.clone(), unseen)
    };
    Bisection {
        introduced,
        fixed,
        comes_and_goes: search.comes_and_goes(),
    }
}

fn between(source: &Source, after: usize, by: usize) -> Change {
    let line = &source.commits[after..=by];
    // Without a repository, the list is all the history there is.
    let is_unbroken = !source.has_repository()
        || (line.windows(2)).all(|pair| pair[1].parents.first() == Some(&pair[0].id));
    let id = |at: usize| source.commits[at].id.clone();
    match is_unbroken.then_some(by - after) {
        Some(1) => Change::Exact { commit: id(by) },
        candidates => Change::Between {
            after: id(after),
            by: id(by),
            candidates,
        },
    }
}
