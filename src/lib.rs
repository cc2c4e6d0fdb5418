//! FuzzPilot's mutation engine.
//!
//! A [`recipe::Recipe`] is data. Recipes compile to a flat [`playbook`], which travels through the
//! [`arena`] to a [`mutator::Mutator`]. Once built, a mutator never allocates, locks or does I/O.

pub mod arena;
pub mod blob;
pub mod dictionary;
pub mod grammar;
pub mod hash;
pub mod layout;
pub mod lexer;
pub mod mutator;
pub mod operators;
pub mod packs;
pub mod playbook;
pub mod portfolio;
pub mod recipe;
pub mod rng;
pub mod scheduler;

/// The largest input and output, which is also AFL++'s `MAX_FILE`.
pub const MAX_INPUT: usize = 1 << 20;
