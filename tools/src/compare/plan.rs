//! The runs of a comparison, and their order.

use super::arm::Arm;
use super::benchmark::Benchmark;
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const MAX_RUNS: usize = 100_000;
pub const MAX_SECONDS: u64 = 365 * 86_400;

/// What a comparison consists of, as `plan.json` keeps it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub version: String,
    pub targets: Vec<Benchmark>,
    /// The names of the arms. The first is the reference.
    pub modes: Vec<String>,
    pub repeats: u32,
    pub first_seed: u32,
}

/// One run. All three count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub target: usize,
    pub mode: usize,
    pub repeat: u32,
}

impl Plan {
    pub fn new(
        targets: Vec<Benchmark>,
        modes: &[Arm],
        repeats: u32,
        first_seed: u32,
    ) -> Result<Self> {
        if let Some(twice) = (0..modes.len()).find(|&at| modes[..at].contains(&modes[at])) {
            let mode = modes[twice].name();
            bail!("--modes names {mode} twice: --repeats sets the number of runs");
        }
        let plan = Self {
            version: env!("CARGO_PKG_VERSION").into(),
            targets,
            modes: modes.iter().map(|mode| mode.name()).collect(),
            repeats,
            first_seed,
        };
        plan.check_size().map(|()| plan)
    }

    pub(super) fn check_size(&self) -> Result<()> {
        let runs = (self.targets.len() * self.modes.len()).max(1) * self.repeats as usize;
        ensure!(
            runs <= MAX_RUNS,
            "{runs} runs exceed the limit of {MAX_RUNS}: split the comparison"
        );
        Ok(())
    }

    /// The modes of one target and repeat are neighbours and take turns to go first, so that a
    /// machine whose speed drifts favours none of them.
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for repeat in 0..self.repeats {
            for target in 0..self.targets.len() {
                cells.extend((0..self.modes.len()).map(|turn| Cell {
                    target,
                    mode: (turn + repeat as usize) % self.modes.len(),
                    repeat,
                }));
            }
        }
        cells
    }

    pub fn seed_of(&self, cell: Cell) -> u64 {
        u64::from(self.first_seed) + u64::from(cell.repeat)
    }

    /// Relative to the output folder.
    pub fn path_of(&self, cell: Cell) -> PathBuf {
        let (target, mode) = (&self.targets[cell.target].folder, &self.modes[cell.mode]);
        format!("runs/{target}/{mode}/{}", cell.repeat + 1).into()
    }

    pub fn label_of(&self, cell: Cell) -> String {
        let (target, mode) = (&self.targets[cell.target].name, &self.modes[cell.mode]);
        format!("{target}, {mode}, repeat {}", cell.repeat + 1)
    }

    /// The first thing that differs, in words.
    pub fn change_since(&self, old: &Self) -> Option<String> {
        let (names, old_names) = (self.target_names(), old.target_names());
        if self.version != old.version {
            Some(format!("fpctl {}", old.version))
        } else if names != old_names {
            Some(format!("the targets {}", old_names.join(", ")))
        } else if self.modes != old.modes {
            Some(format!("--modes {}", old.modes.join(",")))
        } else if self.repeats != old.repeats {
            Some(format!("--repeats {}", old.repeats))
        } else if self.first_seed != old.first_seed {
            Some(format!("--seed {}", old.first_seed))
        } else {
            let mut pairs = self.targets.iter().zip(&old.targets);
            pairs.find_map(|(target, old)| target.change_since(old))
        }
    }

    fn target_names(&self) -> Vec<&str> {
        self.targets.iter().map(|target| &*target.name).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_campaign::config::Ablation;
    use fuzzpilot_campaign::engine::Engine;
    use std::collections::HashSet;

    fn plan(targets: usize, modes: usize, repeats: u32) -> Result<Plan> {
        Plan::new(
            vec![Benchmark::default(); targets],
            &Arm::all([Engine::Afl].into_iter(), &Ablation::ALL[..modes]),
            repeats,
            7,
        )
    }

    #[test]
    fn each_run_comes_once_and_each_mode_goes_first_in_turn() {
        let cells = plan(2, 3, 6).unwrap().cells();
        assert_eq!(
            (cells.len(), HashSet::<&Cell>::from_iter(&cells).len()),
            (36, 36)
        );
        let mut firsts = [0; 3];
        for round in cells.chunks(3) {
            let first = round[0];
            assert!(
                round
                    .iter()
                    .all(|cell| (cell.target, cell.repeat) == (first.target, first.repeat))
            );
            firsts[first.mode] += 1;
        }
        assert_eq!(firsts, [4, 4, 4]);
    }

    #[test]
    fn refuses_what_is_past_the_limits() {
        assert!(plan(13, 8, 1000).is_err());
    }
}
