//! Finds the JSON object in what a model wrote, in time linear in its length.

use super::ModelError;
use serde_json::{Map, Value};

const REASONING_TAGS: [(&str, &str); 3] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
];

/// The longest object is the reply: any other is an example in the prose around it. If that one is
/// broken, nothing inside or beside it is taken instead.
pub(super) fn object(text: &str) -> Result<Map<String, Value>, ModelError> {
    // A JSON string holds no line break, so a fence at the start of a line is never inside one.
    let longest = after_reasoning(text)?
        .split("\n```")
        .flat_map(outermost_objects)
        .max_by_key(|object| object.len())
        .ok_or_else(|| ModelError::NotJson("it has no object".into()))?;
    // serde_json's syntax errors quote nothing of the text.
    serde_json::from_str(longest).map_err(|cause| match cause.is_eof() {
        true => ModelError::Truncated,
        false => ModelError::NotJson(cause.to_string()),
    })
}

fn after_reasoning(text: &str) -> Result<&str, ModelError> {
    let text = text.trim();
    for (opening, closing) in REASONING_TAGS {
        if text.starts_with(opening) {
            let (_, answer) = text.split_once(closing).ok_or(ModelError::Truncated)?;
            return Ok(answer);
        }
        // Some chat templates open the block themselves. Within a line the tag may be a token.
        if let Some((_, answer)) = text.split_once(&format!("\n{closing}")) {
            return Ok(answer);
        }
    }
    Ok(text)
}

/// Each span from a `{` that can begin an object to its `}`, or to the end if it has none.
fn outermost_objects(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (start, _) = text
            .match_indices('{')
            .find(|&(at, _)| text[at + 1..].trim_start().starts_with(['"', '\'', '}']))?;
        let object;
        (object, text) = text[start..].split_at(object_length(&text[start..]));
        Some(object.trim_end())
    })
}

fn object_length(text: &str) -> usize {
    let (mut depth, mut is_in_string) = (0_usize, false);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{', false) => depth += 1,
            (b'}', false) if depth == 1 => return at + 1,
            (b'}', false) => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
