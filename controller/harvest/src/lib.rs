//! Inputs, words and passages that FuzzPilot takes from a target's source tree.

mod docs;
pub mod samples;
mod secrets;
mod tree;
mod vocabulary;

pub use docs::{Passage, relevant_passages};
pub use tree::{Tree, TreeError, TreeFile};
pub use vocabulary::{Swaps, Vocabulary};
