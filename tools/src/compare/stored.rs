//! A comparison as its folder shows it, whether or not it has ended.

use super::files::JSON;
use super::folder::{Folder, LOCK, PLAN};
use super::plan::Plan;
use super::statistics;
use crate::condition::{Condition, Health};
use crate::lock;
use anyhow::{Context as _, Result};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

/// The plan of a comparison, and its runs so far.
pub struct Stored {
    pub condition: Condition,
    /// For each target, its name and its chart.
    pub curves: Vec<(String, Medians)>,
    /// `results.json`, or null until that is written.
    pub results: Value,
}

/// Each mode's median edges over the finished runs.
pub struct Medians {
    pub seconds: Vec<f64>,
    pub modes: Vec<(String, Vec<Option<f64>>)>,
}

impl Stored {
    /// The files that [`Self::read`] opens in the folder itself.
    pub const FILES: [&str; 2] = [PLAN, JSON];

    pub fn read(path: &Path) -> Result<Self> {
        let plan = read_plan(path)?;
        let (finished, planned) = (Folder::new(path, &plan).finished(), plan.cells().len());
        let share = format!("{} of its {planned} runs have finished.", finished.len());
        let results: Value = serde_json::from_slice(&fs::read(path.join(JSON)).unwrap_or_default())
            .unwrap_or_default();
        let condition = match lock::holder(&path.join(LOCK)) {
            Some(_) => Health::Running.because(share),
            None if finished.len() == planned => Health::Finished.because(share),
            None if results["finished_runs"] == finished.len() => {
                Health::Finished.because(format!("It was stopped. {share}"))
            }
            None => Health::Dead.because(format!(
                "{share} If it runs on no other machine, repeat its command to go on."
            )),
        };
        let steps = 0..=super::edges::STEPS;
        let medians = |target: usize| {
            let seconds = plan.targets[target].seconds as f64 / *steps.end() as f64;
            let curve = |(mode, name): (usize, &String)| {
                let runs = finished
                    .iter()
                    .filter(|(cell, _)| (cell.target, cell.mode) == (target, mode));
                let median = |step: usize| {
                    statistics::median(&Vec::from_iter(runs.clone().map(|it| it.1.curve[step])))
                };
                (name.clone(), steps.clone().map(median).collect())
            };
            let medians = Medians {
                seconds: steps.clone().map(|step| step as f64 * seconds).collect(),
                modes: plan.modes.iter().enumerate().map(curve).collect(),
            };
            (plan.targets[target].name.clone(), medians)
        };
        Ok(Self {
            condition,
            curves: (0..plan.targets.len()).map(medians).collect(),
            results,
        })
    }

    /// The name and the folder of each run, begun or not.
    pub fn runs(path: &Path) -> Result<Vec<(String, PathBuf)>> {
        let plan = read_plan(path)?;
        let run = |cell| (plan.label_of(cell), path.join(plan.path_of(cell)));
        Ok(plan.cells().into_iter().map(run).collect())
    }
}

fn read_plan(path: &Path) -> Result<Plan> {
    let read = || anyhow::Ok(serde_json::from_slice::<Plan>(&fs::read(path.join(PLAN))?)?);
    let plan = read().with_context(|| format!("{PLAN} is damaged"))?;
    plan.check_size().map(|()| plan)
}
