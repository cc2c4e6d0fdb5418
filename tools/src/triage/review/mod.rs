//! What follows the search for bugs: the comparison with a baseline, the real program, and all
//! that a bug's page tells beyond the fault.

mod baseline;
mod build;
mod log;
mod program;
mod source;

pub use baseline::{Comparison, Listed, Unconfirmed};
pub use build::Build;
pub use program::{InProgram, ProgramResult};
pub use source::Passage;

use super::step::Found;
use super::store::{Store, default_output};
use super::{Bug, Findings, Request, secrecy, step};
use crate::Context;
use anyhow::Result;
use baseline::Baseline;
use fuzzpilot_campaign::afl::folder::is_triage_folder;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::path::{Path, PathBuf, absolute};

/// What the findings say of the triage as a whole, beside its bugs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// The campaign or inputs that were triaged.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "fuzzpilot_campaign::target::lossy::optional_path")]
    pub folder: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
    /// The bugs of this folder's earlier triages whose inputs now run to a normal end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Listed>,
}

/// What helps the person who fixes a bug.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<Build>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source: Vec<Passage>,
    /// The sanitizer's whole report, with symbols. This is foreign text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_program: Option<InProgram>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Bisection>,
    /// A copy of a short input, so that `bugs.json` alone serves as a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_base64: Option<String>,
}

/// The answers of `fpctl commits --bisect`, in its words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bisection {
    pub introduced: String,
    pub fixed: String,
}

/// Triages a folder. If cancelled, it still writes and returns the findings so far.
pub fn run(request: &Request, context: &Context) -> Result<Findings> {
    let baseline = (request.baseline.as_deref())
        .map(Baseline::read)
        .transpose()?;
    let program = program::find(&request.program, context)?;
    secrecy::check_last_target(request)?;
    let mut found = find_and_compare(request, baseline.as_ref(), context)?;
    if let Ok(Some(last)) = Findings::read(found.store.folder()) {
        found.findings.review.fixed = baseline::fixed_since(&last, &found, request.runs());
        keep_details(&mut found.findings.bugs, &last);
    }
    let Found {
        mut findings,
        store,
        builds,
        ..
    } = found;
    findings.review.folder = Some(absolute(&request.folder)?);
    build::describe(&mut findings.bugs, &builds.targets, context);
    log::add_missing(&mut findings.bugs, &builds, context)?;
    for bug in &mut findings.bugs {
        bug.details.source = source::passages(&bug.fault);
        bug.details.input_base64 = baseline::encoded_input(bug);
    }
    // The findings are worth keeping even if the real program does not start.
    let tried = program.map(|program| program::try_bugs(program, &mut findings, context));
    let result = |bug: &Bug| bug.details.in_program.as_ref().map(|run| run.result);
    (findings.bugs).sort_by_key(|bug| Reverse(result(bug).filter(|result| result.is_crash())));
    secrecy::hide_in_bugs(&mut findings, context);
    store.write_findings(&findings)?;
    tried.transpose().map(|_| findings)
}

fn find_and_compare(
    request: &Request,
    baseline: Option<&Baseline>,
    context: &Context,
) -> Result<Found> {
    let mut found = step::find(request, &[], context)?;
    let Some(baseline) = baseline else {
        return Ok(found);
    };
    // That no input of this campaign shows a known bug does not mean that it is fixed.
    let tried = baseline.save_inputs(&found)?;
    if !tried.is_empty() && !context.is_cancelled() {
        let (files, replayed) = (
            Vec::from_iter(tried.values().cloned()),
            found.findings.new_inputs,
        );
        // This frees the folder's lock. The journal has the results so far.
        drop(found);
        let request = Request {
            again: false,
            ..request.clone()
        };
        found = step::find(&request, &files, context)?;
        found.findings.new_inputs = found
            .findings
            .inputs
            .min(found.findings.new_inputs + replayed);
    }
    found.findings.review.baseline = Some(baseline.compare(&mut found, &tried, request.runs()));
    Ok(found)
}

/// Takes over from the last triage what this one does not find out again.
fn keep_details(bugs: &mut [Bug], last: &Findings) {
    let predecessors = Bug::predecessors(bugs, &last.bugs);
    for (bug, places) in bugs.iter_mut().zip(predecessors) {
        let Some(earlier) = places.first().map(|&at| &last.bugs[at]) else {
            continue;
        };
        bug.details.bisection = earlier.details.bisection.clone();
        // With another build or input, the addresses in the stack or the original differ.
        if (&bug.fault.stack, &bug.original) == (&earlier.fault.stack, &earlier.original) {
            bug.details.log = earlier.details.log.clone();
            bug.details.in_program = earlier.details.in_program.clone();
        }
    }
}

/// Adds bisections, by the bugs' ids, to the findings and pages of a campaign or a triage folder.
pub fn note_bisections(
    folder: &Path,
    bisections: &[(&str, Bisection)],
    context: &Context,
) -> Result<()> {
    let folder = match is_triage_folder(folder) {
        true => folder.to_owned(),
        false => default_output(folder),
    };
    if bisections.is_empty() || !is_triage_folder(&folder) {
        return Ok(());
    }
    let store = Store::claim(&folder, context)?;
    let Some(mut findings) = Findings::read(&folder)? else {
        return Ok(());
    };
    for bug in &mut findings.bugs {
        // The folder may have been moved or copied since its triage.
        [bug.input, bug.report] = store.paths(&bug.id, &findings.target);
        if let Some((_, bisection)) = bisections.iter().find(|(id, _)| *id == bug.id) {
            bug.details.bisection = Some(bisection.clone());
        }
    }
    secrecy::hide_in_bugs(&mut findings, context);
    store.write_findings(&findings)
}
