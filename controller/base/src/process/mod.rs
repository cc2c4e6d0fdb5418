//! Process set-up: threads inside afl-fuzz, and children that leave nothing behind.
#![allow(unsafe_code)]

mod program;
mod supervised;
mod thread;

pub use program::{command, find_program};
pub use supervised::{Supervised, kill_marked};
pub use thread::{allow_every_core, spawn_without_signals};
