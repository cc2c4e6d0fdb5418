//! Foreign text in Markdown that is pasted into a tracker.
//!
//! Trackers look for `@name` and `#12` after rendering, when a backslash before them is gone.
//! They leave only code alone, so whatever is not a plain word becomes code.

use fuzzpilot_base::text::{clean, shortened};
use regex::Regex;
use std::sync::LazyLock;

const MAX_SENTENCE_CHARS: usize = 500;
const PUNCTUATION: [char; 4] = [',', '.', ';', ':'];
/// Such as `(4-byte`, `target's` or `1,024`, but not `GH-12`.
static PLAIN_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\(?[A-Za-z0-9]+([-'][A-Za-z]+|,[0-9]+)*\)?$").expect("the pattern is valid")
});

/// One line of at most `most` characters, with nothing for a terminal to obey.
pub fn line(text: &str, most: usize) -> String {
    shortened(&clean(text), most)
}

/// A sentence that may hold foreign words.
pub fn prose(text: &str) -> String {
    let is_plain = |word: &str| PLAIN_WORD.is_match(word.trim_end_matches(PUNCTUATION));
    let guarded = |run: &[&str]| {
        let text = run.join(" ");
        match text.trim_end_matches(PUNCTUATION) {
            _ if is_plain(run[0]) => text,
            "" => code(&text),
            stem => code(stem) + &text[stem.len()..],
        }
    };
    let text = line(text, MAX_SENTENCE_CHARS);
    let words: Vec<&str> = text.split_whitespace().collect();
    let runs = words.chunk_by(|one, next| is_plain(one) == is_plain(next));
    runs.map(guarded).collect::<Vec<_>>().join(" ")
}

pub fn code(text: &str) -> String {
    let text = line(text, MAX_SENTENCE_CHARS);
    let ticks = ticks_around(&text, 1);
    // Renderers drop one space from each end, unless there is nothing else.
    let is_padded = text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let padding = match text.trim_matches(' ') {
        "" if !text.is_empty() => "",
        rest if is_padded || rest.is_empty() => " ",
        _ => "",
    };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// Holds `text` exactly, so the caller sees to control characters.
pub fn block(language: &str, text: &str) -> String {
    let fence = ticks_around(text, 3);
    let text = text.strip_suffix('\n').unwrap_or(text);
    format!("{fence}{language}\n{text}\n{fence}")
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let lines: Vec<String> = items.into_iter().map(|item| format!("- {item}")).collect();
    lines.join("\n")
}

fn ticks_around(text: &str, least: usize) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max();
    "`".repeat(least.max(longest_run.unwrap_or(0) + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    const MARKUP: &str =
        r"(`|```|~~~| |\n|\x1b|www\.a|http://a|@a|#1|<b>|&lt;|[-_*|$:.,\\\[\]()!a1]){0,12}";

    #[test]
    fn ordinary_sentences_stay_as_they_are() {
        let sentence = "A 4-byte write (1,024 bytes past the target's block): use-after-free.";
        assert_eq!(prose(sentence), sentence);
        assert_eq!(prose("in a_b, see GH-1."), "in `a_b`, see `GH-1`.");
        assert_eq!(prose("in f<a, b<c> >() too"), "in `f<a, b<c> >()` too");
    }

    proptest! {
        #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn prose_renders_as_its_words(text in MARKUP) {
            let mut shown = String::new();
            for event in Parser::new_ext(&format!("In {}", prose(&text)), Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
                match event {
                    Event::Text(text) => {
                        prop_assert!(!text.contains(['@', '#', '/']) && !text.contains("www.a"));
                        shown += &text;
                    }
                    Event::Code(text) => shown += &text,
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    other => prop_assert!(false, "{other:?}"),
                }
            }
            let wanted = format!("In {}", clean(&text));
            prop_assert!(shown.split_whitespace().eq(wanted.split_whitespace()), "{shown}");
        }

        #[test]
        fn code_renders_exactly(text in MARKUP) {
            let text = format!("{text} ");
            let (span, fenced) = (format!("In {}", code(&text)), block("text", &text));
            prop_assert_eq!(Parser::new(&span).nth(2), Some(Event::Code(clean(&text).into())));
            prop_assert_eq!(Parser::new(&fenced).nth(1), Some(Event::Text((text + "\n").into())));
        }
    }
}
