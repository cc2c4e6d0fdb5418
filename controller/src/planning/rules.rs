//! Proposals that need no model: one rule for each specialist, and one for source coverage.
//!
//! The learners keep broad recipes live all the time. A rule makes a narrow bet instead, and
//! another one in each round.

use super::board::Board;
use super::proposal::{self, Proposal};
use super::roles::{COVERAGE, Role, SPECIALISTS};
use crate::learning::{VALUE_OPERATORS, equal_weights};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::hash::fnv1a;
use fuzzpilot_engine::lexer::looks_like_text;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::{Recipe, limits};
use fuzzpilot_engine::rng::Rng;
use std::collections::BTreeSet;

const FUNCTIONS_PER_BET: usize = 4;
const WORDS_PER_BET: usize = 96;
const OPERATORS_PER_BET: usize = 5;
const PRIORITY: u32 = 25;

/// Up to `count` proposals that have not been tried, beginning with another role in each round.
pub fn propose(board: &Board, count: usize) -> Vec<Proposal> {
    let propose = |role: &'static Role| {
        let recipe = apply(role, board)?;
        Some(Proposal {
            agent: role.name,
            is_by_rule: true,
            recipe,
        })
    };
    let proposals = in_order(board.round).filter_map(propose);
    proposals.take(count).collect()
}

/// Every rule. The coverage rule is first, because it rests on the user's own measurement.
pub(super) fn in_order(round: u32) -> impl Iterator<Item = &'static Role> {
    [&COVERAGE].into_iter().chain(in_turn(round))
}

/// The specialists, so that those left out of one round come first in a later one.
pub(super) fn in_turn(round: u32) -> impl Iterator<Item = &'static Role> {
    let first = round.saturating_sub(1) as usize * 2 % SPECIALISTS.len();
    let mut roles = SPECIALISTS;
    roles.rotate_left(first);
    roles.into_iter()
}

/// The proposal of `role`'s rule, unless it has nothing to go on or has made it before.
pub(super) fn apply(role: &Role, board: &Board) -> Option<Recipe> {
    let recipe = match role.name {
        "coverage" => return coverage(board).find_map(|bet| if_new(bet, role, board)),
        "dictionary" => with_tokens(tokens(board, &board.words, true)),
        "comparison" => comparison(board),
        "format" => format(board),
        "mutator" => with_operators(board, |execs, _| execs as f64),
        "scheduler" if !board.yields.is_empty() => with_operators(board, |execs, finds| {
            -(finds as f64) / (execs + 1000) as f64
        }),
        "corpus" => corpus(board),
        _ => None,
    }?;
    if_new(recipe, role, board)
}

fn if_new(mut recipe: Recipe, role: &Role, board: &Board) -> Option<Recipe> {
    recipe.priority = Some(PRIORITY);
    proposal::name_by_content(&mut recipe, role.name);
    let mut failures = board.memory.iter().filter(|memo| memo.kind.is_failure());
    let was_tried = failures.any(|memo| memo.recipe == recipe.name);
    (!was_tried && !board.live_recipes.contains(&recipe.name)).then_some(recipe)
}

/// The operators that a proposal may name: they need nothing that cannot be borrowed, and have no
/// share of their own, as those that break the input have.
pub(super) fn plain_operators() -> impl Iterator<Item = Operator> {
    let all = Operator::ALL.iter().copied();
    all.filter(|operator| operator.required_field().is_none() && !operator.breaks_input())
}

/// This round's part of a list that is ordered best first.
fn part<T>(list: &[T], size: usize, round: u32) -> &[T] {
    let parts = list.len().div_ceil(size).max(1);
    list.chunks(size)
        .nth(round as usize % parts)
        .unwrap_or_default()
}

/// This round's words from the frontier or, if it has none of that kind, from `others`.
fn tokens(board: &Board, others: &[Vec<u8>], are_text: bool) -> Vec<Blob> {
    let is_text = |word: &[u8]| word.iter().all(|byte| (b' '..=b'~').contains(byte));
    let functions = part(&board.frontier, FUNCTIONS_PER_BET, board.round).iter();
    let mut words: Vec<&Vec<u8>> = functions
        .flat_map(|function| {
            let decompiled = board.decompiled.get(&function.name);
            let constants = decompiled.into_iter().flat_map(|code| &code.constants);
            function.words.iter().chain(constants)
        })
        .filter(|word| is_text(word) == are_text)
        .collect();
    if words.is_empty() {
        words.extend(part(others, WORDS_PER_BET, board.round));
    }
    words.retain(|word| word.len() <= limits::MAX_TOKEN_BYTES);
    words.sort();
    words.dedup();
    words.into_iter().cloned().map(Blob).collect()
}

