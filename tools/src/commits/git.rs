//! Reads the user's repository, and checks commits out elsewhere. Nothing here writes to it.

use crate::{Context, settings};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

/// These variables would point git, also when a build runs it, at the user's repository.
const REDIRECTIONS: [&str; 10] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_CONFIG",
];

/// One commit of the history, or one prebuilt folder that stands for a commit.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// The full hash; without a repository, the name of its folder.
    pub id: String,
    /// The word that the user chose it by, unless that is its hash.
    pub name: Option<String>,
    pub parents: Vec<String>,
    /// Untrusted text, to be cleaned before it is shown.
    pub subject: String,
}

/// A git repository, which is read by running git.
#[derive(Clone)]
pub struct Repository {
    /// Any folder of it.
    folder: PathBuf,
    /// Without secrets or redirections.
    pub environment: Environment,
    cancel: Cancel,
}

impl Repository {
    pub fn open(folder: &Path, context: &Context) -> Result<Self> {
        let mut environment = settings::child_environment(context)?;
        environment.retain(|name, _| REDIRECTIONS.iter().all(|other| name != other));
        let repository = Self {
            folder: folder.to_owned(),
            environment,
            cancel: context.cancel.clone(),
        };
        match repository.git_folder() {
            // git did not start, which is no fault of the folder.
            Err(cause) if cause.is::<io::Error>() => return Err(cause),
            found => found.with_context(|| {
                format!("name a git repository with --repo, as {folder:?} fails")
            })?,
        };
        Ok(repository)
    }

    /// The hash of each revision that names one commit. They go to git as data, never as options.
    pub fn resolve(&self, revisions: &[impl AsRef<str>]) -> Result<Vec<Option<String>>> {
        let line = |revision: &str| format!("{}^{{commit}}\n", revision.replace('\n', " "));
        let input: String = revisions.iter().map(|word| line(word.as_ref())).collect();
        let output = self.read(&["cat-file", "--batch-check=%(objectname)"], &input)?;
        // Any other line ends in ` missing` or ` ambiguous`.
        let hash = |line: &str| (!line.contains(' ')).then(|| line.to_owned());
        Ok(output.lines().map(hash).collect())
    }

    pub fn resolve_all(&self, revisions: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let folder = &self.folder;
        let revisions_as_text = revisions.iter().map(AsRef::as_ref);
        let found = self.resolve(revisions)?.into_iter().zip(revisions_as_text);
        let checked = found.map(|(hash, name)| {
            hash.with_context(|| {
                format!("{name:?} names no single commit of {folder:?}: correct it, or fetch it")
            })
        });
        checked.collect()
    }

    /// Lists commits with `git rev-list`. A hash that begins with `^` excludes its ancestors.
    pub fn list(&self, options: &[&str], hashes: &[String]) -> Result<Vec<Commit>> {
        let format = ["--no-commit-header", "--format=%H%x00%P%x00%s"];
        let output = self.rev_list(&[&["--encoding=UTF-8"], options, &format].concat(), hashes)?;
        let commit = |line: &str| {
            let mut fields = line.splitn(3, '\0');
            Some(Commit {
                id: fields.next()?.into(),
                name: None,
                parents: fields.next()?.split_whitespace().map(Into::into).collect(),
                subject: fields.next()?.into(),
            })
        };
        Ok(output.lines().filter_map(commit).collect())
    }

    /// The hashes of these commits and of their ancestors, parents first. Each line has one, and
    /// then its parents.
    pub fn ancestry(&self, hashes: &[String]) -> Result<String> {
        self.rev_list(&["--date-order", "--reverse", "--parents"], hashes)
    }

    fn rev_list(&self, options: &[&str], hashes: &[String]) -> Result<String> {
        let words = [&["rev-list"], options, &["--stdin"]].concat();
        self.read(&words, &(hashes.join("\n") + "\n"))
    }

    /// Makes `tree`, which is absolute, a clone that borrows our objects. `git worktree` would
    /// enter it in the user's repository. Returns the submodules that had to be left empty.
    pub fn check_out(&self, hash: &str, tree: &Path) -> Result<Vec<PathBuf>> {
        let mut clone = self.git(&["clone", "-q", "--shared", "--no-checkout", "--template="]);
        // A shallow repository lends no objects, and gives only those of the refs asked for.
        clone.arg("--config=remote.origin.fetch=+refs/remotes/*:refs/borrowed/*");
        clone.args(["--origin=origin", "--"]);
        self.run(clone.arg(self.git_folder()?).arg(tree), "")?;
        let copy = self.at(tree);
        copy.read(&["update-ref", "--no-deref", "HEAD", hash], "")?;
        copy.read(&["reset", "-q", "--hard", "--no-recurse-submodules"], "")?;

        let mut left_empty = Vec::new();
        let entries = self.run(&mut copy.git(&["ls-tree", "-r", "-z", "HEAD"]), "")?;
        for (hash, path) in entries.split(|&byte| byte == 0).filter_map(submodule) {
            let source = self.at(&self.top_folder()?.join(path));
            if source.folder.join(".git").exists() && source.resolve(&[hash])?[0].is_some() {
                let inner = source.check_out(hash, &tree.join(path))?;
                left_empty.extend(inner.iter().map(|inner| path.join(inner)));
            } else {
                left_empty.push(path.to_owned());
            }
        }
        Ok(left_empty)
    }

    fn at(&self, folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            ..self.clone()
        }
    }

    fn git_folder(&self) -> Result<PathBuf> {
        let line = self.run(&mut self.git(&["rev-parse", "--absolute-git-dir"]), "")?;
        Ok(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line)).into())
    }

    fn top_folder(&self) -> Result<PathBuf> {
        let steps_up = self.read(&["rev-parse", "--show-cdup"], "")?;
        Ok(fs::canonicalize(self.folder.join(steps_up.trim_end()))?)
    }

    fn git(&self, words: &[&str]) -> Command {
        let mut git = process::command("git", &self.environment);
        // A partial clone would otherwise fetch into the user's repository.
        git.env("GIT_NO_LAZY_FETCH", "1");
        git.args(["-c", "core.hooksPath=/dev/null", "-C"]);
        git.arg(&self.folder).args(words);
        git
    }

    fn read(&self, words: &[&str], input: &str) -> Result<String> {
        let output = self.run(&mut self.git(words), input)?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    fn run(&self, git: &mut Command, input: &str) -> Result<Vec<u8>> {
        let output = process::output(git, input.as_bytes(), &self.cancel)
            .context("cannot start git: install it")?;
        let complaint = output.stderr.lines().next().unwrap_or_default();
        ensure!(output.status.success(), "git says: {complaint}");
        Ok(output.stdout)
    }
}

/// The commit and the path in an entry of `git ls-tree`.
fn submodule(entry: &[u8]) -> Option<(&str, &Path)> {
    let rest = entry.strip_prefix(b"160000 commit ")?;
    let (hash, path) = rest.split_at(memchr::memchr(b'\t', rest)?);
    let path = Path::new(OsStr::from_bytes(&path[1..]));
    Some((str::from_utf8(hash).ok()?, path))
}
