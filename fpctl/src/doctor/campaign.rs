//! The checks of a config file, a folder, recipes, a target and its seeds.

use super::{Findings, Status};
use crate::launch::{Fuzzer, Instance, Launch, TargetOptions};
use crate::run::Folder;
use crate::terminal::Interrupt;
use crate::{library, recipe};
use anyhow::{Result, bail};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::text::counted;
use fuzzpilot_campaign::config::{Ablation, Config};
use fuzzpilot_engine::recipe::recipe_files;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

const START_LIMIT: Duration = Duration::from_secs(30);

/// Gives the defaults in place of settings that cannot be used.
pub fn check_config(options: &TargetOptions, findings: &mut Findings) -> (Config, Environment) {
    let mut environment: Environment = std::env::vars_os().collect();
    environment.extend(
        options
            .config
            .clone()
            .map(|file| ("FUZZPILOT_CONFIG".into(), file.into())),
    );
    let (config, warnings) = Config::load_strictly(&environment).unwrap_or_else(|cause| {
        findings.add("config", Status::Failed, cause);
        Default::default()
    });
    if let Some(file) = config.path.as_ref().filter(|_| warnings.is_empty()) {
        findings.add("config", Status::Ok, file.display().to_string());
    }
    for warning in warnings {
        findings.add("config", Status::Warning, warning);
    }
    environment.insert("FUZZPILOT_CONFIG_CHECKED".into(), "1".into());
    (config, environment)
}

pub fn check_output(output: &Path, findings: &mut Findings) {
    let folder = Folder(output.into());
    match folder.check_available() {
        Ok(()) => {
            let campaign = folder.check_no_campaign().err();
            let advice = campaign.map(|cause| cause.to_string());
            findings.advise("output", advice, "free for a new campaign");
        }
        Err(cause) => findings.add("output", Status::Failed, cause.to_string()),
    }
}

/// Only warns, since a campaign goes on without the recipes that it cannot load.
pub fn check_recipes(config: &Config, findings: &mut Findings) {
    let store = config.recipe_store.as_ref();
    let Some(store) = store.filter(|_| config.mutation_enabled) else {
        return;
    };
    let mut problems = Vec::new();
    let files = recipe_files(store).unwrap_or_else(|cause| {
        problems.push(format!(
            "cannot read the recipe store {store:?} ({cause}): create it, or correct its path"
        ));
        Vec::new()
    });
    for file in &files {
        problems.extend(match recipe::load(file) {
            Ok((recipe, _)) => (recipe.warning()).map(|flaw| format!("{}: {flaw}", file.display())),
            Err(cause) => Some(format!("{cause}; correct or remove it")),
        });
    }
    if problems.is_empty() {
        let count = counted(files.len() as u64, "file", "files");
        findings.add("recipes", Status::Ok, count);
    }
    for problem in problems {
        findings.add("recipes", Status::Warning, problem);
    }
}

/// Does nothing unless the options or the config speak of a campaign.
pub fn check(
    options: &TargetOptions,
    config: &Config,
    environment: &Environment,
    can_fuzz: bool,
    interrupt: &Interrupt,
    findings: &mut Findings,
) {
    let is_config_refused = findings
        .0
        .iter()
        .any(|finding| finding.check == "config" && finding.status == Status::Failed);
    let is_asked = !options.command.is_empty()
        || options.input.is_some()
        || config.launch.binary.is_some()
        || config.launch.input_dir.is_some();
    if is_config_refused || !is_asked {
        return;
    }
    let launch = match options.resolve_with(config, environment.clone()) {
        Ok(launch) => launch,
        Err(error) => return findings.add("target", Status::Failed, format!("{error:#}")),
    };
    let target = launch
        .check_target()
        .map(|()| launch.target.display().to_string());
    let seeds = launch
        .check_seeds()
        .map(|count| counted(count as u64, "file", "files"));
    let mut is_ready =
        can_fuzz & findings.require("target", target) & findings.require("seeds", seeds);
    if launch.has_flag(b'x') {
        let dictionaries = launch.check_dictionaries().map(|()| "readable".into());
        is_ready &= findings.require("dictionaries", dictionaries);
    }
    if is_ready && let Err(error) = try_to_start(&launch, interrupt, findings) {
        findings.require("start", Err(error));
    }
}

/// Lets afl-fuzz load the library and run the seeds, in a temporary folder.
fn try_to_start(launch: &Launch, interrupt: &Interrupt, findings: &mut Findings) -> Result<()> {
    let mut folder = tempfile::Builder::new().prefix("fpctl-doctor-").tempdir()?;
    let instance = Instance {
        library: Some(library::path()?),
        // No model is asked, and nothing is planned.
        ablation: Some(Ablation::BaselineAfl),
        ..Instance::alone(folder.path())
    };
    let log = folder.path().join("afl-fuzz.log");
    let mut fuzzer = Fuzzer::start(launch, &instance, &log)?;
    let deadline = Instant::now() + START_LIMIT;
    while !(fuzzer.has_begun() || fuzzer.has_ended()? || interrupt.has_come())
        && Instant::now() < deadline
    {
        thread::sleep(Duration::from_millis(20));
    }
    let has_ended_early = fuzzer.has_ended()?;
    if let Some(cause) = fuzzer.end()?.filter(|_| has_ended_early) {
        // The message names the log.
        folder.disable_cleanup(true);
        bail!(cause);
    }
    let slowness = (!fuzzer.has_begun()).then(|| {
        format!("the seeds take over {START_LIMIT:?} to run: thin them out with afl-cmin")
    });
    findings.advise(
        "start",
        slowness,
        "afl-fuzz loads the library and runs the seeds",
    );
    for notice in fuzzer.take_notices() {
        findings.add("start", Status::Warning, notice);
    }
    if let Some(warning) = launch.unread_input_warning(interrupt) {
        findings.add("input", Status::Warning, warning);
    }
    Ok(())
}
