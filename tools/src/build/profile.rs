//! The build profiles: how each compiles, and the marks that this leaves in a program.

use memchr::memmem;

/// The section in which clang puts a profile's note.
const RECORDED_OPTIONS: &str = ".GCC.command.line";

/// A kind of instrumentation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Profile {
    Afl,
    AsanUbsan,
    Cmplog,
    Libfuzzer,
    Coverage,
}

impl Profile {
    pub const ALL: [Self; 5] = [
        Self::Afl,
        Self::AsanUbsan,
        Self::Cmplog,
        Self::Libfuzzer,
        Self::Coverage,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Afl => "afl",
            Self::AsanUbsan => "asan-ubsan",
            Self::Cmplog => "cmplog",
            Self::Libfuzzer => "libfuzzer",
            Self::Coverage => "coverage",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Afl => "The target for AFL++",
            Self::AsanUbsan => "For AFL++, with AddressSanitizer and UndefinedBehaviorSanitizer",
            Self::Cmplog => "For afl-fuzz -c, which solves comparisons",
            Self::Libfuzzer => "For libFuzzer, with AddressSanitizer",
            Self::Coverage => "For reports by llvm-cov",
        }
    }

    /// The C compiler. That for C++ has `++` after this name.
    pub fn compiler(self) -> &'static str {
        match self {
            Self::Afl | Self::AsanUbsan | Self::Cmplog => "afl-clang-fast",
            Self::Libfuzzer | Self::Coverage => "clang",
        }
    }

    /// A script that stands in for `compiler`. Many makefiles override `CFLAGS`, but not this.
    pub fn wrapper(self, compiler: &str) -> String {
        let (variables, flags) = match self {
            Self::Afl => ("", ""),
            // `AFL_USE_UBSAN` makes each check a bare trap, which names neither check nor line.
            // Later versions of AFL++ do so for the flag too, unless told to be verbose.
            Self::AsanUbsan => (
                "AFL_USE_ASAN=1 AFL_UBSAN_VERBOSE=1",
                "-fsanitize=undefined -fno-sanitize-recover=all",
            ),
            Self::Cmplog => ("AFL_LLVM_CMPLOG=1", ""),
            Self::Libfuzzer => ("", "-O1 -fsanitize=fuzzer-no-link,address"),
            Self::Coverage => ("", "-fprofile-instr-generate -fcoverage-mapping"),
        };
        // AFL++'s compilers define this too, and all profiles should build the same code.
        let common = "-g -Qunused-arguments -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION=1";
        // Record a note of our own, since AFL++'s real options contain the text by which afl-fuzz
        // recognises a persistent target.
        let note = format!("-Xclang -record-command-line -Xclang {}", self.note());
        format!(
            "#!/bin/sh\nAFL_QUIET=1 {variables} exec {compiler} {common} {note} {flags} \"$@\"\n"
        )
    }

    /// What the compiler leaves in each object that it makes for this profile.
    fn note(self) -> String {
        format!("fpctl-profile-{}", self.name())
    }

    /// Whether a program has both instrumented code and the runtime that serves it.
    pub fn is_in_program(self, program: &[u8]) -> bool {
        let [guards, afl] = ["__sancov_guards", "__AFL_SHM_ID"];
        // AFL++'s runtime always holds cmplog's hooks, and ASan's holds UBSan's, so for
        // those two the evidence is the compiler's own note.
        let note = self.note();
        let marks: &[&str] = match self {
            Self::Afl => &[guards, afl],
            Self::AsanUbsan => &[guards, afl, "__asan_init", &note],
            Self::Cmplog => &[guards, afl, &note],
            Self::Libfuzzer => &["__sancov_cntrs", "__asan_init", "LLVMFuzzerInitialize"],
            Self::Coverage => &["__llvm_prf_cnts", "__llvm_covmap"],
        };
        marks.iter().all(|mark| contains(program, mark))
    }
}

/// Whether an object or a library came through a wrapper.
pub fn is_from_wrapper(file: &[u8]) -> bool {
    contains(file, RECORDED_OPTIONS)
}

fn contains(file: &[u8], mark: &str) -> bool {
    memmem::find(file, mark.as_bytes()).is_some()
}
