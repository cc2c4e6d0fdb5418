//! Bugs as others receive them: a page for an upstream tracker, and SARIF for CI.

mod details;
mod influence;
mod input;
mod markdown;
mod page;
mod sarif;
mod stack;

pub use page::page;
pub use sarif::sarif;