/// A recipe of only these tokens, if there are any.
fn with_tokens(tokens: Vec<Blob>) -> Option<Recipe> {
    let mut recipe = Recipe::default();
    recipe.tokens = tokens;
    (!recipe.tokens.is_empty()).then_some(recipe)
}

fn comparison(board: &Board) -> Option<Recipe> {
    let mut recipe = with_tokens(tokens(board, &board.constants, false))?;
    recipe.operators = VALUE_OPERATORS.into();
    Some(recipe)
}

/// The literals of a few blockers at a time, from the largest down.
fn coverage(board: &Board) -> impl Iterator<Item = Recipe> {
    let groups = board.blockers.chunks(FUNCTIONS_PER_BET);
    groups.filter_map(|blockers| {
        let words: BTreeSet<&Blob> = blockers.iter().flat_map(|one| &one.words).collect();
        with_tokens(words.into_iter().cloned().collect())
    })
}

/// Crosses the latest finds, which hold what the campaign has only just learned to say.
fn format(board: &Board) -> Option<Recipe> {
    use Operator::{JoinFragment, Markov, SpliceContext, SpliceStatement, SpliceTree};
    let mut recipe = Recipe::default();
    let samples = board.samples.iter();
    recipe.samples = samples.map(|sample| Blob(sample.bytes.clone())).collect();
    let mut operators = vec![Markov, JoinFragment];
    if is_text_format(board) {
        operators.extend([SpliceTree, SpliceContext, SpliceStatement]);
    }
    recipe.operators = equal_weights(operators);
    (!recipe.samples.is_empty()).then_some(recipe)
}

/// Spends everything on one of the latest finds, which have had the fewest executions.
fn corpus(board: &Board) -> Option<Recipe> {
    let finds = Vec::from_iter(board.samples.iter().filter(|sample| !sample.is_seed));
    let find = part(&finds, 1, board.round.saturating_sub(1)).first()?;
    let mut recipe = Recipe::default();
    recipe.applies_to.seed_hash = Some(format!("{:016x}", fnv1a(&find.bytes)));
    recipe.operators = equal_weights(suitable_operators(board));
    Some(recipe)
}

/// The operators that `rank`, given their executions and edge finds, puts lowest.
fn with_operators(board: &Board, rank: fn(u64, u64) -> f64) -> Option<Recipe> {
    let rank_of = |operator: &Operator| {
        let name = operator.name();
        let rows = board.yields.iter().filter(|row| row.operator == name);
        let execs = rows.clone().map(|row| row.execs).sum();
        rank(execs, rows.map(|row| row.edge_finds).sum())
    };
    let mut operators: Vec<Operator> = suitable_operators(board).collect();
    operators.sort_by(|a, b| rank_of(a).total_cmp(&rank_of(b)));
    let mut recipe = Recipe::default();
    recipe.operators = equal_weights(operators.into_iter().take(OPERATORS_PER_BET));
    Some(recipe)
}

fn suitable_operators(board: &Board) -> impl Iterator<Item = Operator> {
    let is_text = is_text_format(board);
    // These two need donors in the recipe itself.
    let is_usable =
        |operator: &Operator| !matches!(operator, Operator::Markov | Operator::Fragment);
    plain_operators()
        .filter(is_usable)
        .filter(move |operator| is_text || !operator.reads_text())
}

fn is_text_format(board: &Board) -> bool {
    matches!(board.samples.first(), Some(sample) if looks_like_text(&sample.bytes))
}

/// A recipe of the same size with random content, for the `random-recipe` mode.
pub(super) fn randomised(recipe: &Recipe, stem: &str) -> Recipe {
    let mut rng = Rng::new(fnv1a(recipe.name.as_bytes()));
    let mut random = Recipe::default();
    let mut noise = |blob: &Blob| Blob(blob.iter().map(|_| rng.below(256) as u8).collect());
    random.tokens = recipe.tokens.iter().map(&mut noise).collect();
    random.samples = recipe.samples.iter().map(&mut noise).collect();
    let mut operators: Vec<Operator> = plain_operators().collect();
    let draw = |_| operators.swap_remove(rng.below(operators.len()));
    random.operators = equal_weights(recipe.operators.iter().map(draw));
    random.priority = recipe.priority;
    proposal::name_by_content(&mut random, stem);
    random
}
