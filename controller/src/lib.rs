//! FuzzPilot's control plane: everything slow that happens beside the fuzzer.
//!
//! A [`session::Session`] serves AFL++'s main thread. It reports to the control thread through
//! `link`, and gets recipes back through the arena.

pub mod abort;
pub mod campaign;
pub mod command_line;
pub mod config;
mod control;
pub mod coverage;
pub mod discovery;
mod duties;
pub mod ghidra;
mod imports;
pub mod inbox;
mod learning;
mod link;
mod live;
pub mod mining;
pub mod model;
pub mod notices;
mod observer;
pub mod planning;
pub mod plateau;
pub mod process;
pub mod queue;
pub mod record;
pub mod report;
pub mod session;
pub mod setup;
pub mod source;
pub mod stats;
pub mod statsd;
mod store;
pub mod summary;
pub mod trials;
