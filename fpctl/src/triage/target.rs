//! Which program a triage runs, and when earlier results still hold for it.

use super::{Findings, Request, inputs};
use crate::fault::Limits;
use crate::program::Program;
use crate::terminal;
use anyhow::{Context, Result, ensure};
use fuzzpilot_campaign::afl::folder;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Raised when faults are told apart differently, so that old journals are left aside.
const METHOD: u32 = 3;
/// They change what a run shows.
const VARIABLE_ENDINGS: [&str; 3] = ["SAN_OPTIONS", "LD_PRELOAD", "LD_LIBRARY_PATH"];

/// What the request leaves out is as in the last triage, or else as in the campaign.
pub fn choose(request: &Request, output: &Path) -> Result<(Program, Limits)> {
    // Findings that cannot be read are about to be replaced.
    let last = Findings::read(output).ok().flatten();
    let instances = instances_of(&request.folder);
    let words = &request.command;
    let program = match (&last, instances.first()) {
        (Some(last), _) if words.is_empty() => {
            (last.target.clone().with_path(&last.target.path))
                .context("cannot use the target of the last triage; name one after `--`")?
        }
        (_, Some(_)) if words.is_empty() => most_telling(&instances)?,
        (_, Some(instance)) if instance.join("fuzzer_setup").is_file() => {
            Program::of_instance(instance, words)?
        }
        _ => {
            ensure!(
                !words.is_empty(),
                "{:?} is not a campaign's folder, so name the target: -- ./target @@",
                request.folder
            );
            Program::of_command(words)?
        }
    };
    let limits = last.map_or_else(|| Limits::of(&program), |last| last.limits);
    let limits = Limits {
        time: request.timeout.unwrap_or(limits.time),
        memory_mb: request.memory_mb.unwrap_or(limits.memory_mb),
    };
    Ok((program, limits))
}

/// Also for an instance's `crashes` folder, or a file in it.
pub fn instances_of(folder: &Path) -> Vec<PathBuf> {
    folder::instances(folder).unwrap_or_else(|_| {
        let folder = fs::canonicalize(folder).unwrap_or_default();
        let mut above = folder.ancestors().skip(1).take(2);
        let instance = above.find(|folder| folder.join("fuzzer_setup").is_file());
        instance.map(Path::to_owned).into_iter().collect()
    })
}

/// Instances may fuzz different builds, and only a sanitizer's shows all of their crashes.
fn most_telling(instances: &[PathBuf]) -> Result<Program> {
    let all = instances
        .iter()
        .flat_map(|one| Program::of_instance(one, &[]));
    let mut programs: Vec<Program> = all.collect();
    programs.sort_by(|a, b| a.path.cmp(&b.path));
    programs.dedup_by(|a, b| a.path == b.path);
    if programs.len() < 2 {
        return (programs.pop()).map_or_else(|| Program::of_instance(&instances[0], &[]), Ok);
    }
    let program = programs.swap_remove(programs.iter().position(Program::has_asan).unwrap_or(0));
    terminal::warn(&format!(
        "the instances fuzz different programs; using {:?}, unless you name another after `--`",
        program.path
    ));
    Ok(program)
}

/// Equal for two triages if each input would do the same in both.
pub fn fingerprint(program: &Program, limits: Limits) -> Result<String> {
    let mut variables: Vec<String> = (env::vars_os())
        .filter(|(name, _)| {
            let name = name.to_string_lossy();
            VARIABLE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        })
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .collect();
    variables.sort();
    // In `env ./target` or `sh run.sh`, the program that matters is an argument.
    let files: Vec<String> = (program.args.iter())
        .filter_map(|word| inputs::read(&program.working_folder.join(word)).ok())
        .filter(|file| file.starts_with(b"\x7fELF") || file.starts_with(b"#!"))
        .chain([program.read()?])
        .map(|file| inputs::hash(&file))
        .collect();
    let facts = serde_json::to_vec(&(METHOD, program, limits, variables, files))
        .with_context(|| format!("cannot record the target {:?}", program.path))?;
    Ok(inputs::hash(&facts))
}
