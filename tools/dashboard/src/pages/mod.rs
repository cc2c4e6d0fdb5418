//! One function for each page, which gathers the facts that its template shows.

pub mod bugs;
pub mod campaign;
mod chart;
pub mod compare;
mod comparison;
pub mod coverage;
mod input;
pub mod launches;
pub mod logs;
pub mod machine;
pub mod overview;
pub mod source;

use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::jobs::{Action, Job, Status};
use crate::reply::{Asked, Reply, not_found};
use crate::views::standing::Standing;
use anyhow::Result;
use fuzzpilot_campaign::overview::now;
use fuzzpilot_tools::condition::Health;
use fuzzpilot_tools::fleet;
use serde_json::{Value, json};
use std::sync::Arc;

/// The job that ended last stays on its run's summary for this long, and on all its pages if it failed.
const JOB_NEWS_SEC: f64 = 600.0;

pub fn summary(app: &App, asked: &Asked) -> Result<Reply> {
    let run = run_of(app, asked.get("run"))?;
    match run.kind {
        Kind::Campaign => campaign::page(app, &run, asked),
        Kind::Launch => launches::page(app, &run),
        Kind::Comparison => comparison::page(app, &run),
    }
}

pub fn run_of(app: &App, id: &str) -> Result<Run> {
    let run = runs(app)
        .iter()
        .find(|it| it.id == id)
        .cloned()
        .or_else(|| app.views.catalog.added(id));
    run.ok_or_else(|| not_found("That run is not in the folders that this dashboard shows. Name its folder to fpctl dashboard."))
}

/// The actions that suit a run. A launch's own campaigns have none, since only the launch contains
/// their programs, and a comparison's runs must all keep the same length.
pub fn actions_for(run: &Run) -> &'static [&'static str] {
    match (run.kind, &run.parent) {
        _ if run.is_within_launch() => &[],
        (Kind::Campaign, None) if fleet::knows_options(&run.folder) => {
            &["stop", "resume", "triage", "cover", "minimise", "trial"]
        }
        (Kind::Campaign, None) => &["stop", "triage", "cover", "minimise", "trial"],
        (Kind::Campaign, Some(_)) => &["triage", "cover"],
        (Kind::Launch, _) => &["stop", "resume"],
        (Kind::Comparison, _) => &["stop"],
    }
}

fn runs(app: &App) -> Arc<Vec<Run>> {
    app.views.catalog.runs(app.jobs.epoch())
}

/// A job of ours knows that its run is starting before the folder shows that.
fn standing(app: &App, run: &Run) -> Standing {
    let mut standing = Standing::clone(&app.views.standing(run, app.jobs.epoch()));
    if !standing.condition.health.is_alive() && app.jobs.active(Action::Fuzz, run).is_some() {
        standing.condition = Health::Starting.because("The dashboard is starting or finishing it.");
        standing.next_step = fuzzpilot_tools::condition::NextStep::Nothing;
    }
    standing
}

/// The facts of the heading, the tabs and the jobs, which all of a run's pages have.
fn frame(app: &App, run: &Run, tab: &str) -> Value {
    let standing = standing(app, run);
    let own = app.jobs.list().into_iter().filter(|it| it.is_on(run));
    let (mut jobs, ended): (Vec<_>, Vec<_>) = own.partition(Job::is_active);
    let age = |job: &Job| now() - job.ended_ts.unwrap_or_default();
    let last = (ended.into_iter()).min_by(|one, other| age(one).total_cmp(&age(other)));
    let is_wanted = |job: &Job| tab == "summary" || job.status == Status::Failed;
    jobs.extend(last.filter(|it| is_wanted(it) && age(it) < JOB_NEWS_SEC));
    let is_gone = standing.condition.health == Health::Missing;
    json!({
        "is_alive": standing.condition.health.is_alive(),
        "actions": if is_gone { &[] } else { actions_for(run) },
        "figures": standing.figures,
        "run": standing,
        "tab": tab,
        "jobs": jobs,
    })
}

/// The campaigns of a launch or a comparison, or else the campaign itself.
fn campaigns_of<'a>(runs: &'a [Run], whole: &'a Run) -> impl Iterator<Item = &'a Run> + Clone {
    (runs.iter())
        .filter(|it| it.kind == Kind::Campaign && (it.id == whole.id || it.is_part_of(whole)))
}
