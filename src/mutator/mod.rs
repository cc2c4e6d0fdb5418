//! The mutator: applies the live playbook to inputs and learns from what they find.
//!
//! [`Mutator::new`] allocates all that it will ever need. Nothing else here allocates, locks or
//! makes a system call.

mod applier;
mod crashes;
mod feedback;
mod finds;
mod forecast;
mod parent;
mod records;
mod rounds;

pub use feedback::Receipt;
pub use finds::{Find, MAX_FOLLOWED_BYTES};

use crate::MAX_INPUT;
use crate::arena::Reader;
use crate::names::Keywords;
use crate::operators::Operator;
use crate::playbook::{MAX_WORDS, Playbook, Section};
use crate::portfolio::Portfolio;
use crate::rng::Rng;
use crate::scheduler::{Aim, Aims, Arm, Bandit, Eligibility};
use crate::seen::Seen;
use applier::{Applier, Fallbacks};
use crashes::CrashPool;
use finds::FindPool;
use parent::{Parent, Parents};

/// Calls on one parent before another may take its place; slow executions count for more.
const ROUND_CALLS: u32 = 24;
/// Calls on one plan before the bandit draws again.
const PLAN_CALLS: u32 = 1024;
/// An output of stress that is this much longer than its parent was made to test a limit.
const MIN_INFLATED_BYTES: usize = 512;
const MAX_LABEL_BYTES: usize = 96;

/// A mutator changes inputs by the live recipes and learns which of them find new code.
pub struct Mutator {
    rng: Rng,
    arena: Option<Reader>,
    playbook: Vec<u32>,
    /// The next playbook is copied here, and goes live only if the copy is complete.
    incoming: Vec<u32>,
    swaps: u32,
    fallbacks: Fallbacks,
    keywords: Keywords,
    /// The recipe whose deletions shrink finds.
    shrinker: Option<usize>,
    is_selective: bool,
    bandit: Bandit,
    /// An edited recipe runs only its new fragments.
    seen_fragments: Seen,
    /// A short find has only so many likely mutants, and a second run of one finds nothing.
    seen_mutants: Seen,
    seen_edits: Seen,
    /// An upper bound on the fragments that apply to the entry and have not run yet.
    pending_fragments: usize,
    parents: Parents,
    finds: Option<FindPool>,
    crashes: Option<CrashPool>,
    aims: Aims,
    /// What the round under way is for.
    aim: Aim,
    /// After a slow mutant of the entry, finds get this many executions before it has another.
    entry_rest: f32,
    round_left: u32,
    plan_left: u32,
    applier: Applier,
    last: Option<Arm>,
    /// Whether the last output was changed near its parent's own last change.
    is_near: bool,
    label: Vec<u8>,
}

impl Mutator {
    /// A mutator with only the base recipe live.
    pub fn new(seed: u64) -> Self {
        let mut mutator = Self {
            rng: Rng::new(seed),
            arena: None,
            playbook: Vec::with_capacity(MAX_WORDS),
            incoming: Vec::with_capacity(MAX_WORDS),
            swaps: 0,
            fallbacks: Fallbacks::default(),
            keywords: Keywords::new(),
            shrinker: None,
            is_selective: false,
            bandit: Bandit::new(),
            seen_fragments: Seen::new(),
            seen_mutants: Seen::new(),
            seen_edits: Seen::new(),
            pending_fragments: 0,
            parents: Parents {
                entry: Parent::new(MAX_INPUT),
                find: Parent::new(MAX_FOLLOWED_BYTES),
                uses_find: false,
            },
            finds: None,
            crashes: None,
            aims: Aims::default(),
            aim: Aim::Edges,
            entry_rest: 0.0,
            round_left: 0,
            plan_left: 0,
            applier: Applier::new(),
            last: None,
            is_near: false,
            label: Vec::with_capacity(MAX_LABEL_BYTES),
        };
        mutator.load(&Portfolio::default().assemble().playbook);
        mutator
    }

