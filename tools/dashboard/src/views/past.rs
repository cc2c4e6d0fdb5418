//! How a campaign went: its curves, and the tables of its report.

use super::standing::overview;
use super::{Views, in_words};
use crate::catalog::Run;
use fuzzpilot_campaign::overview::{History, Sample};
use fuzzpilot_controller::report::{Document, Table};
use fuzzpilot_tools::report::proposals::{self, Proposal};
use std::sync::Arc;

/// A campaign's history, thinned to what a chart can show.
pub struct Past {
    /// The name of each instance, and its curve.
    pub names: Vec<String>,
    pub curves: Vec<Vec<Sample>>,
    /// In seconds of the lead instance's fuzzing, like the next.
    pub plateaus: Vec<[f64; 2]>,
    pub promotions: Vec<f64>,
    pub tables: Vec<Table>,
    pub proposals: Vec<Proposal>,
}

impl Past {
    /// Those of these titles that have rows.
    pub fn tables(&self, titles: &[&str]) -> Vec<&Table> {
        let table = |title: &&str| self.tables.iter().find(|it| it.title == *title);
        titles.iter().filter_map(table).collect()
    }
}

impl Views {
    pub fn past(&self, run: &Run, epoch: i64) -> Arc<Result<Past, String>> {
        let folder = run.folder.clone();
        self.pasts
            .timed(&run.id, vec![epoch, folder.exists().into()], move || {
                let overview = overview(&folder).map_err(in_words)?;
                let history = History::read(&overview);
                let end = history.curve.last().map_or(0.0, |last| last.elapsed_sec);
                Ok(Past {
                    names: overview
                        .instances
                        .iter()
                        .map(|it| it.name.clone())
                        .collect(),
                    plateaus: (history.plateaus.iter())
                        .map(|it| [it.from_sec, it.to_sec.unwrap_or(end)])
                        .collect(),
                    promotions: history
                        .events
                        .promotions
                        .iter()
                        .map(|it| it.elapsed_sec)
                        .collect(),
                    tables: Document::new(&overview, &history).tables,
                    proposals: proposals::latest(&overview),
                    curves: history.curves,
                })
            })
    }
}
