//! Turns the blocks of one file into small inputs, one at a time.

use super::extract::Method;
use super::format::{Format, is_plain_text};
use super::novelty::{self, Cue, LAST_PASS, Novelty};
use super::scope::{Forms, Scope, Statement};
use super::statements;
use super::thinning::thin;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

/// A block up to this size stays whole.
const SMALL_BYTES: usize = 1536;
/// A larger block is cut into pieces of about this size.
const PIECE_BYTES: usize = 512;
/// A large binary file is cut off at these lengths, which leaves its leading records.
const HEAD_LENGTHS: [usize; 2] = [1 << 10, 4 << 10];

/// This is what the documents of a tree learn together.
pub(super) struct Experience {
    pub format: Format,
    pub novelty: Novelty,
    pub forms: Forms,
}

/// A candidate is an input that has not run yet.
pub(super) struct Candidate {
    pub input: Vec<u8>,
    /// The same piece with less before it, to be run if `input` is rejected.
    pub fallback: Option<Vec<u8>>,
    pub cue: Cue,
    /// The runs of tokens for which it was chosen.
    pub new_runs: Vec<u64>,
    /// The piece's place in its document's scope.
    pub statements: Range<usize>,
}

pub(super) struct Document {
    blocks: VecDeque<Vec<u8>>,
    /// What is left of the current block.
    pieces: VecDeque<Vec<Vec<u8>>>,
    cue: Cue,
    pub scope: Scope,
    /// Roughly the most memory that the document will hold.
    pub bytes: usize,
    method: Method,
    family: usize,
    pass: usize,
}

impl Document {
    pub fn new(blocks: Vec<Vec<u8>>, method: Method, family: usize, pass: usize) -> Self {
        let growth = if method.is_cut() && method.shares_names() {
            8
        } else {
            1
        };
        Self {
            bytes: blocks.iter().map(|b| growth * b.len() + 64).sum(),
            blocks: blocks.into(),
            pieces: VecDeque::new(),
            cue: 0,
            scope: Scope::default(),
            method,
            family,
            pass,
        }
    }

    pub fn next(&mut self, known: &mut Experience) -> Option<Candidate> {
        loop {
            let candidate = match self.pieces.pop_front() {
                Some(piece) => self.complete(piece, known),
                None => {
                    let block = self.blocks.pop_front()?;
                    self.open(block, known)
                }
            };
            if let Some(candidate) = candidate.filter(|c| known.novelty.claim_input(&c.input)) {
                return Some(candidate);
            }
        }
    }

    /// Returns the block as a whole input, or cuts it into pieces, or does both.
    fn open(&mut self, block: Vec<u8>, known: &mut Experience) -> Option<Candidate> {
        let Experience {
            format, novelty, ..
        } = known;
        self.cue = novelty::cue_of(&block, self.family, format);
        if !novelty.admits(self.cue) {
            return None;
        }
        if !format.is_text || !is_plain_text(&block) {
            if self.method != Method::Pieces {
                return Some(self.alone(block));
            }
            let head = HEAD_LENGTHS.get(self.pass)?;
            return Some(self.alone(block.get(..*head)?.to_vec()));
        }
        // Tidying may have cost something that the probes of the format did not show.
        if !self.method.is_cut() && self.pass == LAST_PASS {
            return Some(self.alone(block));
        }
        let list = statements::split(&statements::with_line_feeds(block), format);
        if !self.method.shares_names() {
            self.scope = Scope::default();
        }
        let is_small = list.iter().map(Vec::len).sum::<usize>() <= SMALL_BYTES;
        if self.method.is_cut() && is_small && self.method != Method::Pieces {
            self.pieces.push_back(list);
            return None;
        }
        let whole = statements::join(list.iter().map(Vec::as_slice), format);
        if self.method.is_cut() {
            self.cut(list, format);
        }
        let is_new = |novelty: &mut Novelty| {
            let roles = Vec::from_iter(novelty::lex(&whole).iter().map(|t| format.role(t)));
            novelty.claim_tokens(&roles, self.pass).is_some()
        };
        (self.method.is_of_files() && (!is_small || is_new(novelty))).then(|| self.alone(whole))
    }

    fn cut(&mut self, list: Vec<Vec<u8>>, format: &Format) {
        let mut room = 0;
        for statement in list {
            if statement.len() > SMALL_BYTES {
                let variants = thin(&statement, 2 * PIECE_BYTES, format.is_markup);
                self.pieces.extend(variants.into_iter().map(|v| vec![v]));
                room = 0;
            } else if let Some(piece) = self.pieces.back_mut().filter(|_| statement.len() < room) {
                room -= statement.len() + 1;
                piece.push(statement);
            } else {
                room = PIECE_BYTES.saturating_sub(statement.len());
                self.pieces.push_back(vec![statement]);
            }
        }
    }

    fn alone(&self, input: Vec<u8>) -> Candidate {
        Candidate {
            input,
            fallback: None,
            new_runs: Vec::new(),
            cue: self.cue,
            statements: 0..0,
        }
    }

    /// Adds a piece to the scope. If it is new enough, returns it behind the statements it needs.
    fn complete(&mut self, piece: Vec<Vec<u8>>, known: &mut Experience) -> Option<Candidate> {
        let (format, mut roles) = (&known.format, Vec::new());
        let analyse = |text: Vec<u8>| Statement::new(text, self.family, format, &mut roles);
        let piece = Vec::from_iter(piece.into_iter().map(analyse));
        let new_runs = known.novelty.claim_tokens(&roles, self.pass);
        let is_new = new_runs.is_some();
        if !is_new && !self.method.shares_names() && self.pieces.is_empty() {
            return None;
        }
        let novelty = Some(&known.novelty).filter(|_| is_new && !format.is_markup);
        let (own, prefix) = self.scope.add(piece, &mut known.forms, novelty);
        let behind = |before: &BTreeSet<usize>| {
            let numbers = before.iter().copied().chain(own.clone());
            statements::join(numbers.map(|number| self.scope.text(number)), format)
        };
        new_runs.map(|new_runs| Candidate {
            input: behind(&prefix.with_fillers),
            fallback: match prefix.with_fillers.len() > prefix.definitions.len() {
                true => Some(behind(&prefix.definitions)),
                false => (!prefix.definitions.is_empty()).then(|| behind(&BTreeSet::new())),
            },
            cue: self.cue,
            statements: own.clone(),
            new_runs,
        })
    }
}
