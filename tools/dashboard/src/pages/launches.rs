//! The form that starts a launch, and the pages of a launch and of its harnesses.

use super::{campaigns_of, frame, run_of, runs, standing};
use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::confined;
use crate::reply::{Asked, Reply, not_found, page_with};
use crate::views::standing::progress;
use anyhow::Result;
use fuzzpilot_analysis::source::read_source;
use fuzzpilot_launch::progress::Ending;
use serde_json::{Value, json};
use std::env;
use std::path::{Path, PathBuf};

const MAX_UNREACHED: usize = 50;

pub fn list(app: &App, _: &Asked) -> Result<Reply> {
    Ok(Reply::Page("launches.html", form(app)?))
}

pub fn refusal(app: &App, project: &str, cause: &str) -> Result<Reply> {
    let mut facts = form(app)?;
    facts["project"] = app.templates.redactor.hide_in_setting(project).into();
    facts["refusal"] = cause.into();
    Ok(Reply::Refusal("launches.html", facts))
}

/// Where new launches go: into the first named folder that is no run itself, or else the working one.
pub fn home(app: &App) -> Result<PathBuf> {
    let (runs, roots) = (runs(app), app.views.catalog.roots());
    let is_free = |root: &PathBuf| {
        !runs
            .iter()
            .any(|run| root.starts_with(&run.folder) && run.folder.exists())
    };
    Ok(roots
        .into_iter()
        .find(is_free)
        .map_or_else(env::current_dir, Ok)?)
}

fn form(app: &App) -> Result<Value> {
    let runs = runs(app);
    let launches = runs
        .iter()
        .filter(|it| it.kind == Kind::Launch)
        .map(|it| standing(app, it));
    Ok(json!({"launches": Vec::from_iter(launches), "home": home(app)?.display().to_string()}))
}

pub fn page(app: &App, run: &Run) -> Result<Reply> {
    let (progress, launch) = (
        progress(&run.folder).unwrap_or_default(),
        app.views.launch(run),
    );
    let current = progress.current().map(|it| &it.task);
    let (runs, health) = (runs(app), standing(app, run).condition.health);
    let steps = progress.steps.iter().map(|it| {
        let mut step = json!(it);
        let mut fuzzed = campaigns_of(&runs, run)
            .filter(|campaign| it.task.strip_prefix("fuzzing ") == Some(&campaign.name));
        let is_open = Some(&it.task) == current
            || health.is_alive() && fuzzed.any(|it| standing(app, it).condition.health.is_alive());
        step["state"] = match (&progress.ending, is_open) {
            (Some(Ending::Finished), _) | (_, false) => "done",
            (Some(Ending::Interrupted), _) => "stopped",
            _ if health.is_alive() => "working",
            _ => "failed",
        }
        .into();
        step["log"] = json!(
            it.log()
                .filter(|name| run.folder.join("logs").join(name).exists())
        );
        step
    });
    let mut facts = json!({"steps": Vec::from_iter(steps), "warnings": progress.warnings});
    if let Ok(launch) = &*launch {
        let summary = &launch.summary;
        facts["launch"] = json!({
            "project": summary.project, "build_system": summary.build_system, "is_contained": summary.is_contained,
            "lines": summary.lines, "refused": summary.refused, "failures": summary.failures,
            "notices": Vec::from_iter(summary.notices()), "unreached_count": summary.unreached.len(),
            "unreached": &summary.unreached[..summary.unreached.len().min(MAX_UNREACHED)],
            "harnesses": Vec::from_iter(summary.harnesses.iter().map(|it| with_campaign(app, run, json!(it)))),
        });
    }
    page_with("launch.html", frame(app, run, "summary"), facts)
}

fn with_campaign(app: &App, launch: &Run, mut harness: Value) -> Value {
    let runs = runs(app);
    let campaign = campaigns_of(&runs, launch).find(|it| harness["name"] == it.name);
    harness["run"] = json!(campaign.map(|it| standing(app, it)));
    harness
}

pub fn harness(app: &App, asked: &Asked) -> Result<Reply> {
    let run = run_of(app, asked.get("run"))?;
    let launch = app.views.launch(&run);
    let found = launch
        .iter()
        .filter(|_| run.kind == Kind::Launch)
        .find_map(|it| {
            Some((
                &it.summary,
                it.summary
                    .harnesses
                    .iter()
                    .find(|one| one.name == asked.get("name"))?,
            ))
        });
    let (summary, harness) =
        found.ok_or_else(|| not_found("The last launch had no such harness."))?;
    let source = Path::new(&harness.source);
    let trees = [run.folder.as_path(), summary.project.as_ref()]
        .into_iter()
        .chain(app.request.sources.iter().map(PathBuf::as_path));
    let is_own = trees
        .filter(|it| it.parent().is_some())
        .any(|tree| confined::is_file(tree, source));
    let code = is_own.then(|| read_source(source)).flatten();
    let facts = json!({
        "harness": with_campaign(app, &run, json!(harness)),
        "code": code.map(|it| String::from_utf8_lossy(&it).replace("\r\n", "\n")),
    });
    page_with("harness.html", frame(app, &run, "summary"), facts)
}
