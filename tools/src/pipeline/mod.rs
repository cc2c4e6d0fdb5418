//! A whole campaign: fuzzing, then its bugs, corpus and coverage if asked, then its report.

mod findings;

pub use findings::{Results, minimise};

use crate::fleet::{self, Folder, Plan, Run};
use crate::{Context, report, sanitize, slurm};
use anyhow::{Result, ensure};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_campaign::afl::{faults, folder::instances};
use fuzzpilot_campaign::overview::Totals;
use fuzzpilot_controller::report::{FILE_NAME, Figure, figures};
use serde::Serialize;
use std::path::PathBuf;

/// A campaign, and what follows it.
pub struct Request {
    pub fleet: fleet::Request,
    /// Goes on to triage, a minimised corpus and source coverage.
    pub has_triage: bool,
    /// Cancelling this ends the fuzzing, and lets the later steps run. It must be a child of the
    /// context's token. It is also cancelled when the fuzzing ends for any other reason.
    pub end_fuzzing: Cancel,
    pub slurm: Option<slurm::Options>,
    /// Only gives the commands, and creates nothing.
    pub is_dry_run: bool,
}

/// What came of a request.
pub enum Outcome {
    /// Lines for a shell, and why the campaign could not start if it could not.
    Planned {
        commands: Vec<String>,
        check: Result<()>,
    },
    Submitted(slurm::Submission),
    Finished(Box<Summary>),
}

/// How a run ended, and what the whole campaign has found, earlier runs included.
#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub run: Run,
    pub totals: Totals,
    /// The earliest first.
    pub crash_files: Vec<String>,
    /// The inputs that leak memory, the earliest first.
    pub leak_files: Vec<String>,
    /// What this run's replays showed, if it has a sanitizer.
    pub sanitizers: Option<sanitize::Outcome>,
    pub report: Option<String>,
    #[serde(skip)]
    pub figures: Vec<Figure>,
    #[serde(skip)]
    pub results: Option<Results>,
}

/// Once cancelled, skips what is left and still writes the report.
pub fn run(request: &Request, context: &Context) -> Result<Outcome> {
    ensure!(
        !(request.has_triage && request.slurm.is_some()),
        "--triage cannot follow a Slurm job: leave it out, and when the job has ended run `{}`",
        findings::commands(&Folder(request.fleet.output.clone())).join("; ")
    );
    let mut plan = Plan::new(&request.fleet, context)?;
    if let Some(index) = slurm::task_index(&context.environment) {
        plan.narrow_to_task(index)?;
        return fuzz(request, &plan, context);
    }
    let check = plan.check().and_then(|()| match request.has_triage {
        true => findings::check(&plan.job, &plan.folder),
        false => Ok(()),
    });
    // Whatever would refuse the job must do so before anything is erased.
    let (tasks, logs) = (plan.instances.len(), plan.folder.slurm_logs());
    let secrets = [plan.job.config.secrets()];
    let prepare = |options| slurm::Job::new("fpctl-run", tasks, logs, options, &secrets, context);
    let slurm_job = request.slurm.as_ref().map(prepare).transpose()?;
    if request.is_dry_run {
        let line = |instance| plan.job.shell_line(instance, &context.environment);
        let mut commands = match slurm_job {
            Some(job) => vec![job.shell_line()],
            None => plan.instances.iter().map(line).collect(),
        };
        if request.has_triage {
            commands.extend(findings::commands(&plan.folder));
        }
        return Ok(Outcome::Planned { commands, check });
    }
    check?;
    sanitize::check(&plan.job, context)?;
    let _claim = plan.claim(context)?;
    match slurm_job {
        Some(job) => job.submit(context).map(Outcome::Submitted),
        None => fuzz(request, &plan, context),
    }
}

fn fuzz(request: &Request, plan: &Plan, context: &Context) -> Result<Outcome> {
    let fuzz = || plan.fuzz(&request.end_fuzzing, context);
    let (run, sanitizers) = sanitize::beside(&plan.job, &plan.instances, context, fuzz)?;
    let folder = &plan.folder;
    // The target may need any of the campaign's variables.
    let context = &plan.job.context(context);
    let (mut results, mut report) = (Results::default(), None);
    if !folder.fuzzed_instances().is_empty() {
        if request.has_triage {
            results = Results::gather(folder, context);
        }
        let request = report::Request {
            folder: folder.0.clone(),
            output: None,
        };
        let written = results.keep("report", report::run(&request, context), context);
        report = written.map(|_| folder.0.join(FILE_NAME));
    }
    let overview = report::read_overview(&folder.0).ok();
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    let leak_files = faults::leak_files(&instances(&folder.0).unwrap_or_default());
    Ok(Outcome::Finished(Box::new(Summary {
        run,
        figures: overview.as_ref().map(figures).unwrap_or_default(),
        totals: overview.map(|overview| overview.totals).unwrap_or_default(),
        crash_files: folder.crash_files().into_iter().map(text).collect(),
        leak_files: leak_files.into_iter().map(text).collect(),
        sanitizers,
        report: report.map(text),
        results: request.has_triage.then_some(results),
    })))
}
