//! How a campaign ended, and what it found.

use super::closing::Results;
use super::folder::Folder;
use super::limits::Ending;
use crate::{exit, triage};
use fuzzpilot_base::text::{counted, duration, printable, printable_json};
use fuzzpilot_campaign::overview::{Overview, Totals};
use fuzzpilot_controller::report;
use serde::Serialize;
use serde_json::json;
use std::io::{self, Write};
use std::path::PathBuf;

/// Of this run alone.
#[derive(Serialize)]
pub struct Run {
    pub ended_by: Ending,
    pub seconds: f64,
    pub instances: usize,
    pub restarts: u32,
    pub given_up: usize,
}

#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    run: Run,
    /// Of the whole campaign, like the rest.
    totals: Totals,
    crash_files: Vec<String>,
    report: Option<String>,
    #[serde(skip)]
    figures: Vec<report::Figure>,
    /// Of `--triage`.
    #[serde(skip)]
    results: Option<Results>,
}

impl Outcome {
    /// Writes the report too. Only under `--triage` does its failure count.
    pub fn gather(run: Run, folder: &Folder, mut results: Option<Results>) -> Self {
        let mut report = None;
        if !folder.fuzzed_instances().is_empty() {
            let written = crate::report::write_for_campaign(&folder.0, &folder.0, &mut io::sink());
            report = (results.as_mut().unwrap_or(&mut Results::default()))
                .keep("report", written.map(|()| folder.0.join(report::FILE_NAME)));
        }
        let overview = Overview::read(&folder.0).ok();
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        Self {
            run,
            figures: overview.as_ref().map(report::figures).unwrap_or_default(),
            totals: overview.map(|overview| overview.totals).unwrap_or_default(),
            crash_files: folder.crash_files().into_iter().map(text).collect(),
            report: report.map(text),
            results,
        }
    }

    pub fn exit_code(&self, fails_on_crash: bool) -> u8 {
        let results = self.results.as_ref();
        match self.run {
            _ if fails_on_crash && !self.crash_files.is_empty() => exit::CRASHES_FOUND,
            Run { given_up: 1.., .. } => 1,
            _ if results.is_some_and(|results| !results.failed_steps.is_empty()) => 1,
            _ if results.is_some_and(|results| results.is_interrupted) => exit::INTERRUPTED,
            Run {
                ended_by: Ending::Interrupt,
                ..
            } => exit::INTERRUPTED,
            _ => 0,
        }
    }

    pub fn print_json(&self, out: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            outcome: &'a Outcome,
            #[serde(flatten)]
            added: Option<serde_json::Value>,
        }
        let added = self.results.as_ref().map(|results| {
            json!({
                "bugs": results.findings.as_ref().map(|findings| &findings.bugs),
                "corpus": results.corpus,
                "coverage": results.coverage,
                "failed_steps": results.failed_steps,
            })
        });
        let json = serde_json::to_string_pretty(&Whole {
            outcome: self,
            added,
        })?;
        writeln!(out, "{}", printable_json(&json))
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Run {
            ended_by,
            seconds,
            restarts,
            ..
        } = self.run;
        let ending = match ended_by {
            Ending::Time => "The time is up",
            Ending::Plateau => "Stopped at a plateau",
            Ending::Interrupt => "Interrupted",
            Ending::Instances => "All instances have ended",
        };
        let restarts =
            (restarts > 0).then(|| format!(" and {}", counted(restarts, "restart", "restarts")));
        writeln!(
            out,
            "{ending} after {}{}.",
            duration(seconds),
            restarts.unwrap_or_default()
        )?;
        for report::Figure { label, value, note } in &self.figures {
            writeln!(
                out,
                "{}",
                format!("  {label:<12} {value:<20} {note}").trim_end()
            )?;
        }
        let results = self.results.as_ref();
        let corpus = results.and_then(|results| Some(results.corpus.as_ref()?.line()));
        for (label, path) in [
            ("First crash", self.crash_files.first()),
            ("Minimised", corpus.as_ref()),
            (
                "Coverage",
                results.and_then(|results| results.coverage.as_ref()),
            ),
            ("Report", self.report.as_ref()),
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
}
