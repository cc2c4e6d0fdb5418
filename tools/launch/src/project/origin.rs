//! Where a project comes from: a folder of the user's, or a git repository.

use crate::folder::Folder;
use crate::names;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::process;
use fuzzpilot_tools::{Context, settings};
use std::fs;
use std::path::{Path, PathBuf};

/// A project's place, as the user named it.
pub enum Origin {
    /// Canonical.
    Folder(PathBuf),
    Url(String),
}

impl Origin {
    pub fn of(name: &Path) -> Result<Self> {
        let text = name.to_string_lossy();
        let is_like_scp = (text.split_once(':')).is_some_and(|(host, _)| host.contains('@'));
        if name.exists() || !(text.contains("://") || is_like_scp) {
            let tree = (name.canonicalize()).with_context(|| format!("cannot read {name:?}"))?;
            ensure!(
                tree.is_dir(),
                "{name:?} is a file: name the project's folder"
            );
            return Ok(Self::Folder(tree));
        }
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let user = rest
            .split('/')
            .next()
            .and_then(|host| host.rsplit_once('@'));
        ensure!(
            user.is_none_or(|(user, _)| scheme == "ssh" && !user.contains(':')),
            "the URL holds a password or token, which the project's build could read: leave it \
             out, and give it to git through a credential helper"
        );
        Ok(Self::Url(text.into_owned()))
    }

    /// The last part of its path or URL, as a name that is safe for a file.
    pub fn name(&self) -> String {
        let place = match self {
            Self::Folder(tree) => tree.to_string_lossy(),
            Self::Url(url) => url.trim_end_matches('/').trim_end_matches(".git").into(),
        };
        let name = names::for_file(place.rsplit(['/', ':']).next().unwrap_or_default());
        if name.is_empty() {
            "project".into()
        } else {
            name
        }
    }

    /// Where the project's files are, or will be, for a launch into `output`.
    pub(crate) fn place(&self, output: &Path) -> PathBuf {
        match self {
            Self::Folder(tree) => tree.clone(),
            Self::Url(_) => output.join("clone"),
        }
    }

    /// The project's files. A repository is cloned, or brought up to date, within `folder`.
    pub(crate) fn tree(&self, folder: &Folder, context: &Context) -> Result<PathBuf> {
        let url = match self {
            Self::Folder(tree) => return Ok(tree.clone()),
            Self::Url(url) => url,
        };
        let (clone, log) = (folder.made(self.place(&folder.root))?, folder.log("clone"));
        let environment = settings::child_environment(context)?;
        context.progress("cloning", 0, 1);
        let steps: [&[&str]; 4] = [
            &["init", "-q"],
            &["fetch", "-q", "--depth=1", "--", url, "HEAD"],
            &["checkout", "-q", "--force", "FETCH_HEAD"],
            &[
                "submodule",
                "update",
                "-q",
                "--init",
                "--recursive",
                "--depth=1",
            ],
        ];
        for arguments in steps {
            let mut git = process::command("git", &environment);
            git.current_dir(&clone).env("GIT_TERMINAL_PROMPT", "0");
            // Submodules may be named relative to this.
            git.arg("-c").arg(format!("remote.origin.url={url}"));
            let (status, complaint) = process::run(git.args(arguments), &context.cancel)
                .context("cannot run git: install the package git")?;
            fs::write(&log, complaint)?;
            ensure!(status.success(), "git {} failed: see {log:?}", arguments[0]);
        }
        Ok(clone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_with_a_secret_is_refused_without_being_repeated() {
        for url in ["https://me:hush@a.invalid/p", "https://hush@a.invalid/p"] {
            let message = Origin::of(url.as_ref()).err().unwrap().to_string();
            assert!(message.contains("credential") && !message.contains("hush"));
        }
        for url in [
            "git@a.invalid:p.git",
            "ssh://git@a.invalid/p",
            "https://a.invalid/@p",
        ] {
            assert!(
                matches!(Origin::of(url.as_ref()), Ok(Origin::Url(_))),
                "{url}"
            );
        }
    }
}
