//! One round of trials: a control and each candidate, from the same inputs on equal budgets.

use super::arm::{Arm, START_LIMIT};
use super::launch::Stage;
use super::score::{self, Reach};
use super::trial_dir::{self, TrialDir};
use super::{CONTROL, Launcher, TrialError, read_each};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::process::ScratchFolder;
use fuzzpilot_campaign::afl::bitmap;
use fuzzpilot_campaign::afl::queue::Entry;
use fuzzpilot_campaign::record::{Outcome, TrialResult, check_room};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, limits};
use std::cmp::Reverse;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{io, thread};

const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// The recipes that one round of trials compares, and the conditions that they share.
pub struct Contest<'a> {
    pub launcher: &'a Launcher,
    /// The `fuzzpilot` folder under which the trials run.
    pub home: &'a Path,
    pub snapshot: &'a [Entry],
    /// The playbook of the campaign's live recipes; empty for only the base recipe.
    pub live_playbook: &'a [u32],
    pub candidates: &'a [Recipe],
    /// The fuzzing time of each arm.
    pub budget: Duration,
    pub parallel: usize,
    /// Tries the candidates' words as AFL++ dictionaries, with our stage off.
    pub uses_dictionaries: bool,
    /// The campaign's coverage at the time of the call: non-zero for each map entry reached.
    pub reached: &'a dyn Fn() -> Vec<u8>,
}

/// The results of a round of trials.
pub struct Verdict {
    /// Winners first, the best at the top; the control last.
    pub results: Vec<TrialResult>,
    /// The arms' finds last as long as this does.
    _trial_dir: TrialDir,
}

