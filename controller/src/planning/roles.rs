//! The agents. Each is a prompt, the sections of the blackboard that it sees, and its reply's fields.

use super::board::Board;
use super::prompt::Section::{self, *};
use serde_json::{Map, Value, json};

const COMMON: &str = include_str!("prompts/common.md");
const ABOUT_BLOCKERS: &str = include_str!("prompts/blockers.md");
const ABOUT_TREE: &str = include_str!("prompts/tree.md");

/// One agent: its instructions, what it is shown and what it must reply.
#[derive(Debug)]
pub(super) struct Role {
    pub name: &'static str,
    brief: &'static str,
    /// Each with its share of the prompt.
    sections: &'static [(Section, usize)],
    fields: &'static [&'static str],
}

macro_rules! role {
    ($name:literal, $fields:expr, $sections:expr) => {
        Role {
            name: $name,
            brief: include_str!(concat!("prompts/", $name, ".md")),
            sections: &$sections,
            fields: &$fields,
        }
    };
}

pub const COORDINATOR: Role = role!(
    "coordinator",
    ["ask"],
    [(Recipes, 1), (Earlier, 2), (Memory, 1), (Samples, 1)]
);
pub const DIAGNOSIS: Role = role!(
    "diagnosis",
    ["diagnosis"],
    [
        (Recipes, 1),
        (Earlier, 1),
        (Memory, 1),
        (Samples, 2),
        (Code, 6)
    ]
);
pub const ANALYSIS: Role = role!(
    "analysis",
    ["memory"],
    [(Earlier, 3), (Memory, 1), (Recipes, 1)]
);
pub const FORMAT: Role = role!(
    "format",
    ["fragments", "grammar", "tokens"],
    [
        (Examples, 4),
        (Docs, 5),
        (Earlier, 1),
        (Memory, 1),
        (Samples, 2),
        (Messages, 2),
        (Words, 4),
        (Frontier, 5)
    ]
);
pub const DICTIONARY: Role = role!(
    "dictionary",
    ["tokens", "word_groups"],
    [
        (Docs, 4),
        (Earlier, 1),
        (Memory, 1),
        (Samples, 2),
        (Messages, 2),
        (Words, 3),
        (Code, 6)
    ]
);
pub const COMPARISON: Role = role!(
    "comparison",
    ["tokens", "fragments"],
    [
        (Examples, 2),
        (Docs, 2),
        (Earlier, 1),
        (Memory, 1),
        (Samples, 2),
        (Constants, 1),
        (Code, 10)
    ]
);
pub const MUTATOR: Role = role!(
    "mutator",
    ["operators", "focus", "protect", "delimiters"],
    [
        (Operators, 3),
        (Earlier, 1),
        (Memory, 1),
        (Samples, 3),
        (Frontier, 1)
    ]
);
pub const SCHEDULER: Role = role!(
    "scheduler",
    ["operators", "priority"],
    [(Operators, 3), (Recipes, 1), (Earlier, 1), (Memory, 1)]
);
pub const CORPUS: Role = role!(
    "corpus",
    ["applies_to", "focus", "tokens", "fragments"],
    [(Earlier, 1), (Memory, 1), (Samples, 6), (Frontier, 3)]
);

/// Only a rule: the model's roles see the blockers for themselves.
pub const COVERAGE: Role = Role {
    name: "coverage",
    brief: "",
    sections: &[],
    fields: &[],
};

/// Those that propose recipes, in the order in which they are asked if the coordinator is silent.
pub const SPECIALISTS: [&Role; 6] = [
    &FORMAT,
    &DICTIONARY,
    &COMPARISON,
    &CORPUS,
    &MUTATOR,
    &SCHEDULER,
];

impl Role {
    pub(super) fn system_prompt(&self, board: &Board) -> String {
        let is_filled = |(section, _): &(Section, usize)| match section {
            Examples => !board.examples.is_empty(),
            Docs => !board.docs.is_empty(),
            _ => false,
        };
        let mut parts = vec![COMMON];
        parts.extend(self.sees_blockers(board).then_some(ABOUT_BLOCKERS));
        parts.extend(self.sections.iter().any(is_filled).then_some(ABOUT_TREE));
        parts.push(self.brief);
        parts.join("\n")
    }

    /// Each with its share of the prompt. Blockers, if there are any, get about a quarter.
    pub(super) fn sections(&self, board: &Board) -> Vec<(Section, usize)> {
        let shares: usize = self.sections.iter().map(|(_, share)| share).sum();
        let blockers = self.sees_blockers(board).then_some((Blockers, shares / 3));
        [blockers.as_slice(), self.sections].concat()
    }

    fn sees_blockers(&self, board: &Board) -> bool {
        let is_about_code = |(section, _): &(Section, usize)| matches!(section, Frontier | Code);
        !board.blockers.is_empty() && self.sections.iter().any(is_about_code)
    }

    pub(super) fn schema(&self) -> Value {
        let fields = self.fields.iter().chain(&["diagnosis", "memory"]);
        let properties: Map<String, Value> = fields
            .map(|&name| (name.to_owned(), schema_of(name)))
            .collect();
        json!({"type": "object", "properties": properties, "required": [self.fields[0]], "additionalProperties": false})
    }
}

fn schema_of(field: &str) -> Value {
    let list = |item: Value| json!({"type": "array", "items": item});
    let pair = |item: Value| json!({"type": "array", "items": item, "minItems": 2, "maxItems": 2});
    let record = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let text = json!({"type": "string"});
    let number = json!({"type": "integer", "minimum": 0});
    let mut hex = record(json!({"hex": {"type": "string", "pattern": "^([0-9a-f]{2})+$"}}));
    hex["required"] = json!(["hex"]);
    let blob = json!({"anyOf": [text, hex]});
    match field {
        "ask" => list(json!({"type": "string", "enum": SPECIALISTS.map(|role| role.name)})),
        "tokens" | "fragments" => list(blob),
        "word_groups" => list(list(blob)),
        "grammar" => {
            json!({"type": "object", "properties": {"start": list(text.clone())}, "required": ["start"], "additionalProperties": list(text)})
        }
        "operators" => {
            let weight = |name: &str| (name.to_owned(), json!({"type": "number"}));
            let names = super::rules::plain_operators().map(|operator| operator.name());
            record(names.chain(["edit_field"]).map(weight).collect())
        }
        "focus" | "protect" => list(pair(number)),
        "delimiters" => list(pair(text)),
        "priority" => json!({"type": "integer", "minimum": 0, "maximum": 100}),
        "applies_to" => record(json!({"seed_id": number, "contains": text})),
        _ => text,
    }
}
