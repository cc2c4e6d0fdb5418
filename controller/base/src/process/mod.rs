//! Process set-up: threads inside afl-fuzz, and children that leave nothing behind.
#![allow(unsafe_code)]

mod child;
mod excerpt;
mod mark;
mod program;
mod thread;

pub use child::{Capture, Child};
pub use excerpt::Excerpt;
pub use mark::Mark;
pub use program::{Output, command, find_program, output, run};
pub use rustix::process::Signal;
pub use thread::{allow_every_core, spawn_without_signals};
