//! Who gets the next execution: which recipe, operator and depth, and whether our stage at all.

mod bandit;
mod stage;

pub use bandit::Yield;
pub(crate) use bandit::{Arm, Bandit, Eligibility};
pub use stage::Stage;

/// What a queue entry is worth. Edges count by their square root, because one lucky input can
/// bring hundreds; an entry with only new hit counts is worth little.
pub fn reward(new_edges: u32) -> f32 {
    if new_edges == 0 {
        0.03
    } else {
        (new_edges as f32).sqrt()
    }
}
