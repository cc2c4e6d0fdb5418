//! Planning: works out why coverage stalls, proposes recipes, and keeps those that pay.
//!
//! The control thread runs the [`Planner`], which hands each round to a worker. There the
//! [`Agents`] read the [`Board`] and make proposals, and [`crate::trials`] judges them.

mod agents;
mod board;
mod examples;
mod expiry;
mod ledger;
mod planner;
pub mod promoted;
mod prompt;
mod proposal;
mod roles;
mod roster;
pub mod rules;
mod schedule;
#[cfg(test)]
mod tests;
mod worker;

pub use agents::Agents;
pub use board::{Board, Sample};
pub(crate) use planner::Planner;
pub use proposal::{Proposal, outline, pin_to_content};
