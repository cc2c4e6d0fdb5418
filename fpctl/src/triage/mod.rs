//! `fpctl triage`: from crashing inputs to ranked bugs.

mod command;
mod entry;
mod examination;
mod findings;
mod groups;
mod influence;
pub mod inputs;
mod journal;
mod minimise;
mod origin;
mod overruns;
mod progress;
mod rank;
mod replay;
mod request;
mod store;
pub mod summary;
mod symptom;
mod target;
mod tmin;

pub use command::Arguments;
pub use findings::{Bug, FILE_NAME, Finder, Findings, Influence, Rank, Reliability, Severity};
pub use request::Request;
pub use store::{MARK, default_output, own_files};
