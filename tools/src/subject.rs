//! What planning and trials work on: a campaign's folder, or seeds and a target.

use crate::engines::afl::showmap::Coverage;
use crate::engines::afl::{FuzzJob, TargetOptions};
use crate::{Context, settings};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_campaign::afl::folder::{self, FOLDER_NAME};
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue::{self, Entry};
use fuzzpilot_campaign::afl::setup::{self, Setup};
use fuzzpilot_campaign::config::Config;
use fuzzpilot_campaign::record::summary::Summary;
use fuzzpilot_campaign::record::{privacy, recorded_source, recorded_variables};
use fuzzpilot_campaign::target::Target;
use fuzzpilot_controller::campaign::Campaign;
use fuzzpilot_controller::mutator_list;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The campaign's variables that say what may be proposed and how it is tried.
const KEPT_VARIABLES: [&str; 5] = [
    "FUZZPILOT_ABLATION",
    "FUZZPILOT_CONTAINED",
    "FUZZPILOT_LEARN",
    "FUZZPILOT_MICRO_BUDGET_SEC",
    "FUZZPILOT_PACKS",
];

/// A campaign, or one that could be started, with its inputs.
pub struct Subject {
    pub campaign: Campaign,
    /// The instance that plans, or else the first.
    pub instance: Option<PathBuf>,
    pub entries: Vec<Entry>,
    /// If there is no campaign yet.
    job: Option<FuzzJob>,
}

impl Subject {
    pub fn open(out: Option<&Path>, options: &TargetOptions, context: &Context) -> Result<Self> {
        let Some(out) = out else {
            let job = options.resolve(Path::new(""), context)?;
            job.check()?;
            let (config, environment) = (job.config.clone(), job.environment.clone());
            let seeds = job.seeds.as_ref().map(|dir| queue::list(dir, Kind::Seeds));
            return Ok(Self {
                campaign: Campaign::of_target(job.target(), config, environment),
                instance: None,
                entries: seeds.unwrap_or_default(),
                job: Some(job),
            });
        };
        let only_config = TargetOptions {
            config: options.config.clone(),
            source: options.source.clone(),
            ..Default::default()
        };
        ensure!(
            *options == only_config,
            "an output folder has its own inputs, target and flags: give either it or those"
        );
        let is_planner =
            |instance: &PathBuf| Summary::read(instance).is_some_and(|summary| summary.is_planner);
        let instance = folder::instances(out)?
            .into_iter()
            .min_by_key(|instance| !is_planner(instance));
        let instance = instance.context("the folder holds no instance")?;
        let recorded = recorded_variables(&instance);
        let (mut config, environment) =
            settings_for(&instance, &recorded, options.config.as_deref(), context)?;
        let named = variable(&context.environment, settings::SOURCE_VARIABLE).map(PathBuf::from);
        config.source = (options.source.clone().or(named))
            .or(recorded_source(&instance))
            .or(config.source);
        let mut target = Target::of_instance(&instance, &environment)?;
        // AFL++'s own record names only the first of several mutators.
        if let Some((name, list)) = recorded.get_key_value(OsStr::new(mutator_list::VARIABLE)) {
            target.afl_variables.insert(name.clone(), list.clone());
        }
        let campaign = Campaign::of_target(target, config, environment);
        ensure!(
            campaign.program().is_some(),
            "the campaign's target is not where {:?} says: run this in the folder where the campaign was started",
            instance.join(setup::FILE_NAME)
        );
        Ok(Self {
            campaign,
            entries: queue::of_instance(&instance, Kind::Corpus),
            instance: Some(instance),
            job: None,
        })
    }

    /// The instance's `fuzzpilot` folder, if FuzzPilot has run in it.
    pub fn home(&self) -> Option<PathBuf> {
        Some(self.instance.as_ref()?.join(FOLDER_NAME)).filter(|home| home.is_dir())
    }

    /// What the campaign, or else the seeds, have reached.
    pub fn coverage(&self, context: &Context) -> Result<Coverage> {
        if let Some(job) = &self.job
            && let Some(seeds) = &job.seeds
        {
            return Coverage::of_seeds(&self.campaign.target, seeds, &job.context(context));
        }
        let coverage = self.instance.as_deref().map(Coverage::of_instance);
        Ok(coverage.unwrap_or_default())
    }
}

/// The campaign's own config file and `recorded` variables apply, unless the user gives others.
fn settings_for(
    instance: &Path,
    recorded: &Environment,
    named: Option<&Path>,
    context: &Context,
) -> Result<(Config, Environment)> {
    let setup = Setup::read(instance)?;
    let is_named =
        named.is_some() || variable(&context.environment, settings::CONFIG_VARIABLE).is_some();
    let own = setup.config_file.as_deref().filter(|_| !is_named);
    let mut context = context.clone();
    for name in KEPT_VARIABLES {
        if let Some(value) = variable(recorded, name)
            && variable(&context.environment, name).is_none()
        {
            context.environment.insert(name.into(), value.into());
        }
    }
    let (mut config, mut environment) = settings::load(own.or(named), &context)?;
    for name in config.unused_keys(&environment) {
        environment.remove(&name);
    }
    let paths = [config.memory.as_mut(), config.model.replay.as_mut()];
    for path in paths.into_iter().flatten() {
        if own.is_some() && !path.exists() {
            *path = setup.working_folder.join(&*path);
        }
    }
    // What was private while fuzzing stays so, whatever today's settings.
    config.model.is_private |= setup.is_private || privacy::of_campaign(instance);
    Ok((config, environment))
}
