//! Says what went wrong in a run of the target, and where.

mod abort;
mod blame;
mod cause;
mod frame;
pub(crate) mod gdb;
mod identity;
mod idioms;
mod lineage;
pub(crate) mod names;
mod printed;
mod replayer;
mod reproduction;
mod sanitizer;
mod signal;
mod source;
mod symbolizer;
mod thrown;

pub use cause::{Cause, Family, Site};
pub(crate) use frame::is_runtime_source;
pub use frame::{Frame, HARNESS_ENTRY, base_name};
pub use identity::{CALLED_BY, Identity, title};
pub use idioms::Idiom;
pub use lineage::{Record, predecessors};
pub(crate) use replayer::{Outcome, Replayer};
pub(crate) use reproduction::reproduction_command;
pub use source::Statement;
pub(crate) use symbolizer::Symbolizer;

use crate::exec::Detector;
use libcasr::execution_class::is_near_null;
use serde::{Deserialize, Serialize};

/// What went wrong in one run, as far as its detector told.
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
    /// The run's other leaks, and UBSan's warnings after a leak or after its own first.
    #[serde(skip)]
    pub later: Vec<Fault>,
    /// UBSan warned of something else earlier in the run, so halting there would hide this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub follows_warning: bool,
    /// The target still ran to its end, as after a leak or most of UBSan's warnings.
    #[serde(skip)]
    pub is_survived: bool,
}

impl Fault {
    /// The frames in the target's own code, from the innermost outwards.
    pub fn own_frames(&self) -> impl Iterator<Item = &Frame> {
        self.stack.iter().filter(|frame| frame.is_own)
    }

    /// This fault, and then the warnings that followed it in the same run.
    pub fn into_all(mut self) -> impl Iterator<Item = Self> {
        let later = std::mem::take(&mut self.later);
        [self].into_iter().chain(later)
    }

    /// After a wild jump, a sanitizer's stack lacks the function that made it.
    pub fn needs_gdb(&self) -> bool {
        self.stack.is_empty()
            || self.access == Some(Access::Execute) && self.detector != Detector::Signal
    }

    /// The function that allocated the overflowed memory or has it on its stack.
    /// Wrappers such as `xmalloc` are passed over.
    pub fn owner(&self) -> Option<&Frame> {
        let asks =
            |frame: &&Frame| frame.is_own && !frame.function.to_lowercase().contains("alloc");
        self.other_stacks.first()?.frames.iter().find(asks)
    }

    pub fn is_null_dereference(&self) -> bool {
        self.address.is_some_and(is_near_null) && !self.is_return_to_zeros()
            || self.kind == "null-pointer-use"
    }

    /// A call through a null pointer leaves its caller on the stack. An overflow leaves none.
    fn is_return_to_zeros(&self) -> bool {
        let is_jump = self.access == Some(Access::Execute);
        is_jump && self.stack.is_empty() && self.address.is_some_and(is_near_null)
    }

    /// Whether the kind is a signal's name, which says nothing of the mistake.
    pub fn is_signal(&self) -> bool {
        self.kind.bytes().all(|letter| letter.is_ascii_uppercase())
    }
}

/// What the faulting instruction tried to do with the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Read,
    Write,
    Execute,
}

/// A heap block, and where the faulting address lies in relation to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub size: u64,
    /// Of the faulting address, from the block's start.
    pub offset: i64,
}

/// A further stack in a sanitizer's report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherStack {
    /// Such as `freed by thread T0 here`.
    pub heading: String,
    pub frames: Vec<Frame>,
}
