//! From crashing inputs to ranked bugs.

mod advice;
mod builds;
pub(crate) mod census;
mod entry;
mod examination;
mod findings;
mod groups;
mod harness;
mod influence;
pub(crate) mod inputs;
mod journal;
mod minimise;
mod origin;
mod overruns;
mod rank;
mod replay;
mod review;
mod saved;
mod secrecy;
mod step;
mod store;
mod symptom;
mod target;
mod tmin;
mod writeup;

pub use findings::{Bug, FILE_NAME, Finder, Findings, Influence, Rank, Reliability, Severity};
pub use review::{
    Bisection, Build, Comparison, Details, InProgram, Listed, Passage, ProgramResult, Review,
    Unconfirmed, note_bisections, run,
};
pub use saved::SavedFaults;
pub use step::{DEFAULT_RUNS, Request};
pub(crate) use store::{default_output, own_files};
