//! A temporary folder, and the commands that run in it.

use crate::files::{empty_if_missing, expect_at};
use crate::{Fixture, file_names, file_names_or_empty, files_under, processes, succeed, text};
use serde_json::Value;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

/// A temporary folder that holds `seeds/seed`.
///
/// Declare it before any [`Running`](crate::Running), so that it is dropped after them.
pub struct Workspace(TempDir);

impl Default for Workspace {
    fn default() -> Self {
        Self::new()
    }
}

impl Workspace {
    /// Makes the folder.
    pub fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        workspace.write("seeds/seed", "plain words to begin with\n");
        workspace
    }

    /// Makes the folder with `./target`, a link to [`Fixture::Target`].
    pub fn with_target() -> Self {
        let workspace = Self::new();
        std::os::unix::fs::symlink(Fixture::Target.path(), workspace.path("target")).unwrap();
        workspace
    }

    /// The absolute path of `name`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file and its folders. It appears in one step, so a campaign never sees part of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.path("draft"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Makes `name` a link to `notes/name`, so that a target in a scratch folder shares that file.
    pub fn link_outside(&self, name: &str) {
        fs::create_dir_all(self.path("notes")).unwrap();
        std::os::unix::fs::symlink(self.path("notes").join(name), self.path(name)).unwrap();
    }

    /// Writes a script or another file that is to be executed.
    pub fn write_program(&self, name: &str, content: impl AsRef<[u8]>) {
        let draft = self.path("draft");
        fs::write(&draft, content).unwrap();
        self.install(&draft, name);
        fs::remove_file(draft).unwrap();
    }

    /// Copies a program to `name`.
    pub fn install(&self, program: impl AsRef<Path>, name: &str) {
        // A child does the writing. Another test's fork would inherit a file that this process has
        // open for writing, and until its exec the file could not be executed.
        let mut install = self.command("install");
        succeed(install.arg("-D").arg(program.as_ref()).arg(name));
    }

    /// Runs a compiler's command line, split as a shell would, to make `program`.
    #[track_caller]
    pub fn compile(&self, line: &str, program: impl AsRef<Path>) {
        let words = shlex::split(line).unwrap();
        let mut compiler = self.command(&words[0]);
        succeed(compiler.args(&words[1..]).arg("-o").arg(program.as_ref()));
    }

    /// The text of a file, which must exist.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        let path = self.path(name);
        text(&expect_at(&path, fs::read(&path)))
    }

    /// For polling: the text of a file, or nothing while it is missing.
    #[track_caller]
    pub fn read_or_empty(&self, name: &str) -> String {
        let path = self.path(name);
        text(&expect_at(&path, empty_if_missing(fs::read(&path))))
    }

    /// The JSON document in a file, which must exist.
    #[track_caller]
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).expect(name)
    }

    /// The sorted names in a folder, which must exist.
    #[track_caller]
    pub fn list(&self, folder: &str) -> Vec<String> {
        file_names(&self.path(folder))
    }

    /// For polling: the sorted names in a folder, or none while it is missing.
    #[track_caller]
    pub fn list_or_empty(&self, folder: &str) -> Vec<String> {
        file_names_or_empty(&self.path(folder))
    }

    /// Asserts that there are files below `folder`, and that none of them holds `secret`.
    #[track_caller]
    pub fn assert_no_file_holds(&self, folder: &str, secret: &str) {
        for (path, content) in files_under(&self.path(folder)) {
            let holds_it = crate::contains(&content, secret);
            assert!(!holds_it, "{} holds {secret:?}", path.display());
        }
    }

    /// A command that runs in this folder, with none of the caller's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", search_path())
            .env("XDG_CACHE_HOME", self.path("cache"))
            // Tests run side by side, on any machine.
            .env("AFL_NO_AFFINITY", "1")
            .env("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1");
        command
    }

    /// afl-fuzz without our library, with the words of `line` split as a shell would.
    pub fn plain_afl_fuzz(&self, line: &str) -> Command {
        let mut command = self.command("afl-fuzz");
        command.env("AFL_SKIP_CPUFREQ", "1");
        // A busy machine must not make a seed time out.
        command.args(["-t", "5000"]);
        command.args(shlex::split(line).unwrap());
        command
    }

    /// The live processes whose working folder is this one, or a scratch copy of it.
    pub fn processes(&self) -> Vec<u32> {
        let name = self.0.path().file_name().unwrap();
        let deleted = format!("{} (deleted)", name.display());
        let is_ours = |cwd: PathBuf| cwd.ends_with(name) || cwd.ends_with(&deleted);
        let mut pids = processes::all();
        pids.retain(|pid| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(is_ours));
        pids
    }
}

/// The caller's `PATH`, after the folder of the AFL++ under test.
pub(crate) fn search_path() -> OsString {
    let afl_fuzz = env::var_os("FUZZPILOT_TEST_AFL_FUZZ");
    let afl_folder = afl_fuzz.map(|path| {
        let path = std::path::absolute(path).unwrap();
        assert!(path.is_file(), "there is no {}", path.display());
        path.with_file_name("")
    });
    let callers = env::var_os("PATH").unwrap();
    env::join_paths(afl_folder.into_iter().chain(env::split_paths(&callers))).unwrap()
}
