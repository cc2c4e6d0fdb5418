//! Finds out which tokens may follow a prefix, by trying each.

use super::Learner;
use super::agenda::Topic;
use super::context::Context;
use super::draft::Draft;
use super::oracle::{UNKNOWN_WORD, stray_closer};
use super::task::Task;
use super::tokens::{self, Role, Token, join};
use fuzzpilot_engine::lexer::key_of;
use std::rc::Rc;

/// After this many sweeps, symbols that are rare or unlikely to tell anything new are tried seldom.
const FULL_SWEEPS: usize = 24;
const MAX_SWEEPS: usize = 4096;
const SELDOM: usize = 6;
const MAX_DEAD_ENDS: u32 = 2;
/// Tokens of which one can usually follow a name.
const AFTER_NAME: [&[u8]; 6] = [b"(", b",", b")", b"=", b".", b";"];

/// A follower is a token that is viable after some prefix.
#[derive(Clone)]
pub(super) struct Follower {
    pub text: Vec<u8>,
    /// Its index among the vocabulary's terminals, unless it is a name.
    pub terminal: Option<usize>,
}

impl Learner<'_> {
    /// Makes a task of each token that may follow the draft.
    pub(super) fn branch(&mut self, draft: Draft) -> Option<()> {
        let context = draft.context();
        let followers = self.followers(&draft, context)?;
        let draft = Rc::new(draft);
        for follower in followers.iter() {
            let terminal = follower.terminal.map(|t| &self.vocabulary.terminals[t]);
            let (class, fits) = terminal.map_or((tokens::NAME, u32::MAX), |t| (t.class, t.fits));
            // A common token among many followers is most likely part of any expression.
            let cost = 1 + 2 * (followers.len() as u32 / 4).min(fits).max(1).ilog2();
            let task = Task::Complete(Rc::clone(&draft), follower.text.clone());
            self.agenda
                .add(Topic::Completion(context, class), cost, task);
        }
        Some(())
    }

    /// The tokens that may follow the draft, unless those for the context `alike` are known.
    pub(super) fn followers(&mut self, draft: &Draft, alike: Context) -> Option<Rc<[Follower]>> {
        let context = draft.context();
        if let Some(known) = self.swept.get(&alike) {
            return Some(Rc::clone(known));
        }
        if self.sweeps >= MAX_SWEEPS {
            return Some(Rc::default());
        }
        let followers: Rc<[Follower]> = self.sweep(draft)?.into();
        self.sweeps += 1;
        // If nothing may follow, the fault lies with this draft and not with its context.
        if followers.is_empty() {
            let is_keyword = |token: &&Token| token.role == Role::Keyword;
            if let Some(keyword) = draft.new_tokens().iter().rfind(is_keyword) {
                *self
                    .dead_ends
                    .entry(draft.text[keyword.bytes.clone()].to_vec())
                    .or_default() += 1;
            }
        } else {
            self.swept
                .insert(context.in_any_statement(), Rc::clone(&followers));
            self.agenda.note_done(Topic::Followers(context));
            self.swept.insert(context, Rc::clone(&followers));
        }
        for index in followers.iter().filter_map(|follower| follower.terminal) {
            self.vocabulary.terminals[index].fits += 1;
        }
        Some(followers)
    }

    /// Whether the token has led only to dead ends, as one does that seems viable everywhere
    /// because the lexer looks past it.
    pub(super) fn is_misleading(&self, text: &[u8]) -> bool {
        let is_used = self.used_tokens.contains(&key_of(text));
        self.dead_ends
            .get(text)
            .is_some_and(|&count| count >= MAX_DEAD_ENDS)
            && !is_used
    }

    fn sweep(&mut self, draft: &Draft) -> Option<Vec<Follower>> {
        let missing = tokens::missing_closers(&draft.text, &draft.tokens);
        let stray = [stray_closer(&missing, &mut self.rng)];
        let name = self.name_for(draft);
        let controls = [b"", &stray[..], &name, UNKNOWN_WORD];
        // A prefix that allows even a stray bracket ends in a comment or a string.
        let [true, false, takes_name, takes_any_name] =
            self.oracle.may_follow(&draft.text, &controls)?[..]
        else {
            return Some(Vec::new());
        };
        let is_early = self.sweeps < FULL_SWEEPS;
        let (mut tried, mut soft) = (Vec::new(), Vec::new());
        for (index, terminal) in self.vocabulary.terminals.iter().enumerate() {
            let is_minor = (terminal.role == Role::Operator && terminal.text.len() > 1)
                || (terminal.role != Role::Keyword && terminal.fits == 0);
            if terminal.is_soft && takes_any_name {
                soft.push(index);
            } else if is_early || !is_minor || self.rng.one_in(SELDOM) {
                tried.push(index);
            }
        }
        let mut followers = match takes_any_name {
            true => self.sweep_soft_keywords(draft, soft)?,
            false => Vec::new(),
        };
        let [viable, _] = self.partition(draft, tried, b"")?;
        followers.extend(self.as_followers(viable, b""));
        if takes_name || takes_any_name {
            let text = if takes_name {
                name
            } else {
                self.fresh_name(draft)
            };
            followers.push(Follower {
                text,
                terminal: None,
            });
        }
        Some(followers)
    }

    /// Where a name may stand, a soft keyword counts only if it goes on as a name could not.
    fn sweep_soft_keywords(&mut self, draft: &Draft, soft: Vec<usize>) -> Option<Vec<Follower>> {
        if soft.is_empty() {
            return Some(Vec::new());
        }
        let named = join(&draft.text, UNKNOWN_WORD);
        let fits = self.oracle.may_follow(&named, &AFTER_NAME)?;
        let Some(next) = fits.iter().position(|fits| *fits) else {
            return Some(Vec::new());
        };
        let [like_names, unlike] = self.partition(draft, soft, AFTER_NAME[next])?;
        let [keywords, _] = self.partition(draft, unlike, b"")?;
        let mut followers = self.as_followers(keywords, b"");
        // Some lexers look ahead, and see a keyword after a call only if a bracket comes next.
        if next > 0 && draft.context().last_role == Role::Close {
            let [keywords, _] = self.partition(draft, like_names, b"(")?;
            followers.extend(self.as_followers(keywords, b"("));
        }
        Some(followers)
    }

    /// Splits terminals into those that may follow the draft with `next` after them, and the rest.
    fn partition(
        &mut self,
        draft: &Draft,
        terminals: Vec<usize>,
        next: &[u8],
    ) -> Option<[Vec<usize>; 2]> {
        let text = |&index: &usize| join(&self.vocabulary.terminals[index].text, next);
        let texts = Vec::from_iter(terminals.iter().map(text));
        let answers = self.oracle.may_follow(&draft.text, &texts)?;
        let mut parts = [Vec::new(), Vec::new()];
        for (index, is_viable) in terminals.into_iter().zip(answers) {
            parts[usize::from(!is_viable)].push(index);
        }
        Some(parts)
    }

    fn as_followers(&self, terminals: Vec<usize>, next: &[u8]) -> Vec<Follower> {
        let follower = |index: usize| Follower {
            text: join(&self.vocabulary.terminals[index].text, next),
            terminal: Some(index),
        };
        terminals.into_iter().map(follower).collect()
    }
}
