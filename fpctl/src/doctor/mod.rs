//! `fpctl doctor`: checks the machine and a campaign's set-up, and gives each problem's fix.

mod campaign;
mod machine;
mod model;

use crate::alerts::Webhook;
use crate::exit;
use crate::launch::TargetOptions;
use crate::terminal::Interrupt;
use anyhow::Result;
use console::style;
use fuzzpilot_base::text::printable;
use serde::Serialize;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl doctor
  fpctl doctor -i seeds -- ./target @@
  fpctl doctor --config fuzzpilot.yaml --json")]
pub struct Arguments {
    /// The campaign's folder; without it, the disk of the current folder is checked
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: TargetOptions,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    /// Unless all is well, it holds the fix.
    message: String,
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

    fn advise(&mut self, check: &'static str, problem: Option<String>, otherwise: &str) {
        match problem {
            Some(message) => self.add(check, Status::Warning, message),
            None => self.add(check, Status::Ok, otherwise.into()),
        }
    }
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let interrupt = Interrupt::catch()?;
        let mut findings = Findings::default();
        let (config, environment) = campaign::check_config(&self.target, &mut findings);
        let disk = self.output.as_deref().unwrap_or(Path::new("."));
        let can_fuzz = machine::check(&config, &environment, disk, &mut findings);
        if let Some(output) = &self.output {
            campaign::check_output(output, &mut findings);
        }
        campaign::check_recipes(&config, &mut findings);
        campaign::check(
            &self.target,
            &config,
            &environment,
            can_fuzz,
            &interrupt,
            &mut findings,
        );
        if let Some(outcome) = model::check(&config, &environment, &interrupt).transpose() {
            findings.require("model", outcome);
        }
        if let Some(webhook) = Webhook::find(&environment).transpose() {
            let advice = |webhook: Webhook| {
                let service = webhook.service.words();
                format!("alerts go to {service}; `fpctl status --test-alert` tries it")
            };
            findings.require("webhook", webhook.map(advice));
        }
        if interrupt.has_come() {
            return Ok(exit::INTERRUPTED.into());
        }

        let is_ok = findings
            .0
            .iter()
            .all(|finding| finding.status != Status::Failed);
        if self.json {
            writeln!(
                out,
                "{:#}",
                serde_json::json!({"ok": is_ok, "checks": findings.0})
            )?;
        } else {
            for Finding {
                check,
                status,
                message,
            } in &findings.0
            {
                let status = match status {
                    Status::Ok => style("ok").green(),
                    Status::Warning => style("warning").yellow(),
                    Status::Failed => style("FAILED").red(),
                };
                writeln!(out, "{status:<8} {check:<13} {}", printable(message))?;
            }
        }
        Ok(if is_ok {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