impl Contest<'_> {
    /// Blocks until every arm has ended. The children end with the calling thread, too.
    /// `progress` gets the recipe of the arm that started last, and how many arms have ended.
    pub fn run(
        &self,
        cancel: &Cancel,
        progress: &mut dyn FnMut(&str, usize),
    ) -> Result<Verdict, TrialError> {
        let inputs = read_each(self.snapshot);
        if inputs.is_empty() {
            return Err(TrialError::NoInputs);
        }
        // Each arm gets the inputs twice, as seeds and in its queue, and a file takes whole blocks.
        let sizes = inputs
            .iter()
            .map(|input| input.len().next_multiple_of(4096));
        let bytes = 2 * sizes.sum::<usize>() * (self.candidates.len() + 1);
        let trial_dir = check_room(self.home, bytes as u64)
            .and_then(|()| TrialDir::new(self.home))
            .map_err(|cause| TrialError::Folder(self.home.into(), cause))?;
        let mut arms: Vec<Arm> = Vec::new();
        let mut is_past_half_time = vec![false; self.candidates.len() + 1];
        loop {
            if cancel.is_cancelled() {
                arms.iter_mut().for_each(Arm::interrupt);
                return Err(TrialError::Stopped);
            }
            for number in 0..arms.len() {
                arms[number].poll(self.budget);
                let is_due =
                    arms[number].is_running() && arms[number].fuzzed_for() >= self.budget / 2;
                if number > 0 && is_due && !std::mem::replace(&mut is_past_half_time[number], true)
                {
                    let known = self.known(&arms[0]);
                    if arms[number].reach.beyond(&known).edges.is_empty() {
                        arms[number].end(Outcome::Dropped);
                    }
                }
            }
            let running = arms.iter().filter(|arm| arm.is_running()).count();
            if arms.len() <= self.candidates.len() && running < self.parallel {
                arms.push(self.start(arms.len(), &trial_dir, &inputs));
            } else if running == 0 {
                break;
            }
            let arms_done = arms.iter().filter(|arm| !arm.is_running()).count();
            progress(&arms[arms.len() - 1].result.recipe, arms_done);
            thread::sleep(POLL_INTERVAL);
        }
        Ok(Verdict {
            results: self.judge(&arms),
            _trial_dir: trial_dir,
        })
    }

    /// Arm 0 is the control.
    fn start(&self, number: usize, trial_dir: &TrialDir, inputs: &[Vec<u8>]) -> Arm {
        let place = number.checked_sub(1);
        let candidate = place.map(|place| &self.candidates[place]);
        let tag = candidate.map_or(CONTROL.to_owned(), Recipe::tag);
        let folder = trial_dir.arm(number, &tag);
        let command = self.prepare(&folder, candidate, inputs);
        Arm::start(&tag, place, folder, self.uses_dictionaries, command)
    }

    fn prepare(
        &self,
        arm: &Path,
        candidate: Option<&Recipe>,
        inputs: &[Vec<u8>],
    ) -> io::Result<(Command, ScratchFolder)> {
        // In so short a run, a recipe for a few entries might never meet them.
        let applies = |input: &&Vec<u8>| candidate.is_none_or(|c| c.applies_to.admits_bytes(input));
        if !inputs.iter().any(|input| applies(&input)) {
            return Err(io::Error::other("the recipe applies to none of the inputs"));
        }
        let seeds = arm.join("in");
        trial_dir::write_each(&seeds, inputs.iter().filter(applies))?;
        let stage = if self.uses_dictionaries {
            let dictionary = candidate.map(|recipe| trial_dir::write_dictionary(arm, recipe));
            Stage::Havoc(dictionary.transpose()?)
        } else {
            trial_dir::write_playbook(arm, &self.playbook(candidate)?)?;
            Stage::Ours
        };
        let limit = self.budget + START_LIMIT;
        self.launcher.command(arm, &seeds, limit, stage)
    }

    /// The live recipes. Beside a candidate they get priority 0, and only lend it words and donors.
    fn playbook(&self, candidate: Option<&Recipe>) -> io::Result<Vec<u32>> {
        let mut portfolio = Portfolio::default();
        let base = CompiledRecipe::new(&Recipe::base()).map_err(io::Error::other)?;
        let live = CompiledRecipe::all_in(self.live_playbook);
        for mut recipe in [base].into_iter().chain(live) {
            recipe.skip_fragments();
            if candidate.is_some() {
                recipe.set_priority(0);
            }
            portfolio.set(Origin::BuiltIn, &recipe.tag(), recipe, None);
        }
        if let Some(candidate) = candidate {
            let mut compiled = CompiledRecipe::new(candidate).map_err(io::Error::other)?;
            compiled.set_priority(limits::MAX_PRIORITY as u32);
            portfolio.set(Origin::User, &candidate.name, compiled, None);
        }
        Ok(portfolio.assemble().playbook)
    }

    /// What the campaign or the control has reached.
    fn known(&self, control: &Arm) -> Vec<u8> {
        let mut known = (self.reached)();
        // The bitmap has the inputs' own edges too, which matters when there is no campaign.
        let bitmap = bitmap::read(&control.result.instance);
        known.resize(known.len().max(bitmap.len()), 0);
        for (mark, more) in known.iter_mut().zip(bitmap) {
            *mark |= more;
        }
        control.reach.mark_in(&mut known);
        known
    }

    fn judge(&self, arms: &[Arm]) -> Vec<TrialResult> {
        let known = self.known(&arms[0]);
        let mut results: Vec<TrialResult> = arms.iter().map(|arm| arm.result.clone()).collect();
        let mut contenders = vec![Reach::default(); arms.len()];
        for (number, arm) in arms.iter().enumerate().skip(1) {
            results[number].new_edges = arm.reach.beyond(&known).edges.len() as u32;
            if arm.result.outcome != Outcome::Failed {
                contenders[number] = arm.reach.clone();
            }
        }
        for winner in score::winners(&contenders, known) {
            results[winner].outcome = Outcome::Won;
        }
        results[0].new_edges = arms[0].reach.beyond(&(self.reached)()).edges.len() as u32;
        if results[0].outcome != Outcome::Failed {
            results[0].outcome = Outcome::Control;
        }
        results.sort_by_key(|result| {
            let is_control = result.candidate.is_none();
            (is_control, result.outcome, Reverse(result.new_edges))
        });
        results
    }
}
