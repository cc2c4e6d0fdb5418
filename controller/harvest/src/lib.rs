//! Inputs, words and passages that FuzzPilot takes from a target's source tree.

pub mod samples;
mod secrets;
mod tree;
mod vocabulary;

pub use tree::{Tree, TreeError, TreeFile};
pub use vocabulary::{Swaps, Vocabulary};
