//! What FuzzPilot runs inside afl-fuzz: the hooks' logic, learning, planning, the model and trials.
//!
//! A [`session::Session`] serves AFL++'s main thread. It reports to the control thread through
//! `link`, and gets recipes back through the arena.

mod arena_file;
mod batches;
pub mod campaign;
mod control;
mod coverage;
mod error_paths;
mod heap;
pub mod inbox;
mod learning;
mod link;
mod live;
pub mod model;
pub mod mutator_list;
mod notices;
mod observer;
mod periodic_tasks;
pub mod planning;
pub mod report;
pub mod session;
pub mod solver;
mod source_tree;
pub mod starter_kit;
pub mod statsd;
mod store;
pub mod trials;
