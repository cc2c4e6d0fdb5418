//! Builds C programs once for all tests, and finds what cargo has built.

use crate::workspace::search_path;
use crate::{Workspace, quoted};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs, process};

/// A small target, instrumented for AFL++, whose source in `fixtures/` says what it does.
#[derive(Clone, Copy)]
pub enum Fixture {
    /// `target.c`, which has words to find and can be made to crash.
    Target,
    /// `letters.c` as a plain program, which can be made to crash or hang.
    Letters,
    /// `letters.c` as a persistent-mode harness.
    LettersHarness,
    /// `gates.c` in persistent mode.
    PersistentGates,
    /// `gates.c` as a plain program, which reads the file in its first argument, or stdin.
    ForkingGates,
    /// `records.c`, which checks lengths and checksums.
    Records,
}

impl Fixture {
    /// The C file.
    pub fn source(self) -> PathBuf {
        let name = match self {
            Self::Target => "target.c",
            Self::Letters | Self::LettersHarness => "letters.c",
            Self::PersistentGates | Self::ForkingGates => "gates.c",
            Self::Records => "records.c",
        };
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("fixtures")
            .join(name)
    }

    /// The program, which is built at the first call.
    pub fn path(self) -> PathBuf {
        let flags = match self {
            Self::Target | Self::Letters => "-g",
            Self::LettersHarness => "-g -DHARNESS -fsanitize=fuzzer",
            Self::PersistentGates => "-DPERSISTENT",
            Self::ForkingGates | Self::Records => "",
        };
        // Optimising would turn the branches into conditional moves.
        let source = quoted(self.source());
        build_once(&format!("afl-clang-fast -O0 {flags} {source}"))
    }
}

/// Runs a compiler's command line once for all tests, and returns the program.
///
/// The line has no `-o`, and its paths are absolute.
pub fn build_once(line: &str) -> PathBuf {
    static PROGRAMS: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let program = Arc::clone(PROGRAMS.lock().unwrap().entry(line.into()).or_default());
    program.get_or_init(|| build(line)).clone()
}

fn build(line: &str) -> PathBuf {
    // The search path counts, so that suites for two versions of AFL++ can run at once.
    let mut hasher = DefaultHasher::new();
    (line, search_path()).hash(&mut hasher);
    let folder = beside_test("fixtures").join(format!("{:016x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();
    // It is renamed into place, because another test program may be running the old file.
    let draft = folder.join(format!("draft-{}", process::id()));
    let program = folder.join("target");
    Workspace::new().compile(line, &draft);
    fs::rename(draft, &program).unwrap();
    program
}

/// A path beside the running test program, where cargo puts a dev-dependency's shared library.
pub fn beside_test(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

/// `libfuzzpilot.so`, for a crate that has `fuzzpilot-afl` as a dev-dependency.
pub fn library() -> PathBuf {
    beside_test("libfuzzpilot.so")
}
