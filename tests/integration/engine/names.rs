//! A spliced piece uses the names of the input that it joins.

use super::mutators::{mutator, outputs};
use fuzzpilot_test_support::text;
use serde_json::json;

const INPUT: &str = "make table box(width);";

fn spliced(sample: &str) -> Vec<String> {
    let keywords = json!({
        "name": "keywords",
        "tokens": ["make", "table", "pick", "from", "twice"],
        "applies_to": {"contains": "never"},
    });
    let donors = json!({"samples": [sample], "operators": {"splice_statement": 1}});
    let outputs = outputs(
        &mut mutator(&[keywords, donors]),
        INPUT.as_bytes(),
        b"",
        3000,
    );
    outputs.iter().map(|output| text(output)).collect()
}

#[test]
fn a_use_gets_the_inputs_name_of_the_same_role() {
    let outputs = spliced("make table cup(depth);\npick twice(depth), depth\nfrom cup;");
    let count = |piece: &str| {
        let only_use =
            |output: &&String| output.matches("make").count() == 1 && output.contains(INPUT);
        let outputs = outputs.iter().filter(only_use);
        outputs.filter(|output| output.contains(piece)).count()
    };
    let repaired = count("pick twice(width), width\nfrom box");
    let unchanged = count("pick twice(depth), depth\nfrom cup");
    assert!(
        unchanged > 0 && repaired > 4 * unchanged,
        "{repaired} and {unchanged}"
    );
    for mixed_up in ["from width", "twice(box)", "(width), depth"] {
        assert!(
            !outputs.iter().any(|output| output.contains(mixed_up)),
            "{mixed_up}"
        );
    }
}

#[test]
fn a_second_definition_sometimes_gets_a_name_of_its_own() {
    let is_unique = |output: &String| {
        let has = |digit| output.contains(&format!("make table box{digit}(depth)"));
        output.contains(INPUT) && (0..10).any(has)
    };
    assert!(spliced("make table box(depth);").iter().any(is_unique));
}
