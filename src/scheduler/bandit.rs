//! The Thompson bandit over recipes, their operators and stack depths.
//!
//! Finds get rarer over time, so an arm's reward is divided by what average executions earned at
//! the same moment. That ratio has a Gamma posterior. One draw from every posterior makes a plan
//! for the next few hundred calls, in which an arm's share grows with the square of its draw.
//! Planning keeps sampling out of most calls, and gives more variety than taking only the best
//! draw.

use super::STRESS_OPERATORS;
use crate::operators::{Operator, OperatorKind};
use crate::playbook::{Experience, Header, MAX_RECIPES, Playbook, RecipeView};
use crate::recipe::DEFAULT_PRIORITY;
use crate::rng::Rng;
use rand_distr::{Distribution, Gamma};
use std::iter::repeat_n;

const PLAN_SLOTS: usize = 256;
/// An arm is kept for this many calls, since the processor runs the same code again much faster.
const STREAK_CALLS: u32 = 8;
/// On text, byte operators start with this weight: they mostly break a word.
const BYTES_ON_TEXT_WEIGHT: f32 = 0.4;
const DEPTHS: usize = 4;
/// Shallow stacks start ahead: they are cheaper and break less.
const DEPTH_PRIOR: [f32; DEPTHS] = [5.0, 0.6, 0.15, 0.05];
/// The share of a plan that is spread evenly, so that no arm is ever shut out.
const EXPLORATION_SHARE: f32 = 0.04;
/// How much reward it takes to outweigh an arm's prior.
const PRIOR_REWARD: f32 = 1.5;
/// The best arms change as coverage grows, so evidence is halved after this much reward in all.
const HALF_LIFE_REWARD: f32 = 250.0;
/// Evidence is also halved after this many executions, or a quarter of all so far if that is more.
const MIN_HALF_LIFE_EXECS: f64 = 200_000.0;
/// The average rate of reward is measured over roughly this much recent reward.
const RATE_WINDOW_REWARD: f64 = 12.0;

/// An arm is one choice of the bandit: a recipe, an operator and a stack depth.
#[derive(Clone, Copy)]
pub(crate) struct Arm {
    pub recipe: u16,
    pub operator: Operator,
    depth_level: u8,
}

impl Arm {
    pub fn single(recipe: usize, operator: Operator) -> Self {
        Self {
            recipe: recipe as u16,
            operator,
            depth_level: 0,
        }
    }

    /// How many times to apply the operator.
    pub fn depth(self) -> usize {
        match self.operator.kind() {
            OperatorKind::Bytes => 1 << self.depth_level,
            _ => usize::from(self.depth_level) + 1,
        }
    }
}

/// A yield counts what one operator of one recipe did since the last report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Yield {
    pub execs: u32,
    pub finds: u32,
    /// The finds that had a new edge.
    pub edge_finds: u32,
    /// Crashes and hangs.
    pub faults: u32,
}

/// Eligibility says which recipes and operators can be used on the current input.
pub(crate) struct Eligibility<'a> {
    pub is_text: bool,
    pub applies: &'a dyn Fn(RecipeView<'_>) -> bool,
}

#[derive(Clone)]
struct RecipeState {
    identity: u32,
    fragments_digest: u32,
    next_fragment: usize,
    experience: [Experience; Operator::COUNT],
    yields: [Yield; Operator::COUNT],
}

/// The bandit learns which arms find new code, and plans the next calls accordingly.
pub(crate) struct Bandit {
    /// In the playbook's order.
    recipes: Vec<RecipeState>,
    previous: Vec<RecipeState>,
    depths: [[Experience; DEPTHS]; Operator::COUNT],
    shares: Vec<f32>,
    plan: Vec<Arm>,
    /// For each of [`STRESS_OPERATORS`], the recipe that it uses during this plan.
    stress_plan: [Option<Arm>; STRESS_OPERATORS.len()],
    streak_slot: usize,
    streak_left: u32,
    total_cost: f64,
    next_decay: f64,
    reward_since_decay: f32,
    /// Recent reward and cost of all arms, whose ratio is the average rate.
    recent_reward: f64,
    recent_cost: f64,
    average_rate: f32,
}

impl Bandit {
    pub fn new() -> Self {
        Self {
            recipes: Vec::with_capacity(MAX_RECIPES),
            previous: Vec::with_capacity(MAX_RECIPES),
            depths: [[Experience::default(); DEPTHS]; Operator::COUNT],
            shares: Vec::with_capacity(MAX_RECIPES),
            plan: Vec::with_capacity(PLAN_SLOTS),
            stress_plan: [None; STRESS_OPERATORS.len()],
            streak_slot: 0,
            streak_left: 0,
            total_cost: 0.0,
            next_decay: MIN_HALF_LIFE_EXECS,
            reward_since_decay: 0.0,
            recent_reward: 1.0,
            recent_cost: 200.0,
            average_rate: 0.0,
        }
    }

