//! Checks the machine and a campaign's set-up, and gives each problem's fix.

mod campaign;
mod machine;
mod model;
mod solver;

use crate::Context;
use crate::alerts::Webhook;
use crate::engines::afl::TargetOptions;
use crate::library::Library;
use anyhow::Result;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// What to check beside the machine.
pub struct Request {
    /// The campaign's folder. Without it, the disk of the working folder is checked.
    pub output: Option<PathBuf>,
    pub target: TargetOptions,
    /// Or why there is none, which is a finding too.
    pub library: Result<Library, String>,
}

pub fn run(request: &Request, context: &Context) -> Result<Vec<Finding>> {
    let mut findings = Findings::default();
    let (config, environment) = campaign::check_config(&request.target, &mut findings, context);
    let library = request.library.clone().map_err(anyhow::Error::msg);
    let library = library.and_then(|library| library.unpack().map(Path::to_owned));
    let disk = request.output.as_deref().unwrap_or(Path::new("."));
    let library = machine::check(&config, library, disk, &mut findings, context);
    if let Some(output) = &request.output {
        campaign::check_output(output, &mut findings, context);
    }
    campaign::check_recipes(&config, &mut findings);
    let library = library.and(request.library.as_ref().ok());
    campaign::check(&request.target, &config, library, &mut findings, context);
    if let Some(outcome) = model::check(&config, &environment, context).transpose() {
        findings.require("model", outcome);
    }
    if let Some(webhook) = Webhook::find(&environment).transpose() {
        let service = webhook.map(|webhook| webhook.service.words());
        let advice = |name| format!("alerts go to {name}; `fpctl status --test-alert` tries it");
        findings.require("webhook", service.map(advice));
    }
    context.cancel.check()?;
    Ok(findings.0)
}

/// How one check went.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Warning,
    Failed,
}

/// The result of one check.
#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub status: Status,
    /// Unless all is well, it holds the fix.
    pub message: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, status: Status, message: String) {
        self.0.push(Finding {
            check,
            status,
            message,
        });
    }

    /// For what a campaign cannot do without. Returns whether it is there.
    fn require(&mut self, check: &'static str, outcome: Result<String>) -> bool {
        let is_met = outcome.is_ok();
        match outcome {
            Ok(message) => self.add(check, Status::Ok, message),
            Err(error) => self.add(check, Status::Failed, format!("{error:#}")),
        }
        is_met
    }

    /// For what only harms a campaign: warns of `problem`, or else reports `otherwise`.
    fn advise(&mut self, check: &'static str, problem: Option<String>, otherwise: &str) {
        let status = problem.as_ref().map_or(Status::Ok, |_| Status::Warning);
        self.add(check, status, problem.unwrap_or(otherwise.into()));
    }
}
