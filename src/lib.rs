//! FuzzPilot's mutation engine.

pub mod blob;
pub mod rng;
