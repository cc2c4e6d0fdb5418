//! How a campaign ended, and what it found.

use crate::commands::triage;
use crate::output::print_json;
use fuzzpilot_base::text::{counted, duration, printable};
use fuzzpilot_controller::report;
use fuzzpilot_tools::fleet::Ending;
use fuzzpilot_tools::pipeline::Summary;
use fuzzpilot_tools::sanitize;
use serde::Serialize;
use serde_json::{Value, json};
use std::io::{self, Write};

pub fn print_as_json(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        summary: &'a Summary,
        #[serde(flatten)]
        results: Option<Value>,
    }
    let results = summary.results.as_ref().map(|results| {
        json!({
            "bugs": results.findings.as_ref().map(|findings| &findings.bugs),
            "corpus": results.corpus,
            "coverage": results.coverage,
            "failed_steps": results.failed_steps,
        })
    });
    print_json(&Whole { summary, results }, out)
}

pub fn print(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    let run = &summary.run;
    let ending = match run.ended_by {
        Ending::Time => "The time is up",
        Ending::Plateau => "Stopped at a plateau",
        Ending::Interrupt => "Interrupted",
        Ending::Instances => "All instances have ended",
    };
    let restarts = match run.restarts {
        0 => String::new(),
        count => format!(" and {}", counted(count, "restart", "restarts")),
    };
    writeln!(out, "{ending} after {}{restarts}.", duration(run.seconds))?;
    for report::Figure { label, value, note } in &summary.figures {
        let line = format!("  {label:<12} {value:<20} {note}");
        writeln!(out, "{}", line.trim_end())?;
    }
    let results = summary.results.as_ref();
    let corpus = results.and_then(|results| Some(results.corpus.as_ref()?.line()));
    let coverage = results.and_then(|results| results.coverage.as_ref());
    let sanitizers = summary.sanitizers.as_ref().map(sanitizers_line);
    for (label, path) in [
        ("Sanitizers", sanitizers.as_ref()),
        ("First crash", summary.crash_files.first()),
        ("First leak", summary.leak_files.first()),
        ("Minimised", corpus.as_ref()),
        ("Coverage", coverage),
        ("Report", summary.report.as_ref()),
    ] {
        if let Some(path) = path {
            writeln!(out, "  {label:<12} {}", printable(path))?;
        }
    }
    if let Some(findings) = results.and_then(|results| results.findings.as_ref()) {
        writeln!(out)?;
        triage::summary::print(findings, out)?;
    }
    Ok(())
}

fn sanitizers_line(outcome: &sanitize::Outcome) -> String {
    format!(
        "{} crashing and {} leaking of {}, under {}",
        outcome.crashing,
        outcome.leaking,
        counted(outcome.replayed as u64, "input", "inputs"),
        outcome.programs.join(" and ")
    )
}
