//! The table's rows: each triaged bug, and each bug that the other inputs show at some commit.

use super::search::{Search, Sight};
use super::survey::{Cell, Survey, Symptom};
use crate::exec::Detector;
use crate::fault::Identity;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

pub struct Row<'a> {
    /// Triage's.
    pub id: Option<&'a str>,
    pub title: &'a str,
    /// `None` for the inputs that have never failed.
    pub identity: Option<&'a Identity>,
    /// All fail in the same place at the same commits, where no other bug hides it. The row has
    /// the cells of the first.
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
                // Only a run's first leak is read.
                Some(Detector::Lsan) => other.identity.detector() != Detector::Lsan,
                // All of its warnings are searched only for a triaged bug.
                Some(Detector::Ubsan) => self.id.is_some(),
                _ => true,
            }
    }

    /// The inputs differ only where another bug hides this one, so the one with most passes tells
    /// most. Passes that rest on fewer tries than a flaky bug needs do not count.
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
        let sights = self.sights(survey);
        Search { length, sights }
    }

    fn sights(&self, survey: &Survey) -> BTreeMap<usize, Sight> {
        let mut sights: BTreeMap<usize, Sight> =
            (survey.columns.keys().map(|&at| (at, Sight::Unknown))).collect();
        sights.extend(cells(survey, self.inputs[0]).map(|(at, cell)| match cell {
            Cell::Passed(_) => (at, Sight::Absent),
            Cell::Failed(n) if self.is(&survey.symptoms[n].identity) => (at, Sight::Present),
            Cell::Failed(n) if self.shows_beside(&survey.symptoms[n]) => (at, Sight::Absent),
            _ => (at, Sight::Unknown),
        }));
        sights
    }
}

pub fn of(survey: &Survey) -> Vec<Row<'_>> {
    let mut rows: Vec<Row> = Vec::new();
    let mut by_failures: HashMap<Vec<(usize, usize)>, usize> = HashMap::new();
    for input in 0..survey.inputs.len() {
        for row in of_input(survey, input) {
            let own =
                failures(survey, input).filter(|&(_, n)| row.is(&survey.symptoms[n].identity));
            let own: Vec<(usize, usize)> = own.collect();
            if let Some(&alike) = by_failures.get(&own).filter(|_| row.id.is_none()) {
                rows[alike].inputs.push(input);
                continue;
            }
            // A triaged bug takes in other inputs only once it has shown.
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

/// Drops each untriaged row that tells only a part of what another tells of the same bug.
fn absorb_partly_hidden(rows: &mut Vec<Row>, survey: &Survey) {
    let known = |row: &Row| {
        let mut sights = row.sights(survey);
        sights.retain(|_, sight| *sight != Sight::Unknown);
        sights
    };
    let sights: Vec<_> = rows.iter().map(known).collect();
    for part in 0..rows.len() {
        let Some(identity) = rows[part].identity.filter(|_| rows[part].id.is_none()) else {
            continue;
        };
        let tells_all = |&whole: &usize| {
            let agrees = |(at, sight): (&usize, &Sight)| sights[whole].get(at) == Some(sight);
            whole != part
                && !rows[whole].inputs.is_empty()
                && rows[whole].is(identity)
                && sights[part].iter().all(agrees)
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

/// Each with its commit's position and its symptom's number.
fn failures(survey: &Survey, input: usize) -> impl Iterator<Item = (usize, usize)> {
    cells(survey, input).filter_map(|(at, cell)| match cell {
        Cell::Failed(number) => Some((at, number)),
        _ => None,
    })
}
