//! Finds a frame's statement in the source, so that a place is known by its code and not its line.

use super::idioms::{self, Idiom};
use super::{Frame, names};
use fuzzpilot_analysis::source::read_source;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::path::Path;

/// Of one statement, or of a function's heading.
const MAX_LINES: usize = 12;

/// What the source says at a frame's line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// Of its tokens, and of how many equal statements precede it in functions of that name.
    pub digest: String,
    /// The function's lines of code before it. Comments and blank lines do not count.
    pub position: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idioms: Vec<Idiom>,
}

/// The source files read so far. Each line is its tokens, with a space between them.
#[derive(Default)]
pub struct Sources(HashMap<String, Vec<String>>);

impl Sources {
    fn lines(&mut self, file: &str) -> &[String] {
        self.0.entry(file.to_owned()).or_insert_with(|| read(file))
    }

    /// The line from the frame's function on with the longest string that is part of `words`, if
    /// only one has that. A helper's preface to all messages is mostly further up.
    pub fn line_that_prints(&mut self, frame: &Frame, words: &str) -> Option<u32> {
        let words = words.replace(' ', "_");
        let length = |line: &String| {
            let strings = line.split(' ').filter_map(|token| token.strip_prefix('"'));
            let starts = strings.filter_map(|text| text.split(['"', '%', '\\', '{']).next());
            starts
                .filter(|start| words.contains(start))
                .map(str::len)
                .max()
        };
        let lengths = (1..)
            .zip(self.lines(&frame.file))
            .skip((frame.function_line as usize).saturating_sub(1))
            .filter_map(|(number, line)| Some((length(line)?, number)));
        let mut found: Vec<(usize, u32)> = lengths.collect();
        found.sort_unstable();
        let (longest, line) = found.pop()?;
        (longest > 0 && found.last().is_none_or(|&(next, _)| next < longest)).then_some(line)
    }

    /// `None` if the file is gone, or plainly not the one that was compiled.
    pub fn statement(&mut self, frame: &Frame) -> Option<Statement> {
        let at = (frame.line as usize).checked_sub(1)?;
        let lines = self.lines(&frame.file);
        lines.get(at).filter(|line| !line.is_empty())?;
        let name = names::plain(&frame.function);
        let short = names::short(&name).trim_start_matches('~');
        // gcc does not say where a lambda begins.
        let start = (frame.function_line as usize).checked_sub(1);
        let start = start.filter(|&start| start <= at);
        let named = start.filter(|_| !names::is_unnamed(&name) && !short.starts_with("operator"));
        let is_named_at = |start| {
            lines[start..]
                .iter()
                .take(3)
                .any(|line: &String| has(line, short))
        };
        if named.is_some_and(|start| !is_named_at(start)) && is_edited_since_build(frame) {
            return None;
        }

        // Overloads share a name, and so do the lambdas of one function.
        let scope = named.map_or(0, |start| first_definition(&lines[..start], short));
        let text = statement_at(lines, at);
        let is_equal =
            |&other: &usize| lines[other] == lines[at] && statement_at(lines, other) == text;
        let repeats = (scope..at).filter(is_equal).count();
        let tokens: Vec<&str> = text
            .split(' ')
            .filter(|token| !["{", "}"].contains(token))
            .collect();
        let digest = Sha256::digest(format!("{repeats} {}", tokens.join(" ")));

        let before = &lines[start.unwrap_or(0)..at];
        let code = start.map(|start| lines[start..=at].join(" "));
        let above = start.and_then(|start| lines[..start].iter().rfind(|line| !line.is_empty()));
        Some(Statement {
            digest: hex::encode(&digest[..6]),
            position: before.iter().filter(|line| !line.is_empty()).count() as u32,
            idioms: idioms::of(
                short,
                above.map_or("", |line| line),
                &code.unwrap_or_default(),
                &text,
            ),
        })
    }
}

/// A fresh checkout is newer than the program too, so this alone proves nothing.
fn is_edited_since_build(frame: &Frame) -> bool {
    let time = |path: &str| {
        Path::new(path)
            .metadata()
            .and_then(|file| file.modified())
            .ok()
    };
    time(&frame.file) > time(&frame.module)
}

