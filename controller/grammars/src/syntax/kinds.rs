//! Generalises accepted inputs into a grammar: which spans are of one kind, repeat and nest.
//!
//! A span is of a kind if the parser takes it in the place of that kind's first span, and takes
//! the kind's longest span in its place. A kind is a rule, and its spans are the alternatives.

use super::context::Context;
use super::oracle::{Oracle, Verdict};
use super::spans::{Shape, Span};
use super::tokens::{Class, Input, replace};
use fuzzpilot_engine::grammar::{Alternative, Part, Rules, START};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

const MAX_KINDS: usize = 16;
const MAX_SPAN_BYTES: usize = 256;
const MAX_GRAMMAR_BYTES: usize = 192 << 10;
/// How many of the spans inside another may each be replaced in one of its alternatives.
const MAX_HOLES: usize = 4;
const MAX_START_HOLES: usize = 12;

/// A kind is a set of spans that can stand in for each other.
struct Kind {
    /// The input in which its first span was found, and where.
    home: Vec<u8>,
    place: Range<usize>,
    longest: Vec<u8>,
    is_statement: bool,
    alternatives: BTreeSet<Template>,
}

/// A template is text with at most one place where a rule expands.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Template {
    front: Vec<u8>,
    rule: Option<String>,
    back: Vec<u8>,
}

/// A slot is what is known about the places between the same tokens.
#[derive(Clone, Copy)]
struct Slot {
    kind: usize,
    repeats: bool,
}

/// These are the kinds that have been found, and so the grammar.
#[derive(Default)]
pub(super) struct Kinds {
    kinds: Vec<Kind>,
    slots: HashMap<(Context, Class, Shape), Option<Slot>>,
    /// Whether each span that was tried is of a kind.
    members: HashMap<(usize, Vec<u8>), bool>,
    starts: BTreeSet<Template>,
    bytes: usize,
}

impl Kind {
    fn separator(is_statement: bool) -> &'static [u8] {
        if is_statement { b" " } else { b", " }
    }
}

impl Kinds {
    /// Sorts the spans of an accepted input into kinds. With `is_start`, generated inputs may be
    /// variants of this one.
    pub fn learn(
        &mut self,
        input: &Input,
        spans: &[Span],
        is_start: bool,
        oracle: &mut Oracle<'_>,
    ) -> Option<()> {
        let (text, tokens) = (&input.text, &input.tokens);
        let contexts = Context::along(tokens);
        let mut sorted = Vec::new();
        for span in spans {
            let place =
                tokens[span.tokens.start].bytes.start..tokens[span.tokens.end - 1].bytes.end;
            if place.len() > MAX_SPAN_BYTES || self.bytes > MAX_GRAMMAR_BYTES {
                continue;
            }
            let next = tokens
                .get(span.tokens.end)
                .filter(|_| span.shape != Shape::Statement);
            let key = (
                contexts[span.tokens.start].clause(),
                next.map_or(0, |next| next.class),
                span.shape,
            );
            let slot = match self.slots.get(&key) {
                Some(&known) => known,
                None => self.examine_slot(text, &place, span.shape, oracle)?,
            };
            self.slots.insert(key, slot);
            if let Some(slot) = slot
                && self.is_member(slot.kind, &text[place.clone()], oracle)?
            {
                sorted.push((place, slot));
            }
        }
        for (place, slot) in &sorted {
            for template in templates(text, place, &sorted, MAX_HOLES) {
                let bytes = template.front.len() + template.back.len();
                self.bytes +=
                    bytes * usize::from(self.kinds[slot.kind].alternatives.insert(template));
            }
        }
        if is_start && self.bytes <= MAX_GRAMMAR_BYTES {
            // Statements that are added leave the definitions intact, so they come first.
            sorted.sort_by_key(|(_, slot)| !self.kinds[slot.kind].is_statement);
            let starts = templates(text, &(0..text.len()), &sorted, MAX_START_HOLES);
            self.bytes += text.len() * starts.len();
            self.starts
                .extend(starts.into_iter().filter(|start| start.rule.is_some()));
        }
        Some(())
    }

