//! Recipes from a format's grammar or specification, or from its samples.

mod error;

pub use error::ImportError;