fn has(line: &str, token: &str) -> bool {
    line.split(' ').any(|one| one == token)
}

/// The first line that begins a function called `name`, or else the number of lines.
fn first_definition(lines: &[String], name: &str) -> usize {
    let defines = |&at: &usize| {
        let tokens = lines[at..]
            .iter()
            .take(MAX_LINES)
            .flat_map(|line| line.split(' '));
        let mut after = tokens.skip_while(|token| *token != name).skip(1);
        matches!(after.next(), Some("(" | "<"))
            && after.find(|token| ["{", ";"].contains(token)) == Some("{")
    };
    let mut mentions =
        (0..lines.len()).filter(|&at| lines[at].contains(name) && has(&lines[at], name));
    mentions.find(defines).unwrap_or(lines.len())
}

/// The line with those that it continues, so that `if (x)` counts wherever the line is broken.
fn statement_at(lines: &[String], at: usize) -> String {
    let code = lines[..at].iter().rev().filter(|line| !line.is_empty());
    let open = code.take_while(|line| !line.ends_with([';', '{', '}', ',', ':']));
    let mut parts: Vec<&str> = open.take(MAX_LINES).map(String::as_str).collect();
    parts.reverse();
    parts.push(&lines[at]);
    parts.join(" ")
}

fn read(file: &str) -> Vec<String> {
    let bytes = read_source(file.as_ref()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut is_in_comment = false;
    text.lines()
        .map(|line| tokens(line, &mut is_in_comment))
        .collect()
}

/// For C, C++ and Rust alike. Comments and the preprocessor's lines give none.
fn tokens(line: &str, is_in_comment: &mut bool) -> String {
    let (mut rest, mut tokens) = (line, String::new());
    loop {
        if *is_in_comment {
            let end = rest.split_once("*/");
            (rest, *is_in_comment) = end.map_or(("", true), |(_, after)| (after, false));
        }
        rest = rest.trim_start();
        if let Some(after) = rest.strip_prefix("/*") {
            (rest, *is_in_comment) = (after, true);
        } else if rest.is_empty() || rest.starts_with("//") {
            break;
        } else {
            let (token, after) = rest.split_at(token_length(rest));
            tokens.extend(
                token
                    .chars()
                    .map(|letter| if letter == ' ' { '_' } else { letter }),
            );
            tokens.push(' ');
            rest = after;
        }
    }
    tokens.pop();
    if tokens.starts_with('#') && !tokens.starts_with("# [") {
        tokens.clear();
    }
    tokens
}

fn token_length(text: &str) -> usize {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    match text.as_bytes() {
        // A lone quote begins one of Rust's lifetimes.
        [quote @ b'"', rest @ ..] | [quote @ b'\'', rest @ ..]
            if *quote == b'"' || matches!(rest, [b'\\', ..] | [_, b'\'', ..]) =>
        {
            let mut is_escaped = false;
            let is_end = |byte: &u8| {
                let is_end = byte == quote && !is_escaped;
                is_escaped = *byte == b'\\' && !is_escaped;
                is_end
            };
            rest.iter()
                .position(is_end)
                .map_or(text.len(), |end| end + 2)
        }
        [b':', b':', ..] | [b'-', b'>', ..] | [b'+', b'+', ..] => 2,
        _ => match text.find(|letter| !is_in_word(letter)) {
            Some(0) => text.chars().next().map_or(1, char::len_utf8),
            end => end.unwrap_or(text.len()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_end_where_the_compiler_ends_them() {
        let mut is_in_comment = false;
        let rows = [
            (r#"puts("a // \" /*");// why"#, r#"puts ( "a_//_\"_/*" ) ;"#),
            ("c = '\"'; /* first", "c = '\"' ;"),
            ("second */ f::<'a>(é)", "f :: < ' a > ( é )"),
            ("  #if 1", ""),
        ];
        for (line, expected) in rows {
            assert_eq!(tokens(line, &mut is_in_comment), expected);
        }
    }
}
