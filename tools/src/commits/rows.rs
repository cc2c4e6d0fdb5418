//! The table's rows: each triaged bug, and each bug that the other inputs show at some commit.

use super::search::{Evidence, Search};
use super::survey::{Cell, Survey, Symptom};
use crate::exec::Detector;
use crate::fault::Identity;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// One bug, with the inputs that show it.
pub struct Row<'a> {
    /// The bug's id, if triage found it.
    pub id: Option<&'a str>,
    pub title: &'a str,
    /// `None` for the inputs that have never failed.
    pub identity: Option<&'a Identity>,
    /// Indices of inputs that fail in the same place at the same commits, except where another bug
    /// hides this one. The row shows the cells of the first.
    pub inputs: Vec<usize>,
}

impl Row<'_> {
    pub fn is(&self, identity: &Identity) -> bool {
        self.identity.is_some_and(|own| own.matches(identity))
    }

    /// Whether a run that showed `other` would have shown this bug too.
    fn shows_beside(&self, other: &Symptom) -> bool {
        other.is_survived
            && match self.identity.map(Identity::detector) {
                // All of a run's leaks and warnings are searched only for a triaged bug.
                Some(Detector::Lsan) => {
                    self.id.is_some() || other.identity.detector() != Detector::Lsan
                }
                Some(Detector::Ubsan) => self.id.is_some(),
                _ => true,
            }
    }

    /// The inputs differ only where another bug hides this one, so the one with most passes is the
    /// most informative. More tries rank higher still, as a flaky bug can pass a few by chance.
    fn put_most_telling_first(&mut self, survey: &Survey) {
        let key = |&at: &usize| {
            let input = self.inputs[at];
            let passes = cells(survey, input).filter(|(_, cell)| matches!(cell, Cell::Passed(_)));
            Reverse((survey.inputs[input].tries, passes.count()))
        };
        let best = (0..self.inputs.len()).min_by_key(key).unwrap_or(0);
        self.inputs[..=best].rotate_right(1);
    }

    pub fn search(&self, survey: &Survey, length: usize) -> Search {
        let evidence = self.evidence(survey);
        Search { length, evidence }
    }

    fn evidence(&self, survey: &Survey) -> BTreeMap<usize, Evidence> {
        let mut evidence: BTreeMap<usize, Evidence> =
            (survey.columns.keys().map(|&at| (at, Evidence::Unknown))).collect();
        evidence.extend(cells(survey, self.inputs[0]).map(|(at, cell)| match cell {
            Cell::Passed(_) => (at, Evidence::Absent),
            Cell::Failed(n) if self.is(&survey.symptoms[n].identity) => (at, Evidence::Present),
            Cell::Failed(n) if self.shows_beside(&survey.symptoms[n]) => (at, Evidence::Absent),
            _ => (at, Evidence::Unknown),
        }));
        evidence
    }
}

pub fn of(survey: &Survey) -> Vec<Row<'_>> {
    let mut rows: Vec<Row> = Vec::new();
    let mut by_failures: HashMap<Vec<(usize, usize)>, usize> = HashMap::new();
    for input in 0..survey.inputs.len() {
        for row in of_input(survey, input) {
            let is_own = |&(_, n): &(usize, usize)| row.is(&survey.symptoms[n].identity);
            let own: Vec<_> = failures(survey, input).filter(is_own).collect();
            if let Some(&alike) = by_failures.get(&own).filter(|_| row.id.is_none()) {
                rows[alike].inputs.push(input);
                continue;
            }
            // Other inputs join a triaged bug only once some commit has shown it.
            if row.id.is_none() || !own.is_empty() {
                by_failures.entry(own).or_insert(rows.len());
            }
            rows.push(row);
        }
    }
    for row in &mut rows {
        row.put_most_telling_first(survey);
    }
    absorb_partly_hidden(&mut rows, survey);
    rows.sort_by_key(|row| row.identity.is_none());
    rows
}

/// Merges an untriaged row into another of the same bug that agrees with it wherever it is known.
fn absorb_partly_hidden(rows: &mut Vec<Row>, survey: &Survey) {
    let known = |row: &Row| {
        let mut evidence = row.evidence(survey);
        evidence.retain(|_, found| *found != Evidence::Unknown);
        evidence
    };
    let evidence: Vec<_> = rows.iter().map(known).collect();
    for part in 0..rows.len() {
        let Some(identity) = rows[part].identity.filter(|_| rows[part].id.is_none()) else {
            continue;
        };
        let tells_all = |&whole: &usize| {
            let agrees = |(at, found): (&usize, &Evidence)| evidence[whole].get(at) == Some(found);
            whole != part
                && !rows[whole].inputs.is_empty()
                && rows[whole].is(identity)
                && evidence[part].iter().all(agrees)
        };
        if let Some(whole) = (0..rows.len()).find(tells_all) {
            let inputs = std::mem::take(&mut rows[part].inputs);
            rows[whole].inputs.extend(inputs);
        }
    }
    rows.retain(|row| !row.inputs.is_empty());
}

fn of_input(survey: &Survey, input: usize) -> Vec<Row<'_>> {
    let row = |id, title, identity| Row {
        id,
        title,
        identity,
        inputs: vec![input],
    };
    if let Some(bug) = &survey.inputs[input].bug {
        return vec![row(Some(bug.id.as_str()), &bug.title, Some(&bug.identity))];
    }
    let mut rows: Vec<Row> = Vec::new();
    for (_, number) in failures(survey, input) {
        let symptom = &survey.symptoms[number];
        if !rows.iter().any(|row| row.is(&symptom.identity)) {
            rows.push(row(None, &symptom.title, Some(&symptom.identity)));
        }
    }
    if rows.is_empty() {
        let has_run = cells(survey, input).any(|(_, cell)| matches!(cell, Cell::Passed(_)));
        let title = if has_run { "no bug seen" } else { "not run" };
        rows.push(row(None, title, None));
    }
    rows
}

pub fn cells(survey: &Survey, input: usize) -> impl Iterator<Item = (usize, Cell)> {
    let columns = survey.columns.iter();
    columns.filter_map(move |(&at, column)| Some((at, column.cells.as_ref().ok()?[input])))
}

/// The position of each commit at which the input fails, with the number of its symptom.
fn failures(survey: &Survey, input: usize) -> impl Iterator<Item = (usize, usize)> {
    cells(survey, input).filter_map(|(at, cell)| match cell {
        Cell::Failed(number) => Some((at, number)),
        _ => None,
    })
}
