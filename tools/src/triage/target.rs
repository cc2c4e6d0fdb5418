//! Which program a triage runs, and when earlier results still hold for it.

use super::{Findings, Request, inputs};
use crate::Context;
use crate::exec::{self, Detector, Limits};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::afl::{folder, setup};
use fuzzpilot_campaign::target::Target;
use std::fs;
use std::path::{Path, PathBuf};

/// Raised when faults are told apart differently, so that old journals are left aside.
const JOURNAL_VERSION: u32 = 3;

/// What the request leaves out is as in the last triage, or else as in the campaign.
pub fn choose(request: &Request, output: &Path, context: &Context) -> Result<(Target, Limits)> {
    // Findings that cannot be read are about to be replaced.
    let last = Findings::read(output).ok().flatten();
    let instances = instances_of(&request.folder);
    let words = &request.command;
    let target = match (&last, instances.first()) {
        (Some(last), _) if words.is_empty() => exec::runnable(last.target.clone())
            .context("cannot use the target of the last triage; name one after `--`")?,
        (_, Some(_)) if words.is_empty() => best_build(&instances, context)?,
        (_, instance) => {
            ensure!(
                !words.is_empty(),
                "{:?} is not a campaign's folder, so name the target: -- ./target @@",
                request.folder
            );
            let instance = instance.filter(|instance| instance.join(setup::FILE_NAME).is_file());
            exec::find_target(instance.map(PathBuf::as_path), words, context)?
        }
    };
    let target = exec::standalone(target)?;
    let limits = last.map_or_else(|| Limits::of(&target), |last| last.limits);
    let limits = Limits {
        time: request.timeout.unwrap_or(limits.time),
        memory_mb: request.memory_mb.unwrap_or(limits.memory_mb),
    };
    Ok((target, limits))
}

/// Also for an instance's `crashes` folder, or a file in it.
pub fn instances_of(folder: &Path) -> Vec<PathBuf> {
    folder::instances(folder).unwrap_or_else(|_| {
        let folder = fs::canonicalize(folder).unwrap_or_default();
        let mut above = folder.ancestors().skip(1).take(2);
        let instance = above.find(|folder| folder::is_instance(folder));
        instance.map(Path::to_owned).into_iter().collect()
    })
}

/// Instances may fuzz different builds, and only a sanitizer's shows all of their crashes.
fn best_build(instances: &[PathBuf], context: &Context) -> Result<Target> {
    let target_of = |instance: &PathBuf| exec::find_target(Some(instance), &[], context);
    let mut targets: Vec<Target> = instances.iter().flat_map(target_of).collect();
    targets.sort_by(|a, b| a.path.cmp(&b.path));
    targets.dedup_by(|a, b| a.path == b.path);
    if targets.len() < 2 {
        return (targets.pop()).map_or_else(|| target_of(&instances[0]), Ok);
    }
    let has_asan = |target: &Target| {
        exec::read_program(target)
            .is_ok_and(|file| exec::sanitizers_in(&file).contains(&Detector::Asan))
    };
    let target = targets.swap_remove(targets.iter().position(has_asan).unwrap_or(0));
    context.warn(&format!(
        "the instances fuzz different programs; using {:?}, unless you name another after `--`",
        target.path
    ));
    Ok(target)
}

/// Equal for two triages if each input would do the same in both.
pub fn fingerprint(target: &Target, limits: Limits, context: &Context) -> Result<String> {
    let inherited = target.inherited_from(&context.environment);
    let variables: Vec<String> = (inherited.iter())
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    // In `env ./target` or `sh run.sh`, the program that matters is an argument.
    let files: Vec<String> = (target.args.iter())
        .filter_map(|word| inputs::read(&target.working_folder.join(word)).ok())
        .filter(|file| file.starts_with(b"\x7fELF") || file.starts_with(b"#!"))
        .chain([exec::read_program(target)?])
        .map(|file| inputs::hash(&file))
        .collect();
    let facts = serde_json::to_vec(&(JOURNAL_VERSION, target, limits, variables, files))
        .with_context(|| format!("cannot record the target {:?}", target.path))?;
    Ok(inputs::hash(&facts))
}
