//! How a campaign ended, and what it found.

use super::folder::Folder;
use super::limits::Ending;
use crate::exit;
use crate::terminal::printable;
use fuzzpilot_controller::report::text::{counted, duration};
use fuzzpilot_controller::report::{self, Overview, Totals};
use serde::Serialize;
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
}

impl Outcome {
    pub fn gather(run: Run, folder: &Folder, report: Option<PathBuf>) -> Self {
        let overview = Overview::read(&folder.0).ok();
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        Self {
            run,
            figures: overview.as_ref().map(report::figures).unwrap_or_default(),
            totals: overview.map(|overview| overview.totals).unwrap_or_default(),
            crash_files: folder.crash_files().into_iter().map(text).collect(),
            report: report.map(text),
        }
    }

    pub fn exit_code(&self, fails_on_crash: bool) -> u8 {
        match self.run {
            _ if fails_on_crash && !self.crash_files.is_empty() => exit::CRASHES_FOUND,
            Run { given_up: 1.., .. } => 1,
            Run {
                ended_by: Ending::Interrupt,
                ..
            } => exit::INTERRUPTED,
            _ => 0,
        }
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
        for (label, path) in [
            ("First crash", self.crash_files.first()),
            ("Report", self.report.as_ref()),
        ] {
            if let Some(path) = path {
                writeln!(out, "  {label:<12} {}", printable(path))?;
            }
        }
        Ok(())
    }
}
