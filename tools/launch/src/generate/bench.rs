//! Tries plans on inputs, and varies their steps until they run best.

use super::catalog::Catalog;
use super::plan::{Plan, Section};
use super::prelude::{OPTION_COUNT, OPTIONS_MARK};
use super::table::Table;
use crate::api::Api;
use crate::harness::samples;
use crate::harness::server::{Outcome, Trial};
use anyhow::Result;
use fuzzpilot_engine::rng::Rng;
use std::cmp::Reverse;

const MAX_VARIANTS: usize = 12;
const MAX_CRASHES: u32 = 4;
/// The second text of an input: a key, a path, a query or an encoding.
const WORDS: [&str; 8] = ["", "", "", "a", "/a/0", "name", "UTF-8", "1 + 1"];

/// The call table, with what is needed to make plans for it.
pub struct Bench<'a> {
    pub api: &'a Api,
    pub catalog: &'a Catalog,
    pub table: Table,
    pub rng: Rng,
}

/// How well a plan runs. The greater is the better.
type Merit = (Reverse<usize>, bool, u32);

impl Bench<'_> {
    /// `None` if a step of the plan did not compile.
    pub fn run(
        &mut self,
        plan: &Plan,
        inputs: &[Vec<u8>],
        max_crashes: u32,
    ) -> Result<Option<Trial>> {
        let encoded = self.table.encode(plan, self.catalog);
        encoded
            .map(|it| self.table.server.run(&it, inputs, max_crashes))
            .transpose()
    }

    /// The trial, if no input crashes or leaks.
    pub fn run_cleanly(&mut self, plan: &Plan, inputs: &[Vec<u8>]) -> Result<Option<Trial>> {
        Ok(self.run(plan, inputs, 1)?.filter(Trial::is_clean))
    }

    /// Tries the alternatives of each step in turn, and keeps those that do better.
    /// The first input must be garbage, and the next ones those that reach the most.
    pub fn improve(&mut self, mut plan: Plan, inputs: &[Vec<u8>]) -> Result<Plan> {
        let mut best = self.merit(&plan, inputs)?;
        // A wrong destructor would make every other choice look bad, so those come first and last.
        let cleanup = plan.0.len() - plan.steps_in(Section::Cleanup).count()..plan.0.len();
        for place in cleanup.chain(0..plan.0.len()) {
            let is_cleanup = plan.0[place].0 == Section::Cleanup;
            for variant in plan
                .variants(place, self.api, self.catalog)
                .into_iter()
                .take(MAX_VARIANTS)
            {
                if is_cleanup && best.0.0 == 0 {
                    break;
                }
                let merit = self.merit(&variant, inputs)?;
                if merit.0 > best.0 || merit > best && !is_cleanup {
                    (plan, best) = (variant, merit);
                }
            }
        }
        Ok(plan)
    }

    fn merit(&mut self, plan: &Plan, inputs: &[Vec<u8>]) -> Result<Merit> {
        let Some(trial) = self.run(plan, inputs, MAX_CRASHES)? else {
            return Ok((Reverse(usize::MAX), false, 0));
        };
        let lost = trial.0.iter().filter(|run| !run.has_returned()).count();
        let faults = 2 * lost + trial.count(Outcome::Leaked);
        // A check of the status is right if it stops at garbage, and not at the best inputs.
        let is_checked = trial.0[0].outcome == Outcome::Stopped
            && (trial.0.iter().skip(1).take(3)).any(|run| run.outcome == Outcome::Completed);
        Ok((Reverse(faults), is_checked, trial.edges().count()))
    }

    /// The samples, then damaged copies of them, and then all of those with `rounds` sets of options.
    pub fn vary(&mut self, samples: &[Vec<u8>], damaged: usize, rounds: usize) -> Vec<Vec<u8>> {
        let mut plain = samples.to_vec();
        let sources = samples.iter().skip(1).cycle().take(damaged);
        plain.extend(sources.map(|sample| samples::damaged(sample, &mut self.rng)));
        let mut inputs = plain.clone();
        for round in 0..rounds {
            inputs.extend(
                plain
                    .iter()
                    .map(|it| [it.clone(), self.options(round)].concat()),
            );
        }
        inputs
    }

    /// Sparse options keep most inputs valid, small ones suit modes and indexes, and large ones
    /// show what a function does not check.
    fn options(&mut self, round: usize) -> Vec<u8> {
        let rng = &mut self.rng;
        let mut bytes = OPTIONS_MARK.as_bytes().to_vec();
        bytes.extend((0..OPTION_COUNT).map(|_| match round % 3 {
            0 if !rng.one_in(4) => 0,
            1 if rng.one_in(2) => rng.bits() as u8,
            _ => rng.small(16) as u8 - 1,
        }));
        bytes.extend(WORDS[rng.below(WORDS.len())].bytes());
        bytes
    }
}
