//! Fills in what a request leaves out, from the campaign and from the project file.

use super::{Builds, Request};
use crate::build::{self, Profile};
use crate::triage::{self, Findings};
use crate::{Context, project};
use anyhow::{Context as _, Result};
use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::target::Target;
use std::path::Path;

impl Request {
    /// Gives the request its build command, compilers and program, where the user has not.
    pub fn complete(&mut self, context: &mut Context) -> Result<()> {
        let mut target = failing_target(&self.folder, context);
        let lacks_line = matches!(&self.builds, Builds::Command { line, .. } if line.is_empty());
        let config = match lacks_line || self.command.is_empty() && target.is_none() {
            true => project::load(&self.folder, context)?.unwrap_or_default(),
            false => Default::default(),
        };
        let built_for = (target.as_ref()).and_then(|it| Some(build::place_of(&it.path)?.0));
        if let Builds::Command { line, profile, .. } = &mut self.builds {
            if lacks_line {
                *line = config.run.build_command.clone().with_context(|| {
                    format!(
                        "no build is given: use --build or --prebuilt, or set build.command in {}",
                        project::FILE_NAME
                    )
                })?;
                self.repo = self.repo.take().or(config.source.clone());
                profile.get_or_insert(built_for.unwrap_or(Profile::AsanUbsan));
            } else if variable(&context.environment, "CC").is_none() {
                *profile = profile.or(built_for);
            }
        }
        if self.command.is_empty() {
            if target.is_none() {
                target = project::program(&config)?.map(|path| Target {
                    path: path.to_owned(),
                    args: config.run.args.clone(),
                    ..Target::default()
                });
            }
            self.command = target.as_ref().and_then(within_commit).context(
                "no program is known: name it after `--`, relative to each commit's folder",
            )?;
        }
        Ok(())
    }
}

/// The build that shows the folder's bugs, or else the one that was fuzzed.
fn failing_target(folder: &Path, context: &Context) -> Option<Target> {
    let places = [folder.to_owned(), triage::default_output(folder)];
    let Some(findings) = places.iter().find_map(|it| Findings::read(it).ok()?) else {
        return Target::of_instance(instances(folder).ok()?.first()?, &context.environment).ok();
    };
    let sanitized = findings.bugs.iter().find_map(|bug| bug.program.clone());
    Some(Target {
        path: sanitized.unwrap_or(findings.target.path.clone()),
        ..findings.target
    })
}

/// The command for a program from `fpctl build` or `fpctl launch`, relative to a commit's folder.
fn within_commit(target: &Target) -> Option<Vec<String>> {
    let (_, within) = build::place_of(&target.path)?;
    let program = format!("./{}", within.to_str()?);
    Some([vec![program], target.args.clone()].concat())
}
