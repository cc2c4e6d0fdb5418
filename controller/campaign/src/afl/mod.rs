//! What AFL++ reads and writes: its command line, its output folder and the files in it.

pub mod abort;
pub mod bitmap;
pub mod command;
pub mod faults;
pub mod folder;
pub mod inputs;
pub mod leftovers;
pub mod queue;
pub mod setup;
pub mod stats;
