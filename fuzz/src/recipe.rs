//! Parses and compiles a recipe, then mutates with it alone.

use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, RecipeError};

const TEXT: &[u8] = b"let a = f(1, \"two\", [3.5]);\nb: <c>a</c>;\n";
const MAX_LENS: [usize; 4] = [1024, 1024, 48, 3];
const CALLS: usize = 24;

pub fn fuzz(json: &[u8]) {
    if let Err(cause) = mutate_with(json) {
        assert!(!cause.to_string().is_empty());
    }
}

fn mutate_with(json: &[u8]) -> Result<(), RecipeError> {
    let mut recipe = Recipe::parse(json)?;
    // This name hides the base recipe.
    recipe.name = Recipe::base().name;
    let mut portfolio = Portfolio::default();
    portfolio.set(Origin::User, "fuzzed", CompiledRecipe::new(&recipe)?, None);
    // A new mutator for each input, so that a crash repeats.
    let mut mutator = Mutator::new(1);
    mutator.load(&portfolio.assemble().playbook);
    let fragment = recipe.fragments.first().map_or(&[][..], |blob| blob);
    for (input, partner) in [(TEXT, fragment), (fragment, TEXT)] {
        for max_len in MAX_LENS.into_iter().cycle().take(CALLS) {
            if let Some(output) = mutator.mutate(input, partner, max_len) {
                assert!((1..=max_len).contains(&output.len()));
                assert_protected(&recipe, input, output);
            }
        }
    }
    Ok(())
}

fn assert_protected(recipe: &Recipe, input: &[u8], output: &[u8]) {
    for &[start, end] in &recipe.protect {
        for at in start as usize..input.len().min(end as usize) {
            assert_eq!(output.get(at), input.get(at), "byte {at} is protected");
        }
    }
}
