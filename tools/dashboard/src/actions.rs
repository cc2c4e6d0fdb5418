//! The forms that change something. Each starts a job that calls the step of the same name.

use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::jobs::Action;
use crate::pages;
use crate::reply::{Asked, Reply, not_found, refused};
use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::POLL_INTERVAL;
use fuzzpilot_base::files;
use fuzzpilot_base::text::{counted, duration};
use fuzzpilot_campaign::built::LAUNCH_MARKER;
use fuzzpilot_campaign::record::Outcome;
use fuzzpilot_launch::progress::{Choices, Progress};
use fuzzpilot_launch::{DEFAULT_SEARCH_TIME, Origin, Selection};
use fuzzpilot_tools::engines::afl::TargetOptions;
use fuzzpilot_tools::fleet::{self, Start};
use fuzzpilot_tools::settings::parse_duration;
use fuzzpilot_tools::triage::Rank;
use fuzzpilot_tools::{Context, cover, pipeline, stop, triage, trial};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_LAUNCH_TIME: Duration = Duration::from_secs(600);

pub fn on_run(app: &App, asked: &Asked) -> Result<Reply> {
    let run = pages::run_of(app, asked.get("run"))?;
    let (folder, name) = (run.folder.clone(), asked.get("action"));
    if !pages::actions_for(&run).contains(&name) {
        return Err(not_found("That cannot be done to this folder."));
    }
    let (jobs, on) = (&app.jobs, Some(&run));
    match name {
        "stop" => stop(app, &run),
        "resume" if run.kind == Kind::Launch => {
            start_launch(app, &run, Progress::read(&folder)?.choices, time(asked)?, asked)
        }
        "resume" => resume(app, &run, time(asked)?),
        "triage" => jobs.start(Action::Triage, "Triage", on, move |context| {
            let findings = triage::run(&triage::Request::of(&folder), context)?;
            let bugs = findings.bugs.iter().filter(|it| it.rank != Rank::Noise).count() as u64;
            let inputs = counted(findings.inputs as u64, "input", "inputs");
            Ok(format!("{} in {inputs}.", counted(bugs, "bug", "bugs")))
        }),
        "cover" => jobs.start(Action::Cover, "Measure coverage", on, move |context| {
            let advice = cover::run(&cover::Request { folder, ..Default::default() }, context)?;
            let blockers = advice.context("the target has no coverage build beside it: make one from the source with `fpctl build -p coverage`, or name yours to `fpctl cover`")?.blockers;
            Ok(format!("The Coverage tab has the lines that ran, and {}.", counted(blockers.len() as u64, "blocker", "blockers")))
        }),
        "minimise" => jobs.start(Action::Minimise, "Minimise", on, move |context| {
            Ok(pipeline::minimise(&folder, context)?.line())
        }),
        _ => try_recipe(app, &run, asked),
    }?;
    Ok(Reply::Redirect(format!("/runs/{}", run.id)))
}

fn time(asked: &Asked) -> Result<Option<Duration>> {
    let text = Some(asked.get("time")).filter(|it| !it.is_empty());
    text.map(parse_duration)
        .transpose()
        .map_err(|cause| refused(format!("The time is unusable: {cause}.")))
}

fn stop(app: &App, run: &Run) -> Result<()> {
    let (jobs, subject) = (app.jobs.clone(), run.clone());
    app.jobs
        .start(Action::Stop, "Stop", Some(run), move |context| {
            match jobs.active(Action::Fuzz, &subject) {
                Some(own) => jobs.cancel(&own.id),
                None => stop::run(&subject.folder, context)?,
            }
            context.progress("waiting for an orderly end", 0, 0);
            while jobs.active(Action::Fuzz, &subject).is_some() {
                context.cancel.sleep(POLL_INTERVAL)?;
            }
            Ok("It has stopped.".into())
        })
}

fn resume(app: &App, run: &Run, time: Option<Duration>) -> Result<()> {
    let fleet = fleet::Request {
        output: run.folder.clone(),
        target: TargetOptions {
            has_companions: true,
            ..TargetOptions::default()
        },
        jobs: None,
        time,
        until_plateau: None,
        start: Start::Resume,
        library: app.library()?,
    };
    app.jobs
        .start(Action::Fuzz, "Resume", Some(run), move |context| {
            let end_fuzzing = context.cancel.child();
            let request = pipeline::Request {
                fleet,
                has_triage: false,
                end_fuzzing,
                slurm: None,
                is_dry_run: false,
            };
            let pipeline::Outcome::Finished(summary) = pipeline::run(&request, context)? else {
                unreachable!("only a dry run or a Slurm job does not fuzz");
            };
            anyhow::ensure!(
                summary.run.given_up == 0,
                "an instance kept dying: its log says why"
            );
            Ok(format!("Fuzzed for {}.", duration(summary.run.seconds)))
        })
}

