//! What a target's binary and source reveal about its input.

pub mod ghidra;
pub mod mining;
pub mod source;
