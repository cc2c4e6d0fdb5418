//! The fuzzers that campaigns run on.
//!
//! afl-fuzz's command line describes an instance of any engine. For the others it goes to `fpctl
//! instance`, which runs that engine and leaves the folder that afl-fuzz would have left.

pub mod afl;
pub mod binary;
mod equipment;
pub(crate) mod requirements;
