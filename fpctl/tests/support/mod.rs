//! What fpctl's tests share: a workspace, a small instrumented target, and waiting.
// Each test program uses only part of this.
#![allow(dead_code)]

use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, thread};
use tempfile::{NamedTempFile, TempDir};

/// Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

/// A temporary folder that holds `seeds/seed`. Declare it before any [`Running`].
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        workspace.write("seeds/seed", "plain words to begin with\n");
        workspace
    }

    /// Also holds `./target`, a link to [`target`].
    pub fn with_target() -> Self {
        let workspace = Self::new();
        std::os::unix::fs::symlink(target(), workspace.path("target")).unwrap();
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file in one step, so that a running campaign never sees part of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.path("draft"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        text(&fs::read(self.path(name)).unwrap_or_default())
    }

    /// The sorted names in a folder; empty if there is none.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<String> = entries
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }

    /// Runs in this folder, with none of the caller's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("FUZZPILOT_LIBRARY", library())
            // Tests run side by side, on any machine.
            .env("AFL_NO_AFFINITY", "1")
            .env("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1");
        command
    }

    /// fpctl with the words of `line`, split as a shell would.
    pub fn fpctl(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_fpctl"));
        command.args(shlex::split(line).unwrap());
        command
    }
}

/// Cargo builds it beside the test, as the `fuzzpilot-afl` dev-dependency.
pub fn library() -> PathBuf {
    let test = env::current_exe().unwrap();
    test.with_file_name("libfuzzpilot.so")
}

/// `target.c`, instrumented. It is built once for all of a program's tests.
pub fn target() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fpctl-target");
        // Renamed into place, as another test program may be running the old file.
        let draft = program.with_extension(std::process::id().to_string());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/target.c");
        // Optimising would turn the branches into conditional moves.
        let mut compiler = Command::new("afl-clang-fast");
        succeed(compiler.args([source, "-O0", "-g", "-o"]).arg(&draft));
        fs::rename(draft, &program).unwrap();
        program
    });
    &BUILT
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs a command that must end with this exit code.
#[track_caller]
pub fn exit_with(code: i32, command: &mut Command) -> Output {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
    assert_eq!(
        output.status.code(),
        Some(code),
        "{command:?}\n{stdout}{stderr}"
    );
    output
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    text(&exit_with(0, command).stdout)
}

/// Runs a command that must fail with one line on stderr, which holds all of `parts`.
#[track_caller]
pub fn fail_with(command: &mut Command, parts: &[&str]) {
    let message = text(&exit_with(1, command).stderr);
    assert!(
        message.lines().count() == 1 && parts.iter().all(|part| message.contains(part)),
        "expected one line with {parts:?}, got:\n{message}"
    );
}

/// Whether `condition` came to hold before the deadline.
fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + DEADLINE;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(40));
    }
    true
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "waited in vain for {what}");
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// A command in the background, which gets SIGTERM when it is dropped.
pub struct Running {
    child: Child,
    output: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || File::options().append(true).open(output.path()).unwrap();
        let command = command.stdin(Stdio::null()).stdout(file()).stderr(file());
        let child = command.spawn().unwrap();
        Self { child, output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Stdout and stderr so far, together.
    pub fn output(&self) -> String {
        text(&fs::read(self.output.path()).unwrap())
    }

    /// Fails if the command ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let mut is_met = false;
        eventually(|| {
            let has_ended = self.has_ended();
            is_met = condition(self);
            is_met || has_ended
        });
        assert!(is_met, "waited in vain for {what}\n{}", self.output());
    }

    /// The exit code; `None` after a fatal signal.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        assert!(eventually(|| self.has_ended()), "no end\n{}", self.output());
        self.child.wait().unwrap().code()
    }

    /// As Ctrl-C does.
    #[track_caller]
    pub fn interrupt(&mut self) -> Option<i32> {
        signal(self.id(), Signal::INT);
        self.wait()
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            signal(self.id(), Signal::TERM);
            if !eventually(|| self.has_ended()) {
                let _ = self.child.kill();
            }
        }
    }
}

impl Workspace {
    /// Builds `letters.c`, instrumented, as a plain program or as a persistent-mode harness.
    pub fn build_letters(&self, name: &str, is_harness: bool) {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/letters.c");
        let mut compiler = self.command("afl-clang-fast");
        compiler.args([source, "-O0", "-g", "-o", name]);
        if is_harness {
            compiler.args(["-DHARNESS", "-fsanitize=fuzzer"]);
        }
        succeed(&mut compiler);
    }
}
