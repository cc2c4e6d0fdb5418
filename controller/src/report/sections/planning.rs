//! Tables of what was tried, and of what is left to reach.

use super::MAX_ROWS;
use crate::report::Table;
use fuzzpilot_base::text::{compact, count, counted, duration, shortened};
use fuzzpilot_campaign::overview::{Event, Events, Overview};

const MAX_NAMES: usize = 8;

pub(super) fn recipe_changes(events: &Events) -> Table {
    let rows = events.recipe_changes.iter().rev().map(|event| {
        let change = event.kind.trim_start_matches("recipe_").replace('_', " ");
        let at = duration(event.elapsed_sec);
        [at, event.recipe.clone(), change, event.why.clone()]
    });
    let columns = ["At", "Recipe", "Change", "Why"];
    Table::new("Promotions", "The latest first.", columns, rows, MAX_ROWS)
}

pub(super) fn trials(events: &Events) -> Table {
    let tally = |(outcome, &number): (&String, &u64)| format!("{} {outcome}", count(number));
    let outcomes: Vec<String> = events.outcomes.iter().take(MAX_NAMES).map(tally).collect();
    let rounds = counted(events.rounds, "planning round", "planning rounds");
    let note = format!(
        "In {rounds}: {}. A candidate's new edges are those that neither the campaign nor the control reached. The latest first.",
        outcomes.join(", ")
    );
    let row = |trial: &Event| {
        let outcome = match &trial.error {
            Some(error) => format!("{}: {}", trial.outcome, shortened(error, 200)),
            None => trial.outcome.clone(),
        };
        [
            count(trial.round),
            trial.recipe.clone(),
            outcome,
            count(trial.new_edges),
            count(trial.finds),
            count(trial.crashes),
            count(trial.hangs),
            compact(trial.execs as f64),
            duration(trial.seconds),
        ]
    };
    let columns = [
        "Round",
        "Recipe",
        "Outcome",
        "#New edges",
        "#Finds",
        "#Crashes",
        "#Hangs",
        "#Executions",
        "#Time",
    ];
    let rows = events.trials.iter().rev().map(row);
    Table::new("Trials", &note, columns, rows, MAX_ROWS)
}

pub(super) fn frontier(overview: &Overview) -> Table {
    let candidates = [overview.lead()].into_iter().chain(&overview.instances);
    let known = candidates
        .map(|instance| &instance.summary.frontier)
        .find(|rows| !rows.is_empty());
    let some = |names: &[String]| {
        let shown = names.iter().take(MAX_NAMES).map(|name| shortened(name, 60));
        let more = (names.len() > MAX_NAMES).then(|| "…".to_owned());
        shown.chain(more).collect::<Vec<_>>().join(", ")
    };
    let rows = known.into_iter().flatten().map(|row| {
        [
            shortened(&row.function, 120),
            count(row.reached_edges),
            count(row.unreached_edges),
            some(&row.unreached_callees),
            some(&row.words),
        ]
    });
    let note = "Functions that the campaign has entered but not exhausted: where a seed or a recipe would help.";
    let columns = [
        "Function",
        "#Edges reached",
        "#Unreached",
        "Callees never run",
        "Words",
    ];
    Table::new("Frontier", note, columns, rows, MAX_ROWS)
}
