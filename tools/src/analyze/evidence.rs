//! Gathers what there is to analyse, from a target and seeds or from a campaign's folder.

use crate::engines::afl::TargetOptions;
use crate::engines::afl::showmap::Coverage;
use crate::{Context, settings};
use anyhow::{Context as _, Result, anyhow, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::find_program;
use fuzzpilot_campaign::afl::folder;
use fuzzpilot_campaign::record::recorded_source;
use fuzzpilot_campaign::seeds;
use fuzzpilot_campaign::target::Target;
use std::path::{Path, PathBuf};

/// A target with its seeds and what they reach.
pub struct Evidence {
    /// The target's file, as the user named it.
    pub program: PathBuf,
    pub target: Target,
    pub seeds: Vec<Vec<u8>>,
    /// The source tree that a campaign was given.
    pub source: Option<PathBuf>,
    /// Without coverage, the rest can still be analysed.
    pub coverage: Result<Coverage>,
}

impl Evidence {
    pub fn of_target(options: &TargetOptions, context: &Context) -> Result<Self> {
        let mut job = options.resolve(Path::new(""), context)?;
        (job.afl.target, job.cmplog_binary) = (find_file(&job.afl.target, &job.environment)?, None);
        job.check_source()?;
        let target = job.target();
        let (seeds, coverage) = match &job.seeds {
            None => {
                let cause = anyhow!("it takes seeds: name their folder with -i");
                (Vec::new(), Err(cause))
            }
            Some(folder) => {
                job.check_seeds()?;
                let seeds = seeds::first_in(folder);
                let measure = |()| Coverage::of_seeds(&target, folder, &job.context(context));
                (seeds, job.check_target().and_then(measure))
            }
        };
        Ok(Self {
            program: job.afl.target,
            target,
            seeds,
            source: None,
            coverage,
        })
    }

    /// A program in `options` stands in for the campaign's, which is otherwise its first instance's.
    pub fn of_campaign(out: &Path, options: &TargetOptions, context: &Context) -> Result<Self> {
        let (_, environment) = settings::load(options.config.as_deref(), context)?;
        ensure!(
            !out.is_file(),
            "{0} is not a campaign's folder; for a target, write `fpctl analyze -- {0}`",
            out.display()
        );
        let instances = folder::instances(out)?;
        let target_of = |instance: &Path| Target::of_instance(instance, &environment).ok();
        let program_of = |instance: &PathBuf| target_of(instance)?.path.canonicalize().ok();
        let targets: Vec<Option<PathBuf>> = instances.iter().map(program_of).collect();
        let recorded = targets.iter().flatten().next();
        let program = match options.command.first() {
            Some(name) => find_file(name.as_ref(), &environment)?,
            None => recorded.cloned().with_context(|| {
                format!(
                    "cannot find the target of {0}: name it, as in `fpctl analyze {0} -- ./target`",
                    out.display()
                )
            })?,
        };
        // Each build of a target numbers its edges in its own way.
        let file = program.canonicalize()?;
        let same = targets.iter().flatten().find(|&known| *known == file);
        let wanted = same.or(recorded);
        let alike: Vec<&Path> = (instances.iter().zip(&targets))
            .filter(|(_, target)| target.as_ref() == wanted)
            .map(|(instance, _)| instance.as_path())
            .collect();
        let first = alike.first().copied();
        Ok(Self {
            seeds: first.map(seeds::of_instance).unwrap_or_default(),
            source: first.and_then(recorded_source),
            coverage: join_bitmaps(&alike),
            target: first.and_then(target_of).unwrap_or_default(),
            program,
        })
    }
}

/// Unlike afl-fuzz, takes a bare name for a file here before it looks in `PATH`.
fn find_file(name: &Path, environment: &Environment) -> Result<PathBuf> {
    let here = match name.components().count() {
        1 => Path::new(".").join(name),
        _ => name.to_owned(),
    };
    (here.is_file().then_some(here))
        .or_else(|| find_program(name, environment))
        .with_context(|| format!("there is no target {name:?}: build it, or correct its path"))
}

fn join_bitmaps(instances: &[&Path]) -> Result<Coverage> {
    let maps = instances.iter().copied().map(Coverage::of_instance);
    let mut maps = maps.filter(|map| map.reached.contains(&1));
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
