//! FuzzPilot's control plane: everything slow that happens beside the fuzzer.
//!
//! A [`session::Session`] serves AFL++'s main thread. It reports to the control thread through
//! `link`, and gets recipes back through the arena.

pub mod campaign;
pub mod command_line;
pub mod config;
mod control;
mod coverage;
mod learning;
mod link;
mod live;
pub mod mining;
pub mod notices;
mod observer;
pub mod plateau;
mod process;
mod queue;
pub mod record;
pub mod session;
pub mod stats;
mod store;
