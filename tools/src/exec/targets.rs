//! Finds the target that a command is to run, and makes sure that it can run.

use super::{Detector, sanitizers_in};
use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::afl::{command, folder};
use fuzzpilot_campaign::target::{PLACEHOLDER, Target};
use memchr::memmem;
use rustix::fs::{Access, access};
use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};
use std::{env, fs};

/// Texts in AFL++'s and libFuzzer's drivers, which run one input only if an argument names it.
const DRIVER_MARKS: [&str; 2] = ["This binary is built for afl", LIBFUZZER_MARK];
pub const LIBFUZZER_MARK: &str = "To run individual tests without fuzzing pass";

/// An instance's target, if there is an instance. `words`, unless empty, replace its command.
pub fn find_target(
    instance: Option<&Path>,
    words: &[OsString],
    context: &Context,
) -> Result<Target> {
    let saved = instance.map(|instance| Target::of_instance(instance, &context.environment));
    let mut target = saved.transpose()?.unwrap_or_default();
    let Some((name, args)) = words.split_first() else {
        let target = runnable(target).context(
            "cannot use the campaign's target; name it after `--`, or run this where the campaign began",
        )?;
        warn_of_overridden(&target, context);
        return check_libraries(&target, context).map(|()| target);
    };
    let path = command::find_target(name.as_ref(), &context.environment);
    ensure!(
        path.is_some() || name.as_encoded_bytes().contains(&b'/'),
        "the target {name:?} is not on PATH; a file here needs ./ before its name"
    );
    let path = absolute(path.unwrap_or(name.into()))?;
    if path.canonicalize().ok() != target.path.canonicalize().ok() {
        // These belong to the campaign's build, and may well have bugs that this one has not.
        (target.sanitizers, target.chosen_libraries) = Default::default();
    }
    (target.path, target.follows_campaign) = (path, false);
    target.args = args.iter().map(|word| word.display().to_string()).collect();
    target.working_folder = env::current_dir()?;
    let target = runnable(target)?;
    check_libraries(&target, context).map(|()| target)
}

fn warn_of_overridden(target: &Target, context: &Context) {
    for name in ["LD_LIBRARY_PATH", "LD_PRELOAD"] {
        let own = variable(&context.environment, name);
        if let Some((own, campaigns)) = own.zip(target.inherited.get(name))
            && own != *campaigns
        {
            context.warn(&format!(
                "the campaign's {name}, {campaigns:?}, comes before yours; to change that, name the target after `--`"
            ));
        }
    }
}

/// The loader passes over a preloaded file that is missing, and replaces a library that is gone
/// with an installed one. Either would make a different program of the target.
fn check_libraries(target: &Target, context: &Context) -> Result<()> {
    let libraries = target.libraries(&context.environment, &context.cancel);
    if let Some(name) = libraries.missing.first() {
        bail!(
            "the target does not start: its library {name} is not found; put its folder in LD_LIBRARY_PATH"
        );
    }
    if let Some(file) = (target.preloaded(&context.environment).iter()).find(|it| !it.is_file()) {
        bail!("{file:?} is gone, which the target gets through LD_PRELOAD or AFL_PRELOAD");
    }
    let mut chosen = (target.chosen_libraries.iter()).filter(|_| target.follows_campaign);
    // A name that is not UTF-8 was not saved as it is.
    let is_exact = |file: &Path| !file.to_string_lossy().contains(char::REPLACEMENT_CHARACTER);
    if let Some(file) = chosen.find(|file| is_exact(file) && !file.is_file()) {
        bail!(
            "{file:?} is gone, which the campaign loaded through LD_LIBRARY_PATH: restore it, or name the target after `--`"
        );
    }
    Ok(())
}

/// Checks the program's file, and drops the settings that this build cannot run with.
pub fn runnable(mut target: Target) -> Result<Target> {
    let is_text = |word: &String| !word.contains(char::REPLACEMENT_CHARACTER);
    ensure!(
        target.args.iter().all(is_text),
        "an argument of the target is not UTF-8"
    );
    target.path = absolute(&target.path)?;
    let file = read_program(&target)?;
    access(&target.path, Access::EXEC_OK)
        .with_context(|| format!("cannot run the target {:?}", target.path))?;
    if target.names_input() {
        target.input_file = None;
    }
    // The other sanitizers reserve terabytes, and so cannot start under afl-fuzz's `-m`.
    let fits = |_: &u64| (sanitizers_in(&file).iter()).all(|&one| one == Detector::Ubsan);
    target.address_space_mb = target.address_space_mb.filter(fits);
    Ok(target)
}

/// The target as it runs with no fuzzer: a libFuzzer-style harness then takes its input as a file.
pub fn standalone(mut target: Target) -> Result<Target> {
    if has_driver(&target)? && !target.names_input() {
        // Beside options, these drivers take only inputs, or a count of rounds.
        target.args.retain(|word| word.contains('='));
        target.args.push(PLACEHOLDER.into());
    }
    runnable(target)
}

/// Whether the program is a libFuzzer-style harness, which runs each file that it is given.
pub(super) fn has_driver(target: &Target) -> Result<bool> {
    let file = read_program(target)?;
    let has_mark = |mark: &&str| memmem::find(&file, mark.as_bytes()).is_some();
    Ok(DRIVER_MARKS.iter().any(has_mark))
}

/// Makes the target safe to run while `instances` fuzz it, by keeping it off their `-f` file.
/// Where that file is an argument, each run gets a file of its own instead.
pub fn beside_fuzzers(mut target: Target, instances: &[PathBuf]) -> Result<Target> {
    let fixed = target.input_file.clone();
    let is_fixed = |word: &&mut String| Some(target.working_folder.join(word)) == fixed;
    for word in target.args.iter_mut().filter(is_fixed) {
        (*word, target.input_file) = (PLACEHOLDER.into(), None);
    }
    check_file_is_free(&target, instances).map(|()| target)
}

pub fn check_file_is_free(target: &Target, instances: &[PathBuf]) -> Result<()> {
    if let Some(file) = &target.input_file {
        ensure!(
            !instances.iter().any(|instance| folder::is_in_use(instance)),
            "the campaign is running, and its target reads only {file:?}: stop it first"
        );
    }
    Ok(())
}

pub fn read_program(target: &Target) -> Result<Vec<u8>> {
    fs::read(&target.path).with_context(|| format!("cannot read the target {:?}", target.path))
}
