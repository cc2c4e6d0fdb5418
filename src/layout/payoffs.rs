//! Learns which types of record are worth editing. In most formats a few types steer nearly all of
//! the decoder, and the others are checked once or skipped.

use super::table::Tag;

const SLOTS: usize = 2048;
/// A subject starts as if it had earned this reward in so many tries, which is better than most do.
const PRIOR_REWARD: f32 = 1.0;
const PRIOR_TRIES: f32 = 24.0;
/// A subject's record is halved after this many tries, since its code gets used up.
const HALF_LIFE_TRIES: f32 = 1000.0;
const MAX_SUBJECTS_PER_MUTATION: usize = 4;

/// A subject is what an edit works on.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// The bytes before the records.
    Lead,
    /// The fields of a record's header or entry that the layout does not define.
    Header,
    Payload(Tag),
    NewRecord(Tag),
    Donor(Tag),
}

impl Subject {
    /// Subjects that share a slot share their record, which costs only a little accuracy.
    #[inline]
    fn slot(self) -> usize {
        let (kind, Tag(tag)): (u64, Tag) = match self {
            Self::Lead => (1, Tag(0)),
            Self::Header => (2, Tag(0)),
            Self::Payload(tag) => (3, tag),
            Self::NewRecord(tag) => (4, tag),
            Self::Donor(tag) => (5, tag),
        };
        ((tag.rotate_left(3) ^ kind).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2()))
            as usize
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    reward: f32,
    tries: f32,
}

/// This table holds what editing each subject has cost and earned.
pub(super) struct Payoffs {
    tallies: Box<[Tally; SLOTS]>,
    /// The slots of the subjects that the last mutation worked on.
    recent: Vec<usize>,
}

impl Payoffs {
    pub fn new() -> Self {
        Self {
            tallies: Box::new([Tally::default(); SLOTS]),
            recent: Vec::with_capacity(MAX_SUBJECTS_PER_MUTATION),
        }
    }

    /// The reward to expect from one more try.
    #[inline]
    pub fn of(&self, subject: Subject) -> f32 {
        let tally = self.tallies[subject.slot()];
        (tally.reward + PRIOR_REWARD) / (tally.tries + PRIOR_TRIES)
    }

    pub fn begin_mutation(&mut self) {
        self.recent.clear();
    }

    #[inline]
    pub fn charge(&mut self, subject: Subject) {
        let slot = subject.slot();
        if self.recent.len() == MAX_SUBJECTS_PER_MUTATION || self.recent.contains(&slot) {
            return;
        }
        self.recent.push(slot);
        let tally = &mut self.tallies[slot];
        tally.tries += 1.0;
        if tally.tries >= HALF_LIFE_TRIES {
            tally.tries /= 2.0;
            tally.reward /= 2.0;
        }
    }

    pub fn credit(&mut self, reward: f32) {
        for &slot in &self.recent {
            self.tallies[slot].reward += reward / self.recent.len() as f32;
        }
    }
}
