//! `fpctl run`, `doctor`, `lib` and `completions`, with the real afl-fuzz.

mod campaigns;
mod doctor;
mod dry_run;
mod endings;
mod library;
mod refusals;
mod triage;
