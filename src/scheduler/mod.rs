//! Decides how much time our stage gets, and which recipe, operator and depth each execution uses.

mod bandit;
mod hit_counts;
mod rate;
mod stage;

pub use bandit::Yield;
pub(crate) use bandit::{Arm, Bandit, Eligibility};
pub use hit_counts::HitCountRation;
pub use rate::Rate;
pub use stage::{Stage, Visit};

/// The reward for a queue entry. Edges count by their square root, because one lucky input can
/// bring hundreds; an entry with only new hit counts earns little.
pub fn reward(new_edges: u32) -> f32 {
    if new_edges == 0 {
        0.03
    } else {
        (new_edges as f32).sqrt()
    }
}