    /// Follows a new playbook, keeping what is known about the recipes that stay.
    pub fn adopt(&mut self, playbook: Playbook<'_>) {
        std::mem::swap(&mut self.recipes, &mut self.previous);
        self.recipes.clear();
        self.plan.clear();
        for header in playbook.recipes().map(|recipe| recipe.header) {
            let is_same = |state: &RecipeState| state.identity == header.identity;
            let mut state = match self.previous.iter().position(is_same) {
                Some(at) => self.previous.swap_remove(at),
                None => RecipeState::new(header),
            };
            if state.fragments_digest != header.fragments_digest {
                state.fragments_digest = header.fragments_digest;
                state.next_fragment = 0;
            }
            self.recipes.push(state);
        }
    }

    /// The index of the recipe's first fragment that has not run.
    pub fn next_fragment(&mut self, recipe: usize) -> &mut usize {
        &mut self.recipes[recipe].next_fragment
    }

    /// What the recipe's fragments have earned lately.
    pub fn fragment_reward(&self, recipe: usize) -> f32 {
        self.recipes[recipe].experience[Operator::Fragment as usize].reward
    }

    /// A random arm of the plan, or `None` if no recipe applies.
    #[inline]
    pub fn choose(&mut self, rng: &mut Rng) -> Option<Arm> {
        if self.streak_left == 0 {
            (self.streak_slot, self.streak_left) = (rng.below(self.plan.len()), STREAK_CALLS);
        }
        self.streak_left -= 1;
        self.plan.get(self.streak_slot).copied()
    }

    /// Makes the next choice a new draw.
    pub fn end_streak(&mut self) {
        self.streak_left = 0;
    }

    pub fn plan(&mut self, playbook: Playbook<'_>, input: &Eligibility<'_>, rng: &mut Rng) {
        self.decay_if_due();
        self.average_rate = (self.recent_reward / self.recent_cost) as f32;
        let mut shares = std::mem::take(&mut self.shares);
        shares.clear();
        for (recipe, state) in playbook.recipes().zip(&self.recipes) {
            let is_usable = |&operator: &Operator| weight(recipe, operator, input) > 0.0;
            let applies = Operator::ALL.iter().any(is_usable) && (input.applies)(recipe);
            let priority = recipe.header.priority as f32 / DEFAULT_PRIORITY as f32;
            let weight = if applies { priority.max(1e-4) } else { 0.0 };
            shares.push(draw_share(state.total(), weight, 1.0, rng));
        }
        self.plan.clear();
        self.end_streak();
        apportion(&shares, PLAN_SLOTS, rng, |recipe, slots, rng| {
            self.plan_recipe(recipe, playbook.recipe(recipe), slots, input, rng);
        });
        self.stress_plan = STRESS_OPERATORS.map(|(operator, is_for_text, _)| {
            (is_for_text == input.is_text).then(|| draw_recipe(operator, playbook, &shares, rng))?
        });
        self.shares = shares;
    }

    /// The plan's arm for this place in [`STRESS_OPERATORS`], if the input and a recipe allow it.
    pub fn stress_arm(&self, place: usize) -> Option<Arm> {
        self.stress_plan[place]
    }

    fn plan_recipe(
        &mut self,
        number: usize,
        recipe: RecipeView<'_>,
        slots: usize,
        input: &Eligibility<'_>,
        rng: &mut Rng,
    ) {
        let state = &self.recipes[number];
        let rate = posterior_mean(state.total(), 1.0);
        let weights: [f32; Operator::COUNT] =
            std::array::from_fn(|at| weight(recipe, Operator::ALL[at], input));
        let heaviest = weights.iter().copied().fold(0.0, f32::max);
        let shares: [f32; Operator::COUNT] = std::array::from_fn(|at| {
            // What an operator did for the other recipes is a good first guess for this one.
            let elsewhere = posterior_mean(sum(&self.depths[at]), 1.0);
            draw_share(
                state.experience[at],
                weights[at] / heaviest * elsewhere * elsewhere,
                rate,
                rng,
            )
        });
        apportion(&shares, slots, rng, |operator, slots, rng| {
            let arm = Arm::single(number, Operator::ALL[operator]);
            if !arm.operator.is_stacked() {
                return self.plan.extend(repeat_n(arm, slots));
            }
            let depths = &self.depths[operator];
            let rate = posterior_mean(sum(depths), 1.0);
            let shares: [f32; DEPTHS] = std::array::from_fn(|level| {
                draw_share(depths[level], DEPTH_PRIOR[level], rate, rng)
            });
            apportion(&shares, slots, rng, |level, slots, _| {
                let depth_level = level as u8;
                self.plan
                    .extend(repeat_n(Arm { depth_level, ..arm }, slots));
            });
        });
    }

    /// Adds to what `arm` has cost, in ordinary executions; a correction may be negative.
    pub fn charge(&mut self, arm: Arm, cost: f32) {
        self.total_cost += f64::from(cost);
        self.recent_cost = (self.recent_cost + f64::from(cost)).max(1.0);
        let expected = cost * self.average_rate;
        self.update(arm, |experience| experience.expected += expected);
    }

    pub fn credit(&mut self, arm: Arm, reward: f32) {
        let kept = (-f64::from(reward) / RATE_WINDOW_REWARD).exp();
        self.recent_reward = self.recent_reward * kept + f64::from(reward);
        self.recent_cost = (self.recent_cost * kept).max(self.recent_reward);
        self.reward_since_decay += reward;
        self.update(arm, |experience| experience.reward += reward);
    }

