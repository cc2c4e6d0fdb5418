//! A frame of a stack, and whether its code is the target's or a runtime's.

use libcasr::constants::{
    STACK_FRAME_FUNCTION_IGNORE_REGEXES_CPP as CPP_NAMES,
    STACK_FRAME_FUNCTION_IGNORE_REGEXES_RUST as RUST_NAMES,
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::LazyLock;

/// Where a harness of the libFuzzer kind begins.
pub const HARNESS_ENTRY: &str = "LLVMFuzzerTestOneInput";

const RUNTIME_LIBRARIES: [&str; 19] = [
    "ld",
    "libasan",
    "libc",
    "libc++",
    "libc++abi",
    "libclang_rt",
    "libdislocator",
    "libdl",
    "libgcc_s",
    "libhwasan",
    "liblsan",
    "libm",
    "libpthread",
    "librt",
    "libstdc++",
    "libtsan",
    "libubsan",
    "libunwind",
    "linux",
];
/// libcasr's list has any folder named `gcc` or `clang`, which would hide such builds whole.
const RUNTIME_SOURCES: [&str; 9] = [
    "/usr/include/",
    "/include/c++/",
    "/lib/clang/",
    "/compiler-rt/lib/",
    "/libsanitizer/",
    "/sysdeps/",
    "/rustc/",
    "aflpp_driver.",
    "afl-compiler-rt.",
];
/// Whole words only: libcasr matches starts, which would hide a target's `free_node`.
static RUNTIME_NAMES: LazyLock<Regex> = LazyLock::new(|| {
    let reserved = ["^_[^Z].*", "^(std|core)::"];
    let names = [CPP_NAMES, RUST_NAMES, &reserved].concat().join("|");
    Regex::new(&format!(r"(?:{names})(?-u:\b)")).expect("the patterns are valid")
});

/// One call in a stack. A part that is unknown is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Where the function begins.
    pub function_line: u32,
    pub module: String,
    pub offset: u64,
    pub is_own: bool,
}

impl Frame {
    pub fn has_source(&self) -> bool {
        self.line > 0 || self.function_line > 0
    }

    /// The function, or else the address in its module.
    pub fn name(&self) -> String {
        match self.function.as_str() {
            "" => format!("{}+{:#x}", base_name(&self.module), self.offset),
            function => function.to_owned(),
        }
    }

    /// Names decide only where there is no source, as a target may have its own `logger`.
    pub(super) fn is_of_runtime(&self) -> bool {
        let library = base_name(&self.module);
        let stem = library.split(['.', '-']).next().unwrap_or_default();
        library.contains(".so") && RUNTIME_LIBRARIES.contains(&stem)
            || RUNTIME_SOURCES.iter().any(|part| self.file.contains(part))
            || !self.has_source() && RUNTIME_NAMES.is_match(&self.function)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let function = Some(self.function.as_str()).filter(|name| !name.is_empty());
        write!(f, "{} ", function.unwrap_or("??"))?;
        match (self.line, self.column) {
            (0, _) if self.has_source() => write!(f, "{}", self.file),
            (0, _) => write!(f, "({}+{:#x})", base_name(&self.module), self.offset),
            (line, 0) => write!(f, "{}:{line}", self.file),
            (line, column) => write!(f, "{}:{line}:{column}", self.file),
        }
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Clears `is_own` for the driver that calls the harness, and for a sanitizer's helpers on top.
pub(super) fn mark_runtime_by_position(stack: &mut [Frame]) {
    let entry = (stack.iter()).position(|frame| frame.function == HARNESS_ENTRY);
    let driver = entry.map_or(stack.len(), |entry| entry + 1);
    // A sanitizer's helpers, such as `printf_common`, have ordinary names.
    let mut top = stack.iter().take(3).take_while(|frame| !frame.has_source());
    let helpers = top.position(|frame| !frame.is_own).unwrap_or(0);
    let has_sources = stack.iter().any(|frame| frame.is_own && frame.has_source());
    for (index, frame) in stack.iter_mut().enumerate() {
        frame.is_own &= index < driver && !(has_sources && index < helpers);
    }
}
