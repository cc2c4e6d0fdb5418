//! A bounded pool of inputs that reached new code, and the choice of which to follow up.

use super::forecast::{Forecast, History, Traits};
use crate::crash_kinds::is_fault;
use crate::probe;
use crate::rng::Rng;
use crate::span::Span;
use std::ops::Range;

/// Longer inputs are mutated only when the fuzzer visits them.
pub const MAX_FOLLOWED_BYTES: usize = 16 << 10;
const MAX_FINDS: usize = 4096;
const POOL_BYTES: usize = 8 << 20;
const MIN_SLOT_BYTES: usize = 256;
const TOURNAMENT_SIZE: usize = 20;
const STRESS_TOURNAMENT_SIZE: usize = 8;
/// This many of a find's new edges are kept, to tell whether a mutant still does what it did.
const SIGNATURE_EDGES: usize = 6;
/// Map entries past this many count as reached.
const MAX_MAP_ENTRIES: usize = 1 << 21;
/// An input this short is not worth shrinking.
const MIN_SHRUNK_BYTES: usize = 64;
/// Shrinking an input stops after this many attempts in a row have failed.
const MAX_FAILED_SHRINKS: u8 = 6;

/// A find describes the run that put an input in the queue.
#[derive(Clone, Copy, Default)]
pub struct Find<'a> {
    /// The map entries that it was the first to reach, as far as they are known.
    pub edges: &'a [u32],
    pub new_edges: u32,
    /// Whether the target took an error path.
    pub is_rejected: bool,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    slot: Span,
    history: History,
    traits: Traits,
    signature: Option<[u32; SIGNATURE_EDGES]>,
    /// The bytes that differ from the input that this one was made from; empty if unknown.
    site: Span,
    failed_shrinks: u8,
    /// What stressing it has cost, in ordinary executions.
    stress_cost: f32,
}

/// What some calls have cost, in ordinary executions, and what they have earned.
#[derive(Clone, Copy, Default)]
struct Tally {
    cost: f32,
    reward: f32,
}

/// The pool keeps finds, with what mutating each has cost and earned.
pub(super) struct FindPool {
    bytes: Vec<u8>,
    used_bytes: usize,
    entries: Vec<Entry>,
    checksums: Vec<u32>,
    reached: Vec<u64>,
    forecast: Forecast,
    /// The entry of the round under way, its traits when it was chosen, and the round so far.
    round: Option<(usize, Traits, Tally)>,
    /// For parents with a site, the calls that worked anywhere and those that worked near it.
    by_nearness: [Tally; 2],
}

/// The bytes of `new` that differ from `old`, and how many bytes of `old` they replace.
fn difference(old: &[u8], new: &[u8]) -> (Range<usize>, usize) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tails = old[start..].iter().rev().zip(new[start..].iter().rev());
    let tail = tails.take_while(|(a, b)| a == b).count();
    (start..new.len() - tail, old.len() - tail - start)
}

/// The bytes of `input` that differ from its parent; empty if that is unknown or most do.
pub(super) fn site_of(parent: &[u8], input: &[u8]) -> Span {
    let (changed, _) = difference(parent, input);
    let is_local = !parent.is_empty() && changed.len() * 2 < input.len();
    let site = changed.start..changed.end.max(changed.start + 1);
    Span::of(if is_local { site } else { 0..0 })
}

impl FindPool {
    pub fn new() -> Self {
        Self {
            bytes: vec![0; POOL_BYTES],
            used_bytes: 0,
            entries: Vec::with_capacity(MAX_FINDS),
            checksums: Vec::with_capacity(MAX_FINDS),
            reached: vec![0; MAX_MAP_ENTRIES / 64],
            forecast: Forecast::new(),
            round: None,
            by_nearness: [Tally::default(); 2],
        }
    }

    /// Adds a queue entry that the fuzzer is visiting, unless the pool already has it.
    pub fn offer(&mut self, input: &[u8], rng: &mut Rng) {
        if input.len() <= MAX_FOLLOWED_BYTES && !self.checksums.contains(&crc32fast::hash(input)) {
            self.add(input, &[], &Find::default(), rng);
        }
    }

