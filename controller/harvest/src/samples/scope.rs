//! Finds the earlier statements of a file that a later one needs, with no knowledge of the language.
//!
//! A statement's *subject* is its first name, and its *form* is what comes before that, such as
//! `CREATE TABLE`. A form whose subject is often new to the file *defines* it. A form that is often
//! followed by more statements in its block, such as `INSERT INTO`, *fills* its subject.

use super::format::Format;
use super::key_set::mix;
use super::novelty::{self, Cue, Novelty};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

const MAX_FORM_TOKENS: usize = 6;
const MAX_FORMS: usize = 1 << 16;
const MAX_NAMES: usize = 32;
/// A definition keeps its first and its latest fillers.
const FIRST_FILLERS: usize = 4;
const MAX_FILLERS: usize = 7;
const MAX_DEFINITIONS: usize = 12;
/// Fillers are added until the prefix is this long.
const PREFIX_BYTES: usize = 640;

type Name = u32;

pub(super) struct Statement {
    pub text: Vec<u8>,
    /// Distinct, in the order of their first mention.
    names: Vec<Name>,
    /// `None` if no name comes early enough to be the subject.
    form: Option<u64>,
    cue: Cue,
    is_definition: bool,
    is_rejected: bool,
}

#[derive(Clone, Copy, Default)]
struct FormRecord {
    uses: u32,
    new_subjects: u32,
    followed: u32,
}

/// This is what all files so far have shown about each form.
#[derive(Default)]
pub(super) struct Forms(HashMap<u64, FormRecord>);

struct Definition {
    statement: usize,
    fillers: Vec<usize>,
}

/// A scope holds the statements of one file that have been read so far.
#[derive(Default)]
pub(super) struct Scope {
    statements: Vec<Statement>,
    mentioned: HashSet<Name>,
    definitions: HashMap<Name, Definition>,
}

/// These are the statements to put before a piece, by their numbers.
#[derive(Default)]
pub(super) struct Prefix {
    pub definitions: BTreeSet<usize>,
    /// The definitions too.
    pub with_fillers: BTreeSet<usize>,
}

impl Statement {
    /// Also appends the roles of the statement's tokens.
    pub fn new(text: Vec<u8>, family: usize, format: &Format, roles: &mut Vec<u64>) -> Self {
        let tokens = novelty::lex(&text);
        let (first, mut names, mut form) = (roles.len(), Vec::new(), None);
        roles.extend(tokens.iter().map(|token| format.role(token)));
        for (at, token) in tokens.iter().enumerate() {
            if token.is_quoted() || !format.is_name(token) || names.contains(&token.key) {
                continue;
            }
            if names.is_empty() && at <= MAX_FORM_TOKENS {
                // A subject that comes first is known by what follows it, as in `x = 1`.
                let before = roles[first..].iter().take(if at == 0 { 2 } else { at });
                form = Some(before.copied().fold(1, mix));
            }
            if names.len() < MAX_NAMES {
                names.push(token.key);
            }
        }
        Self {
            cue: novelty::cue_of(&text, family, format),
            text,
            names,
            form,
            is_definition: false,
            is_rejected: false,
        }
    }
}

impl Forms {
    /// Counts one use, and returns whether the form defines its subject and whether it fills it.
    fn count(&mut self, form: u64, has_new_subject: bool, is_followed: bool) -> (bool, bool) {
        let mut record = self.0.get(&form).copied().unwrap_or_default();
        record.uses += 1;
        record.new_subjects += u32::from(has_new_subject);
        record.followed += u32::from(is_followed);
        if record.uses > 1 || self.0.len() < MAX_FORMS {
            self.0.insert(form, record);
        }
        let is_often = |count: u32| count > record.uses / 4;
        (is_often(record.new_subjects), is_often(record.followed))
    }
}

impl Scope {
    pub fn text(&self, number: usize) -> &[u8] {
        &self.statements[number].text
    }

