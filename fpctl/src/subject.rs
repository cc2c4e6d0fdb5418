//! What `plan` and `trial` work on: a campaign's folder, or seeds and a target.

use crate::launch::{Instance, Launch, TargetOptions};
use crate::settings;
use anyhow::{Context, Result, ensure};
use fuzzpilot_controller::campaign::{Campaign, FOLDER_NAME};
use fuzzpilot_controller::queue::{self, Entry};
use fuzzpilot_controller::summary::Summary;
use fuzzpilot_controller::{coverage, report};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub struct Subject {
    pub campaign: Campaign,
    /// The instance that plans, or else the first.
    pub instance: Option<PathBuf>,
    pub entries: Vec<Entry>,
    /// If there is no campaign yet.
    pub launch: Option<Launch>,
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
        let mut instances = report::instances(out)?;
        instances.sort_by_cached_key(|instance| {
            !Summary::read(instance).is_some_and(|summary| summary.is_planner)
        });
        let instance = instances
            .into_iter()
            .next()
            .context("the folder holds no instance")?;
        let (config, environment) = settings::load(options.config.as_deref())?;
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
        let mut entries = launch.seeds.as_deref().map(queue::list).unwrap_or_default();
        entries.iter_mut().for_each(|entry| entry.is_seed = true);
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
            entries,
        })
    }

    /// The instance's `fuzzpilot` folder, if FuzzPilot has run in it.
    pub fn home(&self) -> Option<PathBuf> {
        Some(self.instance.as_ref()?.join(FOLDER_NAME)).filter(|home| home.is_dir())
    }

    /// Non-zero for each map entry that the campaign has reached.
    pub fn reached(&self) -> Vec<u8> {
        self.instance
            .as_deref()
            .map(coverage::read_bitmap)
            .unwrap_or_default()
    }
}
