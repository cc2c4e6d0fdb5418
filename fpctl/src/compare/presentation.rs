//! The plan and the results in words.

use super::runs::Runner;
use super::statistics::{MIN_RUNS, SIGNIFICANCE};
use super::summary::{Contrast, Row, Summary, Verdict};
use anyhow::Result;
use fuzzpilot_base::text::{UNKNOWN, count, counted, duration};
use fuzzpilot_controller::report::Table;
use serde_json::{Value, json};
use std::io::Write;

pub fn print_plan(runner: &Runner, as_json: bool, out: &mut impl Write) -> Result<()> {
    let plan = runner.plan;
    let runs = plan.cells().into_iter().map(|cell| {
        let command = runner.launches[cell.target].shell_line(&runner.instance(cell));
        (cell, runner.folder.outcome(cell).is_some(), command)
    });
    if as_json {
        let runs = runs.map(|(cell, is_finished, command)| {
            json!({
                "target": plan.targets[cell.target].name,
                "mode": plan.modes[cell.mode],
                "repeat": cell.repeat + 1,
                "seed": plan.seed_of(cell),
                "is_finished": is_finished,
                "command": command,
            })
        });
        let whole = json!({"plan": plan, "runs": Value::from_iter(runs)});
        return Ok(writeln!(out, "{whole:#}")?);
    }
    let (mut runs_left, mut seconds_left) = (0u64, 0.0);
    for (cell, is_finished, command) in runs {
        if is_finished {
            writeln!(out, "# {}: finished", plan.label_of(cell))?;
        } else {
            writeln!(out, "# {}\n{command}", plan.label_of(cell))?;
            runs_left += 1;
            seconds_left += plan.targets[cell.target].seconds as f64;
        }
    }
    let (runs_left, time_left) = (counted(runs_left, "run", "runs"), duration(seconds_left));
    writeln!(out, "# {runs_left} to do, {time_left} on one core.")?;
    if plan.modes.len() > 1 && (plan.repeats as usize) < MIN_RUNS {
        writeln!(out, "# {}", too_few_runs())?;
    }
    Ok(())
}

pub fn print_results(summary: &Summary, out: &mut impl Write) -> Result<()> {
    let table = table(summary);
    let heading: Vec<String> = table
        .columns
        .iter()
        .map(|column| column.name.into())
        .collect();
    let lines = || [&heading].into_iter().chain(&table.rows);
    let width = |at: usize| {
        lines()
            .map(|cells| cells[at].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..heading.len()).map(width).collect();
    for cells in lines() {
        let mut line = String::new();
        for ((cell, column), &width) in cells.iter().zip(&table.columns).zip(&widths) {
            line += &match column.is_number {
                true => format!("{cell:>width$}  "),
                false => format!("{cell:<width$}  "),
            };
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(writeln!(out, "\n{}", notes(summary).join("\n"))?)
}

pub fn table(summary: &Summary) -> Table {
    let columns = [
        "Target",
        "Mode",
        "#Runs",
        "#Median edges",
        "#95% interval",
        "#Ratio",
        "#U",
        "#p",
        "#A12",
        "Verdict",
    ];
    let rows = summary.rows.iter().map(cells);
    Table::new(
        "Edges",
        &notes(summary).join(" "),
        columns,
        rows,
        usize::MAX,
    )
}

fn cells(row: &Row) -> [String; 10] {
    let known = |text: Option<String>| text.unwrap_or(UNKNOWN.into());
    let contrast = |show: fn(&Contrast) -> String| known(row.against_reference.as_ref().map(show));
    let with_half =
        |median: f64| count(median as u64) + if median.fract() > 0.0 { ".5" } else { "" };
    [
        row.target.into(),
        row.mode.into(),
        row.runs.len().to_string(),
        known(row.median_edges.map(with_half)),
        known(
            row.interval
                .map(|[low, high]| format!("{} to {}", count(low), count(high))),
        ),
        contrast(|contrast| format!("{:.2}", contrast.ratio)),
        contrast(|contrast| contrast.test.u.to_string()),
        contrast(|contrast| match contrast.test.p {
            ..0.001 => format!("{:.1e}", contrast.test.p),
            p => format!("{p:.3}"),
        }),
        contrast(|contrast| format!("{:.2}", contrast.test.a12)),
        contrast(|contrast| words(contrast.verdict).into()),
    ]
}

fn words(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::MoreEdges => "more edges",
        Verdict::FewerEdges => "fewer edges",
        Verdict::NoClearDifference => "no clear difference",
        Verdict::TooFewRuns => "too few runs to tell",
    }
}

fn notes(summary: &Summary) -> Vec<String> {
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
    if verdicts.len() > 1 {
        notes.push(format!(
            "No p is corrected for there being {} tests.",
            verdicts.len()
        ));
    }
    if verdicts.contains(&Verdict::TooFewRuns) {
        notes.push(too_few_runs());
    }
    if summary.rows.iter().any(|row| row.interval.is_none()) {
        notes.push("An interval takes 6 runs.".into());
    }
    notes
}

fn too_few_runs() -> String {
    format!(
        "There are too few runs to tell: a difference can show from {MIN_RUNS} repeats on, and 10 or more are usual."
    )
}
