//! Fills in what a request leaves out, from the campaign and from the project file.

use super::{Builds, Request};
use crate::build::{self, Profile};
use crate::triage::{self, Findings};
use crate::{Context, project};
use anyhow::{Context as _, Result};
use fuzzpilot_base::shell;
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::target::Target;
use std::path::{Path, PathBuf};

impl Request {
    /// Gives the request its build command, compilers and program, where the user has not.
    pub fn complete(&mut self, context: &mut Context) -> Result<()> {
        let mut target = self
            .folders
            .iter()
            .find_map(|it| failing_target(it, context));
        let lacks_line = matches!(&self.builds, Builds::Command { line, .. } if line.is_empty());
        let config = match lacks_line || self.command.is_empty() && target.is_none() {
            true => project::load(&self.folders[0], context)?.unwrap_or_default(),
            false => Default::default(),
        };
        let built_for = (target.as_ref()).and_then(|it| Some(build::place_of(&it.path)?.0));
        let mut within = PathBuf::new();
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
                // The file's command starts in its source tree, which may be a part of the repository.
                let tree = config
                    .source
                    .as_deref()
                    .unwrap_or(Path::new("."))
                    .canonicalize()?;
                let top = tree.ancestors().find(|it| it.join(".git").exists());
                within = tree.strip_prefix(top.unwrap_or(&tree))?.to_owned();
                if !within.as_os_str().is_empty() {
                    *line = format!("cd ./{} || exit\n{line}", shell::quote(&within));
                }
            } else if !build::compilers::are_chosen(&context.environment) {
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
            self.command = target
                .as_ref()
                .and_then(|it| within_commit(it, &within))
                .context(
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
fn within_commit(target: &Target, tree: &Path) -> Option<Vec<String>> {
    let (_, within) = build::place_of(&target.path)?;
    let program = format!("./{}", tree.join(within).to_str()?);
    Some([vec![program], target.args.clone()].concat())
}