    /// Finds the kind that fits a place. An item or statement that fits none starts a new kind.
    fn examine_slot(
        &mut self,
        text: &[u8],
        place: &Range<usize>,
        shape: Shape,
        oracle: &mut Oracle<'_>,
    ) -> Option<Option<Slot>> {
        let (span, is_statement) = (&text[place.clone()], shape == Shape::Statement);
        let alike =
            (0..self.kinds.len()).filter(|&kind| self.kinds[kind].is_statement == is_statement);
        let alike = Vec::from_iter(alike);
        let twice = [span, Kind::separator(is_statement), span].concat();
        let mut probes = vec![replace(text, place, &twice)];
        for kind in alike.iter().map(|&kind| &self.kinds[kind]) {
            probes.extend([
                replace(text, place, &kind.longest),
                replace(&kind.home, &kind.place, span),
            ]);
        }
        let verdicts = oracle.judge(&probes)?;
        let repeats = verdicts[0] <= Verdict::Faulty;
        let swaps = verdicts[1..].chunks(2).map(|both| both[0].max(both[1]));
        let best = swaps
            .zip(alike)
            .min()
            .filter(|(verdict, _)| *verdict <= Verdict::Faulty);
        if best.is_none() && shape != Shape::Operand && self.kinds.len() < MAX_KINDS {
            self.kinds.push(Kind {
                home: text.to_vec(),
                place: place.clone(),
                longest: span.to_vec(),
                is_statement,
                alternatives: BTreeSet::new(),
            });
            let kind = self.kinds.len() - 1;
            self.members.insert((kind, span.to_vec()), true);
            return Some(Some(Slot { kind, repeats }));
        }
        Some(best.map(|(_, kind)| Slot { kind, repeats }))
    }

    fn is_member(&mut self, index: usize, span: &[u8], oracle: &mut Oracle<'_>) -> Option<bool> {
        let (key, kind) = ((index, span.to_vec()), &mut self.kinds[index]);
        if let Some(&known) = self.members.get(&key) {
            return Some(known);
        }
        let verdict = oracle.judge(&[replace(&kind.home, &kind.place, span)])?[0];
        if verdict == Verdict::Accepted && span.len() > kind.longest.len() {
            kind.longest = span.to_vec();
        }
        self.bytes += span.len();
        self.members.insert(key, verdict <= Verdict::Faulty);
        Some(verdict <= Verdict::Faulty)
    }

    pub fn count(&self) -> usize {
        self.kinds.len()
    }

    pub fn spans(&self) -> usize {
        self.members
            .values()
            .filter(|is_member| **is_member)
            .count()
    }

    /// The grammar, which is empty until an input has a span of some kind.
    pub fn rules(&self) -> Rules {
        if self.starts.is_empty() {
            return Rules::new();
        }
        let all =
            |templates: &BTreeSet<Template>| templates.iter().map(Template::alternative).collect();
        let mut rules = Rules::from([(START.to_owned(), all(&self.starts))]);
        for (index, kind) in self.kinds.iter().enumerate() {
            let one = Part::Text(format!("<{}>", kind_name(index)));
            let separator = Part::Bytes(Kind::separator(kind.is_statement).into());
            let more = Part::Text(format!("<{}>", more_name(index)));
            let once = vec![separator, one];
            let again = [&once[..], &[more]].concat();
            rules.insert(
                more_name(index),
                vec![Alternative(once), Alternative(again)],
            );
            rules.insert(kind_name(index), all(&kind.alternatives));
        }
        rules
    }
}

fn kind_name(index: usize) -> String {
    format!("kind{index}")
}

/// The rule that adds some spans of a kind to a list of them.
fn more_name(index: usize) -> String {
    format!("more{index}")
}

/// The text of `outer` as it is, and with each of a few spans in it replaced or repeated. Changing
/// just one keeps most of what makes the text valid.
fn templates(
    text: &[u8],
    outer: &Range<usize>,
    spans: &[(Range<usize>, Slot)],
    most: usize,
) -> Vec<Template> {
    let template = |hole: Range<usize>, rule: Option<String>| Template {
        front: text[outer.start..hole.start].to_vec(),
        rule,
        back: text[hole.end..outer.end].to_vec(),
    };
    let mut templates = vec![template(outer.end..outer.end, None)];
    let is_inside = |place: &Range<usize>| {
        outer.start <= place.start && place.end <= outer.end && place != outer
    };
    let inside = Vec::from_iter(spans.iter().filter(|(place, _)| is_inside(place)));
    for (place, slot) in inside.iter().step_by(inside.len().div_ceil(most).max(1)) {
        templates.push(template(place.clone(), Some(kind_name(slot.kind))));
        if slot.repeats {
            templates.push(template(place.end..place.end, Some(more_name(slot.kind))));
        }
    }
    templates
}

impl Template {
    fn alternative(&self) -> Alternative {
        let literal = |text: &[u8]| match str::from_utf8(text) {
            Ok("") => None,
            Ok(plain) if !plain.contains(['<', '\0']) => Some(Part::Text(plain.to_owned())),
            _ => Some(Part::Bytes(text.into())),
        };
        let rule = self
            .rule
            .as_ref()
            .map(|rule| Part::Text(format!("<{rule}>")));
        let parts = [literal(&self.front), rule, literal(&self.back)];
        Alternative(parts.into_iter().flatten().collect())
    }
}
