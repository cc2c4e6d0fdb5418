//! What can notice a fault, and which of the sanitizers a program is built with.

use Detector::{Asan, Lsan, Msan, Tsan, Ubsan};
use memchr::memmem;
use serde::{Deserialize, Serialize};

/// What noticed a fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Detector {
    Asan,
    Ubsan,
    Msan,
    Tsan,
    Lsan,
    Libfuzzer,
    /// A signal with no sanitizer's report.
    #[default]
    Signal,
    /// Our limit of time or memory.
    Limit,
    /// The exit code that `AFL_CRASH_EXITCODE` makes a crash.
    ExitCode,
}

impl Detector {
    pub fn words(self) -> &'static str {
        match self {
            Self::Asan => "AddressSanitizer",
            Self::Ubsan => "UndefinedBehaviorSanitizer",
            Self::Msan => "MemorySanitizer",
            Self::Tsan => "ThreadSanitizer",
            Self::Lsan => "LeakSanitizer",
            Self::Libfuzzer => "libFuzzer",
            Self::Signal => "a fatal signal",
            Self::Limit => "a limit of time or memory",
            Self::ExitCode => "an exit code",
        }
    }
}

/// Each sanitizer, with its name in `-fsanitize=`, and a symbol of its runtime. ASan finds leaks too.
const SANITIZERS: [(Detector, &str, &str); 6] = [
    (Asan, "address", "__asan_init"),
    (Lsan, "address", "__asan_init"),
    (Lsan, "leak", "__lsan_init"),
    (Msan, "memory", "__msan_init"),
    (Tsan, "thread", "__tsan_init"),
    (Ubsan, "undefined", "__ubsan_handle"),
];

/// `program` is the content of its file.
pub fn sanitizers_in(program: &[u8]) -> Vec<Detector> {
    let found =
        (SANITIZERS.iter()).filter(|(.., mark)| memmem::find(program, mark.as_bytes()).is_some());
    found.map(|&(detector, ..)| detector).collect()
}

/// What follows `-fsanitize=`. `None` if the detector is no sanitizer.
pub fn sanitizer_name(detector: Detector) -> Option<&'static str> {
    let entry = SANITIZERS.iter().find(|(one, ..)| *one == detector);
    entry.map(|&(_, name, _)| name)
}