    /// `parent` is the input that this one was made from, or empty.
    pub fn add(&mut self, input: &[u8], parent: &[u8], find: &Find<'_>, rng: &mut Rng) {
        self.mark_reached(find.edges);
        let Some(place) = self.make_room(input.len(), rng) else {
            return;
        };
        let spread = |at: usize| find.edges[at * find.edges.len() / SIGNATURE_EDGES];
        self.entries[place] = Entry {
            slot: self.entries[place].slot,
            history: History {
                is_rejected: find.is_rejected,
                new_edges: find.new_edges,
                ..History::default()
            },
            signature: (!find.edges.is_empty()).then(|| std::array::from_fn(spread)),
            site: site_of(parent, input),
            ..Entry::default()
        };
        self.checksums[place] = crc32fast::hash(input);
        self.store(place, input);
    }

    pub fn mark_reached(&mut self, edges: &[u32]) {
        for &edge in edges {
            if let Some(word) = self.reached.get_mut(edge as usize / 64) {
                *word |= 1 << (edge % 64);
            }
        }
    }

    /// The place of an entry with a slot of at least `len` bytes: a new one, or a poor one.
    fn make_room(&mut self, len: usize, rng: &mut Rng) -> Option<usize> {
        if !(1..=MAX_FOLLOWED_BYTES).contains(&len) {
            return None;
        }
        let slot = self.used_bytes..self.used_bytes + len.next_power_of_two().max(MIN_SLOT_BYTES);
        if self.entries.len() < MAX_FINDS && slot.end <= POOL_BYTES {
            self.used_bytes = slot.end;
            self.entries.push(Entry {
                slot: Span::of(slot),
                ..Entry::default()
            });
            self.checksums.push(0);
            return Some(self.entries.len() - 1);
        }
        let is_free = |&place: &usize| {
            self.entries[place].slot.len as usize >= len && self.current() != Some(place)
        };
        let drawn = (0..TOURNAMENT_SIZE * 16).map(|_| rng.below(self.entries.len()));
        let score = |place: usize| self.forecast.score(&self.entries[place].traits);
        (drawn.filter(is_free).take(TOURNAMENT_SIZE)).min_by(|&a, &b| score(a).total_cmp(&score(b)))
    }

    fn store(&mut self, place: usize, input: &[u8]) {
        let entry = &mut self.entries[place];
        self.bytes[entry.slot.range()][..input.len()].copy_from_slice(input);
        entry.history.len = input.len() as u32;
        entry.traits = Traits::of(&entry.history);
    }

    fn input(&self, entry: &Entry) -> &[u8] {
        &self.bytes[entry.slot.range()][..entry.history.len as usize]
    }

    /// Learns from the round under way, if there is one.
    pub fn end_round(&mut self) {
        if let Some((place, traits, tally)) = self.round.take() {
            self.forecast.learn(&traits, tally.cost, tally.reward);
            let entry = &mut self.entries[place];
            entry.traits = Traits::of(&entry.history);
        }
    }

    /// Begins a round on the most promising of a few entries.
    pub fn begin_round(&mut self, rng: &mut Rng) -> Option<&[u8]> {
        self.entries.first()?;
        let candidates = (0..TOURNAMENT_SIZE).map(|_| {
            let place = rng.below(self.entries.len());
            let traits = self.traits_now(&self.entries[place]);
            (self.forecast.score(&traits), place, traits)
        });
        let (_, place, traits) = candidates.max_by(|a, b| a.0.total_cmp(&b.0))?;
        self.round = Some((place, traits, Tally::default()));
        Some(self.input(&self.entries[place]))
    }

    /// Begins a round of stress, which the forecast learns nothing from. A fault in a valid input
    /// goes furthest, and the more code an entry was the first to reach, the more it has to test.
    pub fn begin_stress_round(&mut self, rng: &mut Rng) -> Option<&[u8]> {
        self.entries.first()?;
        let claim = |&place: &usize| {
            let (entry, history) = (&self.entries[place], &self.entries[place].history);
            let validity = if history.is_rejected { 0.2 } else { 1.0 };
            validity * (history.new_edges as f32 + 0.3).sqrt() / (entry.stress_cost + 16.0)
        };
        let drawn = (0..STRESS_TOURNAMENT_SIZE).map(|_| rng.below(self.entries.len()));
        let place = drawn.max_by(|a, b| claim(a).total_cmp(&claim(b)))?;
        self.round = Some((place, self.entries[place].traits, Tally::default()));
        Some(self.input(&self.entries[place]))
    }

    pub fn charge_stress(&mut self, place: usize, cost: f32) {
        self.entries[place].stress_cost += cost;
    }

    fn traits_now(&self, entry: &Entry) -> Traits {
        let unreached_around = |edge: u32| {
            let first = edge.saturating_sub(16) as usize;
            let word = |at: usize| u128::from(*self.reached.get(at).unwrap_or(&u64::MAX));
            let words = word(first / 64) | word(first / 64 + 1) << 64;
            ((words >> (first % 64)) as u32).count_zeros()
        };
        entry.signature.map_or(entry.traits, |[first, .., last]| {
            let count = unreached_around(first).max(unreached_around(last));
            entry.traits.with_unreached(count)
        })
    }

