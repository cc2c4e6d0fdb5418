//! FuzzPilot's mutation engine.

pub mod blob;
pub mod dictionary;
pub mod layout;
pub mod rng;
