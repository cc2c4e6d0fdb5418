//! The results as files: Markdown with plots, JSON, and CSVs of the runs and of the times to bugs.

use super::summary::Summary;
use super::{plots, tables};
use crate::render::csv::field;
use anyhow::Result;
use fuzzpilot_base::files;
use fuzzpilot_base::text::counted;
use fuzzpilot_controller::report::{Document, Figure};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

pub const JSON: &str = "results.json";
pub const MARKDOWN: &str = "results.md";

pub fn write(summary: &Summary, folder: &Path) -> Result<()> {
    let mut page = document(summary).to_markdown();
    for section in plots::sections(summary) {
        page += &format!("\n## {}\n\n{}\n", section.title, section.note);
        for (name, chart) in section.charts {
            files::replace(&folder.join(&name), chart.to_svg())?;
            page += &format!("\n![{}, {name}]({name})\n", section.title);
        }
    }
    files::replace(&folder.join(MARKDOWN), &page)?;
    let json = serde_json::to_string_pretty(summary)?;
    files::replace(&folder.join(JSON), json)?;
    files::replace(&folder.join("bugs.csv"), bugs_csv(summary))?;
    Ok(files::replace(
        &folder.join("results.csv"),
        runs_csv(summary),
    )?)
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
        tables: tables::tables(summary, usize::MAX),
    }
}

fn runs_csv(summary: &Summary) -> String {
    let mut text =
        String::from("target,mode,repeat,seed,edges,execs,crashes,bugs,unknown_crashes\n");
    for row in &summary.rows {
        let (target, mode) = (field(&row.target), &row.mode);
        for (run, finds) in row.runs.iter().zip(&row.finds) {
            let (bugs, unknown) = (finds.bugs.len(), finds.unknown.len());
            text += &format!(
                "{target},{mode},{},{},{},{},{},{bugs},{unknown}\n",
                run.repeat, run.seed, run.edges, run.execs, run.crashes
            );
        }
    }
    text
}

/// A line for each bug and run. As survival analysis expects, a run without the bug has its length.
fn bugs_csv(summary: &Summary) -> String {
    let mut text = String::from("target,bug,title,mode,repeat,found,seconds\n");
    for (target, rows) in summary.by_target() {
        for bug in summary.bugs_of(target) {
            let names = [&bug.target, &bug.id, &bug.title]
                .map(|name| field(name))
                .join(",");
            for row in rows {
                for (run, finds) in row.runs.iter().zip(&row.finds) {
                    let (found, seconds) = match finds.bugs.get(&bug.id) {
                        Some(&seconds) => ("yes", seconds),
                        None if finds.unknown.is_empty() => ("no", target.seconds as f64),
                        None => ("unknown", target.seconds as f64),
                    };
                    text += &format!("{names},{},{},{found},{seconds}\n", row.mode, run.repeat);
                }
            }
        }
    }
    text
}