    /// Makes a playbook from [`Portfolio::assemble`] live, and detaches from any arena.
    pub fn load(&mut self, playbook: &[u32]) {
        self.arena = None;
        self.incoming.clear();
        self.incoming.extend_from_slice(playbook);
        self.swap_playbook();
    }

    /// From now on, takes each playbook that the arena's writer publishes.
    pub fn attach(&mut self, arena: Reader) {
        self.arena = Some(arena);
    }

    /// Lets some calls mutate a recent find in place of their input, because a fuzzer may take
    /// minutes to reach a new queue entry. Allocates.
    pub fn follow_finds(&mut self) {
        self.finds.get_or_insert_with(FindPool::new);
    }

    /// Whether [`Self::follow_finds`] has been called.
    pub fn follows_finds(&self) -> bool {
        self.finds.is_some()
    }

    /// Lets some calls mutate the crashes of new kinds that [`Self::report_crash`] gets. Allocates.
    pub fn follow_crashes(&mut self) {
        self.crashes.get_or_insert_with(CrashPool::new);
    }

    /// Gives at least this share of the time that [`Self::report_cost`] reports to the operators
    /// that look for bugs.
    pub fn set_stress_share(&mut self, share: f32) {
        self.aims.min_stress_share = share;
    }

    /// Starts a run of calls on `input`, which is queue entry `seed_id` if that is known.
    /// Returns how many fragments wait for their first run. Input past [`MAX_INPUT`] is ignored.
    pub fn begin_visit(&mut self, input: &[u8], seed_id: Option<u32>) -> usize {
        self.poll_arena();
        self.last = None;
        let was_text = self.parents.current().is_text();
        let head = &input[..input.len().min(MAX_INPUT)];
        self.parents.entry.set(head, seed_id, &mut self.rng);
        (self.parents.uses_find, self.aim) = (false, Aim::Edges);
        // A visit may be shorter than a round, so an aim that is owed time goes first.
        self.round_left = ROUND_CALLS * u32::from(self.next_aim() == Aim::Edges);
        self.entry_rest = 0.0;
        if let Some(finds) = &mut self.finds {
            finds.end_round();
            finds.offer(input, &mut self.rng);
        }
        self.count_pending_fragments();
        // Callers with a new input in every call would otherwise spend their time planning.
        if self.is_selective || self.plan_left == 0 || self.parents.entry.is_text() != was_text {
            self.plan();
        }
        self.pending_fragments
    }

    /// A changed copy of `input`, of 1 to `max_len` bytes, or `None` if no live recipe could make
    /// one. `partner` is another input to splice from, and may be empty.
    pub fn mutate(&mut self, input: &[u8], partner: &[u8], max_len: usize) -> Option<&[u8]> {
        self.last = None;
        if input.len() > MAX_INPUT {
            return None;
        }
        if input != self.parents.entry.bytes() {
            self.begin_visit(input, None);
        } else {
            self.poll_arena();
        }
        let max_len = max_len.min(MAX_INPUT);
        let arm = self
            .run_fragment(max_len)
            .or_else(|| self.run_operators(partner, max_len))?;
        self.bandit.charge(arm, 1.0);
        let tally = self.bandit.yield_of(arm);
        tally.execs = tally.execs.wrapping_add(1);
        self.last = Some(arm);
        Some(self.applier.output())
    }

    /// What the last [`Self::mutate`] returned.
    pub fn output(&self) -> &[u8] {
        self.applier.output()
    }

    /// `fp:<recipe>:<operator>` and a NUL for the last output, if there is one.
    pub fn label(&mut self) -> Option<&[u8]> {
        let arm = self.last?;
        let tag = Playbook(&self.playbook).recipe(arm.recipe.into()).tag();
        self.label.clear();
        for part in [b"fp:", tag, b":", arm.operator.name().as_bytes(), b"\0"] {
            self.label.extend_from_slice(part);
        }
        Some(&self.label)
    }

    /// The operator that made the last output.
    pub fn operator(&self) -> Option<Operator> {
        Some(self.last?.operator)
    }

