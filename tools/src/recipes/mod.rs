//! Looks at recipes and packs, and converts them, with no fuzzer.

mod changes;
pub mod check;
pub mod dictionaries;
pub mod export;
mod files;
pub mod import;
pub mod preview;
pub mod sample;

pub use files::{load, save};
