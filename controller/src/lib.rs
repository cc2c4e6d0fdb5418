//! The control plane: everything slow that happens beside the fuzzer.

pub mod command_line;
pub mod config;
pub mod plateau;
pub mod record;
pub mod stats;
pub mod mining;