    /// Whether the last output was made very long in order to test a limit.
    pub fn is_output_inflated(&self) -> bool {
        self.operator().is_some_and(Operator::breaks_input)
            && self.output().len() > self.parents.current().bytes().len() + MIN_INFLATED_BYTES
    }

    /// The tag of the recipe that made the last output.
    pub fn recipe_tag(&self) -> Option<&[u8]> {
        let recipe = self.last?.recipe.into();
        Some(Playbook(&self.playbook).recipe(recipe).tag())
    }

    fn poll_arena(&mut self) {
        if let Some(arena) = &mut self.arena
            && arena.poll(&mut self.incoming)
        {
            self.swap_playbook();
        }
    }

    fn swap_playbook(&mut self) {
        std::mem::swap(&mut self.playbook, &mut self.incoming);
        let playbook = Playbook(&self.playbook);
        self.last = None;
        self.swaps = self.swaps.wrapping_add(1);
        self.plan_left = 0;
        self.bandit.adopt(playbook);
        self.fallbacks = Fallbacks::among(playbook);
        self.keywords.clear();
        for recipe in playbook.recipes() {
            let keys = recipe.section::<u32>(Section::Keywords);
            keys.iter().for_each(|&key| self.keywords.insert(key));
        }
        self.shrinker = playbook.recipes().position(|recipe| {
            !recipe.is_selective()
                && recipe.header.weights[Operator::DeleteStatement as usize] > 0.0
        });
        self.is_selective = playbook.recipes().any(|recipe| recipe.is_selective());
        self.count_pending_fragments();
    }

    fn plan(&mut self) {
        let parent = self.parents.current();
        let input = Eligibility {
            is_text: parent.is_text(),
            applies: &|recipe| parent.is_selected_by(recipe),
        };
        self.bandit
            .plan(Playbook(&self.playbook), &input, &mut self.rng);
        self.plan_left = PLAN_CALLS;
    }

    fn count_pending_fragments(&mut self) {
        self.pending_fragments = 0;
        for (number, recipe) in Playbook(&self.playbook).recipes().enumerate() {
            let count = recipe.strings(Section::Fragments).len();
            let left = count.saturating_sub(*self.bandit.next_fragment(number));
            if left > 0 && self.parents.entry.is_selected_by(recipe) {
                self.pending_fragments += left;
            }
        }
    }

    /// Outputs the next fragment that has never run, unchanged.
    fn run_fragment(&mut self, max_len: usize) -> Option<Arm> {
        if self.pending_fragments == 0 {
            return None;
        }
        while let Some(number) = self.most_promising_fragments() {
            let recipe = Playbook(&self.playbook).recipe(number);
            let next = self.bandit.next_fragment(number);
            let fragment = recipe.strings(Section::Fragments).get(*next)?;
            *next += 1;
            self.pending_fragments = self.pending_fragments.saturating_sub(1);
            let entry = self.parents.entry.bytes();
            if self.applier.put(fragment, recipe, entry, max_len)
                && self.seen_fragments.insert(fragment)
            {
                (self.parents.uses_find, self.aim) = (false, Aim::Edges);
                self.plan_left = 0;
                return Some(Arm::single(number, Operator::Fragment));
            }
        }
        self.pending_fragments = 0;
        None
    }

    /// Among the recipes with fragments yet to run, the one whose fragments have found the most.
    fn most_promising_fragments(&mut self) -> Option<usize> {
        let mut best = (0.0, None);
        for (number, recipe) in Playbook(&self.playbook).recipes().enumerate() {
            let has_run = *self.bandit.next_fragment(number);
            let prior = 1.0 + recipe.header.priority as f32 / 10.0;
            let promise = (self.bandit.fragment_reward(number) + prior) / (has_run + 4) as f32;
            if has_run < recipe.strings(Section::Fragments).len()
                && promise > best.0
                && self.parents.entry.is_selected_by(recipe)
            {
                best = (promise, Some(number));
            }
        }
        best.1
    }
}
