//! Keeps secrets out of findings, which go into trackers, repositories and CI artifacts.

use super::store::default_output;
use super::{Findings, Request, target};
use crate::Context;
use anyhow::{Result, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::secrets::{REDACTED, Redactor, Secrets, is_hidden_name};
use fuzzpilot_base::shell;
use fuzzpilot_campaign::target::Target;
use serde::{Serialize, Serializer};
use std::path::Path;

/// The target without the secrets in its variables and arguments.
pub fn hidden(target: &Target) -> Target {
    let (mut shown, redactor) = (target.clone(), Redactor::default());
    for (name, value) in shown.variables.iter_mut().chain(&mut shown.inherited) {
        if is_hidden_name(name) || redactor.hide_in_setting(value) != *value {
            *value = REDACTED.into();
        }
    }
    let arguments = redactor.hide_in_arguments(&target.args);
    for (word, mut hidden) in shown.args.iter_mut().zip(arguments) {
        // A URL loses its password without a trace, and must not pass for the real one.
        if hidden != *word && !hidden.contains(REDACTED) {
            hidden = REDACTED.into();
        }
        *word = hidden;
    }
    shown
}

pub fn serialize<S: Serializer>(target: &Target, serializer: S) -> Result<S::Ok, S::Error> {
    hidden(target).serialize(serializer)
}

/// Takes the hidden parts of stored findings' target from their campaign. A variable that no
/// campaign has is left to the caller's environment.
pub fn restore(findings: &mut Findings, triage_folder: &Path) {
    let stored = &mut findings.target;
    let mut texts =
        (stored.variables.values().chain(stored.inherited.values())).chain(&stored.args);
    if !texts.any(|text| text.contains(REDACTED)) {
        return;
    }
    // The campaign may have been moved, with its triage inside.
    let folders = (findings.review.folder.as_deref().into_iter()).chain(triage_folder.parent());
    let instances = folders.flat_map(target::instances_of);
    let mut known =
        instances.flat_map(|instance| Target::of_instance(&instance, &Environment::new()));
    let known = known.next().unwrap_or_default();
    if hidden(&known).args == stored.args {
        stored.args = known.args;
    }
    for (variables, known) in [
        (&mut stored.variables, known.variables),
        (&mut stored.inherited, known.inherited),
    ] {
        variables.retain(|name, value| {
            value != REDACTED
                || known
                    .get(name)
                    .inspect(|real| value.clone_from(real))
                    .is_some()
        });
    }
}

/// Refuses to run the last triage's target if one of its arguments was a secret, which is lost.
pub fn check_last_target(request: &Request) -> Result<()> {
    let output = (request.output.clone()).unwrap_or_else(|| default_output(&request.folder));
    if request.command.is_empty()
        && let Ok(Some(last)) = Findings::read(&output)
    {
        ensure!(
            !last.target.args.iter().any(|word| word.contains(REDACTED)),
            "the last triage's target had a secret among its arguments, which was not saved: name it again after `--`"
        );
    }
    Ok(())
}

/// Blanks the secrets of the target and of the caller in the bugs' commands and foreign text.
pub fn hide_in_bugs(findings: &mut Findings, context: &Context) {
    let mut target = findings.target.clone();
    target.inherited = target.inherited_from(&context.environment);
    let shown = hidden(&target);
    let mut environment = target.environment(&context.environment);
    environment.extend(context.environment.clone());
    let key_variable = target.key_variable.as_deref();
    let mut redactor = Secrets { key_variable }.redactor(&environment);
    // Pairs of a part of a shell's line and what stands in for it.
    let mut stand_ins = Vec::new();
    let variables = target.variables.iter().chain(&target.inherited);
    for ((name, value), hidden) in
        variables.zip(shown.variables.values().chain(shown.inherited.values()))
    {
        if value != hidden {
            redactor.add(value);
            redactor.add_within(value);
            // Whoever has the secret in their environment can still run the line as it is.
            let setting = format!(" {name}={} ", shell::quote(value));
            stand_ins.push((setting, format!(" {name}=\"${name}\" ")));
        }
    }
    redactor.add_arguments(&target.args);
    let mut before = String::new();
    for (word, hidden) in target.args.iter().zip(&shown.args) {
        if word != hidden {
            let [word, hidden] =
                [word, hidden].map(|text| format!("{before} {}", shell::quote(text)));
            stand_ins.push((word, hidden));
        }
        before = if hidden.contains("@@") {
            String::new()
        } else {
            shell::quote(hidden)
        };
    }
    for bug in &mut findings.bugs {
        for (secret, stand_in) in &stand_ins {
            bug.command = bug.command.replace(secret, stand_in);
        }
        let details = &mut bug.details;
        let texts = [&mut bug.command, &mut bug.title, &mut bug.fault.message]
            .into_iter()
            .chain(&mut bug.evidence)
            .chain(&mut bug.backtrace)
            .chain(&mut details.log)
            .chain(
                details
                    .build
                    .iter_mut()
                    .flat_map(|build| &mut build.command),
            )
            .chain(
                details
                    .source
                    .iter_mut()
                    .flat_map(|passage| &mut passage.lines),
            );
        texts.for_each(|text| *text = redactor.hide(text));
    }
}
