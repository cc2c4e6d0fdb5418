//! Grammars: what they generate, what is refused, and Grammar-Mutator's files.

use super::mutators::{compile, mutator, outputs};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use fuzzpilot_test_support::contains;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The different inputs that 300 expansions give, in order.
fn language(recipe: &Value) -> Vec<String> {
    let (recipe, mut rng) = (compile(recipe), Rng::new(1));
    let inputs = (0..300).map(|_| String::from_utf8(recipe.generate(&mut rng).unwrap()).unwrap());
    Vec::from_iter(inputs.collect::<BTreeSet<_>>())
}

/// `start` and then `depth` rules, each with `uses` uses of the next.
fn chain(depth: usize, uses: usize) -> Value {
    let mut rules = json!({"start": ["<0>"], depth.to_string(): ["x"]});
    for level in 0..depth {
        rules[level.to_string()] = json!([format!("<{}>", level + 1).repeat(uses)]);
    }
    json!({"grammar": rules})
}

#[test]
fn a_bad_grammar_is_refused_by_its_cause() {
    let cases = [
        (
            json!({"grammar": {"start": ["<a>"], "a": ["<loop>"], "loop": ["(<loop>)"]}}),
            "rule \"loop\" can never end",
        ),
        (
            json!({"grammar": {"start": ["x", "<loop>"], "loop": ["<loop>"]}}),
            "rule \"loop\" can never end",
        ),
        (
            json!({"grammar": {"start": ["<a>"], "a": []}}),
            "rule \"a\" has no alternatives",
        ),
        (
            json!({"grammar": {"start": ["x"]}, "names": {"table": ["TABLE"]}}),
            "\"table\", which is not a rule",
        ),
        (chain(100, 1), "nests deeper than 64"),
        (chain(40, 2), "always expands to more than"),
        (chain(9000, 1), "more than 8192 rules"),
        (
            json!({"<a>": [["<b>"]], "<b>": [["<a>"], ["x"]]}),
            "no rule named `start`",
        ),
    ];
    for (recipe, cause) in cases {
        let compiled = Recipe::parse(recipe.to_string().as_bytes())
            .and_then(|recipe| CompiledRecipe::new(&recipe));
        let message = compiled.err().expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_explosive_grammar_gives_bounded_and_whole_inputs() {
    let tree = "(<start><start><start><start>)";
    let inputs = language(&json!({"grammar": {"start": [tree, tree, tree, "x"]}}));
    assert!(inputs.iter().any(|input| input.len() > 100));
    for input in inputs {
        assert!(input.len() < 2048, "{} bytes", input.len());
        assert_eq!(input.matches('(').count(), input.matches(')').count());
    }
}

#[test]
fn only_the_names_of_rules_expand() {
    let rules = json!({"start": ["<b><<item>></b>", ["<item>", {"hex": "3c6974656d3e"}]], "item": ["1", ""]});
    assert_eq!(
        language(&json!({"grammar": rules})),
        ["1<item>", "<b><1></b>", "<b><></b>", "<item>"]
    );
}

#[test]
fn names_come_from_the_inputs_own_definitions() {
    let uses_definition = |names: Value| {
        let recipe = json!({
            "operators": {"regenerate": 1},
            "grammar": {"start": ["READ (<table>);"], "table": ["t"]},
            "names": names,
        });
        let outputs = outputs(
            &mut mutator(&[recipe]),
            b"make table orders; READ (0);",
            b"",
            200,
        );
        outputs.iter().any(|output| contains(output, b"(orders)"))
    };
    assert!(uses_definition(json!({"table": ["TABLE"]})));
    assert!(!uses_definition(json!({"table": ["VIEW"]})));
}

#[test]
fn a_grammar_mutator_file_starts_from_its_start_rule() {
    for start in ["<START>", "<start>"] {
        let file = json!({start: [["<bit>", "x<bit>"]], "<bit>": [["0"], []], "<unused>": [["u"]]});
        assert_eq!(language(&file), ["0x<bit>", "x<bit>"]);
    }
}

#[test]
fn without_a_start_rule_it_starts_from_the_rules_that_no_other_uses() {
    let file = json!({"<pair>": [["<bit>", "<bit>"]], "<bit>": [["0"], ["1"]], "<word>": [["w"]]});
    assert_eq!(language(&file), ["00", "01", "10", "11", "w"]);
}

#[test]
fn a_program_that_may_be_empty_seldom_is() {
    let program = json!({
        "<START>": [["a=0;", "<PROGRAM>"]],
        "<PROGRAM>": [["<STATEMENT>", "<PROGRAM>"], []],
        "<STATEMENT>": [["f();"], ["g();"]],
    });
    let count = |recipe: &Value, input: &[u8]| {
        let (recipe, mut rng) = (compile(recipe), Rng::new(1));
        let inputs = (0..1000).filter_map(|_| recipe.generate(&mut rng));
        inputs.filter(|generated| generated == input).count()
    };
    assert!((1..50).contains(&count(&program, b"a=0;")));
    let weighted = json!({"grammar": {"start": ["a", "a", "a", "bb"]}});
    assert!((700..800).contains(&count(&weighted, b"a")));
}

#[test]
fn a_reference_to_no_rule_gives_a_warning_unless_it_is_the_formats_own() {
    let warning = |recipe: Value| {
        let recipe = Recipe::parse(recipe.to_string().as_bytes()).unwrap();
        recipe.warning().unwrap_or_default()
    };
    let with_start =
        |start: Value| warning(json!({"grammar": {"start": ["<name>", start], "name": ["a"]}}));
    for (start, expected) in [
        ("x<nmae>", "<nmae> (did you mean <name>?)"),
        ("<b><Name></b>", "<Name> (did you mean <name>?)"),
        ("f(<argument>)", "no rule for <argument>"),
    ] {
        assert!(with_start(json!(start)).contains(expected), "{start}");
    }
    for start in ["<names><name></names><input>", "List<int> a<=>b <feff>"] {
        assert_eq!(with_start(json!(start)), "");
    }
    assert_eq!(with_start(json!(["<", "nmae>"])), "");
    let imported = json!({"<start>": [["<name>"], ["<nmae>"]], "<name>": [["a"]]});
    assert!(warning(imported).contains("<nmae> (did you mean <name>?)"));
}
