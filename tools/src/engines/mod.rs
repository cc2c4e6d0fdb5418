//! The fuzzers that campaigns run on.

pub mod afl;
