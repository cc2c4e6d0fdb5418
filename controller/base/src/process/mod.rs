//! Process set-up: threads inside afl-fuzz, and children that leave nothing behind.
#![allow(unsafe_code)]

mod child;
mod excerpt;
mod mark;
mod program;
mod scratch;
mod thread;
mod watchdog;

pub use child::{Capture, Child};
pub use excerpt::Excerpt;
pub use mark::Mark;
pub use program::{Output, command, find_program, limit_stack, output, run, stack_limit};
pub use rustix::process::Signal;
pub use scratch::ScratchFolder;
pub use thread::{allow_every_core, spawn_without_signals};
use watchdog::Watchdog;
