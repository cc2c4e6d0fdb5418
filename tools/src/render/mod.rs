//! Charts and CSV, in which foreign text stays text.

pub(crate) mod chart;
pub mod csv;
