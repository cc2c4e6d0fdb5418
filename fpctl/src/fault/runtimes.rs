//! Which sanitizers a program is built with.

use super::Detector::{self, Asan, Lsan, Msan, Tsan, Ubsan};
use memchr::memmem;

/// Each with its name in `-fsanitize=`, and a symbol of its runtime. ASan finds leaks too.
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
