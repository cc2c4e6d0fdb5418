//! Decides how much time our stage gets, and which recipe, operator and depth each execution uses.

mod aims;
mod bandit;
mod hit_counts;
mod rate;
mod stage;
mod timeouts;

pub(crate) use aims::{Aim, Aims, STRESS_OPERATORS};
pub use bandit::Yield;
pub(crate) use bandit::{Arm, Bandit, Eligibility};
pub use hit_counts::HitCountRation;
pub use rate::Rate;
pub use stage::{Stage, Visit};
pub use timeouts::TimeoutRation;

/// The reward for a crash of a new kind, which is that of 36 new edges.
pub const CRASH_REWARD: f32 = 6.0;

/// The reward for a queue entry. Edges count by their square root, because one lucky input can
/// bring hundreds; an entry with only new hit counts earns little.
pub fn reward(new_edges: u32) -> f32 {
    if new_edges == 0 {
        0.03
    } else {
        (new_edges as f32).sqrt()
    }
}
