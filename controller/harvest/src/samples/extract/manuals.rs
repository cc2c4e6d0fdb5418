//! Takes the examples out of documentation: Markdown, reST, AsciiDoc, HTML, Texinfo and man pages.

use crate::samples::statements::{indentation, replace};
use memchr::{memchr, memmem};

/// How the lines around an example start.
const FENCES: [(&str, &str); 8] = [
    ("```", "```"),
    ("~~~", "~~~"),
    (".nf", ".fi"),
    (".EX", ".EE"),
    ("@example", "@end"),
    ("@smallexample", "@end"),
    ("#+begin_src", "#+end_src"),
    ("#+BEGIN_SRC", "#+END_SRC"),
];
const CODE_TAGS: [&str; 5] = ["pre", "code", "programlisting", "screen", "tt"];
const ENTITIES: [(&str, &str); 8] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&apos;", "'"),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&nbsp;", " "),
    ("&amp;", "&"),
];
const ROFF_ESCAPES: [(&str, &str); 7] = [
    ("\\fB", ""),
    ("\\fI", ""),
    ("\\fR", ""),
    ("\\fP", ""),
    ("\\&", ""),
    ("\\-", "-"),
    ("\\e", "\\"),
];
const MAX_PROMPT_BYTES: usize = 12;

pub(super) fn examples(text: &[u8]) -> Vec<Vec<u8>> {
    let mut examples = in_lines(text);
    examples.extend(in_tags(text));
    examples.iter().map(|e| without_prompts(e)).collect()
}

fn replace_all(text: Vec<u8>, pairs: &[(&str, &str)]) -> Vec<u8> {
    (pairs.iter()).fold(text, |text, (old, new)| {
        replace(&text, old.as_bytes(), new.as_bytes())
    })
}

/// Fenced and indented blocks, and code in backquotes.
fn in_lines(text: &[u8]) -> Vec<Vec<u8>> {
    let mut examples = Vec::new();
    let mut lines = text.split_inclusive(|&byte| byte == b'\n').peekable();
    let is_blank = |line: &[u8]| line.trim_ascii().is_empty();
    let starts = |line: &[u8], mark: &str| line.trim_ascii_start().starts_with(mark.as_bytes());
    let mut previous: &[u8] = b"";
    while let Some(line) = lines.next() {
        let fence = FENCES.iter().find(|(start, _)| starts(line, start));
        let is_listing =
            line.trim_ascii() == b"----" && (is_blank(previous) || starts(previous, "["));
        if let Some(end) = fence.map(|fence| fence.1).or(is_listing.then_some("----")) {
            let body = lines.by_ref().take_while(|line| !starts(line, end));
            let body = Vec::from_iter(body.flatten().copied());
            let escapes: &[_] = if end.starts_with('.') {
                &ROFF_ESCAPES
            } else {
                &[]
            };
            examples.push(replace_all(body, escapes));
        } else if is_blank(previous)
            && !is_blank(line)
            && (line[0] == b'\t' || indentation(line) > 1)
        {
            // Python-Markdown names the language in the first line.
            let mut body = if starts(line, ":::") {
                Vec::new()
            } else {
                line.to_vec()
            };
            let margin = indentation(line);
            while let Some(more) =
                lines.next_if(|more| is_blank(more) || indentation(more) >= margin)
            {
                body.extend_from_slice(more);
            }
            examples.push(body);
        } else {
            let spans = line.split(|&byte| byte == b'`').skip(1).step_by(2);
            examples.extend(spans.map(<[u8]>::to_vec));
        }
        previous = line;
    }
    examples
}

fn in_tags(mut text: &[u8]) -> Vec<Vec<u8>> {
    let mut examples = Vec::new();
    while let Some(at) = memchr(b'<', text) {
        text = &text[at + 1..];
        let name = text.split(|byte| !byte.is_ascii_alphabetic()).next();
        let name = name.unwrap_or_default();
        if !CODE_TAGS
            .iter()
            .any(|tag| name.eq_ignore_ascii_case(tag.as_bytes()))
        {
            continue;
        }
        let len = memmem::find(text, &[b"</", name].concat()).unwrap_or(text.len());
        let (element, rest) = text.split_at(len);
        text = rest;
        if let Some(at) = memmem::find(element, b"<![CDATA[") {
            examples.push(replace(&element[at + 9..], b"]]>", b""));
            continue;
        }
        let after_tag = |part: &'_ [u8]| memchr(b'>', part).map_or(0, |end| end + 1);
        let parts = element.split(|&byte| byte == b'<');
        let body = Vec::from_iter(parts.flat_map(|part| &part[after_tag(part)..]).copied());
        let entities: &[_] = if body.contains(&b'&') { &ENTITIES } else { &[] };
        examples.push(replace_all(body, entities));
    }
    examples
}

/// Of a session, whose first line starts like `>>> ` or `name> `, keeps only what was typed.
fn without_prompts(example: &[u8]) -> Vec<u8> {
    fn typed(line: &[u8]) -> Option<&[u8]> {
        let line = line.trim_ascii_start();
        let (prompt, rest) = line.split_at(memchr(b' ', line)?);
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b">.".contains(byte);
        let is_prompt = prompt.ends_with(b">") || prompt == b"...";
        (is_prompt && prompt.len() <= MAX_PROMPT_BYTES && prompt.iter().all(is_plain))
            .then(|| &rest[1..])
    }
    let lines = example
        .trim_ascii_start()
        .split_inclusive(|&byte| byte == b'\n');
    match lines.clone().next().and_then(typed) {
        Some(_) => lines.filter_map(typed).flatten().copied().collect(),
        None => example.to_vec(),
    }
}
