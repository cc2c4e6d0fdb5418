//! Planning: works out why coverage stalls, proposes recipes, and keeps those that pay.
//!
//! The control thread runs the [`Planner`], which hands each round to a worker. There the
//! [`Agents`] read the [`Board`] and make proposals, and [`crate::trials`] judges them.

mod agents;
pub mod blockers;
mod board;
pub mod memory;
mod planner;
pub mod promoted;
mod prompt;
mod proposal;
mod roles;
mod roster;
pub mod rules;
mod schedule;
mod tenure;
#[cfg(test)]
mod tests;
mod worker;

pub use agents::{Agents, Decision, Source};
pub use board::{Board, Sample};
pub use memory::{Memo, MemoKind};
pub(crate) use planner::Planner;
pub use proposal::{Proposal, outline, pin_to_content};
