//! Replays an input under each build that the campaign ran, since each shows faults of its own.

use super::advice::{self, Miss};
use super::replay::{Sighting, replay};
use crate::Context;
use crate::exec::{self, Detector, Limits};
use crate::fault::{Replayer, Symbolizer};
use anyhow::{Context as _, Result};
use fuzzpilot_campaign::target::Target;
use std::path::PathBuf;

/// A sanitizer slows a program by about this much.
const COMPANION_SLOWDOWN: u32 = 3;

/// The programs of one triage.
pub struct Builds {
    /// The target, and then its companions: sanitizer builds, and what other instances fuzz.
    pub targets: Vec<Target>,
    /// Why each of the other companions cannot run.
    pub unusable: Vec<String>,
    pub limits: Limits,
}

impl Builds {
    /// The same, kept off the input file of a running fuzzer.
    pub fn beside_fuzzers(&self, instances: &[PathBuf]) -> Result<Self> {
        let beside = |target: &Target| exec::beside_fuzzers(target.clone(), instances);
        Ok(Self {
            targets: self.targets.iter().map(beside).collect::<Result<_>>()?,
            unusable: self.unusable.clone(),
            limits: self.limits,
        })
    }

    pub fn jobs(&self, wanted: Option<usize>) -> usize {
        let jobs = |target| exec::jobs_for(target, wanted);
        self.targets.iter().map(jobs).min().unwrap_or(1)
    }
}

/// What an input did under all builds.
pub enum Replayed {
    Failed {
        seen: Vec<Sighting>,
        /// A run failed before it read the input, perhaps only for want of some file.
        is_before_input: bool,
    },
    Passed(Miss),
    Interrupted,
}

/// One worker's replayers, each made when its build is first needed.
pub struct Replayers<'a> {
    builds: &'a Builds,
    started: Vec<Option<Replayer<'a>>>,
    symbolizer: &'a Symbolizer,
    context: &'a Context,
}

impl<'a> Replayers<'a> {
    pub fn new(builds: &'a Builds, symbolizer: &'a Symbolizer, context: &'a Context) -> Self {
        Self {
            builds,
            started: builds.targets.iter().map(|_| None).collect(),
            symbolizer,
            context,
        }
    }

    /// `build` is an index into [`Builds::targets`].
    pub fn of(&mut self, build: usize) -> Result<&mut Replayer<'a>> {
        let (target, mut limits) = (&self.builds.targets[build], self.builds.limits);
        if build > 0 {
            limits.time = limits.time.saturating_mul(COMPANION_SLOWDOWN);
        }
        Ok(match &mut self.started[build] {
            Some(replayer) => replayer,
            none => none.insert(Replayer::new(
                target,
                limits,
                self.symbolizer,
                self.context,
            )?),
        })
    }

    /// Goes on to the next build until a sanitizer reports a fatal fault, which explains any bare
    /// signal before it. Leaks and warnings are kept from every build that was tried.
    pub fn replay(&mut self, input: &[u8], runs: u32) -> Result<Replayed> {
        let (builds, context, mut is_before_input) = (self.builds, self.context, false);
        let (mut kept, mut worst_miss) = (Vec::<Sighting>::new(), None::<Miss>);
        let is_fatal = |seen: &Sighting| !seen.fault.is_survived;
        let is_told = |seen: &Sighting| is_fatal(seen) && seen.fault.detector != Detector::Signal;
        for (build, target) in builds.targets.iter().enumerate() {
            let replayer = self.of(build)?;
            let seen = match replay(replayer, input, runs, &context.cancel) {
                seen if build == 0 => seen?,
                seen => seen.with_context(|| format!("cannot replay under {:?}", target.path))?,
            };
            let Some(mut seen) = seen else {
                return Ok(Replayed::Interrupted);
            };
            let miss = Miss::of(replayer, build, input);
            if seen.is_empty() && (worst_miss.is_none() || !miss.has_read_input) {
                worst_miss = Some(miss);
            }
            if !replayer.runner.has_read_input && !input.is_empty() && seen.iter().any(is_fatal) {
                is_before_input = true;
                if build == 0 {
                    advice::check_starts(replayer, context)?;
                }
            }
            // Only the fuzzed build's time and memory say anything about the program.
            seen.retain(|one| build == 0 || one.fault.detector != Detector::Limit);
            if seen.iter().any(is_told) {
                kept.retain(|one| !is_fatal(one));
            } else if kept.iter().any(is_fatal) {
                seen.retain(|one| !is_fatal(one));
            }
            seen.retain(|new| !(kept.iter()).any(|old| old.symptom.cause == new.symptom.cause));
            kept.extend(seen.into_iter().map(|one| Sighting { build, ..one }));
            if kept.iter().any(is_told) {
                break;
            }
        }
        Ok(match kept.is_empty() {
            true => Replayed::Passed(worst_miss.unwrap_or_default()),
            false => Replayed::Failed {
                seen: kept,
                is_before_input,
            },
        })
    }
}
