//! Recognises in source code the helpers that fail on their callers' behalf, whatever their names.
//!
//! All code here is tokens with a space between them.

use super::names::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

const BRANCHES: [&str; 9] = [
    "if", "switch", "match", "while", "for", "return", "goto", "?", "catch",
];

static GIVES_UP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^| )((abort|terminate|raise|_?exit|__builtin_trap|__assert_fail|panic_any) \(|throw ",
        r#"|(panic|unreachable|unimplemented|todo) !|assert (! )?\( (0|false|! "))"#,
        r"|\* \) (0|NULL|nullptr) = ",
    ))
});
static CHECK_MACRO: LazyLock<Regex> = LazyLock::new(|| {
    let words = "CHECK|ASSERT|VERIFY|REQUIRE|ENSURE|EXPECT|ENFORCE|FATAL|PANIC|FAIL|ERROR|LOG|BUG|DIE|ABORT|THROW|UNREACHABLE";
    pattern(&format!(r"(^| )[A-Z0-9_]*({words})[A-Z0-9_]* \("))
});
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r" (?:if|(?i-u:[a-z_]*assert)(?: !)?) (?:[(!] |__builtin_expect |(?i-u:(?:un)?likely) )*([A-Za-z0-9_]+) (?:= = (?:0|false) )?(?:[),{]|& & \x22)",
    )
});
static COPY_LOOP: LazyLock<Regex> = LazyLock::new(|| {
    let side = r"(?:([A-Za-z0-9_]+) \[ [a-z_+ ]+ \]|\* ([A-Za-z0-9_]+) \+\+)";
    pattern(&format!("{side} = {side}"))
});

/// A way of writing that tells who is to blame for a failure at a statement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Idiom {
    /// It aborts, throws or panics.
    GivesUp,
    /// Every call of the function gets here.
    Unconditional,
    /// The caller says whether to fail, as with `require(bool ok)` or `log(severity, ...)`.
    Obeys,
    /// It copies as the function's parameters say, or hands them on unchanged.
    Forwards,
    /// It only indexes by a parameter, or unwraps one.
    Looks,
    /// A macro such as `CHECK`, with the functions that the statement calls by name.
    Checks(Vec<String>),
}

/// `code` runs from the function's first line to the end of `statement`, and `above` precedes it.
pub fn of(function: &str, above: &str, code: &str, statement: &str) -> Vec<Idiom> {
    let tokens: Vec<&str> = code.split(' ').filter(|token| !token.is_empty()).collect();
    let (heading, body) = tokens.split_at(
        tokens
            .iter()
            .position(|token| *token == "{")
            .unwrap_or(tokens.len()),
    );
    let after_name = heading
        .iter()
        .position(|token| *token == function)
        .unwrap_or(0);
    let declared = list_in(&heading[after_name..]);
    let parameters: Vec<&str> = declared
        .iter()
        .filter_map(|tokens| name_in(tokens))
        .collect();
    let is_parameter = |token: &str| parameters.contains(&token);
    let branches = body.iter().filter(|token| BRANCHES.contains(token));
    let ifs = body.iter().filter(|token| **token == "if").count();
    let body = body.join(" ");
    // A one-line function has its heading in the statement.
    let statement = if statement.len() > body.len() && !body.is_empty() {
        &body
    } else {
        statement
    };
    let words: Vec<&str> = statement.split(' ').collect();
    let calls = || {
        (1..words.len())
            .filter(|&at| words[at] == "(")
            .map(|at| (words[at - 1], &words[at..]))
    };

    let is_flag = |name: &str| {
        let is_truth = |tokens: &[&str]| {
            ["bool", "_Bool", "int"]
                .iter()
                .any(|kind| tokens.contains(kind))
                && !tokens.contains(&"*")
        };
        (declared.iter()).any(|tokens| name_in(tokens) == Some(name) && is_truth(tokens))
    };
    // An assertion or an index makes a test of its own, whatever flag leads to it.
    let is_own_test = !GIVES_UP.is_match(statement)
        && ["assert", "[", "unwrap", "expect"]
            .iter()
            .any(|part| statement.contains(part));
    let deciding = format!(" {}", if is_own_test { statement } else { &body });
    let obeys = ifs <= 1
        && CONDITION
            .captures(&deciding)
            .is_some_and(|found| is_flag(&found[1]))
        || ["file", "line"]
            .iter()
            .all(|name| parameters.iter().any(|one| one.contains(name)))
            && is_flag("line")
        || is_parameter("severity")
        || declared.contains(&&[".", ".", "."][..])
        || heading.contains(&"source_location")
        || above.contains("track_caller");
    let hands_on = |(callee, rest): (&str, &[&str])| {
        let arguments = list_in(rest);
        let is_copy = ["cpy", "copy", "cat"]
            .iter()
            .any(|part| callee.contains(part));
        arguments.len() >= if is_copy { 2 } else { 3 }
            && (arguments.iter()).all(|tokens| matches!(tokens, [name] if is_parameter(name)))
    };
    let is_named_copy = ["cpy", "copy", "Copy"]
        .iter()
        .any(|part| function.contains(part));
    let loops = COPY_LOOP.captures(statement).is_some_and(|found| {
        let mut sides = found.iter().skip(1).flatten();
        sides.all(|side| is_parameter(side.as_str())) || is_named_copy && parameters.len() >= 3
    });
    let first = words.iter().find(|word| **word != "{");
    let fills_slice =
        statement.contains("_from_slice (") && first.is_some_and(|word| is_parameter(word));
    let looks = words.windows(3).any(|three| match three {
        ["[", name, "]" | "."] | ["at", "(", name] | [name, ".", "unwrap" | "expect"] => {
            is_parameter(name)
        }
        _ => false,
    });
    let called = || {
        calls()
            .map(|(callee, _)| callee)
            .filter(|callee| is_name(callee))
            .map(String::from)
            .collect()
    };
    let is_unconditional = !body.is_empty() && branches.count() == 0;
    let idioms = [
        GIVES_UP.is_match(statement).then_some(Idiom::GivesUp),
        is_unconditional.then_some(Idiom::Unconditional),
        obeys.then_some(Idiom::Obeys),
        (calls().any(hands_on) || loops || fills_slice).then_some(Idiom::Forwards),
        (looks && is_unconditional).then_some(Idiom::Looks),
        CHECK_MACRO
            .is_match(statement)
            .then(|| Idiom::Checks(called())),
    ];
    idioms.into_iter().flatten().collect()
}

/// The items between the first parenthesis and its partner.
fn list_in<'a>(tokens: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let (mut items, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        match (*token, depth) {
            ("(", 0) => (depth, start) = (1, at + 1),
            ("(", _) => depth += 1,
            (")" | ",", 1) => {
                items.push(&tokens[start..at]);
                start = at + 1;
                if *token == ")" {
                    break;
                }
            }
            (")", 2..) => depth -= 1,
            _ => {}
        }
    }
    items
}

/// The name in a parameter such as `char *to`, `int n = 0` or `to: &mut [u8]`.
fn name_in<'a>(parameter: &[&'a str]) -> Option<&'a str> {
    let declared = parameter
        .iter()
        .take_while(|token| ![":", "=", "["].contains(token));
    declared.copied().filter(|token| is_name(token)).last()
}

fn is_name(token: &str) -> bool {
    token.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
}