    pub fn yield_of(&mut self, arm: Arm) -> &mut Yield {
        &mut self.recipes[usize::from(arm.recipe)].yields[arm.operator as usize]
    }

    pub fn drain_yields(&mut self, mut report: impl FnMut(usize, Operator, Yield)) {
        for (recipe, state) in self.recipes.iter_mut().enumerate() {
            for (&operator, tally) in Operator::ALL.iter().zip(&mut state.yields) {
                if *tally != Yield::default() {
                    report(recipe, operator, std::mem::take(tally));
                }
            }
        }
    }

    fn update(&mut self, arm: Arm, change: impl Fn(&mut Experience)) {
        change(&mut self.recipes[usize::from(arm.recipe)].experience[arm.operator as usize]);
        change(&mut self.depths[arm.operator as usize][usize::from(arm.depth_level)]);
    }

    fn decay_if_due(&mut self) {
        if self.total_cost < self.next_decay && self.reward_since_decay < HALF_LIFE_REWARD {
            return;
        }
        self.next_decay = self.total_cost + (self.total_cost / 4.0).max(MIN_HALF_LIFE_EXECS);
        self.reward_since_decay = 0.0;
        let states = self.recipes.iter_mut();
        let operators = states.flat_map(|state| &mut state.experience);
        for experience in operators.chain(self.depths.iter_mut().flatten()) {
            experience.reward /= 2.0;
            experience.expected /= 2.0;
        }
    }
}

impl RecipeState {
    fn new(header: &Header) -> Self {
        Self {
            identity: header.identity,
            fragments_digest: header.fragments_digest,
            next_fragment: 0,
            experience: header.experience,
            yields: [Yield::default(); Operator::COUNT],
        }
    }

    /// Sums the operators before `Fragment`. Its one-off runs say little about future finds, and
    /// neither do those that break the input.
    fn total(&self) -> Experience {
        sum(&self.experience[..Operator::Fragment as usize])
    }
}

/// An arm for `operator` from one of the recipes that have it, drawn by their `shares`.
fn draw_recipe(
    operator: Operator,
    playbook: Playbook<'_>,
    shares: &[f32],
    rng: &mut Rng,
) -> Option<Arm> {
    let (mut total, mut chosen) = (0.0, None);
    for (number, &share) in shares.iter().enumerate() {
        if playbook.recipe(number).header.weights[operator as usize] > 0.0 {
            total += share;
            chosen = (rng.unit() * total < share).then_some(number).or(chosen);
        }
    }
    chosen.map(|recipe| Arm::single(recipe, operator))
}

fn weight(recipe: RecipeView<'_>, operator: Operator, input: &Eligibility<'_>) -> f32 {
    let weight = recipe.header.weights[operator as usize];
    if recipe.header.flags & Header::CHOSE_OPERATORS != 0 {
        return weight;
    }
    match (operator.kind(), input.is_text) {
        _ if operator.breaks_input() => 0.0,
        (_, true) if operator == Operator::BlankBlock => 0.0,
        (OperatorKind::Text, false) => 0.0,
        (OperatorKind::Bytes, true) => weight * BYTES_ON_TEXT_WEIGHT,
        _ => weight,
    }
}

fn sum(parts: &[Experience]) -> Experience {
    Experience {
        reward: parts.iter().map(|part| part.reward).sum(),
        expected: parts.iter().map(|part| part.expected).sum(),
    }
}

fn posterior_mean(experience: Experience, prior_rate: f32) -> f32 {
    (experience.reward + PRIOR_REWARD) / (experience.expected.max(0.0) + PRIOR_REWARD / prior_rate)
}

/// A share from one posterior draw. Before any evidence its mean is proportional to `weight`.
fn draw_share(experience: Experience, weight: f32, usual_rate: f32, rng: &mut Rng) -> f32 {
    if weight <= 0.0 {
        return 0.0;
    }
    let shape = experience.reward + PRIOR_REWARD;
    let scale = posterior_mean(experience, usual_rate * weight.sqrt()) / shape / usual_rate;
    let draw = Gamma::new(shape, scale).map_or(1.0, |posterior| posterior.sample(rng));
    (draw * draw).max(1e-12)
}

/// Splits `slots` among the positive shares by systematic sampling, which is exact on average.
fn apportion(
    shares: &[f32],
    slots: usize,
    rng: &mut Rng,
    mut give: impl FnMut(usize, usize, &mut Rng),
) {
    let total: f32 = shares.iter().sum();
    let floor = EXPLORATION_SHARE / shares.iter().filter(|&&share| share > 0.0).count() as f32;
    let (mut quota, mut given) = (rng.unit(), 0);
    for (at, share) in shares.iter().enumerate().filter(|(_, share)| **share > 0.0) {
        quota += slots as f32 * (floor + (1.0 - EXPLORATION_SHARE) * share / total);
        let due = (quota as usize).min(slots);
        if due > given {
            give(at, due - given, rng);
            given = due;
        }
    }
}
