//! The mutator: applies the live playbook to inputs and learns from what they find.
//!
//! [`Mutator::new`] allocates all that it will ever need. Nothing else here allocates, locks or
//! makes a system call.

mod finds;
mod fragments;
mod parent;
mod workbench;

use crate::MAX_INPUT;
use crate::arena::Reader;
use crate::operators::Operator;
use crate::playbook::{MAX_WORDS, Playbook, Section};
use crate::portfolio::Portfolio;
use crate::rng::Rng;
use crate::scheduler::{self, Arm, Bandit, Eligibility, Yield};
use finds::Finds;
use fragments::SeenFragments;
use parent::{Parent, Parents};
use workbench::{Lenders, Order, Workbench};

/// Calls on one parent before another may take its place; slow executions count for more.
const ROUND_LEN: u32 = 48;
/// Calls on one plan before the bandit draws again.
const PLAN_CALLS: u32 = 384;
/// Arms tried in one call before it gives up.
const ATTEMPTS: usize = 12;
/// What a skipped attempt costs its arm, so that operators with nothing to work on fade.
const SKIP_COST: f32 = 0.1;
const MAX_LABEL_BYTES: usize = 96;

#[derive(Clone, Copy)]
pub struct Receipt {
    arm: Arm,
    find: Option<usize>,
    swaps: u32,
}

