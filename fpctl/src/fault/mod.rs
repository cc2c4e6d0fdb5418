//! Runs the target on one input, and says what went wrong and where.

mod cause;
mod execution;
mod frame;
mod gdb;
mod identity;
mod options;
mod process;
mod runner;
mod runtimes;
mod sanitizer;
mod scratch;
mod signal;
mod symbolizer;

pub use cause::{Cause, Family, Site};
pub use execution::{Ending, Executor, Limits};
pub use frame::{Frame, HARNESS_ENTRY, base_name};
pub use identity::{CALLED_BY, Identity, title};
pub use options::reproduction_settings;
pub use runner::{Outcome, Runner};
pub use runtimes::{sanitizer_name, sanitizers_in};
pub use symbolizer::Symbolizer;

use libcasr::execution_class::is_near_null;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    /// The sanitizer's name for it, a signal's name, `hang` or `out-of-memory`.
    pub kind: String,
    pub detector: Detector,
    /// The detector's own words, or the target's last. This is foreign text.
    pub message: String,
    pub access: Option<Access>,
    pub address: Option<u64>,
    /// The pointer was one that no memory can have, so the processor told no address.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_impossible_address: bool,
    /// Of the access, in bytes.
    pub size: Option<u64>,
    /// The heap block nearest to the address.
    pub block: Option<Block>,
    /// From the innermost frame outwards.
    pub stack: Vec<Frame>,
    /// Such as where the block was allocated and freed, or the other side of a race.
    pub other_stacks: Vec<OtherStack>,
    /// UBSan's warnings, after a leak or after its own first.
    #[serde(skip)]
    pub later: Vec<Fault>,
    /// It is a warning after the first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub follows_warning: bool,
    /// The target still ran to its end, as after a leak or most of UBSan's warnings.
    #[serde(skip)]
    pub is_survived: bool,
}

impl Fault {
    /// This and the later ones.
    pub fn into_all(mut self) -> impl Iterator<Item = Self> {
        let later = std::mem::take(&mut self.later);
        [self].into_iter().chain(later)
    }

    /// After a wild jump, a sanitizer's stack lacks the function that made it.
    pub fn needs_gdb(&self) -> bool {
        self.stack.is_empty()
            || self.access == Some(Access::Execute) && self.detector != Detector::Signal
    }

    /// Of overflowed memory: who allocated it, perhaps through an `xmalloc`, or has it on its stack.
    pub fn owner(&self) -> Option<&Frame> {
        let asks =
            |frame: &&Frame| frame.is_own && !frame.function.to_lowercase().contains("alloc");
        self.other_stacks.first()?.frames.iter().find(asks)
    }

    pub fn is_null_dereference(&self) -> bool {
        self.address.is_some_and(is_near_null) || self.kind == "null-pointer-use"
    }

    /// Whether the kind is a signal's name, which says nothing of the mistake.
    pub fn is_signal(&self) -> bool {
        self.kind.bytes().all(|letter| letter.is_ascii_uppercase())
    }
}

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
    /// The one that the campaign counts as a crash.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Read,
    Write,
    Execute,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub size: u64,
    /// Of the faulting address, from the block's start.
    pub offset: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherStack {
    /// Such as `freed by thread T0 here`.
    pub heading: String,
    pub frames: Vec<Frame>,
}
