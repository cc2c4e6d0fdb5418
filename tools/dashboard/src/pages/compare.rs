//! Two runs side by side: their settings and curves, and the code and bugs that only one reached.

use super::chart::Chart;
use super::{bugs, campaigns_of, run_of, runs, standing};
use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::reply::{Asked, Reply, page_with};
use crate::views::coverage::Coverage;
use crate::views::past::Past;
use anyhow::Result;
use fuzzpilot_tools::report::curves::{self, Measure};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::BTreeSet;

const MAX_FILES: usize = 50;
const MAX_BUGS: usize = 100;

pub fn page(app: &App, asked: &Asked) -> Result<Reply> {
    let runs = runs(app);
    let choices =
        json!({"choices": Vec::from_iter(runs.iter().filter(|it| it.kind != Kind::Comparison))});
    if asked.get("a").is_empty() || asked.get("b").is_empty() {
        return page_with("compare.html", choices, Value::Null);
    }
    let pair = [run_of(app, asked.get("a"))?, run_of(app, asked.get("b"))?];
    let pasts = pair
        .each_ref()
        .map(|it| app.views.past(it, app.jobs.epoch()));
    let pasts = pasts.each_ref().map(|it| Result::as_ref(it).ok());
    let coverages = pair.each_ref().map(|it| app.views.coverage(it));
    let coverages = coverages.each_ref().map(|it| it.iter().flatten().next());
    let lists = pair.each_ref().map(|run| {
        let (mut bugs, _) = app.views.merged_bugs(campaigns_of(&runs, run));
        bugs.retain(|it| it.bug.urgency.is_some());
        bugs.sort_by_key(|it| Reverse(it.bug.urgency));
        bugs
    });
    let side = |at: usize| {
        let theirs = BTreeSet::from_iter(lists[1 - at].iter().map(|it| &it.bug.id));
        let only = Vec::from_iter(lists[at].iter().filter(|it| !theirs.contains(&it.bug.id)));
        json!({
            "run": standing(app, &pair[at]),
            "other": pair[1 - at].id,
            "has_coverage": coverages[at].is_some(),
            "code": coverages[at].zip(coverages[1 - at]).map(|(own, other)| code_beyond(own, other)),
            "bug_count": only.len(),
            "bugs": Vec::from_iter(only.into_iter().take(MAX_BUGS).map(bugs::row)),
        })
    };
    let facts = json!({
        "sides": [side(0), side(1)],
        "settings": settings(app, &pair, pasts),
        "charts": Vec::from_iter(Measure::ALL.into_iter().filter_map(|it| chart(it, &pair, pasts).figure())),
    });
    page_with("compare.html", choices, facts)
}

/// Each figure and each recorded setting, with its value in both runs.
fn settings(app: &App, pair: &[Run; 2], pasts: [Option<&Past>; 2]) -> Vec<(String, [String; 2])> {
    let mut rows = Vec::<(String, [String; 2])>::new();
    for (at, run) in pair.iter().enumerate() {
        let standing = standing(app, run);
        let figures = standing
            .figures
            .into_iter()
            .map(|it| (it.label.to_owned(), it.value));
        let tables = pasts[at].iter().flat_map(|it| it.tables(&["Metadata"]));
        let recorded = tables
            .flat_map(|it| &it.rows)
            .map(|row| (format!("{} ", row[0]), row[1].clone()));
        for (label, value) in [("Run".to_owned(), standing.headline)]
            .into_iter()
            .chain(figures)
            .chain(recorded)
        {
            let place = rows.iter().position(|it| it.0 == label).unwrap_or_else(|| {
                rows.push((label, Default::default()));
                rows.len() - 1
            });
            rows[place].1[at] = value;
        }
    }
    rows
}

fn chart(measure: Measure, pair: &[Run; 2], pasts: [Option<&Past>; 2]) -> Chart {
    let seconds = curves::times(pasts.iter().flatten().flat_map(|it| &it.curves));
    let series = |(run, past): (&Run, Option<&Past>)| {
        Some((run.name.clone(), measure.of(&past?.curves, &seconds)))
    };
    Chart {
        title: measure.title().into(),
        series: pair.iter().zip(pasts).filter_map(series).collect(),
        seconds,
        ..Chart::default()
    }
}

fn code_beyond(own: &Coverage, other: &Coverage) -> Value {
    let mut files = Vec::from_iter(
        own.files
            .iter()
            .map(|it| (it, it.count_beyond(other.counterpart(it, own)))),
    );
    files.retain(|&(_, lines)| lines > 0);
    files.sort_by_key(|&(_, lines)| Reverse(lines));
    let rows = files
        .iter()
        .take(MAX_FILES)
        .map(|(it, lines)| json!({"name": own.name_of(it), "path": it.path, "lines": lines}));
    json!({
        "lines": files.iter().map(|it| u64::from(it.1)).sum::<u64>(),
        "file_count": files.len(),
        "files": Vec::from_iter(rows),
    })
}
