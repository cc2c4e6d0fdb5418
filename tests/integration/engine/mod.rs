//! The engine through its public interface.

mod arena;
mod bandit;
mod finds;
mod fragments;
mod grammars;
mod hard_inputs;
mod harm;
mod mutators;
mod names;
mod operators;
mod packs;
mod portfolio;
mod ranges;
mod recipes;
mod selection;
mod stress;
