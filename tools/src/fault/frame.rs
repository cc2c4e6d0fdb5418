//! A frame of a stack, and whether its code is the target's or a runtime's.

use super::names::pattern;
use super::{Idiom, Site, Statement};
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

static RUNTIME_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(lib(c|c\+\+|c\+\+abi|dislocator|dl|gcc_s|m|pthread|rt|stdc\+\+|unwind|(a|hwa|l|t|ub)san)",
        r"(-[0-9.]+)?|libclang_rt\..*|libstd-[0-9a-f]{16}|ld(-(linux|musl|[0-9]).*)?|linux-(vdso|gate))\.so",
    ))
});
/// Each is more than a folder's name, as a project may have its own `sysdeps`, `rustc` or `gcc`.
static RUNTIME_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|/sysroot)/usr/include/|/include/c\+\+/(v1|[0-9.]+)/|/lib(64)?/clang/[0-9.]+/include/",
        r"|/lib(64)?/gcc/[^/]+/[0-9.]+/include/",
        r"|/(compiler-rt/lib|libsanitizer)/([a-z]*san|sanitizer_common|interception|fuzzer|builtins|profile)/",
        r"|\.\./sysdeps/(unix|posix|nptl|pthread|generic|x86|x86_64|i386|aarch64|ieee754)/",
        r"|^/rustc/[0-9a-f]{40}/|^/rust/deps/|/lib/rustlib/src/rust/library/|^/usr/src/rustc-[0-9.]+/",
        r"|/(afl|libfuzzer-sys|honggfuzz)-[0-9]+\.[0-9]+\.[0-9]+/(src/lib\.rs$|libfuzzer/)",
        r"|(^|/)(aflpp_driver|afl-compiler-rt)\.[a-z.]+$",
    ))
});
/// These call the program's own panic hook or terminate handler, which did not cause the failure.
const HOOK_CALLERS: [&str; 3] = [
    "panic_with_hook",
    "std::terminate()",
    "__cxxabiv1::__terminate",
];
/// Whole words only: libcasr matches starts, which would hide a target's `free_node`.
static RUNTIME_NAMES: LazyLock<Regex> = LazyLock::new(|| {
    let reserved = ["^_[^Z].*", "^<?(std|core|alloc)::"];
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
    /// Only for the target's own code, and only if its source is at hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement: Option<Statement>,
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

    /// The name alone, as a [`Site`](super::Site) has it.
    pub fn plain_name(&self) -> String {
        Site::of(self).function
    }

    pub(super) fn has(&self, idiom: &Idiom) -> bool {
        (self.statement.as_ref()).is_some_and(|statement| statement.idioms.contains(idiom))
    }

    /// How many lines into its function this is.
    pub(super) fn position(&self) -> Option<u32> {
        let lines = (self.line.checked_sub(self.function_line)).filter(|_| self.line > 0);
        (self.statement.as_ref().map(|statement| statement.position)).or(lines)
    }

    /// Names decide only where there is no source, as a target may have its own `logger`.
    pub(super) fn is_of_runtime(&self) -> bool {
        RUNTIME_LIBRARY.is_match(base_name(&self.module))
            || is_runtime_source(&self.file)
            || !self.has_source() && RUNTIME_NAMES.is_match(&self.function)
            || self.function == "__clang_call_terminate"
    }
}

/// Whether the file belongs to a standard library, a sanitizer or a fuzzer's driver.
pub fn is_runtime_source(file: &str) -> bool {
    // clang reaches the system's headers by a way such as `/usr/bin/../lib/gcc/../../include`.
    let direct = || {
        let mut parts = Vec::new();
        for part in file.split('/') {
            match part {
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        parts.join("/")
    };
    RUNTIME_SOURCE.is_match(file) || file.contains("/../") && RUNTIME_SOURCE.is_match(&direct())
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

/// Clears `is_own` for the driver that calls the harness, and for hooks and a sanitizer's helpers on top.
pub(super) fn mark_runtime_by_position(stack: &mut [Frame]) {
    let entry = (stack.iter()).position(|frame| frame.function == HARNESS_ENTRY);
    let driver = entry.map_or(stack.len(), |entry| entry + 1);
    // A sanitizer's helpers, such as `printf_common`, have ordinary names.
    let mut top = stack.iter().take(3).take_while(|frame| !frame.has_source());
    let helpers = top.position(|frame| !frame.is_own).unwrap_or(0);
    let has_sources = stack.iter().any(|frame| frame.is_own && frame.has_source());
    let calls_hook = |frame: &Frame| {
        !frame.is_own
            && HOOK_CALLERS
                .iter()
                .any(|name| frame.function.contains(name))
    };
    let hooks = stack.iter().position(calls_hook).unwrap_or(0);
    for (index, frame) in stack.iter_mut().enumerate() {
        frame.is_own &= (hooks..driver).contains(&index) && !(has_sources && index < helpers);
    }
}
