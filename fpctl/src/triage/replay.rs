//! Runs one input several times, to see what it does and how reliably.

use super::symptom::Symptom;
use crate::fault::{Cause, Detector, Ending, Family, Fault, Outcome, Runner};
use anyhow::{Result, bail};
use std::sync::atomic::AtomicBool;

/// The shell's and the loader's code for a program that could not be started.
const NOT_STARTED: i32 = 127;

#[derive(Default)]
pub struct Replay {
    /// Of the cause that showed most often.
    pub shown: Option<(Symptom, Fault)>,
    pub reproduced: u32,
}

/// `None` after an interrupt.
pub fn replay(
    runner: &mut Runner,
    input: &[u8],
    runs: u32,
    stop: &AtomicBool,
) -> Result<Option<Replay>> {
    let mut seen: Vec<(u32, Symptom, Fault)> = Vec::new();
    // A stack costs time, from the probe and far more from gdb. So for a bare signal or a hang
    // it is taken once, and the other runs need only end in the same way.
    let mut located: Option<(Ending, Outcome)> = None;
    for _ in 0..runs {
        let mut outcome = match located {
            Some(_) => runner.run_without_probe(input, stop)?,
            None => runner.run_once(input, stop)?,
        };
        if let Outcome::Failed(fault) = &outcome
            && (fault.stack.is_empty() || fault.detector == Detector::Signal)
        {
            let ending = runner.last_ending();
            match &located {
                Some((earlier, known)) if *earlier == ending => outcome = known.clone(),
                _ if fault.stack.is_empty() => outcome = runner.locate(fault, input, stop)?,
                _ => {}
            }
            // Only the probe sees a crash in a child process.
            if matches!(ending, Ending::Signalled(_) | Ending::TimedOut) {
                located = Some((ending, outcome.clone()));
            }
        }
        let fault = match outcome {
            Outcome::Interrupted => return Ok(None),
            Outcome::Passed(NOT_STARTED) if is_failed_start(runner.last_words()) => {
                bail!("the target does not start: {}", runner.last_words())
            }
            Outcome::Passed(_) => continue,
            Outcome::Failed(fault) => *fault,
        };
        let symptom = Symptom::of(&fault);
        let is_same = |other: &Symptom| is_same_cause(&symptom.cause, &other.cause);
        match seen.iter_mut().find(|(_, other, _)| is_same(other)) {
            Some((count, ..)) => *count += 1,
            None => seen.push((1, symptom, fault)),
        }
    }
    let most = seen.into_iter().max_by_key(|(count, ..)| *count);
    let replay = most.map(|(reproduced, symptom, fault)| Replay {
        shown: Some((symptom, fault)),
        reproduced,
    });
    Ok(Some(replay.unwrap_or_default()))
}

/// Within one build. The part of a recursion that a report has room for varies.
pub fn is_same_cause(one: &Cause, other: &Cause) -> bool {
    one == other || one.family == Family::Recursion && one.resembles(other)
}

fn is_failed_start(last_words: &str) -> bool {
    let loaders = ["error while loading shared", "symbol lookup error"];
    loaders.iter().any(|words| last_words.contains(words)) || last_words.ends_with(": not found")
}
