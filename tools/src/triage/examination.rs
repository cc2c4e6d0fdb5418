//! The closer look that one input of each bug gets.

use super::groups::{Member, Merit};
use super::minimise::minimise;
use super::replay::replay;
use super::symptom::Symptom;
use super::{Influence, influence, inputs};
use crate::Context;
use crate::corpus::Processed;
use crate::exec::Detector;
use crate::fault::{Cause, Family, Fault, Outcome, Replayer, gdb};
use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The time limit while minimising a hang. The result is then checked with the full limit.
const SHORT_HANG: Duration = Duration::from_millis(200);

/// A bug's best input after minimising, with what further runs of it showed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Examination {
    pub merit: Merit,
    pub original: String,
    pub original_bytes: u64,
    /// Which of the triage's builds showed `fault`.
    #[serde(default)]
    pub build: usize,
    pub runs: u32,
    pub reproduced: u32,
    #[serde(with = "hex")]
    pub input: Vec<u8>,
    pub is_minimised: bool,
    pub fault: Fault,
    pub backtrace: Option<String>,
    pub influence: Option<Influence>,
}

impl Examination {
    /// What is known without another run.
    pub fn cursory(member: Member, build: usize, processed: &Processed) -> Result<Self> {
        let path = &member.input.paths[0];
        Ok(Self {
            merit: member.merit(),
            original: path.to_string_lossy().into_owned(),
            original_bytes: member.input.bytes,
            build,
            runs: member.runs,
            reproduced: member.reproduced,
            input: inputs::read(processed.path_of(path))
                .with_context(|| format!("cannot read {path:?}"))?,
            is_minimised: false,
            fault: member.fault.clone(),
            backtrace: None,
            influence: None,
        })
    }

    /// Minimises the input, and measures which bytes matter. `None` once cancelled.
    pub fn thorough(
        self,
        member: Member,
        replayer: &mut Replayer,
        context: &Context,
    ) -> Result<Option<Self>> {
        let cancel = &context.cancel;
        let (mut this, wanted) = (self, member.symptom);
        let is_reliable = member.is_reliable();
        let tries = if is_reliable { 1 } else { this.runs };
        let smaller = shrink(&this.input, wanted, replayer, context, tries)
            .inspect_err(|cause| context.warn(&format!("not minimised: {cause:#}")));
        // The original is checked too if need be, as `fault` may be another input's.
        let candidates = smaller.ok().map(|input| (input, true));
        for (input, is_minimised) in candidates.into_iter().chain([(this.input.clone(), false)]) {
            let runs = this.runs * if is_reliable { 1 } else { 3 };
            let Some(check) = replay(replayer, &input, runs, cancel)? else {
                return Ok(None);
            };
            if let Some(seen) = check.into_iter().find(|seen| seen.symptom.matches(wanted))
                && (seen.reproduced == runs || !is_reliable || !is_minimised)
            {
                (this.input, this.is_minimised, this.fault) = (input, is_minimised, seen.fault);
                break;
            }
        }
        if is_reliable && this.fault.detector != Detector::Limit {
            this.influence = influence::measure(&this.input, &this.fault, |input| {
                fault_of(replayer, input, wanted, cancel)
            })?;
        }
        if this.fault.detector == Detector::Signal && wanted.cause.family != Family::Other {
            match gdb::backtrace(&mut replayer.runner, &this.input, cancel) {
                Ok(backtrace) => this.backtrace = backtrace,
                Err(cause) => context.warn(&format!("{cause:#}")),
            }
        }
        Ok((!cancel.is_cancelled()).then_some(this))
    }
}

fn shrink(
    input: &[u8],
    wanted: &Symptom,
    replayer: &mut Replayer,
    context: &Context,
    tries: u32,
) -> Result<Vec<u8>> {
    let cancel = &context.cancel;
    if wanted.kind == "hang" {
        let full = replayer.runner.limits.time;
        replayer.runner.limits.time = full.min(SHORT_HANG);
        let smaller = minimise(input, context, |candidate| {
            let outcome = replayer.run_once(candidate, true, cancel)?;
            Ok(matches!(outcome, Outcome::Failed(fault) if fault.kind == "hang"))
        });
        replayer.runner.limits.time = full;
        return smaller;
    }
    minimise(input, context, |candidate| {
        for _ in 0..tries {
            if let Some(fault) = fault_of(replayer, candidate, wanted, cancel)? {
                return Ok(Symptom::of(&fault).matches(wanted));
            }
        }
        Ok(false)
    })
}

/// The fault of one run, if it has the wanted cause.
fn fault_of(
    replayer: &mut Replayer,
    input: &[u8],
    wanted: &Symptom,
    cancel: &Cancel,
) -> Result<Option<Fault>> {
    let mut outcome = replayer.run_once(input, true, cancel)?;
    // A hang is never wanted here, and is not worth a run in gdb.
    if let Outcome::Failed(fault) = &outcome
        && fault.needs_gdb()
        && fault.detector != Detector::Limit
    {
        outcome = replayer.locate(fault, input, cancel)?;
    }
    let Outcome::Failed(fault) = outcome else {
        return Ok(None);
    };
    let is_wanted = |fault: &Fault| Cause::of(fault).is_same(&wanted.cause);
    Ok(fault.into_all().find(is_wanted))
}