    /// Keeps the statements out of later prefixes, unless they define something.
    pub fn reject(&mut self, piece: Range<usize>) {
        for statement in self.statements.get_mut(piece).into_iter().flatten() {
            statement.is_rejected = true;
        }
    }

    /// Adds a piece, and returns the numbers of its statements. Its prefix is sought only if
    /// `novelty` is given, which tells the statements that turned out to be junk.
    pub fn add(
        &mut self,
        mut piece: Vec<Statement>,
        forms: &mut Forms,
        novelty: Option<&Novelty>,
    ) -> (Range<usize>, Prefix) {
        let (first, count) = (self.statements.len(), piece.len());
        let mut fills = vec![false; count];
        for (at, statement) in piece.iter_mut().enumerate() {
            if let Some(form) = statement.form {
                let is_new = !self.mentioned.contains(&statement.names[0]);
                (statement.is_definition, fills[at]) = forms.count(form, is_new, at + 1 < count);
            }
            self.mentioned.extend(&statement.names);
        }
        let prefix = novelty.map(|novelty| self.prefix(&piece, novelty));
        for (statement, fills) in piece.into_iter().zip(fills) {
            self.push(statement, fills);
        }
        (first..first + count, prefix.unwrap_or_default())
    }

    fn push(&mut self, statement: Statement, fills: bool) {
        let number = self.statements.len();
        // A definition, such as that of an index, may bear on any name that it mentions.
        let filled = match statement.is_definition {
            true => &statement.names[1..],
            false => &statement.names[..usize::from(statement.form.is_some())],
        };
        for name in filled {
            if let Some(Definition { fillers, .. }) = self.definitions.get_mut(name)
                && (fills || fillers.is_empty())
            {
                if fillers.len() == MAX_FILLERS {
                    fillers.remove(FIRST_FILLERS);
                }
                fillers.push(number);
            }
        }
        if statement.is_definition {
            let definition = Definition {
                statement: number,
                fillers: Vec::new(),
            };
            self.definitions.insert(statement.names[0], definition);
        }
        self.statements.push(statement);
    }

    fn prefix(&self, piece: &[Statement], novelty: &Novelty) -> Prefix {
        let (mut own, mut wanted): (Vec<Name>, Vec<Name>) = Default::default();
        for statement in piece {
            own.extend(statement.names.first().filter(|_| statement.is_definition));
            wanted.extend(statement.names.iter().filter(|name| !own.contains(name)));
        }
        let (mut prefix, mut fillers) = (Prefix::default(), Vec::new());
        let mut bytes = 0;
        while let Some(name) = wanted.pop() {
            let Some(definition) = self.definitions.get(&name) else {
                continue;
            };
            let statement = &self.statements[definition.statement];
            if prefix.definitions.len() < MAX_DEFINITIONS
                && !novelty.is_junk(statement.cue)
                && prefix.definitions.insert(definition.statement)
            {
                bytes += statement.text.len();
                wanted.extend(statement.names.iter().filter(|name| !own.contains(name)));
                fillers.extend(definition.fillers.iter().copied().enumerate());
            }
        }
        prefix.with_fillers = prefix.definitions.clone();
        // Each definition gets its first filler before any gets a second.
        fillers.sort_unstable();
        for (_, number) in fillers {
            let filler = &self.statements[number];
            let is_ready = |name: &Name| {
                let defined = self.definitions.get(name).map(|found| found.statement);
                let is_before = |at: usize| at < number && prefix.with_fillers.contains(&at);
                !own.contains(name) && defined.is_none_or(|at| at == number || is_before(at))
            };
            if bytes + filler.text.len() <= PREFIX_BYTES
                && !filler.is_rejected
                && !novelty.is_junk(filler.cue)
                && filler.names.iter().all(is_ready)
                && prefix.with_fillers.insert(number)
            {
                bytes += filler.text.len();
            }
        }
        prefix
    }
}
