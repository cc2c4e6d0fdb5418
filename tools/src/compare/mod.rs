//! Which engine or ablation mode reaches more edges and finds more bugs, by repeated runs.

mod arm;
mod benchmark;
mod bugs;
mod contrast;
mod crashes;
mod edges;
mod files;
mod folder;
mod identity;
mod plan;
mod plots;
mod presentation;
mod runs;
mod statistics;
mod stored;
mod summary;
mod tables;

pub(crate) use folder::LOCK;
pub use plan::MAX_SECONDS;
pub use presentation::{PlannedRun, plan_notes};
pub use stored::Stored;
pub use summary::Summary;
pub use tables::tables;

use crate::engines::afl::TargetOptions;
use crate::library::Library;
use crate::{Context, slurm};
use anyhow::{Context as _, Result};
use arm::Arm;
use crashes::Crashes;
use folder::{Access, Folder};
use fuzzpilot_base::secrets::Secrets;
use fuzzpilot_campaign::config::Ablation;
use plan::Plan;
use runs::Comparison;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What to compare, and where the runs go.
pub struct Request {
    /// One for each target. If empty, `target` gives the only one.
    pub configs: Vec<PathBuf>,
    pub target: TargetOptions,
    pub output: PathBuf,
    /// The others are tested against the first.
    pub modes: Vec<Ablation>,
    pub repeats: u32,
    pub time: Option<Duration>,
    /// afl-fuzz's random seed in the first repeat.
    pub seed: u32,
    pub jobs: usize,
    pub library: Library,
    pub slurm: Option<slurm::Options>,
    /// Only plans the runs.
    pub is_dry_run: bool,
}

/// What came of a request.
pub enum Outcome {
    Planned {
        plan: Plan,
        runs: Vec<PlannedRun>,
        sbatch_line: Option<String>,
    },
    /// `summary` has all the runs that are finished by now. A Slurm task leaves it to the submitter.
    Ran {
        summary: Option<Summary>,
        has_failed: bool,
        submission: Option<slurm::Submission>,
    },
}

/// Keeps the runs that an earlier call has finished, and does or submits the others.
pub fn run(request: &Request, context: &Context) -> Result<Outcome> {
    let jobs = benchmark::resolve(&request.configs, &request.target, &request.library, context)?;
    for job in &jobs {
        match benchmark::check(job) {
            // A plan is of use before the targets are built.
            Err(cause) if request.is_dry_run => context.warn(&format!("{cause:#}")),
            outcome => outcome?,
        }
    }
    let targets = benchmark::describe(&jobs, request.time);
    let arms = Arm::all(jobs[0].engines(), &request.modes);
    let plan = Plan::new(targets, &arms, request.repeats, request.seed)?;
    let folder = Folder::new(&request.output, &plan);
    jobs.iter()
        .try_for_each(|job| folder.check_apart_from(job))?;
    let comparison = Comparison {
        plan: &plan,
        jobs: &jobs,
        folder: &folder,
        library: &request.library,
        context,
    };
    let secrets: Vec<Secrets> = jobs.iter().map(|job| job.config.secrets()).collect();
    // Every run gets a task. Those of finished runs end at once.
    let slurm_job = |options| {
        let (tasks, logs) = (plan.cells().len(), folder.slurm_logs());
        slurm::Job::new("fpctl-compare", tasks, logs, options, &secrets, context)
    };
    if request.is_dry_run {
        folder.check(context)?;
        let job = request.slurm.as_ref().map(slurm_job).transpose()?;
        let sbatch_line = job.map(|job| job.shell_line());
        return Ok(Outcome::Planned {
            runs: presentation::planned_runs(&comparison),
            plan,
            sbatch_line,
        });
    }
    if let Some(index) = slurm::task_index(&context.environment) {
        let _lock = folder.claim(Access::OneTask, context)?;
        let cell = *(plan.cells().get(index)).context("the plan has no run for this task")?;
        // Slurm chooses the core. Tasks that chose for themselves would all take the same.
        let has_failed = comparison.run_all(&folder.unfinished(vec![cell]), None)?;
        return Ok(Outcome::Ran {
            summary: None,
            has_failed,
            submission: None,
        });
    }

    let (cells, mut has_failed, mut submission) = (folder.unfinished(plan.cells()), false, None);
    if cells.is_empty() {
        folder.check(context)?;
    } else if let Some(job) = slurm::queued_job(&folder.slurm_logs(), context)? {
        folder.check(context)?;
        context.warn(&format!(
            "Slurm job {job} is still at work: run this again when it has ended"
        ));
    } else if let Some(options) = &request.slurm {
        drop(folder.claim(Access::Whole, context)?);
        submission = Some(slurm_job(options)?.submit(context)?);
    } else {
        let _lock = folder.claim(Access::Whole, context)?;
        let cores = request.jobs.min(cells.len());
        for warning in jobs[0].host_warnings(cores) {
            context.warn(&warning);
        }
        has_failed = comparison.run_all(&cells, Some(cores))?;
    }
    let finished = folder.finished();
    let crashes = Crashes::of(&comparison, &finished, request.jobs);
    let summary = Summary::new(&plan, &finished, &crashes);
    if summary.finished_runs > 0 {
        files::write(&summary, &request.output)?;
    }
    Ok(Outcome::Ran {
        summary: Some(summary),
        has_failed,
        submission,
    })
}

/// Where the results go, if the folder is a comparison's.
pub fn results_file(output: &Path) -> Option<PathBuf> {
    let is_comparison = output.join(folder::PLAN).is_file();
    is_comparison.then(|| output.join(files::MARKDOWN))
}
