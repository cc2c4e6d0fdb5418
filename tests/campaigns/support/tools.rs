//! Finds AFL++ and the library, and builds the C fixtures.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{LazyLock, OnceLock};

static AFL_FUZZ: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = env::var_os("FUZZPILOT_TEST_AFL_FUZZ").unwrap_or("afl-fuzz".into());
    let found = succeed(
        Command::new("sh")
            .args(["-c", r#"command -v "$0""#])
            .arg(name),
    );
    std::path::absolute(String::from_utf8(found.stdout).unwrap().trim_end()).unwrap()
});

/// A program of the AFL++ under test.
pub fn afl_tool(name: &str) -> PathBuf {
    match name {
        "afl-fuzz" => AFL_FUZZ.clone(),
        _ => AFL_FUZZ.with_file_name(name),
    }
}

/// Cargo builds it beside the test, as the `fuzzpilot-afl` dev-dependency.
pub fn library() -> PathBuf {
    env::current_exe()
        .unwrap()
        .with_file_name("libfuzzpilot.so")
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

/// A command that compiles `fixtures/<source>` to `program`.
pub fn compile(compiler: &Path, source: &str, program: &Path) -> Command {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/campaigns/fixtures");
    let mut command = Command::new(compiler);
    command.arg(fixtures.join(source)).arg("-o").arg(program);
    command
}

#[derive(Clone, Copy)]
pub enum Target {
    PersistentGates,
    /// Reads the file in its first argument, or stdin.
    ForkingGates,
    Records,
}

impl Target {
    /// Builds the target, once for all tests.
    pub fn path(self) -> &'static Path {
        static BUILT: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
        let (name, source, flags): (&str, &str, &[&str]) = match self {
            Self::PersistentGates => ("persistent-gates", "gates.c", &["-DPERSISTENT"]),
            Self::ForkingGates => ("forking-gates", "gates.c", &[]),
            Self::Records => ("records", "records.c", &[]),
        };
        BUILT[self as usize].get_or_init(|| {
            // A folder for each AFL++, so that suites for two of them can run at once.
            let afl = fuzzpilot_engine::hash::fnv1a(AFL_FUZZ.as_os_str().as_encoded_bytes());
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("campaigns-{afl:x}"));
            fs::create_dir_all(&folder).unwrap();
            // Renamed into place, as another test process may be running the old file.
            let draft = folder.join(format!("{name}.{}", std::process::id()));
            // Optimising would turn the gates' branches into conditional moves.
            succeed(
                compile(&afl_tool("afl-clang-fast"), source, &draft)
                    .arg("-O0")
                    .args(flags),
            );
            fs::rename(draft, folder.join(name)).unwrap();
            folder.join(name)
        })
    }
}
