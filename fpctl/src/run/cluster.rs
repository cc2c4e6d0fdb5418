//! A campaign under Slurm: its submission, and each of its tasks.

use super::{Arguments, Plan, watch};
use crate::launch::Instance;
use crate::{library, slurm, terminal};
use anyhow::{Context, Result};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

impl Arguments {
    pub(super) fn submit(
        &self,
        plan: &Plan,
        is_dry_run: bool,
        out: &mut impl Write,
    ) -> Result<ExitCode> {
        let mut arguments: Vec<OsString> = vec!["run".into(), "--resume".into(), "-o".into()];
        arguments.push(std::path::absolute(&plan.folder.0)?.into());
        for (option, limit) in [("time", self.time), ("until-plateau", self.until_plateau)] {
            let limit = limit.map(humantime::format_duration);
            arguments.extend(limit.map(|limit| format!("--{option}={limit}").into()));
        }
        arguments.extend(self.fail_on_crash.then(|| "--fail-on-crash".into()));
        let key_variables = plan.launch.config.secrets().key_variables();
        let job = slurm::Job {
            name: "fpctl-run".into(),
            tasks: plan.instances.len(),
            arguments,
            log_folder: plan.folder.slurm_logs(),
            key_variables: key_variables.into_iter().map(String::from).collect(),
        };
        slurm::submit(&self.slurm, &job, is_dry_run, out)
    }

    /// One instance of a campaign that was checked and prepared when it was submitted.
    pub(super) fn run_task(
        &self,
        mut plan: Plan,
        index: usize,
        out: &mut impl Write,
    ) -> Result<ExitCode> {
        let instance = plan.instances.get(index).cloned();
        let instance = instance.with_context(|| format!("the campaign has no instance {index}"))?;
        let before = plan.saved.seconds_before_job.get(&instance.name).copied();
        let spent =
            Duration::from_secs(seconds_fuzzed(&instance).saturating_sub(before.unwrap_or(0)));
        plan.limits.time = plan.limits.time.map(|time| time.saturating_sub(spent));
        plan.launch.check_without_seeds()?;
        library::path()?;
        for warning in plan.launch.host_warnings(1) {
            terminal::warn(&warning);
        }
        let run = watch::watch(
            &plan.launch,
            &plan.folder,
            vec![instance],
            plan.limits,
            None,
        )?;
        self.conclude(run, None, &plan.folder, out)
    }
}

pub fn seconds_fuzzed(instance: &Instance) -> u64 {
    FuzzerStats::read(&instance.folder()).map_or(0, |stats| stats.run_time.as_secs())
}
