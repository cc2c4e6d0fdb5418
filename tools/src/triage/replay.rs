//! Runs one input several times, to see what it does and how reliably.

use super::symptom::Symptom;
use crate::exec::{Detector, Ending};
use crate::fault::{Fault, Outcome, Replayer};
use anyhow::{Result, bail};
use fuzzpilot_base::cancel::Cancel;

/// The shell's and the loader's code for a program that could not be started.
const NOT_STARTED: i32 = 127;

/// One cause that an input showed.
pub struct Sighting {
    pub symptom: Symptom,
    pub fault: Fault,
    /// In how many runs.
    pub reproduced: u32,
    /// Which of the triage's builds showed it.
    pub build: usize,
}

/// `None` once cancelled.
pub fn replay(
    replayer: &mut Replayer,
    input: &[u8],
    runs: u32,
    cancel: &Cancel,
) -> Result<Option<Vec<Sighting>>> {
    let mut seen: Vec<Sighting> = Vec::new();
    // A stack costs time, from the probe and far more from gdb. So for a bare signal or a hang
    // it is taken once, and the other runs need only end in the same way.
    let mut located: Option<(Ending, Outcome)> = None;
    for run in 1..=runs {
        let mut outcome = replayer.run_once(input, located.is_none(), cancel)?;
        if let Outcome::Failed(fault) = &outcome
            && (fault.needs_gdb() || fault.detector == Detector::Signal)
        {
            let ending = replayer.last_ending;
            // Only the probe sees a crash in a child process.
            let is_repeatable = fault.needs_gdb() || matches!(ending, Ending::Signalled(_));
            match &located {
                Some((earlier, known)) if *earlier == ending => outcome = known.clone(),
                _ if fault.needs_gdb() => outcome = replayer.locate(fault, input, cancel)?,
                _ => {}
            }
            if is_repeatable {
                located = Some((ending, outcome.clone()));
            }
        }
        let fault = match outcome {
            Outcome::Interrupted => return Ok(None),
            Outcome::Passed(NOT_STARTED) if is_failed_start(replayer.last_words()) => {
                bail!("the target does not start: {}", replayer.last_words())
            }
            Outcome::Passed(_) => continue,
            Outcome::Failed(fault) => *fault,
        };
        for fault in fault.into_all() {
            let symptom = Symptom::of(&fault);
            let is_same = |other: &&mut Sighting| symptom.cause.is_same(&other.symptom.cause);
            match seen.iter_mut().find(is_same) {
                // One line may give several warnings in a run.
                Some(known) => known.reproduced = run.min(known.reproduced + 1),
                None => seen.push(Sighting {
                    symptom,
                    fault,
                    reproduced: 1,
                    build: 0,
                }),
            }
        }
    }
    Ok(Some(seen))
}

fn is_failed_start(last_words: &str) -> bool {
    let loaders = ["error while loading shared", "symbol lookup error"];
    loaders.iter().any(|words| last_words.contains(words)) || last_words.ends_with(": not found")
}
