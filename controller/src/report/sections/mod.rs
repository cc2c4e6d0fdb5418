//! The tables of a report, in their order.

mod course;
mod finds;
mod planning;

use super::Table;
use fuzzpilot_campaign::overview::{History, Overview};

const MAX_ROWS: usize = 25;

pub(super) fn all(overview: &Overview, history: &History) -> Vec<Table> {
    vec![
        finds::stages(history),
        finds::sources(overview),
        finds::recipes(overview),
        finds::operators(overview),
        planning::recipe_changes(&history.events),
        planning::trials(&history.events),
        planning::frontier(overview),
        course::progress(overview, history),
        course::plateaus(overview, history),
        course::instances(overview),
        course::notices(&history.events),
        course::metadata(overview, history),
    ]
}
