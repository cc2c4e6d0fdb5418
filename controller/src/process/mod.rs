//! Process set-up: threads inside afl-fuzz, and children that leave nothing behind.
#![allow(unsafe_code)]

mod supervised;
mod thread;

pub use supervised::{Supervised, kill_marked};
pub(crate) use thread::{allow_every_core, spawn_without_signals};
