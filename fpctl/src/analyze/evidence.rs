//! Gathers what there is to analyse, from a target and seeds or from a campaign's folder.

use crate::launch::{Launch, find_program};
use crate::showmap::{self, Coverage};
use crate::terminal::Interrupt;
use anyhow::{Context, Result, anyhow, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::afl::{bitmap, folder, queue};
use fuzzpilot_campaign::config::Config;
use fuzzpilot_controller::campaign::Campaign;
use std::path::{Path, PathBuf};

pub struct Evidence {
    pub target: PathBuf,
    pub environment: Environment,
    pub seeds: Vec<Vec<u8>>,
    /// Without coverage, the rest can still be analysed.
    pub coverage: Result<Coverage>,
}

impl Evidence {
    pub fn of_target(launch: Launch, interrupt: &Interrupt) -> Result<Self> {
        let target = find_target(&launch.target, &launch.environment)?;
        let (seeds, coverage) = match &launch.seeds {
            None => (
                Vec::new(),
                Err(anyhow!("it takes seeds: name their folder with -i")),
            ),
            Some(folder) => {
                launch.check_seeds()?;
                let launch = Launch {
                    target: target.clone(),
                    cmplog_binary: None,
                    ..launch.clone()
                };
                let coverage = (launch.check_target())
                    .and_then(|()| showmap::coverage_of(&launch, folder, interrupt));
                (queue::seeds_in(folder), coverage)
            }
        };
        Ok(Self {
            target,
            environment: launch.environment,
            seeds,
            coverage,
        })
    }

    /// `moved` stands in for the campaign's target, which is otherwise its first instance's.
    pub fn of_campaign(
        out: &Path,
        moved: Option<PathBuf>,
        config: &Config,
        environment: Environment,
    ) -> Result<Self> {
        ensure!(
            !out.is_file(),
            "{0} is not a campaign's folder; for a target, write `fpctl analyze -- {0}`",
            out.display()
        );
        let instances = folder::instances(out)?;
        let target_of = |instance: &PathBuf| {
            let campaign = Campaign::of_instance(instance, config.clone(), environment.clone());
            campaign.ok()?.target()?.canonicalize().ok()
        };
        let targets: Vec<Option<PathBuf>> = instances.iter().map(target_of).collect();
        let recorded = targets.iter().flatten().next();
        let target = match moved {
            Some(name) => find_target(&name, &environment)?,
            None => recorded.cloned().with_context(|| {
                format!(
                    "cannot find the target of {0}: name it, as in `fpctl analyze {0} -- ./target`",
                    out.display()
                )
            })?,
        };
        // Each build of a target numbers its edges in its own way.
        let file = target.canonicalize()?;
        let wanted = targets
            .iter()
            .flatten()
            .find(|&known| *known == file)
            .or(recorded);
        let alike: Vec<&Path> = (instances.iter().zip(&targets))
            .filter(|(_, target)| target.as_ref() == wanted)
            .map(|(instance, _)| instance.as_path())
            .collect();
        Ok(Self {
            seeds: alike
                .first()
                .map(|instance| queue::seeds(instance))
                .unwrap_or_default(),
            coverage: join_bitmaps(&alike),
            target,
            environment,
        })
    }
}

/// Unlike afl-fuzz, takes a bare name for a file here before it looks in `PATH`.
fn find_target(name: &Path, environment: &Environment) -> Result<PathBuf> {
    let here = match name.components().count() {
        1 => Path::new(".").join(name),
        _ => name.to_owned(),
    };
    (here.is_file().then_some(here))
        .or_else(|| find_program(name, environment))
        .with_context(|| format!("there is no target {name:?}: build it, or correct its path"))
}

fn join_bitmaps(instances: &[&Path]) -> Result<Coverage> {
    let mut maps = instances.iter().filter_map(|instance| {
        let reached = bitmap::read(instance);
        let total_edges = FuzzerStats::read(instance).map(|stats| stats.total_edges as usize);
        reached.contains(&1).then_some(Coverage {
            reached,
            total_edges,
        })
    });
    let mut joined = maps
        .next()
        .context("afl-fuzz has not written its fuzz_bitmap yet: try again in a minute")?;
    let total_edges = joined.total_edges;
    for other in maps.filter(|other| other.total_edges == total_edges) {
        for (entry, hit) in joined.reached.iter_mut().zip(other.reached) {
            *entry |= hit;
        }
    }
    Ok(joined)
}
