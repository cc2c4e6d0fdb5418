//! A campaign's config and folder: AFL++'s files, FuzzPilot's record, and the target.

pub mod afl;
pub mod blockers;
pub mod built;
pub mod config;
pub mod credit;
pub mod discovery;
pub mod effect;
pub mod engine;
pub mod overview;
pub mod plateau;
pub mod record;
pub mod seeds;
pub mod target;