pub struct Mutator {
    rng: Rng,
    arena: Option<Reader>,
    playbook: Vec<u32>,
    /// Where the next playbook is copied to, until it proves whole.
    incoming: Vec<u32>,
    swaps: u32,
    lenders: Lenders,
    is_selective: bool,
    bandit: Bandit,
    seen_fragments: SeenFragments,
    /// Fragments that apply to the entry and have not run yet, at most.
    owed_fragments: usize,
    parents: Parents,
    finds: Option<Finds>,
    round_left: u32,
    plan_left: u32,
    workbench: Workbench,
    last: Option<Arm>,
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
            lenders: Lenders::default(),
            is_selective: false,
            bandit: Bandit::new(),
            seen_fragments: SeenFragments::new(),
            owed_fragments: 0,
            parents: Parents {
                entry: Parent::new(MAX_INPUT),
                find: Parent::new(finds::MAX_INPUT_BYTES),
                uses_find: false,
            },
            finds: None,
            round_left: 0,
            plan_left: 0,
            workbench: Workbench::new(),
            last: None,
            label: Vec::with_capacity(MAX_LABEL_BYTES),
        };
        mutator.load(&Portfolio::default().assemble().playbook);
        mutator
    }

    /// Makes a playbook from [`Portfolio::assemble`] live, and lets go of any arena.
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

    /// Lets some calls mutate a recent find in place of their input. A fuzzer may take minutes to
    /// reach a new entry; this follows it up at once. Allocates.
    pub fn follow_finds(&mut self) {
        self.finds.get_or_insert_with(Finds::new);
    }

    /// Starts a run of calls on `input`, which is queue entry `seed_id` if that is known.
    /// Returns how many fragments wait for their first run. Input past [`MAX_INPUT`] is ignored.
    pub fn begin_visit(&mut self, input: &[u8], seed_id: Option<u32>) -> usize {
        self.poll_arena();
        self.last = None;
        let was_text = self.parents.current().is_text();
        let head = &input[..input.len().min(MAX_INPUT)];
        self.parents.entry.set(head, seed_id, &mut self.rng);
        self.parents.uses_find = false;
        self.round_left = ROUND_LEN;
        if let Some(finds) = &mut self.finds {
            finds.offer(input, &mut self.rng);
        }
        self.count_owed_fragments();
        // Callers with a new input in every call would otherwise spend their time planning.
        if self.is_selective || self.plan_left == 0 || self.parents.entry.is_text() != was_text {
            self.plan();
        }
        self.owed_fragments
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
        Some(self.workbench.output())
    }

    /// What the last [`Self::mutate`] returned.
    pub fn output(&self) -> &[u8] {
        self.workbench.output()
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

    /// The tag of the recipe that made the last output.
    pub fn recipe_tag(&self) -> Option<&[u8]> {
        let recipe = self.last?.recipe.into();
        Some(Playbook(&self.playbook).recipe(recipe).tag())
    }

    /// Names the last output for [`Self::report_cost`], which may come after later calls.
    pub fn receipt(&self) -> Option<Receipt> {
        let finds = self.finds.as_ref().filter(|_| self.parents.uses_find);
        Some(Receipt {
            arm: self.last?,
            find: finds.map(Finds::current),
            swaps: self.swaps,
        })
    }

    /// Reports that an output took `cost` times as long to run as an ordinary one.
    pub fn report_cost(&mut self, receipt: Receipt, cost: f32) {
        if receipt.swaps == self.swaps {
            self.bandit.charge(receipt.arm, cost - 1.0);
        }
        if let Some((finds, find)) = self.finds.as_mut().zip(receipt.find) {
            finds.charge(find, cost);
        }
        self.round_left = self.round_left.saturating_sub((cost / 2.0) as u32);
    }

    /// Reports that the last output joined the queue, with `new_edges` or only new hit counts.
    pub fn report_find(&mut self, new_edges: u32) {
        let Some(arm) = self.last else { return };
        let reward = scheduler::reward(new_edges);
        self.bandit.credit(arm, reward);
        let tally = self.bandit.yield_of(arm);
        tally.finds = tally.finds.wrapping_add(1);
        tally.edge_finds = tally.edge_finds.wrapping_add(u32::from(new_edges > 0));
        if let Some(finds) = &mut self.finds {
            if self.parents.uses_find {
                finds.credit_current(reward);
            }
            if new_edges > 0 {
                finds.add(self.workbench.output(), reward, &mut self.rng);
            }
        }
    }

    /// Adds another stage's find to those that [`Self::follow_finds`] follows.
    pub fn follow(&mut self, input: &[u8], new_edges: u32) {
        if let Some(finds) = &mut self.finds {
            finds.add(input, scheduler::reward(new_edges), &mut self.rng);
        }
    }

    /// Reports that the last output was saved as a crash or a hang.
    pub fn report_fault(&mut self) {
        if let Some(arm) = self.last {
            let tally = self.bandit.yield_of(arm);
            tally.faults = tally.faults.wrapping_add(1);
        }
    }

    /// Hands over what each recipe, by its tag, and operator did since the last call.
    pub fn drain_yields(&mut self, mut report: impl FnMut(&[u8], Operator, Yield)) {
        let playbook = Playbook(&self.playbook);
        self.bandit.drain_yields(|recipe, operator, tally| {
            report(playbook.recipe(recipe).tag(), operator, tally)
        });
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
        self.lenders = Lenders::among(playbook);
        self.is_selective = playbook.recipes().any(|recipe| recipe.is_selective());
        self.count_owed_fragments();
    }

    fn plan(&mut self) {
        let parent = self.parents.current();
        let input = Eligibility {
            is_text: parent.is_text(),
            applies: &|recipe| parent.admits(recipe),
        };
        self.bandit
            .plan(Playbook(&self.playbook), &input, &mut self.rng);
        self.plan_left = PLAN_CALLS;
    }

    fn count_owed_fragments(&mut self) {
        self.owed_fragments = 0;
        for (number, recipe) in Playbook(&self.playbook).recipes().enumerate() {
            let count = recipe.strings(Section::Fragments).len();
            let left = count.saturating_sub(*self.bandit.next_fragment(number));
            if left > 0 && self.parents.entry.admits(recipe) {
                self.owed_fragments += left;
            }
        }
    }

    /// Outputs the next fragment that has never run, unchanged.
    fn run_fragment(&mut self, max_len: usize) -> Option<Arm> {
        if self.owed_fragments == 0 {
            return None;
        }
        for (number, recipe) in Playbook(&self.playbook).recipes().enumerate() {
            let fragments = recipe.strings(Section::Fragments);
            let next = self.bandit.next_fragment(number);
            if *next >= fragments.len() || !self.parents.entry.admits(recipe) {
                continue;
            }
            while let Some(fragment) = fragments.get(*next) {
                *next += 1;
                self.owed_fragments = self.owed_fragments.saturating_sub(1);
                let entry = self.parents.entry.bytes();
                if self.workbench.put(fragment, recipe, entry, max_len)
                    && self.seen_fragments.insert(fragment)
                {
                    self.parents.uses_find = false;
                    self.plan_left = 0;
                    return Some(Arm::single(number, Operator::Fragment));
                }
            }
        }
        self.owed_fragments = 0;
        None
    }

    fn run_operators(&mut self, partner: &[u8], max_len: usize) -> Option<Arm> {
        if self.round_left == 0 {
            self.begin_round();
        }
        if self.plan_left == 0 {
            self.plan();
        }
        self.round_left -= 1;
        self.plan_left -= 1;
        let parent = self.parents.current();
        let playbook = Playbook(&self.playbook);
        for _ in 0..ATTEMPTS {
            let arm = self.bandit.choose(&mut self.rng)?;
            let order = Order {
                arm,
                playbook,
                lenders: self.lenders,
                parent,
                partner,
                max_len,
            };
            if self.workbench.run(&order, &mut self.rng) {
                return Some(arm);
            }
            self.bandit.charge(arm, SKIP_COST);
        }
        None
    }

    /// Chooses the parent of the next few calls: the entry, or an earlier find.
    fn begin_round(&mut self) {
        self.round_left = ROUND_LEN;
        let was_text = self.parents.current().is_text();
        // An entry too long to be kept among the finds gets its turns only here.
        let is_long = self.parents.entry.bytes().len() > finds::MAX_INPUT_BYTES;
        let entry_odds = if is_long { 2 } else { 8 };
        let finds = self.finds.as_mut().filter(|_| !self.rng.one_in(entry_odds));
        let find = finds.and_then(|finds| finds.choose(&mut self.rng));
        self.parents.uses_find = find.is_some();
        match find {
            Some(find) => self.parents.find.set(find, None, &mut self.rng),
            None => self.parents.entry.move_window(&mut self.rng),
        }
        if self.is_selective || self.parents.current().is_text() != was_text {
            self.plan_left = 0;
        }
    }
}
