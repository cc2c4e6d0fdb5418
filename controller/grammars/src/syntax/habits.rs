//! Remembers how well-formed inputs go on after each token, and which names they use.

use super::Learner;
use super::agenda::Topic;
use super::context::Context;
use super::draft::Draft;
use super::tokens::{Role, Token, join, next_of};
use std::collections::HashSet;
use std::ops::Range;

const ENDINGS_PER_CONTEXT: usize = 3;
const MAX_ENDING_TOKENS: usize = 16;

impl Learner<'_> {
    /// The shortest texts that have ended a statement or group after such tokens.
    pub(super) fn endings_after(&self, context: Context) -> &[Vec<u8>] {
        let general = || self.endings.get(&context.last_token());
        let endings = self.endings.get(&context.clause()).or_else(general);
        endings.map_or(&[], Vec::as_slice)
    }

    /// Remembers what follows each of `tokens[part]`, up to the end of its statement or group.
    pub(super) fn note_endings(
        &mut self,
        text: &[u8],
        tokens: &[Token],
        contexts: &[Context],
        part: Range<usize>,
    ) {
        for at in part.clone() {
            let context = contexts[at];
            self.agenda
                .note_done(Topic::Completion(context, tokens[at].class));
            self.used_tokens.insert(tokens[at].class);
            if tokens[at].role == Role::Name {
                let name = || text[tokens[at].bytes.clone()].to_vec();
                self.usual_names
                    .entry(context.clause())
                    .or_insert_with(name);
            }
            // Only a whole input is known to hold several statements.
            let stops: &[Role] = if part.len() == tokens.len() {
                &[Role::Terminator]
            } else {
                &[]
            };
            let end = next_of(&tokens[..part.end], at, stops);
            if at == part.start || !(1..=MAX_ENDING_TOKENS).contains(&(end - at)) {
                continue;
            }
            let ending = &text[tokens[at].bytes.start..tokens[end - 1].bytes.end];
            let general = (!context.last_role.ends_value()).then(|| context.last_token());
            for key in general.into_iter().chain([context.clause()]) {
                let endings = self.endings.entry(key).or_default();
                if endings.iter().all(|known| known != ending) {
                    endings.push(ending.to_vec());
                    endings.sort_by_key(Vec::len);
                    endings.truncate(ENDINGS_PER_CONTEXT);
                }
            }
        }
    }

    /// The names that the draft's input made up, in the order of their first use.
    pub(super) fn names_in(&self, draft: &Draft) -> Vec<Vec<u8>> {
        let names = draft.tokens.iter().filter(|token| token.role == Role::Name);
        let names = names.map(|token| &draft.text[token.bytes.clone()]);
        let mut seen = HashSet::new();
        let own = names.filter(|name| !self.vocabulary.is_mined(name) && seen.insert(*name));
        own.map(Vec::from).collect()
    }

    /// The name that is likeliest to be right after the draft.
    pub(super) fn name_for(&mut self, draft: &Draft) -> Vec<u8> {
        let names = self.names_in(draft);
        let usual = self.usual_names.get(&draft.context().clause());
        let usual = usual
            .filter(|usual| names.contains(usual))
            .or(names.first());
        usual.cloned().unwrap_or_else(|| self.fresh_name(draft))
    }

    pub(super) fn fresh_name(&self, draft: &Draft) -> Vec<u8> {
        let text = join(&draft.text, &draft.tails[0]);
        let names = (b'0'..=b'9').map(|digit| [b'v', digit]);
        let mut unused = names.filter(|name| memchr::memmem::find(&text, name).is_none());
        unused.next().unwrap_or(*b"vv").to_vec()
    }
}
