//! Which programs a triage runs, and when earlier results still hold for them.

use super::builds::Builds;
use super::{Findings, Request, inputs};
use crate::exec::{self, Detector, Limits};
use crate::{Context, build};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::secrets::is_secret_name;
use fuzzpilot_campaign::afl::{folder, setup};
use fuzzpilot_campaign::target::Target;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// Raised when faults are told apart differently, so that old journals are left aside.
const JOURNAL_VERSION: u32 = 4;

/// What the request leaves out is as the user last gave it, or else as in the campaign.
pub fn choose(request: &Request, output: &Path, context: &Context) -> Result<Builds> {
    // Findings that cannot be read are about to be replaced.
    let last = Findings::read(output).ok().flatten();
    let instances = instances_of(&request.folder);
    let is_set_up = |instance: &&PathBuf| instance.join(setup::FILE_NAME).is_file();
    let instance = instances.iter().find(is_set_up).map(PathBuf::as_path);
    let named_before = (last.as_ref().map(|last| &last.target))
        .filter(|target| instance.is_none_or(|instance| was_named(target, instance, context)));
    let mut found = match named_before {
        _ if !request.command.is_empty() => {
            vec![Ok(exec::find_target(instance, &request.command, context)?)]
        }
        Some(last) => vec![Ok(as_before(last, instance, context).context(
            "cannot use the target of the last triage; name one after `--`",
        )?)],
        None => fuzzed_programs(&instances, context),
    };
    ensure!(
        !found.is_empty(),
        "{:?} is not a campaign's folder, so name the target: -- ./target @@",
        request.folder
    );
    let first = found.remove(0)?;
    let limits = limits(request, last.as_ref(), &first);
    with_companions(first, found, limits, context)
}

/// `first`, then the sanitizer builds of all these programs, then the `others`.
pub fn with_companions(
    first: Target,
    others: Vec<Result<Target>>,
    limits: Limits,
    context: &Context,
) -> Result<Builds> {
    let fuzzed = [&first].into_iter().chain(others.iter().flatten());
    let companions: Vec<Target> = fuzzed.flat_map(|it| companions(it, context)).collect();

    let mut builds = Builds {
        limits,
        targets: vec![exec::standalone(first)?],
        unusable: Vec::new(),
    };
    for target in companions.into_iter().map(Ok).chain(others) {
        match target.and_then(exec::standalone) {
            Ok(new) if builds.targets.iter().any(|old| is_same_command(old, &new)) => {}
            Ok(new) => builds.targets.push(new),
            Err(cause) => builds.unusable.push(format!("{cause:#}")),
        }
    }
    Ok(builds)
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

/// Whether the user chose the target of the last triage. Findings that name no queue are too old to
/// say so, and their program was chosen if it is not the campaign's.
fn was_named(last: &Target, instance: &Path, context: &Context) -> bool {
    let is_fuzzed = || {
        let campaigns = Target::of_instance(instance, &context.environment);
        let campaigns = campaigns.map_err(Into::into).and_then(exec::standalone);
        campaigns.is_ok_and(|it| is_same_command(&it, last))
    };
    !last.follows_campaign && (last.queue.is_some() || !is_fuzzed())
}

/// The last triage's command, with the campaign's present settings.
fn as_before(last: &Target, instance: Option<&Path>, context: &Context) -> Result<Target> {
    if instance.is_none() {
        return exec::runnable(last.clone());
    }
    let args = last.args.iter().map(OsString::from);
    let words: Vec<OsString> = [last.path.clone().into()].into_iter().chain(args).collect();
    Ok(Target {
        working_folder: last.working_folder.clone(),
        ..exec::find_target(instance, &words, context)?
    })
}

/// What each instance fuzzes. A build with ASan comes first, as it tells most.
fn fuzzed_programs(instances: &[PathBuf], context: &Context) -> Vec<Result<Target>> {
    let mut found: Vec<Result<Target>> = Vec::new();
    for instance in instances {
        let known = Target::of_instance(instance, &context.environment).ok();
        let is_repeated = |new: &Target| found.iter().flatten().any(|it| is_same_command(it, new));
        // An instance that has no record of its start has saved nothing either.
        if known.map_or(instances.len() == 1, |new| !is_repeated(&new)) {
            found.push(exec::find_target(Some(instance), &[], context));
        }
    }
    found.sort_by_cached_key(|target| match target {
        Ok(target) => {
            let program = exec::read_program(target).unwrap_or_default();
            u8::from(!exec::sanitizers_in(&program).contains(&Detector::Asan))
        }
        Err(_) => 2,
    });
    found
}

fn companions(target: &Target, context: &Context) -> Vec<Target> {
    let paths = target.sanitizers.iter();
    paths
        .map(|path| build::as_twin(target, path, &context.environment))
        .collect()
}

fn is_same_command(one: &Target, other: &Target) -> bool {
    one.path == other.path && one.args == other.args
}

/// A limit that the last triage only took from the campaign follows the campaign.
fn limits(request: &Request, last: Option<&Findings>, target: &Target) -> Limits {
    let usual = Limits::of(target);
    let (used, usual_then) = last.map_or((usual, usual), |it| (it.limits, Limits::of(&it.target)));
    let time = Some(used.time).filter(|&time| time != usual_then.time);
    let memory_mb = Some(used.memory_mb).filter(|&mb| mb != usual_then.memory_mb);
    Limits {
        time: request.timeout.or(time).unwrap_or(usual.time),
        memory_mb: request.memory_mb.or(memory_mb).unwrap_or(usual.memory_mb),
    }
}

/// Equal for two triages if each input would do the same in both.
pub fn fingerprint(builds: &Builds, context: &Context) -> Result<String> {
    let mut facts = serde_json::to_vec(&(JOURNAL_VERSION, builds.limits))?;
    for target in &builds.targets {
        let caller = &context.environment;
        let libraries = target.libraries(caller, &context.cancel).files;
        let mut variables = target.variables_read(caller, &libraries);
        let inherited = target.inherited_from(caller).into_iter();
        variables.extend(inherited.map(|(name, value)| (name.into(), value.into())));
        // A short secret could be guessed from its hash.
        for (name, value) in &mut variables {
            if is_secret_name(&name.to_string_lossy()) {
                value.clear();
            }
        }
        // An argument may name a config file or, as in `sh run.sh`, the program that matters.
        let named = (target
            .args
            .iter()
            .map(|word| target.working_folder.join(word)))
        .filter(|file| target.input_file.as_ref() != Some(file))
        .flat_map(|file| inputs::read(&file));
        let contents = named.chain([exec::read_program(target)?]);
        let hashes: Vec<String> = contents.map(|file| inputs::hash(&file)).collect();
        let processors = target.post_processing.values();
        let processors = processors.flat_map(|list| list.split(';'));
        let processors = processors.map(|file| target.working_folder.join(file));
        let version = |file: PathBuf| {
            let seen = file.metadata().ok().filter(fs::Metadata::is_file);
            seen.map(|seen| (seen.len(), seen.modified().ok(), file))
        };
        let versions = Vec::from_iter(libraries.into_iter().chain(processors).map(version));
        facts.extend(format!("{:?}", (variables, hashes, versions)).bytes());
        // Naming the campaign's own program changes nothing about a run.
        let target = Target {
            follows_campaign: false,
            ..target.clone()
        };
        facts.extend(serde_json::to_vec(&target)?);
    }
    // A search for libraries that was cut short would give another journal.
    context.cancel.check()?;
    Ok(inputs::hash(&facts))
}
