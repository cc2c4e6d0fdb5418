//! What `plan` and `trial` work on: a campaign's folder, or seeds and a target.

use crate::launch::{Instance, Launch, TargetOptions};
use crate::settings;
use crate::showmap::{self, Coverage};
use crate::terminal::Interrupt;
use anyhow::{Context, Result, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::bitmap;
use fuzzpilot_campaign::afl::folder::{self, FOLDER_NAME};
use fuzzpilot_campaign::afl::queue::{self, Entry};
use fuzzpilot_campaign::afl::setup::ConfigFile;
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_campaign::record::summary::Summary;
use fuzzpilot_controller::campaign::Campaign;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub struct Subject {
    pub campaign: Campaign,
    /// The instance that plans, or else the first.
    pub instance: Option<PathBuf>,
    pub entries: Vec<Entry>,
    /// If there is no campaign yet.
    launch: Option<Launch>,
}

impl Subject {
    pub fn open(out: Option<&Path>, options: &TargetOptions) -> Result<Self> {
        out.map_or_else(
            || Self::of_target(options),
            |out| Self::of_folder(out, options),
        )
    }

    fn of_folder(out: &Path, options: &TargetOptions) -> Result<Self> {
        let TargetOptions {
            input,
            command,
            cmplog,
            dictionaries,
            afl,
            ..
        } = options;
        ensure!(
            input.is_none()
                && cmplog.is_none()
                && command.is_empty()
                && dictionaries.is_empty()
                && afl.is_empty(),
            "an output folder has its own inputs, target and flags: give either it or those"
        );
        let mut instances = folder::instances(out)?;
        instances.sort_by_cached_key(|instance| {
            !Summary::read(instance).is_some_and(|summary| summary.is_planner)
        });
        let instance = instances
            .into_iter()
            .next()
            .context("the folder holds no instance")?;
        let (config, environment) = settings_for(&instance, options.config.as_deref())?;
        let campaign = Campaign::of_instance(&instance, config, environment)?;
        ensure!(
            campaign.target().is_some(),
            "the campaign's target is not where {:?} says: run this in the folder where the campaign was started",
            instance.join("fuzzer_setup")
        );
        Ok(Self {
            campaign,
            entries: queue::list(&instance.join("queue")),
            instance: Some(instance),
            launch: None,
        })
    }

    fn of_target(options: &TargetOptions) -> Result<Self> {
        let launch = options.resolve()?;
        launch.check()?;
        let entries = launch.seeds.as_deref().map(crate::seeds::list);
        let command = launch.command(&Instance::alone("out"));
        let argv = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let argv = argv.map(OsString::from).collect();
        let campaign =
            Campaign::of_command(argv, launch.config.clone(), launch.environment.clone());
        Ok(Self {
            campaign,
            instance: None,
            launch: Some(launch),
            entries: entries.unwrap_or_default(),
        })
    }

    /// The instance's `fuzzpilot` folder, if FuzzPilot has run in it.
    pub fn home(&self) -> Option<PathBuf> {
        Some(self.instance.as_ref()?.join(FOLDER_NAME)).filter(|home| home.is_dir())
    }

    /// What the campaign, or else the seeds, have reached.
    pub fn coverage(&self, interrupt: &Interrupt) -> Result<Coverage> {
        if let Some(launch) = &self.launch
            && let Some(seeds) = &launch.seeds
        {
            return showmap::coverage_of(launch, seeds, interrupt);
        }
        let instance = self.instance.as_deref();
        Ok(Coverage {
            reached: instance.map(bitmap::read).unwrap_or_default(),
            total_edges: instance
                .and_then(FuzzerStats::read)
                .map(|stats| stats.total_edges as usize),
        })
    }
}

/// The campaign's own config file applies, unless the user names one.
pub fn settings_for(instance: &Path, named: Option<&Path>) -> Result<(Config, Environment)> {
    let is_named = named.is_some() || std::env::var_os("FUZZPILOT_CONFIG").is_some();
    let Some(own) = ConfigFile::of(instance).filter(|_| !is_named) else {
        return settings::load(named);
    };
    let (mut config, environment) = settings::load(Some(&own.path))?;
    let paths = [config.memory.as_mut(), config.model.replay.as_mut()];
    for path in paths.into_iter().flatten().filter(|path| !path.exists()) {
        *path = own.working_directory.join(&*path);
    }
    Ok((config, environment))
}
