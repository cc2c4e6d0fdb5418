//! The checks of a config file, a folder, recipes, a target and its seeds.

use super::{Finding, Findings, Status, solver};
use crate::engines::afl::{FuzzJob, Fuzzer, Instance, TargetOptions};
use crate::fleet::Folder;
use crate::library::Library;
use crate::{Context, Event, recipes, sanitize, settings};
use anyhow::{Result, bail};
use fuzzpilot_base::cancel::POLL_INTERVAL;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::ScratchFolder;
use fuzzpilot_base::text::counted;
use fuzzpilot_campaign::config::{Ablation, Config};
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_engine::recipe::recipe_files;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const START_LIMIT: Duration = Duration::from_secs(30);

/// Gives the defaults in place of settings that cannot be used.
pub fn check_config(
    options: &TargetOptions,
    findings: &mut Findings,
    context: &Context,
) -> (Config, Environment) {
    let environment = settings::with_config(options.config.as_deref(), context);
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
    (config, environment)
}

pub fn check_output(output: &Path, findings: &mut Findings, context: &Context) {
    let folder = Folder(output.into());
    match folder.check_available(context) {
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
        problems.extend(match recipes::load(file) {
            Ok((recipe, _)) => (recipe.warning()).map(|flaw| format!("{}: {flaw}", file.display())),
            Err(cause) => Some(format!("{cause}; correct or remove it")),
        });
    }
    if problems.is_empty() {
        findings.add("recipes", Status::Ok, files_counted(files.len()));
    }
    for problem in problems {
        findings.add("recipes", Status::Warning, problem);
    }
}

/// Does nothing unless the options or the config speak of a campaign, and starts no afl-fuzz
/// without `library`.
pub fn check(
    options: &TargetOptions,
    config: &Config,
    library: Option<&Library>,
    findings: &mut Findings,
    context: &Context,
) {
    let is_refusal = |one: &Finding| one.check == "config" && one.status == Status::Failed;
    let is_asked = !options.command.is_empty()
        || options.input.is_some()
        || config.run.binary.is_some()
        || config.run.input_dir.is_some();
    if findings.0.iter().any(is_refusal) || !is_asked {
        return;
    }
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let (mut noting, noted) = (context.clone(), Arc::clone(&warnings));
    noting.listener = Arc::new(move |event| {
        if let Event::Warning(message) = event {
            noted.lock().push(message.to_owned());
        }
    });
    let job = options.resolve(Path::new(""), &noting);
    let job = job.and_then(|job| match library {
        Some(library) => job.equipped(library, &noting),
        None => Ok(job),
    });
    for warning in warnings.lock().drain(..) {
        // The config's warnings are among the findings already.
        if findings.0.iter().all(|one| one.message != warning) {
            findings.add("target", Status::Warning, warning);
        }
    }
    let job = match job {
        Ok(job) => job,
        Err(error) => return findings.add("target", Status::Failed, format!("{error:#}")),
    };
    let name = job.afl.target.display().to_string();
    let target = job.check_target().map(|()| name);
    let seeds = job.check_seeds().map(files_counted);
    let mut is_ready =
        library.is_some() & findings.require("target", target) & findings.require("seeds", seeds);
    if job.afl.has(b'x') {
        let dictionaries = job.check_dictionaries().map(|()| "readable".into());
        is_ready &= findings.require("dictionaries", dictionaries);
    }
    if let Some(tree) = &job.config.source {
        let name = tree.display().to_string();
        findings.require("source", job.check_source().map(|()| name));
    }
    if !job.sanitizers.is_empty() {
        let names = Vec::from_iter(job.sanitizers.iter().map(|path| path.display().to_string()));
        let sanitizers = sanitize::check(&job, context).map(|()| names.join(", "));
        is_ready &= findings.require("sanitizers", sanitizers);
    }
    if let Some(program) = &job.config.solver {
        findings.require("solver", solver::check(program, &job, context));
    }
    for job in job.by_engine().filter(|_| is_ready) {
        let library = library.map(|library| library.path.clone());
        if let Err(error) = try_to_start(job, library, context, findings) {
            findings.require("start", Err(error));
        }
    }
}

fn files_counted(count: usize) -> String {
    counted(count as u64, "file", "files")
}

/// Lets afl-fuzz load the library and run the seeds, in a temporary folder.
fn try_to_start(
    job: &FuzzJob,
    library: Option<PathBuf>,
    context: &Context,
    findings: &mut Findings,
) -> Result<()> {
    let mut folder = tempfile::Builder::new().prefix("fpctl-doctor-").tempdir()?;
    let instance = Instance {
        library,
        // No model is asked, and nothing is planned.
        ablation: Some(Ablation::BaselineAfl),
        ..Instance::alone(folder.path())
    };
    let log = folder.path().join("afl-fuzz.log");
    let scratch = tempfile::TempDir::with_prefix(ScratchFolder::PREFIX)?;
    let trial = job.in_scratch(&scratch.path().canonicalize()?.join("work"))?;
    let mut fuzzer = Fuzzer::start(&trial, &instance, &log)?;
    let deadline = context.cancel.within(START_LIMIT);
    while !(fuzzer.has_begun() || fuzzer.has_ended()?) && deadline.sleep(POLL_INTERVAL).is_ok() {}
    let has_ended_early = fuzzer.has_ended()?;
    if let Some(cause) = fuzzer.end()?.filter(|_| has_ended_early) {
        // The message names the log.
        folder.disable_cleanup(true);
        bail!(cause);
    }
    let slowness = (!fuzzer.has_begun()).then(|| {
        format!("the seeds take over {START_LIMIT:?} to run: thin them out with afl-cmin")
    });
    let success = match job.afl.engine {
        Engine::Afl => "afl-fuzz loads the library and runs the seeds".into(),
        engine => format!("{engine} runs the seeds"),
    };
    findings.advise("start", slowness, &success);
    for notice in fuzzer.take_notices() {
        findings.add("start", Status::Warning, notice);
    }
    if let Some(warning) = job.unread_input_warning(context) {
        findings.add("input", Status::Warning, warning);
    }
    Ok(())
}
