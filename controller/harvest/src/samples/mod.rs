//! Finds inputs in a source tree, and lets execution decide which are kept.
//!
//! The `catalog` groups the files into kinds, and picks the kind that has paid best. `extract`
//! takes blocks out of its next file. A `document` turns those into small inputs, which it
//! completes from its `scope`, and skips what `novelty` has seen. `donors` keeps the best.

mod catalog;
mod dictionaries;
mod document;
mod donors;
mod extract;
mod format;
mod harvester;
mod key_set;
mod novelty;
mod scope;
mod statements;
#[cfg(test)]
mod tests;
mod thinning;

pub use catalog::KindReport;
pub use dictionaries::dictionaries;
pub use format::Clues;
pub use harvester::{Harvester, Progress};
