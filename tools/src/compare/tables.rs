//! The results as tables with notes, for the terminal and the page alike.

use super::bugs::{Bug, Times};
use super::contrast::{Contrast, Verdict};
use super::presentation::too_few_runs;
use super::statistics::SIGNIFICANCE;
use super::summary::{Row, Summary};
use fuzzpilot_base::text::{UNKNOWN, count, counted, duration};
use fuzzpilot_controller::report::Table;

/// The edges, then the bugs of the targets that crashed, then the times to at most `most_bugs`.
pub fn tables(summary: &Summary, most_bugs: usize) -> Vec<Table> {
    let by_target = summary.by_target().map(|(_, rows)| rows);
    let crashed = by_target.filter(|rows| rows.iter().any(Row::has_crashes));
    let crashed = Vec::from_iter(crashed.flatten());

    let mut notes = edge_notes(summary);
    notes.extend(crashed.is_empty().then(|| "No run crashed.".into()));
    let edges = |row: &Row| cells(row, row.median_edges, row.interval, &row.against_reference);
    let rows = summary.rows.iter().map(edges);
    let mut tables = vec![counts("Edges", "#Median edges", &notes, rows)];
    if !crashed.is_empty() {
        let (notes, rows) = (bug_notes(summary, &crashed), crashed.iter().copied());
        tables.push(counts("Bugs", "#Median bugs", &notes, rows.map(bug_cells)));
    }
    tables.extend((!summary.bugs.is_empty()).then(|| times(summary, most_bugs)));
    tables
}

fn counts(
    title: &'static str,
    median: &'static str,
    notes: &[String],
    rows: impl Iterator<Item = [String; 10]>,
) -> Table {
    let columns = [
        "Target",
        "Mode",
        "#Runs",
        median,
        "#95% interval",
        "#Ratio",
        "#U",
        "#p",
        "#A12",
        "Verdict",
    ];
    Table::new(title, &notes.join(" "), columns, rows, usize::MAX)
}

fn cells(
    row: &Row,
    median: Option<f64>,
    interval: Option<[u32; 2]>,
    contrast: &Option<Contrast>,
) -> [String; 10] {
    let shown = |show: fn(&Contrast) -> String| known(contrast.as_ref().map(show));
    let with_half =
        |median: f64| count(median as u64) + if median.fract() > 0.0 { ".5" } else { "" };
    let range = |[low, high]: [u32; 2]| format!("{} to {}", count(low), count(high));
    [
        row.target.clone(),
        row.mode.clone(),
        row.runs.len().to_string(),
        known(median.map(with_half)),
        known(interval.map(range)),
        shown(|contrast| known(contrast.ratio.map(|ratio| format!("{ratio:.2}")))),
        shown(|contrast| contrast.test.u.to_string()),
        shown(|contrast| p_value(contrast.test.p)),
        shown(|contrast| format!("{:.2}", contrast.test.a12)),
        shown(|contrast| words(contrast.verdict).into()),
    ]
}

fn bug_cells(row: &Row) -> [String; 10] {
    let bugs = &row.bugs;
    let mut cells = cells(row, bugs.median, bugs.interval, &bugs.against_reference);
    if row.unknown_crashes() > 0 {
        let [_, _, _, median, ..] = &mut cells;
        median.insert_str(0, "at least ");
    }
    cells
}

fn times(summary: &Summary, most_bugs: usize) -> Table {
    let columns = [
        "Target",
        "Bug",
        "Mode",
        "#Found in",
        "#Mean time",
        "#Holm p",
        "Verdict",
        "Fault",
    ];
    let cells = |bug: &Bug, times: &Times| {
        let is_first = times.mode == summary.plan.modes[0];
        let contrast = times.against_reference;
        let time = |seconds: f64| match seconds {
            ..60.0 => format!("{seconds:.1}s"),
            _ => duration(seconds),
        };
        [
            bug.target.clone(),
            bug.id.clone(),
            times.mode.clone(),
            format!("{} of {}", times.found_in_runs, times.seconds.len()),
            known(times.restricted_mean_seconds.map(time)),
            known(contrast.map(|contrast| p_value(contrast.holm_p))),
            known(contrast.map(|contrast| words(contrast.verdict).into())),
            if is_first { &bug.title } else { "" }.into(),
        ]
    };
    let bugs = summary.bugs.iter();
    let rows = bugs.flat_map(|bug| bug.modes.iter().map(move |times| cells(bug, times)));
    let most = most_bugs.saturating_mul(summary.plan.modes.len());
    let note = time_notes(summary).join(" ");
    Table::new("Time to each bug", &note, columns, rows, most)
}

