//! `fpctl compare`: which ablation mode reaches more edges, by repeated runs.

mod edges;
mod files;
mod folder;
mod plan;
mod pool;
mod presentation;
mod runs;
mod statistics;
mod summary;
mod targets;

use crate::launch::{Launch, TargetOptions};
use crate::terminal::{Interrupt, warn};
use crate::{exit, library, slurm};
use anyhow::{Context, Result};
use clap::value_parser;
use folder::{Folder, Use};
use fuzzpilot_campaign::config::Ablation;
use plan::Plan;
use runs::Runner;
use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use summary::Summary;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl compare -i seeds -o results --time 30m -j 4 -- ./target @@
  fpctl compare targets/*/fuzzpilot.yaml -o results --modes baseline-afl,rule-only,full-agent
  fpctl compare targets/*/fuzzpilot.yaml -o results --time 24h --slurm --sbatch=--time=25:00:00

Run the same command again to go on after an interruption, or to gather Slurm's results.")]
pub struct Arguments {
    /// Config files, one for each target
    #[arg(value_name = "CONFIG", conflicts_with_all = ["config", "command"])]
    configs: Vec<PathBuf>,
    /// The folder for the runs and the results
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Ablation modes; the others are tested against the first
    #[arg(long, value_delimiter = ',', default_value = "baseline-afl,full-agent")]
    modes: Vec<Ablation>,
    /// Runs of each mode on each target
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// The length of a run, such as 90s or 24h [default: afl.main_budget_sec, or 10m]
    #[arg(long, value_parser = plan::parse_time)]
    time: Option<Duration>,
    /// afl-fuzz's random seed in the first repeat; each further repeat adds 1
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// Runs at a time, each on one core
    #[arg(
        short,
        long,
        value_name = "N",
        default_value = "1",
        conflicts_with = "slurm"
    )]
    jobs: NonZeroUsize,
    /// Print the plan and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    slurm: slurm::Options,
    #[command(flatten)]
    target: TargetOptions,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let launches = targets::resolve(&self.configs, &self.target)?;
        for launch in &launches {
            match targets::check(launch) {
                // A plan is of use before the targets are built.
                Err(cause) if self.dry_run => warn(&format!("{cause:#}")),
                outcome => outcome?,
            }
        }
        let targets = targets::describe(&launches, self.time);
        let plan = Plan::new(targets, &self.modes, self.repeats, self.seed)?;
        let folder = Folder::new(&self.output, &plan);
        let runner = |library| Runner {
            plan: &plan,
            launches: &launches,
            folder: &folder,
            library,
        };
        if self.dry_run {
            folder.check()?;
            presentation::print_plan(&runner(library::location()?), self.json, out)?;
            if self.slurm.is_wanted() {
                return self.submit(&plan, &launches, &folder, out);
            }
            return Ok(ExitCode::SUCCESS);
        }

        if let Some(index) = slurm::task_index() {
            let _lock = folder.claim(Use::OneTask)?;
            let cell = *plan
                .cells()
                .get(index)
                .context("the plan has no run for this task")?;
            let cells = folder.unfinished([cell]);
            let interrupt = Interrupt::catch()?;
            // Slurm chooses the core. Tasks that chose for themselves would all take the same.
            let failures = pool::run(&runner(library::path()?), &cells, &[None], &interrupt);
            return Ok(exit_code(failures, &interrupt));
        }

        let mut code = ExitCode::SUCCESS;
        let cells = folder.unfinished(plan.cells());
        if cells.is_empty() {
            folder.check()?;
        } else if let Some(job) = slurm::queued_job(&folder.slurm_logs()) {
            folder.check()?;
            warn(&format!(
                "Slurm job {job} is still at work: run this again when it has ended"
            ));
        } else if self.slurm.is_wanted() {
            drop(folder.claim(Use::Whole)?);
            code = self.submit(&plan, &launches, &folder, out)?;
        } else {
            let _lock = folder.claim(Use::Whole)?;
            let jobs = self.jobs.get().min(cells.len());
            for warning in launches[0].host_warnings(jobs) {
                warn(&warning);
            }
            let interrupt = Interrupt::catch()?;
            let failures = pool::run(
                &runner(library::path()?),
                &cells,
                &pool::cores(jobs)?,
                &interrupt,
            );
            code = exit_code(failures, &interrupt);
        }
        self.gather(&plan, &folder, out)?;
        Ok(code)
    }

    /// Every run gets a task. Those of finished runs end at once.
    fn submit(
        &self,
        plan: &Plan,
        launches: &[Launch],
        folder: &Folder,
        out: &mut impl Write,
    ) -> Result<ExitCode> {
        let key_variables = launches
            .iter()
            .flat_map(|launch| launch.config.secrets().key_variables());
        let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        let dry_run = arguments.iter().position(|word| word == "--dry-run");
        if let Some(at) = dry_run.filter(|_| self.dry_run) {
            arguments.remove(at);
        }
        let job = slurm::Job {
            name: "fpctl-compare".into(),
            tasks: plan.cells().len(),
            arguments,
            log_folder: folder.slurm_logs(),
            key_variables: key_variables.map(String::from).collect(),
        };
        if self.json {
            slurm::submit(&self.slurm, &job, self.dry_run, &mut io::stderr())
        } else {
            slurm::submit(&self.slurm, &job, self.dry_run, out)
        }
    }

    fn gather(&self, plan: &Plan, folder: &Folder, out: &mut impl Write) -> Result<()> {
        let finished = folder.finished();
        let summary = Summary::new(plan, &finished);
        if !finished.is_empty() {
            files::write(&summary, &self.output)?;
        }
        if self.json {
            writeln!(out, "{}", serde_json::to_string_pretty(&summary)?)?;
        } else if !finished.is_empty() {
            presentation::print_results(&summary, out)?;
            writeln!(
                out,
                "The table and the plots are in {:?}.",
                self.output.join(files::MARKDOWN)
            )?;
        }
        Ok(())
    }
}

fn exit_code(failures: usize, interrupt: &Interrupt) -> ExitCode {
    if interrupt.has_come() {
        warn("interrupted: the same command keeps the finished runs and does the others");
        ExitCode::from(exit::INTERRUPTED)
    } else if failures > 0 {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

/// Where the results go, if the folder is a comparison's.
pub fn results_file(output: &Path) -> Option<PathBuf> {
    let is_comparison = output.join(folder::PLAN).is_file();
    is_comparison.then(|| output.join(files::MARKDOWN))
}