fn try_recipe(app: &App, run: &Run, asked: &Asked) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("pasted.json");
    fs::write(&file, asked.get("recipe"))?;
    let request = trial::Request {
        paths: vec![run.folder.clone(), file],
        target: TargetOptions::default(),
        time: time(asked)?,
        jobs: None,
        promote: !asked.get("promote").is_empty(),
        library: app.library()?,
    };
    app.jobs
        .start(Action::Trial, "Try a recipe", Some(run), move |context| {
            let results = trial::run(&request, context)?;
            drop(scratch);
            let lines = results.trials.iter().map(|it| {
                let result =
                    it.error
                        .clone()
                        .unwrap_or(counted(it.new_edges, "new edge", "new edges"));
                match it.outcome {
                    Outcome::Control => format!("Without it: {result}."),
                    outcome => format!("{}: {}, {result}.", it.recipe, outcome.name()),
                }
            });
            let promoted =
                (!results.promoted.is_empty()).then(|| "The campaign now has the recipe.".into());
            Ok(Vec::from_iter(lines.chain(promoted)).join("\n"))
        })
}

/// Shows the form again, as it was filled in, if it cannot be used.
pub fn launch(app: &App, asked: &Asked) -> Result<Reply> {
    let start = || {
        let (project, time) = (PathBuf::from(asked.get("project")), time(asked)?);
        let name = Origin::of(&project)?.name();
        let output = match asked.get("output") {
            "" => pages::launches::home(app)?.join(format!("{name}-fuzzing")),
            named => pages::launches::home(app)?.join(named),
        };
        anyhow::ensure!(
            !output.is_file() && (files::is_empty(&output) || output.join(LAUNCH_MARKER).exists()),
            "{output:?} holds other files: name a new folder for the results"
        );
        let selection: Selection =
            serde_json::from_value(asked.get("harnesses").into()).unwrap_or_default();
        let jobs = Some(asked.get("jobs"))
            .filter(|it| !it.is_empty())
            .map(|it| it.parse().unwrap_or(0));
        anyhow::ensure!(
            jobs.is_none_or(|it| (1..=1000).contains(&it)),
            "the cores must be a number from 1 to 1,000"
        );
        fs::create_dir_all(&output).with_context(|| format!("cannot create {output:?}"))?;
        let run = app.views.catalog.add_launch(&output);
        start_launch(
            app,
            &run,
            Choices {
                project,
                selection,
                jobs,
                ..Choices::default()
            },
            time,
            asked,
        )?;
        Ok(Reply::Redirect(format!("/runs/{}", run.id)))
    };
    start().or_else(|cause: anyhow::Error| {
        pages::launches::refusal(app, asked.get("project"), &format!("{cause:#}"))
    })
}

/// The agreement to run without a sandbox is never remembered.
fn start_launch(
    app: &App,
    run: &Run,
    choices: Choices,
    time: Option<Duration>,
    asked: &Asked,
) -> Result<()> {
    if choices.project.as_os_str().is_empty() {
        return Err(refused(
            "This launch does not record its project. Repeat it once with fpctl launch.",
        ));
    }
    let request = fuzzpilot_launch::Request {
        project: choices.project,
        output: run.folder.clone(),
        time: time.or(Some(DEFAULT_LAUNCH_TIME)),
        search_time: DEFAULT_SEARCH_TIME,
        jobs: choices.jobs,
        selection: choices.selection,
        functions: choices.functions,
        benchmark: choices.benchmark,
        harnesses: choices.harnesses,
        seeds: Vec::new(),
        corpus: choices.corpus,
        baseline: choices.baseline,
        build_command: Some(asked.get("build").to_owned()).filter(|it| !it.is_empty()),
        fetch_command: None,
        is_trusted: !asked.get("no_sandbox").is_empty(),
        config: choices.config,
        fpctl: app.request.fpctl.clone(),
        library: app.library()?,
    };
    let work = move |context: &Context| {
        let summary = fuzzpilot_launch::run(&request, context)?;
        anyhow::ensure!(summary.failures.is_empty(), summary.failures.join("\n"));
        Ok(format!("{}.", summary.headline()))
    };
    app.jobs.start(Action::Fuzz, "Launch", Some(run), work)
}

pub fn doctor(app: &App, _: &Asked) -> Result<Reply> {
    pages::machine::start_doctor(app)?;
    Ok(Reply::Redirect("/doctor".into()))
}

pub fn cancel(app: &App, asked: &Asked) -> Result<Reply> {
    app.jobs.cancel(asked.get("job"));
    let job = app
        .jobs
        .list()
        .into_iter()
        .find(|it| it.id == asked.get("job"));
    let run = job
        .and_then(|it| it.run)
        .filter(|_| asked.get("from") == "run");
    Ok(Reply::Redirect(
        run.map_or("/jobs".into(), |it| format!("/runs/{}", it.id)),
    ))
}
