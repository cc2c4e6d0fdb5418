//! FuzzPilot's mutation engine.
//!
//! A [`recipe::Recipe`] is data. Recipes compile to a flat [`playbook`], which travels through the
//! [`arena`] to a [`mutator::Mutator`]. Once built, a mutator never allocates, locks or does I/O.

pub mod arena;
pub mod blob;
pub mod boundary;
pub mod crash_kinds;
pub mod dictionary;
pub mod grammar;
pub mod harm;
pub mod hash;
pub mod layout;
pub mod lexer;
mod mutations;
pub mod mutator;
mod names;
pub mod operators;
pub mod packs;
pub mod playbook;
pub mod portfolio;
pub mod probe;
pub mod recipe;
pub mod rng;
pub mod scheduler;
mod seen;
mod span;
mod statements;
pub mod unseen;

/// The largest input and output, which is also AFL++'s `MAX_FILE`.
pub const MAX_INPUT: usize = 1 << 20;

/// Lets serde leave out the fields that have their default value.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
