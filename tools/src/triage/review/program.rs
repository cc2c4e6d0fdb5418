//! Runs each bug's input through the project's real program, which has no harness to blame.

use crate::Context;
use crate::exec::{self, Detector};
use crate::fault::{Cause, Fault, Identity, Replayer, Symbolizer, title};
use crate::triage::replay::replay;
use crate::triage::{Bug, Findings, Reliability, inputs};
use anyhow::{Context as _, Result};
use fuzzpilot_base::shell;
use fuzzpilot_campaign::target::Target;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

const FLAKY_RUNS: u32 = 10;

/// What the real program does with a bug's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InProgram {
    /// With `@@` for the input's file.
    pub command: String,
    pub result: ProgramResult,
    /// How it fails, if it does.
    pub title: Option<String>,
}

/// How the real program ended, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProgramResult {
    Pass,
    /// With a leak, a warning or a hang that is not the bug.
    OtherFault,
    /// As when memory that a sanitizer would have guarded breaks something later.
    OtherCrash,
    SameBug,
}

impl ProgramResult {
    pub fn is_crash(self) -> bool {
        self >= Self::OtherCrash
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Pass => "does not crash the real program",
            Self::OtherFault => "does not crash the real program, which has another fault",
            Self::OtherCrash => "also crashes the real program, in another way",
            Self::SameBug => "also happens in the real program",
        }
    }

    fn of(fault: &Fault, bug: &Bug) -> Self {
        if Identity::of(&bug.fault).matches(&Identity::of(fault)) {
            Self::SameBug
        } else if fault.is_survived || fault.detector == Detector::Limit {
            Self::OtherFault
        } else {
            Self::OtherCrash
        }
    }
}

pub fn find(words: &[OsString], context: &Context) -> Result<Option<Target>> {
    let program = (!words.is_empty()).then(|| exec::find_target(None, words, context));
    program.transpose().context("cannot use the real program")
}

pub fn try_bugs(mut program: Target, findings: &mut Findings, context: &Context) -> Result<()> {
    program.extension = findings.target.extension.clone();
    program.key_variable = findings.target.key_variable.clone();
    let arguments = crate::triage::secrecy::hidden(&program).args;
    let words = [shell::quote(&program.path)]
        .into_iter()
        .chain(arguments.iter().map(shell::quote));
    let command = Vec::from_iter(words).join(" ");
    let symbolizer = Symbolizer::start(context)?;
    let mut replayer = Replayer::new(&program, findings.limits, &symbolizer, context)?;
    for bug in &mut findings.bugs {
        bug.details.in_program = None;
    }
    let total = findings.bugs.len();
    for (done, bug) in findings.bugs.iter_mut().enumerate() {
        context.progress("trying the real program", done, total);
        let Some((result, fault)) = worst_run(bug, &mut replayer, context)
            .with_context(|| format!("cannot run the real program {:?}", program.path))?
        else {
            break;
        };
        bug.details.in_program = Some(InProgram {
            command: command.clone(),
            result,
            title: fault.map(|fault| title(&Cause::of(&fault), &fault)),
        });
    }
    Ok(())
}

/// `None` once cancelled.
fn worst_run(
    bug: &Bug,
    replayer: &mut Replayer,
    context: &Context,
) -> Result<Option<(ProgramResult, Option<Fault>)>> {
    let runs = if bug.reliability == Reliability::Flaky {
        FLAKY_RUNS
    } else {
        1
    };
    let mut worst = (ProgramResult::Pass, None);
    // Minimising keeps only what the harness needs, and the program may check more.
    let original = inputs::read(bug.original.as_ref())
        .ok()
        .filter(|_| bug.is_minimised);
    for input in [inputs::read(&bug.input)?].into_iter().chain(original) {
        let Some(sightings) = replay(replayer, &input, runs, &context.cancel)? else {
            return Ok(None);
        };
        for sighting in sightings {
            let result = ProgramResult::of(&sighting.fault, bug);
            if result > worst.0 {
                worst = (result, Some(sighting.fault));
            }
        }
        if worst.0 == ProgramResult::SameBug {
            break;
        }
    }
    Ok(Some(worst))
}
