//! Makes small texts of one large nested one, by keeping a few items of each long list.
//!
//! Every item stays within the brackets or tags around it, so the result is usually still valid.

use super::statements::skip_quote;
use fuzzpilot_engine::lexer::is_quote;
use memchr::{memchr, memmem};
use std::ops::Range;

const MAX_DEPTH: usize = 8;
const MAX_VARIANTS: usize = 64;
/// So few items are more likely the required parts of a whole than a list.
const MAX_REQUIRED_ITEMS: usize = 6;
/// A smaller item is never thinned.
const MIN_THINNED_BYTES: usize = 160;

struct Item {
    range: Range<usize>,
    /// What the item's largest brackets or its tags enclose.
    inner: Range<usize>,
    children: Vec<Item>,
    /// The child with which the next variant starts.
    next: usize,
}

/// Variants of about `budget` bytes, which together hold most of the text.
pub(super) fn thin(text: &[u8], budget: usize, is_markup: bool) -> Vec<Vec<u8>> {
    let mut root = Item::new(0..text.len(), 0..text.len());
    root.parse(text, is_markup, 0);
    let variant = |_| {
        let mut variant = Vec::new();
        root.write(text, budget, &mut variant);
        variant
    };
    let count = text.len().div_ceil(budget).min(MAX_VARIANTS);
    let mut variants = Vec::from_iter((0..count).map(variant).take_while(|v| v.len() < text.len()));
    variants.retain(|variant| variant.len() <= 4 * budget);
    variants
}

impl Item {
    fn new(range: Range<usize>, inner: Range<usize>) -> Self {
        Self {
            range,
            inner,
            children: Vec::new(),
            next: 0,
        }
    }

    fn parse(&mut self, text: &[u8], is_markup: bool, depth: usize) {
        if depth == MAX_DEPTH || self.inner.len() < MIN_THINNED_BYTES {
            return;
        }
        let (inside, start) = (&text[..self.inner.end], self.inner.start);
        self.children = match is_markup {
            true => elements(inside, start),
            false => (b";,\n".iter().map(|&end| items(inside, start, end)))
                .find(|items| items.len() > 1)
                .unwrap_or_else(|| items(inside, start, b';')),
        };
        self.inner.end = self.children.last().map_or(start, |last| last.range.end);
        for child in &mut self.children {
            child.parse(text, is_markup, depth + 1);
        }
    }

    fn write(&mut self, text: &[u8], budget: usize, out: &mut Vec<u8>) {
        let count = self.children.len();
        if count == 0 || self.range.len() <= budget {
            return out.extend_from_slice(&text[self.range.clone()]);
        }
        out.extend_from_slice(&text[self.range.start..self.inner.start]);
        if count <= MAX_REQUIRED_ITEMS {
            let large = self.children.iter().filter(|c| !c.children.is_empty());
            let share = budget / large.count().max(1);
            (self.children.iter_mut()).for_each(|child| child.write(text, share, out));
        } else {
            let end = out.len() + budget.max(1);
            while out.len() < end && self.next < count {
                self.children[self.next].write(text, budget, out);
                self.next += 1;
            }
            self.next %= count;
            // The list may have to end without a comma.
            out.pop_if(|last| *last == b',');
        }
        out.extend_from_slice(&text[self.inner.end..self.range.end]);
    }
}

/// The items from `start` on, each ending with the separator outside any brackets.
fn items(text: &[u8], mut start: usize, separator: u8) -> Vec<Item> {
    let mut items = Vec::new();
    let (mut at, mut depth, mut opened, mut inner) = (start, 0_usize, 0, 0..0);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'(' | b'[' | b'{' => {
                depth += 1;
                opened = if depth == 1 { at + 1 } else { opened };
            }
            b')' | b']' | b'}' if depth > 0 => {
                depth -= 1;
                if depth == 0 && at - opened > inner.len() {
                    inner = opened..at;
                }
            }
            _ if is_quote(byte) => at = skip_quote(text, at) - 1,
            _ => {}
        }
        at += 1;
        let is_end = (byte == separator && depth == 0) || at == text.len();
        if is_end && !text[start..at].trim_ascii_end().is_empty() {
            items.push(Item::new(start..at, std::mem::take(&mut inner)));
            start = at;
        } else if is_end && let Some(last) = items.last_mut() {
            (last.range.end, start) = (at, at);
        } else if is_end {
            start = at;
        }
    }
    items
}

/// The elements and declarations from `start` on, each with the text before it.
fn elements(text: &[u8], mut start: usize) -> Vec<Item> {
    let mut elements = Vec::new();
    let (mut at, mut depth, mut opened) = (start, 0_usize, 0);
    while let Some(tag) = memchr(b'<', &text[at..]).map(|offset| at + offset) {
        let end: &[u8] = match &text[tag + 1..] {
            [b'!', b'-', b'-', ..] => b"-->",
            [b'!', b'[', ..] => b"]]>",
            _ => b">",
        };
        let Some(len) = memmem::find(&text[tag..], end) else {
            break;
        };
        at = tag + len + end.len();
        let mut inner = 0..0;
        match &text[tag + 1..at] {
            [b'/', ..] if depth > 0 => (depth, inner) = (depth - 1, opened..tag),
            [b'!' | b'?' | b'/', ..] | [.., b'/', b'>'] => {}
            _ if depth == 0 => (depth, opened) = (1, at),
            _ => depth += 1,
        }
        if depth == 0 {
            elements.push(Item::new(start..at, inner));
            start = at;
        }
    }
    elements
}
