//! A bounded pool of inputs that reached new code, and the choice of which to follow up.

use crate::rng::Rng;

pub(super) const MAX_INPUT_BYTES: usize = 2048;
const MAX_FINDS: usize = 2048;
const TOURNAMENT_SIZE: usize = 10;
/// An input starts with this cost, plus some for each byte. Short inputs are favoured because they
/// run faster, and more of their mutations hit the bytes that reached new code.
const STARTING_COST: f32 = 24.0;
const COST_PER_BYTE: f32 = 0.25;

#[derive(Clone, Copy)]
struct Entry {
    len: usize,
    reward: f32,
    cost: f32,
}

impl Entry {
    fn reward_per_cost(&self) -> f32 {
        self.reward / self.cost
    }
}

/// The pool keeps recent finds, with what mutating each has cost and earned.
pub(super) struct FindPool {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    checksums: Vec<u32>,
    current: usize,
}

impl FindPool {
    pub fn new() -> Self {
        Self {
            bytes: vec![0; MAX_FINDS * MAX_INPUT_BYTES],
            entries: Vec::with_capacity(MAX_FINDS),
            checksums: Vec::with_capacity(MAX_FINDS),
            current: 0,
        }
    }

    /// Adds a queue entry that the fuzzer is visiting, unless the pool already has it.
    pub fn offer(&mut self, input: &[u8], rng: &mut Rng) {
        if input.len() <= MAX_INPUT_BYTES && !self.checksums.contains(&crc32fast::hash(input)) {
            self.add(input, 1.0, rng);
        }
    }

    pub fn add(&mut self, input: &[u8], reward: f32, rng: &mut Rng) {
        if input.len() > MAX_INPUT_BYTES {
            return;
        }
        let cost = STARTING_COST + COST_PER_BYTE * input.len() as f32;
        let entry = Entry {
            len: input.len(),
            reward,
            cost,
        };
        let mut slot = self.entries.len();
        if slot < MAX_FINDS {
            self.entries.push(entry);
            self.checksums.push(0);
        } else {
            slot = self.tournament(rng, |entry| -entry.reward_per_cost());
        }
        self.entries[slot] = entry;
        self.checksums[slot] = crc32fast::hash(input);
        self.bytes[slot * MAX_INPUT_BYTES..][..input.len()].copy_from_slice(input);
    }

    pub fn choose(&mut self, rng: &mut Rng) -> Option<&[u8]> {
        self.entries.first()?;
        self.current = self.tournament(rng, Entry::reward_per_cost);
        Some(&self.bytes[self.current * MAX_INPUT_BYTES..][..self.entries[self.current].len])
    }

    /// The place of the input last chosen.
    pub fn current(&self) -> usize {
        self.current
    }

    pub fn charge(&mut self, place: usize, cost: f32) {
        self.entries[place].cost += cost;
    }

    pub fn credit_current(&mut self, reward: f32) {
        self.entries[self.current].reward += reward / 2.0;
    }

    fn tournament(&self, rng: &mut Rng, score: impl Fn(&Entry) -> f32) -> usize {
        let candidates = (0..TOURNAMENT_SIZE).map(|_| rng.below(self.entries.len()));
        candidates
            .max_by(|&a, &b| score(&self.entries[a]).total_cmp(&score(&self.entries[b])))
            .unwrap_or(0)
    }
}
