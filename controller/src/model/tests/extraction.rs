//! Finding the object in a model's text.

use super::*;
use crate::model::extract::object;
use fuzzpilot_base::http::MAX_REPLY_BYTES;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// `@` stands for the object.
const WRAPPINGS: [&str; 9] = [
    "\u{feff} @\r\n",
    "```json\n@\n```",
    "```JSON @```",
    "Here: @ That's all :-}",
    "In C, `if (a) {` opens a block; {} is empty and {\"hex\": \"00\"} a byte.\r\n```\r\n@\r\n```\r\nOr {}.",
    "It starts with {\" so:\n```json\n@\n```",
    "<think>Perhaps {\"tokens\": [\"a draft that is longer than the final object\"\n</think>\n@",
    "Perhaps {\"tokens\": [\"\n</think>\n\n@",
    "<thought>{\"</thought>@",
];

/// Words that a target may well want, and that could derail the search.
fn recipes() -> impl Strategy<Value = Value> {
    let word = r#"(\{|\}|"|\\|\n|```|<think>|</think>|é|a){0,6}"#;
    prop::collection::vec(word, 1..5)
        .prop_map(|words| json!({"grammar": {"start": words}, "tokens": words}))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_object_survives_any_wrapping(recipe in recipes()) {
        for text in [format!("{recipe}"), format!("{recipe:#}")] {
            for wrapping in WRAPPINGS {
                let found = object(&wrapping.replace('@', &text)).map(Value::from);
                prop_assert_eq!(found.as_ref(), Ok(&recipe), "{}", wrapping);
            }
        }
    }

    #[test]
    fn no_part_of_a_truncated_object_passes_for_the_reply(recipe in recipes()) {
        let text = recipe.to_string();
        for (end, _) in text.char_indices().skip(2) {
            prop_assert_eq!(object(&text[..end]), Err(ModelError::Truncated));
        }
    }
}

#[test]
fn no_part_of_a_broken_object_passes_for_the_reply() {
    for text in [
        r#"{"grammar": {"start": ["a"]}, "tokens": ["a",]}"#,
        "{'tokens': ['a'], 'grammar': {}}",
    ] {
        assert_eq!(object(text).unwrap_err().kind(), "not_json");
    }
    assert_eq!(
        object(&format!("<think>{RECIPE}")),
        Err(ModelError::Truncated)
    );
}

/// A search that started again at each brace would take hours over these.
#[test]
fn the_largest_hostile_replies_are_refused() {
    for unit in ["{", "{ ", r#"{"a":"#, r#"{"a"} "#, "\n```{\"", "<think>"] {
        assert!(object(&unit.repeat(MAX_REPLY_BYTES / unit.len())).is_err());
    }
}
