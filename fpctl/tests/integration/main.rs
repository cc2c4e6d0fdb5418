//! `fpctl`, run as a user runs it, with a module for each command or group of commands.

mod alerts;
mod batches;
mod cmin;
mod commits;
mod compare;
mod cover;
mod dashboard;
mod engines;
mod last_release;
mod launch;
mod planning;
mod preparing;
mod recipe;
// The example uses this too. It needs the controller, which the support crate must not.
mod gate;
mod identity;
#[path = "../../examples/week/record.rs"]
mod record;
mod replay;
mod reports;
mod resume;
mod run;
mod sanitize;
mod support;
mod triage;
mod writeup;
