//! `fpctl run`, `doctor`, `lib` and `completions`, with the real afl-fuzz.

mod campaigns;
mod doctor;
mod dry_run;
mod endings;
mod library;
#[path = "../../../tests/campaigns/support/model_server.rs"]
mod model_server;
mod processes;
mod refusals;
#[path = "../support/mod.rs"]
mod support;
mod triage;
