//! The library behind fpctl.
//!
//! Each job is a step of one shape, `fn run(&Request, &Context) -> Result<Outcome>`. A step prints
//! nothing and changes nothing in its process, so a caller may run several at once. An error names
//! its cause and the fix, and a step that is cancelled before it has a result fails.

pub mod alerts;
pub mod analyze;
pub mod build;
mod cache;
pub mod commits;
pub mod compare;
pub mod condition;
mod context;
pub mod corpus;
pub mod cover;
pub mod doctor;
pub mod engines;
pub mod exec;
pub mod fault;
pub mod fleet;
pub mod init;
pub mod instance;
pub mod library;
pub mod lock;
pub mod paths;
pub mod pipeline;
pub mod plan;
pub mod project;
pub mod recipes;
pub mod render;
pub mod replay;
pub mod report;
pub mod sanitize;
pub mod settings;
pub mod slurm;
pub mod status;
pub mod stop;
mod subject;
pub mod triage;
pub mod trial;

pub use context::{Context, Event, Fuzzing};
