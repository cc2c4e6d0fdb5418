//! Which recipes are live.

use super::mutators::{compile, recipes_used, share};
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::playbook::{CompiledRecipe, MAX_RECIPES, MAX_WORDS};
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, limits};
use serde_json::json;
use std::time::{Duration, SystemTime};

fn loaded(portfolio: &mut Portfolio) -> Mutator {
    let mut mutator = Mutator::new(1);
    mutator.load(&portfolio.assemble().playbook);
    mutator
}

#[test]
fn a_recipe_is_live_until_it_expires() {
    let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    let mut portfolio = Portfolio::default();
    for (name, expiry) in [("late", 20), ("soon", 10)] {
        portfolio.set(
            Origin::User,
            name,
            compile(&json!({"name": name})),
            Some(at(expiry)),
        );
    }
    assert_eq!(
        recipes_used(&mut loaded(&mut portfolio), b"input"),
        ["base", "late", "soon"]
    );
    assert_eq!(portfolio.next_expiry(), Some(at(10)));
    assert!(portfolio.expire(at(9)).is_empty() && !portfolio.is_changed());

    assert_eq!(portfolio.expire(at(10)), ["soon"]);
    assert!(portfolio.is_changed());
    assert_eq!(
        recipes_used(&mut loaded(&mut portfolio), b"input"),
        ["base", "late"]
    );
    assert_eq!(portfolio.expire(at(u32::MAX.into())), ["late"]);
    assert_eq!(portfolio.next_expiry(), None);
}

#[test]
fn a_users_recipe_hides_the_built_in_one_of_its_name_until_it_goes() {
    let mut portfolio = Portfolio::default();
    let own = compile(&json!({"name": "base", "operators": {"arith": 1}}));
    portfolio.set(Origin::User, "mine.json", own, None);
    assert_eq!(share(&mut loaded(&mut portfolio), "arith", 500), 1.0);
    assert!(portfolio.remove(Origin::User, "mine.json"));
    assert!(!portfolio.remove(Origin::User, "mine.json"));
    assert!(share(&mut loaded(&mut portfolio), "arith", 500) < 0.9);
}

#[test]
fn past_the_number_of_recipes_users_are_left_out_by_name() {
    let mut portfolio = Portfolio::default();
    for number in 0..=MAX_RECIPES {
        let name = format!("{number:03}");
        portfolio.set(Origin::User, &name, compile(&json!({"name": name})), None);
    }
    assert_eq!(
        portfolio.assemble().left_out,
        [MAX_RECIPES - 1, MAX_RECIPES].map(|number| number.to_string())
    );
    assert!(loaded(&mut portfolio).mutate(b"input", b"", 100).is_some());
}

#[test]
fn a_recipe_too_large_to_fit_leaves_room_for_smaller_ones() {
    let mut large = Recipe::named("large");
    large.samples = vec![vec![b'a'; limits::MAX_FRAGMENT_BYTES].as_slice().into(); 100];
    large.operators = [("bit_flip".parse().unwrap(), 1.0)].into();
    let large = CompiledRecipe::new(&large).unwrap();
    let mut portfolio = Portfolio::default();
    for key in ["a", "b", "c"] {
        portfolio.set(Origin::User, key, large.clone(), None);
    }
    portfolio.set(Origin::User, "d", compile(&json!({"name": "small"})), None);
    let assembly = portfolio.assemble();
    assert_eq!(assembly.left_out, ["c"]);
    assert!(assembly.playbook.len() <= MAX_WORDS);
    assert_eq!(
        recipes_used(&mut loaded(&mut portfolio), b"input"),
        ["base", "large", "small"]
    );
}
