//! The pages about this machine: its jobs, and what `fpctl doctor` finds.

use crate::app::App;
use crate::jobs::Action;
use crate::reply::{Asked, Reply};
use anyhow::Result;
use fuzzpilot_tools::doctor;
use serde_json::json;

pub fn jobs(app: &App, _: &Asked) -> Result<Reply> {
    Ok(Reply::Page("jobs.html", json!({"jobs": app.jobs.list()})))
}

/// The checks may ask the model's server, so only the first visit and the button run them.
pub fn doctor(app: &App, _: &Asked) -> Result<Reply> {
    let last = || {
        app.jobs
            .list()
            .into_iter()
            .find(|it| it.action == Action::Doctor)
    };
    if last().is_none() && app.views.findings.lock().is_empty() {
        start_doctor(app)?;
    }
    let facts = json!({"job": last(), "findings": *app.views.findings.lock()});
    Ok(Reply::Page("doctor.html", facts))
}

pub fn start_doctor(app: &App) -> Result<()> {
    let views = app.views.clone();
    let request = doctor::Request {
        output: None,
        target: Default::default(),
        library: app.request.library.clone(),
    };
    app.jobs
        .start(Action::Doctor, "Check the machine", None, move |context| {
            *views.findings.lock() = doctor::run(&request, context)?;
            Ok(String::new())
        })
}
