//! The exit codes beyond success, failure and clap's 2 for wrong usage.

pub const CRASHES_FOUND: u8 = 3;
pub const INTERRUPTED: u8 = 130;
