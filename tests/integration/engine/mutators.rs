//! Builds mutators from recipes written as JSON, and collects what they make.

use crate::fitting;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::Recipe;
use serde_json::Value;
use std::collections::BTreeSet;

pub fn compile(recipe: &Value) -> CompiledRecipe {
    CompiledRecipe::new(&Recipe::parse(recipe.to_string().as_bytes()).unwrap()).unwrap()
}

/// Only these recipes, without the built-in base.
pub fn playbook(recipes: &[Value]) -> Vec<u32> {
    let mut portfolio = Portfolio::default();
    assert!(portfolio.remove(Origin::BuiltIn, "base"));
    for recipe in recipes.iter().map(compile) {
        portfolio.set(Origin::User, &recipe.tag(), recipe, None);
    }
    portfolio.assemble().playbook
}

pub fn mutator(recipes: &[Value]) -> Mutator {
    let mut mutator = Mutator::new(1);
    mutator.load(&playbook(recipes));
    mutator
}

/// The operator's fitting recipe, with no fragment to run first.
pub fn isolating(operator: Operator) -> Value {
    let mut recipe = fitting::recipe(operator);
    recipe["samples"] = recipe["fragments"].take();
    recipe
}

pub fn outputs(mutator: &mut Mutator, input: &[u8], partner: &[u8], calls: usize) -> Vec<Vec<u8>> {
    (0..calls)
        .filter_map(|_| {
            mutator
                .mutate(input, partner, MAX_INPUT)
                .map(<[u8]>::to_vec)
        })
        .collect()
}

/// Mutates once, and returns the recipe and the operator that did it.
pub fn step(mutator: &mut Mutator, input: &[u8]) -> Option<(String, String)> {
    mutator.mutate(input, b"", MAX_INPUT)?;
    let label = str::from_utf8(mutator.label().unwrap()).unwrap();
    let names = label
        .strip_prefix("fp:")
        .unwrap()
        .strip_suffix('\0')
        .unwrap();
    let (recipe, operator) = names.split_once(':').unwrap();
    Some((recipe.to_owned(), operator.to_owned()))
}

/// The share of calls that went to the recipe or operator called `name`.
pub fn share(mutator: &mut Mutator, name: &str, calls: usize) -> f64 {
    let steps = (0..calls).filter_map(|_| step(mutator, fitting::TEXT.as_bytes()));
    let hits = steps.filter(|(recipe, operator)| recipe == name || operator == name);
    hits.count() as f64 / calls as f64
}

pub fn recipes_used(mutator: &mut Mutator, input: &[u8]) -> Vec<String> {
    let steps = (0..2000).filter_map(|_| step(mutator, input));
    Vec::from_iter(steps.map(|(recipe, _)| recipe).collect::<BTreeSet<_>>())
}
