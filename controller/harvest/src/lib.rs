//! Inputs, words and passages that FuzzPilot takes from a target's source tree.

mod secrets;
mod tree;

pub use tree::{Tree, TreeError, TreeFile};