    /// The place of the round's entry.
    pub fn current(&self) -> Option<usize> {
        self.round.as_ref().map(|&(place, ..)| place)
    }

    /// Some of the edges that the round's entry was the first to reach.
    pub fn signature(&self) -> &[u32] {
        let entry = self.current().map(|place| &self.entries[place]);
        entry
            .and_then(|entry| entry.signature.as_ref())
            .map_or(&[], |edges| edges)
    }

    /// The site of the round's entry, as often as working near sites has paid.
    #[inline]
    pub fn draw_site(&self, rng: &mut Rng) -> Option<Range<usize>> {
        let site = self.entries[self.current()?].site.range();
        let [far, near] = self.by_nearness;
        let far_rate = (far.reward + 10.0) * (near.cost + 500.0);
        let near_rate = (near.reward + 15.0) * (far.cost + 500.0);
        let share = (near_rate / (near_rate + far_rate)).clamp(0.15, 0.8);
        (!site.is_empty() && rng.unit() < share).then_some(site)
    }

    pub fn charge(&mut self, place: usize, is_near: bool, cost: f32) {
        self.entries[place].history.calls += 1;
        self.book(place, is_near, Tally { cost, reward: 0.0 });
    }

    pub fn credit(&mut self, place: usize, is_near: bool, reward: f32) {
        self.book(place, is_near, Tally { cost: 0.0, reward });
        if self.by_nearness[0].reward + self.by_nearness[1].reward > 400.0 {
            for tally in &mut self.by_nearness {
                (tally.cost, tally.reward) = (tally.cost / 2.0, tally.reward / 2.0);
            }
        }
    }

    fn book(&mut self, place: usize, is_near: bool, Tally { cost, reward }: Tally) {
        let add = |tally: &mut Tally| {
            tally.cost += cost;
            tally.reward += reward;
        };
        let entry = &mut self.entries[place];
        entry.history.cost += cost;
        entry.history.reward += reward;
        if entry.site.len > 0 {
            add(&mut self.by_nearness[usize::from(is_near)]);
        }
        match &mut self.round {
            Some((current, _, tally)) if *current == place => add(tally),
            _ => entry.traits = Traits::of(&entry.history),
        }
    }

    /// Whether to try a deletion on the round's entry, which then counts as having failed until
    /// [`Self::improve`] takes it.
    pub fn attempt_shrink(&mut self) -> bool {
        let Some(entry) = self.current().map(|place| &mut self.entries[place]) else {
            return false;
        };
        let is_worth_it = entry.signature.is_some()
            && entry.history.len as usize > MIN_SHRUNK_BYTES
            && entry.failed_shrinks < MAX_FAILED_SHRINKS;
        entry.failed_shrinks += u8::from(is_worth_it);
        is_worth_it
    }

    /// Puts a mutant in place of the round's entry if it still reaches that entry's new edges, and
    /// is either clearly shorter or the first to be accepted. Returns whether it did.
    #[inline]
    pub fn improve(&mut self, mutant: &[u8], trace: &[u8], is_rejected: bool) -> bool {
        let Some(place) = self.current() else {
            return false;
        };
        let entry = &self.entries[place];
        let len = entry.history.len as usize;
        let is_better = match (entry.history.is_rejected, is_rejected) {
            (true, false) => mutant.len() <= entry.slot.len as usize,
            (false, true) => false,
            _ => len > MIN_SHRUNK_BYTES && mutant.len() + len / 16 + 4 < len,
        };
        let is_hit = |&edge: &u32| probe::is_hit(trace, edge);
        let does_the_same = |signature: [u32; SIGNATURE_EDGES]| signature.iter().all(is_hit);
        if !is_better || !entry.signature.is_some_and(does_the_same) || is_fault(trace) {
            return false;
        }
        let (changed, replaced) = difference(self.input(entry), mutant);
        let moved = |at: usize| match at.checked_sub(changed.start + replaced) {
            Some(beyond) => changed.end + beyond,
            None => at.min(changed.end),
        };
        let entry = &mut self.entries[place];
        entry.site = Span::of(moved(entry.site.range().start)..moved(entry.site.range().end));
        entry.history.is_rejected = is_rejected;
        entry.failed_shrinks = 0;
        self.store(place, mutant);
        true
    }
}
