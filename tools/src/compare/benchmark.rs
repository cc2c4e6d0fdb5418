//! What is fuzzed, described well enough to notice a change between two calls.

use super::identity;
use crate::Context;
use crate::engines::afl::{FuzzJob, TargetOptions, find_tool};
use crate::library::Library;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::text::{clean, shortened};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_TIME: Duration = Duration::from_secs(600);
const MAX_NAME_CHARS: usize = 60;

/// One target of a comparison, as its plan records it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Benchmark {
    /// Unique in a plan, and free of control characters.
    pub name: String,
    /// Unique too, and safe in a path or a link.
    pub folder: String,
    pub seconds: u64,
    /// A hash of each thing that the results depend on.
    pub hashes: BTreeMap<String, String>,
}

impl Benchmark {
    pub fn change_since(&self, old: &Self) -> Option<String> {
        if self.seconds != old.seconds {
            return Some(format!("--time {}s", old.seconds));
        }
        let mut hashes = self.hashes.iter();
        let (what, _) = hashes.find(|&(what, hash)| old.hashes.get(what) != Some(hash))?;
        Some(format!("different {what} for {}", self.name))
    }
}

/// One target for each config file, or the one that the options give.
pub fn resolve(
    configs: &[PathBuf],
    options: &TargetOptions,
    library: &Library,
    context: &Context,
) -> Result<Vec<FuzzJob>> {
    let mut options = options.clone();
    // The cores are chosen by us or by Slurm.
    let variables = &mut options.variables;
    variables.insert("AFL_NO_AFFINITY".into(), "1".into());
    if configs.is_empty() {
        return Ok(vec![
            options
                .resolve(Path::new(""), context)?
                .equipped(library, context)?,
        ]);
    }
    let resolve = |config: &PathBuf| {
        options.config = Some(config.clone());
        let job = options.resolve(Path::new(""), context);
        let job = job.and_then(|job| job.equipped(library, context));
        job.with_context(|| config.display().to_string())
    };
    let jobs: Vec<FuzzJob> = configs.iter().map(resolve).collect::<Result<_>>()?;
    ensure!(
        jobs.iter().all(|job| job.engines().eq(jobs[0].engines())),
        "the config files name different engines: choose the same for all with --engine"
    );
    Ok(jobs)
}

pub fn check(job: &FuzzJob) -> Result<()> {
    job.check()?;
    job.check_side_by_side()?;
    find_tool("afl-showmap", &job.afl.program, &job.environment).map(drop)
}

pub fn describe(jobs: &[FuzzJob], time: Option<Duration>) -> Vec<Benchmark> {
    let mut targets: Vec<Benchmark> = Vec::new();
    for (job, number) in jobs.iter().zip(1..) {
        let program = job.afl.target.file_name().unwrap_or_default();
        let program = program.to_string_lossy();
        let given = job.config.target_name.as_deref().unwrap_or(&program);
        let mut name = clean(&shortened(given.trim(), MAX_NAME_CHARS));
        let is_unsafe = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
        let safe_name = shortened(&name, MAX_NAME_CHARS).replace(is_unsafe, "-");
        while targets.iter().any(|earlier| earlier.name == name) {
            name += &format!(" ({number})");
        }
        let time = time.or(job.config.run.budget).unwrap_or(DEFAULT_TIME);
        targets.push(Benchmark {
            name,
            folder: format!("{number}-{safe_name}"),
            seconds: time.as_secs_f64().ceil() as u64,
            hashes: identity::hashes(job),
        });
    }
    targets
}