fn known(text: Option<String>) -> String {
    text.unwrap_or(UNKNOWN.into())
}

fn p_value(p: f64) -> String {
    match p {
        ..0.001 => format!("{p:.1e}"),
        _ => format!("{p:.3}"),
    }
}

fn words(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::MoreEdges => "more edges",
        Verdict::FewerEdges => "fewer edges",
        Verdict::MoreBugs => "more bugs",
        Verdict::FewerBugs => "fewer bugs",
        Verdict::Sooner => "sooner",
        Verdict::Later => "later",
        Verdict::NoClearDifference => "no clear difference",
        Verdict::TooFewRuns => "too few runs to tell",
        Verdict::Unknown => "unknown",
    }
}

fn edge_notes(summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    let (finished, planned) = (summary.finished_runs, summary.planned_runs);
    if finished < planned {
        notes.push(format!("Only {finished} of {planned} runs have finished."));
    }
    let contrasts = summary.rows.iter().flat_map(|row| &row.against_reference);
    let verdicts: Vec<Verdict> = contrasts.map(|contrast| contrast.verdict).collect();
    if !verdicts.is_empty() {
        notes.push(format!(
            "Each mode is tested against {} by Mann-Whitney U; a clear difference has p of {SIGNIFICANCE} or less.",
            summary.plan.modes[0]
        ));
    }
    if let tests @ 2.. = verdicts.len() {
        notes.push(format!("No p is corrected for there being {tests} tests."));
    }
    if verdicts.contains(&Verdict::TooFewRuns) {
        notes.push(too_few_runs());
    }
    if summary.rows.iter().any(|row| row.interval.is_none()) {
        notes.push("An interval takes 6 runs.".into());
    }
    notes
}

/// `crashed` are the rows of the table.
fn bug_notes(summary: &Summary, crashed: &[&Row]) -> Vec<String> {
    let mut notes = vec!["These are the distinct bugs of a run, treated as its edges are.".into()];
    if crashed.len() < summary.rows.len() {
        notes.push("No run of another target crashed.".into());
    }
    let unsure = Vec::from_iter(crashed.iter().filter(|row| row.unknown_crashes() > 0));
    for row in &unsure {
        let crashes = counted(row.unknown_crashes() as u64, "crash", "crashes");
        let (mode, target) = (&row.mode, &row.target);
        notes.push(format!(
            "On {target}, {mode} has {crashes} of unknown cause."
        ));
    }
    if !unsure.is_empty() {
        notes.push("Such a crash was not replayed or did not recur, and may be any bug; a verdict that depends on it is unknown.".into());
    }
    notes
}

fn time_notes(summary: &Summary) -> Vec<String> {
    let mut notes =
        vec!["In a mean time, a run without the bug counts with its whole length.".into()];
    if summary.plan.modes.len() > 1 {
        notes.push("Each p is from a log-rank test, corrected for all such tests on its target, so more bugs take more runs.".into());
    }
    notes.push("To reproduce a bug, take its input from results.json, or run `fpctl triage` on a folder in runs/ that has it.".into());
    for (target, rows) in summary.by_target() {
        for row in rows {
            let is_alone = |bug: &&Bug| bug.only_in.as_ref() == Some(&row.mode);
            let ids = Vec::from_iter(summary.bugs_of(target).filter(is_alone).map(|bug| &*bug.id));
            let is_unsure = |other: &Row| other.mode != row.mode && other.unknown_crashes() > 0;
            let found = match rows.iter().any(is_unsure) {
                true => "is known to have found",
                false => "found",
            };
            if !ids.is_empty() {
                let (name, mode, ids) = (&target.name, &row.mode, ids.join(", "));
                notes.push(format!("On {name}, only {mode} {found} {ids}."));
            }
        }
    }
    notes
}
