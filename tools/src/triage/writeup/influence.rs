//! What an input controls, in no stronger words than were measured.

use super::markdown::{code, list};
use crate::triage::Influence;
use fuzzpilot_base::text::{count, shortened};

const MAX_RANGES: usize = 8;
const MAX_EXCERPT_CHARS: usize = 24;

pub fn paragraphs(influence: Option<&Influence>, input: &[u8]) -> Vec<String> {
    let Some(influence) = influence.filter(|influence| influence.measured_bytes > 0) else {
        return vec!["This was not measured.".into()];
    };
    let tried = match influence.measured_bytes {
        all if all >= input.len() => "Each byte".to_owned(),
        some => format!("Each of the first {} bytes", count(some as u64)),
    };
    let (size, block_size) = (&influence.size, &influence.block_size);
    let effects = [
        (&influence.address, "A change moved the faulting address"),
        (size, "A change altered the size of the access"),
        (block_size, "A change altered the size of the heap block"),
        (&influence.required, "Every change tried lost the bug"),
    ];
    let seen = effects.iter().filter(|(ranges, _)| !ranges.is_empty());
    let seen = seen.map(|(ranges, effect)| format!("{effect}: {}", places(ranges, input)));
    let mut parts = vec![
        format!("{tried} was changed, one at a time, and the target was run again."),
        list(seen),
    ];
    if influence.address.is_empty() && size.is_empty() && block_size.is_empty() {
        parts.push("No change was seen to steer an address or a size; others might.".into());
    }
    parts
}

fn places(ranges: &[[usize; 2]], input: &[u8]) -> String {
    let place = |&[start, end]: &[usize; 2]| {
        let bytes = input.get(start..end).unwrap_or_default().escape_ascii();
        // Quotes need no backslash in code.
        let text = bytes.to_string().replace("\\\"", "\"").replace("\\'", "'");
        let excerpt = code(&shortened(&text, MAX_EXCERPT_CHARS));
        match end.saturating_sub(1) {
            last if last > start => format!("offsets {start} to {last} ({excerpt})"),
            _ => format!("offset {start} ({excerpt})"),
        }
    };
    let mut places: Vec<String> = ranges.iter().take(MAX_RANGES).map(place).collect();
    if ranges.len() > MAX_RANGES {
        places.push(format!("and {} more", ranges.len() - MAX_RANGES));
    }
    places.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_measured_is_claimed() {
        assert_eq!(paragraphs(None, b"ab"), ["This was not measured."]);
        let mut influence = Influence {
            measured_bytes: 3,
            required: vec![[0, 2]],
            ..Influence::default()
        };
        let text = paragraphs(Some(&influence), b"\"\0cd").concat();
        assert!(text.starts_with("Each of the first 3 bytes"), "{text}");
        assert!(text.contains(r#"lost the bug: offsets 0 to 1 (`"\x00`)"#));
        assert!(text.contains("No change was seen") && !text.contains("A change"));

        influence.size = vec![[2, 3]];
        let text = paragraphs(Some(&influence), b"abc").concat();
        assert!(text.starts_with("Each byte"), "{text}");
        assert!(text.contains("size of the access: offset 2 (`c`)"));
        assert!(!text.contains("address"), "{text}");
    }
}
