//! The engine through its public interface.

mod arena;
mod bandit;
#[path = "../../benches/support/fitting.rs"]
mod fitting;
mod fragments;
mod grammars;
mod hard_inputs;
mod operators;
mod packs;
mod portfolio;
mod ranges;
mod recipes;
mod selection;
mod support;
