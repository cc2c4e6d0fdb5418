//! The results as files: Markdown with plots, JSON, and a CSV of the runs.

use super::benchmark::Benchmark;
use super::edges::STEPS;
use super::summary::{Row, Summary};
use super::{presentation, statistics};
use crate::render::chart::{Chart, Series};
use anyhow::Result;
use fuzzpilot_base::files;
use fuzzpilot_base::text::counted;
use fuzzpilot_controller::report::{Document, Figure};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

pub const MARKDOWN: &str = "results.md";

pub fn write(summary: &Summary, folder: &Path) -> Result<()> {
    let plan = &summary.plan;
    let mut page = document(summary).to_markdown();
    page +=
        "\n## Edges over time\n\nA line is a mode's median, and its band spans all of its runs.\n";
    let rows_by_target = summary.rows.chunks(plan.modes.len());
    for (target, rows) in plan.targets.iter().zip(rows_by_target) {
        let name = format!("{}.svg", target.folder);
        files::replace(&folder.join(&name), chart(target, rows).to_svg())?;
        page += &format!("\n![Edges over time]({name})\n");
    }
    files::replace(&folder.join(MARKDOWN), &page)?;
    let json = serde_json::to_string_pretty(summary)?;
    files::replace(&folder.join("results.json"), json)?;
    Ok(files::replace(&folder.join("results.csv"), csv(summary))?)
}

fn document(summary: &Summary) -> Document {
    let plan = &summary.plan;
    let figure = |label, value: String, note: &str| Figure {
        label,
        value,
        note: note.into(),
    };
    let seconds: BTreeSet<u64> = plan.targets.iter().map(|target| target.seconds).collect();
    let time = |seconds| humantime::format_duration(Duration::from_secs(seconds)).to_string();
    let times: Vec<String> = seconds.into_iter().map(time).collect();
    let [repeats, seed] = [plan.repeats, plan.first_seed].map(|number| number.to_string());
    Document {
        subject: "a comparison of modes".into(),
        headline: format!(
            "{} on {}, with edges counted by afl-showmap",
            plan.modes.join(", "),
            counted(plan.targets.len() as u64, "target", "targets")
        ),
        figures: vec![
            figure("Time", times.join(", "), "for each run"),
            figure("Repeats", repeats, "of each mode on each target"),
            figure("First seed", seed, "a repeat has one seed in all modes"),
            figure("fpctl", plan.version.clone(), ""),
        ],
        tables: vec![presentation::table(summary)],
    }
}

fn chart(target: &Benchmark, rows: &[Row]) -> Chart {
    let series = |row: &Row| {
        let (mut points, mut band) = (Vec::new(), Vec::new());
        for step in 0..=STEPS {
            let time = target.seconds as f64 * step as f64 / STEPS as f64;
            let edges: Vec<u32> = row.runs.iter().map(|run| run.curve[step]).collect();
            points.extend(statistics::median(&edges).map(|median| (time, median)));
            let range = edges.iter().min().zip(edges.iter().max());
            band.extend(range.map(|(&low, &high)| (time, low.into(), high.into())));
        }
        Series {
            name: row.mode.clone(),
            points,
            band,
            is_stepped: false,
        }
    };
    Chart {
        title: format!("Edges of {}", target.name),
        series: rows.iter().map(series).collect(),
        ..Chart::default()
    }
}

fn csv(summary: &Summary) -> String {
    let mut text = String::from("target,mode,repeat,seed,edges,execs,crashes\n");
    for row in &summary.rows {
        let (target, mode) = (crate::render::csv::field(&row.target), &row.mode);
        for run in &row.runs {
            text += &format!(
                "{target},{mode},{},{},{},{},{}\n",
                run.repeat, run.seed, run.edges, run.execs, run.crashes
            );
        }
    }
    text
}
