//! From a C or C++ project to ranked bugs: builds it, gets harnesses for it, and fuzzes them.
//!
//! The project's code, and all that is linked with it, only ever runs in the `sandbox`.

mod api;
mod authoring;
mod baseline;
mod campaign;
mod cargo_fuzz;
mod corpus;
mod coverage;
mod export;
mod folder;
mod fuzzing;
mod generate;
mod harness;
mod misuse;
mod model;
mod names;
pub mod progress;
mod project;
mod report;
mod request;
mod sandbox;
mod schedule;
mod selection;
mod site;
mod step;
mod summary;

pub use project::Origin;
pub use request::{DEFAULT_SEARCH_TIME, Request, Selection};
pub use step::run;
pub use summary::{FILE_NAME, REPORT, Summary};
