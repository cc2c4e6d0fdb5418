//! The build profiles: how each compiles, and the marks that this leaves in a program.

use super::macros;
use memchr::memmem;

/// The section in which clang puts a profile's note.
const RECORDED_OPTIONS: &str = ".GCC.command.line";
/// The section in which code that is instrumented for AFL++ numbers its edges.
const GUARDS: &str = "__sancov_guards";
/// The start of a file of LLVM bitcode.
pub const BITCODE: &[u8] = b"BC\xc0\xde";

/// A kind of instrumentation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Profile {
    Afl,
    AsanUbsan,
    Cmplog,
    Libfuzzer,
    Coverage,
    Msan,
    Lto,
    Asan,
}

impl Profile {
    pub const ALL: [Self; 8] = [
        Self::Afl,
        Self::AsanUbsan,
        Self::Cmplog,
        Self::Libfuzzer,
        Self::Coverage,
        Self::Msan,
        Self::Lto,
        Self::Asan,
    ];

    /// MSan gives false reports unless it also covers every library, LTO needs lld, and ASan
    /// alone finds less than it does with UBSan. So these three are built only on request.
    pub fn is_default(self) -> bool {
        !matches!(self, Self::Msan | Self::Lto | Self::Asan)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Afl => "afl",
            Self::AsanUbsan => "asan-ubsan",
            Self::Cmplog => "cmplog",
            Self::Libfuzzer => "libfuzzer",
            Self::Coverage => "coverage",
            Self::Msan => "msan",
            Self::Lto => "lto",
            Self::Asan => "asan",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Afl => "The target for AFL++",
            Self::AsanUbsan => "For AFL++, with AddressSanitizer and UndefinedBehaviorSanitizer",
            Self::Cmplog => "For afl-fuzz -c, which solves comparisons",
            Self::Libfuzzer => "For libFuzzer, with AddressSanitizer",
            Self::Coverage => "For reports by llvm-cov",
            Self::Msan => "For AFL++, with MemorySanitizer; built only on request",
            Self::Lto => "The target for AFL++, by afl-clang-lto; built only on request",
            Self::Asan => "For AFL++, with AddressSanitizer alone; built only on request",
        }
    }

    /// The C compiler. That for C++ has `++` after this name.
    pub fn compiler(self) -> &'static str {
        match self {
            Self::Afl | Self::Asan | Self::AsanUbsan | Self::Cmplog | Self::Msan => {
                "afl-clang-fast"
            }
            Self::Lto => "afl-clang-lto",
            Self::Libfuzzer | Self::Coverage => "clang",
        }
    }

    /// Variables that name the other tools of a build, where the usual ones will not do.
    pub fn tools(self) -> &'static [(&'static str, &'static str)] {
        match self {
            // Its objects are LLVM bitcode.
            Self::Lto => &[("AR", "llvm-ar"), ("RANLIB", "llvm-ranlib")],
            _ => &[],
        }
    }

    /// A script that stands in for `compiler`. Many makefiles override `CFLAGS`, but not this.
    pub fn wrapper(self, compiler: &str) -> String {
        let (variables, flags) = match self {
            Self::Afl | Self::Lto => ("", ""),
            // `AFL_USE_UBSAN` makes each check a bare trap, which names neither check nor line.
            // Later versions of AFL++ do so for the flag too, unless told to be verbose.
            Self::AsanUbsan => (
                "AFL_USE_ASAN=1 AFL_UBSAN_VERBOSE=1",
                "-fsanitize=undefined -fno-sanitize-recover=all",
            ),
            Self::Asan => ("AFL_USE_ASAN=1", ""),
            Self::Cmplog => ("AFL_LLVM_CMPLOG=1", ""),
            Self::Libfuzzer => ("", "-O1 -fsanitize=fuzzer-no-link,address"),
            Self::Coverage => ("", "-fprofile-instr-generate -fcoverage-mapping"),
            Self::Msan => ("AFL_USE_MSAN=1", "-fsanitize-memory-track-origins"),
        };
        let macros = match self {
            Self::Coverage => macros::flags(),
            _ => String::new(),
        };
        // AFL++'s compilers define this too, and all profiles should build the same code.
        let common = "-g -Qunused-arguments -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION=1";
        // Record a note of our own, since AFL++'s real options contain the text by which afl-fuzz
        // recognises a persistent target.
        let note = format!("-Xclang -record-command-line -Xclang {}", self.note());
        format!(
            "#!/bin/sh\nAFL_QUIET=1 {variables} exec {compiler} {common} {note} {flags} {macros} \"$@\"\n"
        )
    }

    /// What the compiler leaves in each object that it makes for this profile.
    fn note(self) -> String {
        format!("fpctl-profile-{}", self.name())
    }

    /// Whether a program has both instrumented code and the runtime that serves it.
    pub fn is_in_program(self, program: &[u8]) -> bool {
        let [guards, afl] = [GUARDS, "__AFL_SHM_ID"];
        // AFL++'s runtime always holds cmplog's hooks, and ASan's holds UBSan's, so for
        // those two the evidence is the compiler's own note.
        let note = self.note();
        let marks: &[&str] = match self {
            Self::Afl => &[guards, afl],
            Self::Asan | Self::AsanUbsan => &[guards, afl, "__asan_init", &note],
            Self::Cmplog => &[guards, afl, &note],
            Self::Libfuzzer => &["__sancov_cntrs", "__asan_init", "LLVMFuzzerInitialize"],
            Self::Coverage => &["__llvm_prf_cnts", "__llvm_covmap"],
            Self::Msan => &[guards, afl, "__msan_init", &note],
            Self::Lto => &[afl, &note],
        };
        marks.iter().all(|mark| contains(program, mark))
    }
}

/// Whether an object or a library came through a wrapper, or has the same instrumentation.
pub fn is_instrumented(file: &[u8], profile: Profile) -> bool {
    contains(file, RECORDED_OPTIONS)
        // Another compiler, such as rustc, can add the guards, which are all that this profile needs.
        || profile == Profile::Afl && contains(file, GUARDS)
        // Bitcode is instrumented when it is linked, whoever compiled it.
        || profile == Profile::Lto && memmem::find(file, BITCODE).is_some()
}

/// Whether a program that AFL++ has built is a libFuzzer-style harness.
pub fn is_harness(program: &[u8]) -> bool {
    contains(program, "LLVMFuzzerRunDriver")
}

fn contains(file: &[u8], mark: &str) -> bool {
    memmem::find(file, mark.as_bytes()).is_some()
}
