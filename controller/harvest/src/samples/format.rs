//! What the seeds, the binary's words and a few probes say about the target's format.

use super::key_set::KeySet;
use fuzzpilot_engine::lexer::{self, Kind, Token};
use fuzzpilot_engine::probe::{Outcome, RunProbes};
use std::ffi::OsString;

/// A comment is given by how it starts and ends.
pub(super) type Comment = (&'static [u8], &'static [u8]);

const COMMENTS: [Comment; 8] = [
    (b"/*", b"*/"),
    (b"<!--", b"-->"),
    (b"(*", b"*)"),
    (b"//", b"\n"),
    (b"--", b"\n"),
    (b"#", b"\n"),
    (b";", b"\n"),
    (b"%", b"\n"),
];
/// Few formats accept this outside a comment.
const JUNK: &[u8] = b" ) ] } = < zq ";
const PROBED_SEEDS: usize = 2;
const HEAD_BYTES: usize = 64;
const MAGIC_BYTES: usize = 4;
/// Timing a faster run would mostly measure noise.
const MIN_RUN_SECONDS: f32 = 5e-5;

/// Clues are what is known of the format before the tree is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clues<'a> {
    pub seeds: &'a [Vec<u8>],
    /// Of the seeds' file names.
    pub extensions: &'a [OsString],
    /// The words of the binary. Any other word in an input is taken for a name that it defines.
    pub words: &'a [Vec<u8>],
}

pub(super) struct Format {
    pub is_text: bool,
    pub is_markup: bool,
    /// Statements end with a semicolon, rather than with their line.
    pub has_semicolons: bool,
    pub has_crlf: bool,
    pub ignores_indentation: bool,
    pub comments: Vec<Comment>,
    pub extensions: Vec<String>,
    /// The time that a seed takes.
    pub run_seconds: f32,
    heads: Vec<Vec<u8>>,
    keywords: KeySet,
}

/// Whether the bytes can be edited as lines of text.
pub(super) fn is_plain_text(bytes: &[u8]) -> bool {
    lexer::looks_like_text(bytes) && memchr::memchr(0, bytes).is_none()
}

impl Format {
    pub fn new(clues: &Clues) -> Self {
        let most = |has: fn(&[u8]) -> bool| {
            clues.seeds.iter().filter(|seed| has(seed)).count() * 2 > clues.seeds.len()
        };
        let mut keywords = KeySet::new(23);
        let words = clues.words.iter();
        let parts = words.flat_map(|word| word.split(|&byte| !lexer::is_word_byte(byte)));
        for word in parts.filter(|word| word.len() > 1) {
            keywords.insert(lexer::key_of(word).into());
        }
        let head = |seed: &Vec<u8>| seed[..seed.len().min(HEAD_BYTES)].to_vec();
        let lowercase = |extension: &OsString| extension.to_string_lossy().to_ascii_lowercase();
        Self {
            is_text: most(is_plain_text),
            is_markup: most(|seed| seed.starts_with(b"<") && seed.trim_ascii().ends_with(b">")),
            has_semicolons: most(|seed| seed.trim_ascii().ends_with(b";")),
            has_crlf: most(|seed| memchr::memmem::find(seed, b"\r\n").is_some()),
            ignores_indentation: false,
            comments: Vec::new(),
            extensions: clues.extensions.iter().map(lowercase).collect(),
            run_seconds: MIN_RUN_SECONDS,
            heads: clues.seeds.iter().map(head).collect(),
            keywords,
        }
    }

    /// Finds out how fast the target is, and which comments and indentation it ignores.
    pub fn probe(&mut self, seeds: &[Vec<u8>], run: RunProbes) -> Option<()> {
        let mut seeds = Vec::from_iter(seeds);
        seeds.sort_by_key(|seed| (seed.len() < 32, seed.len()));
        for seed in seeds.into_iter().take(PROBED_SEEDS) {
            let mut inputs = vec![seed.clone(); if self.is_text { 1 } else { 3 }];
            if self.is_text {
                // Twice, because some formats allow anything in their first line.
                let commented = |(start, end): Comment| {
                    [&[start, JUNK, end].concat().repeat(2)[..], seed].concat()
                };
                inputs.extend([indented(seed), commented((b"", b"\n"))]);
                inputs.extend(COMMENTS.map(commented));
            }
            let outcomes = run(&inputs)?;
            let intact = outcomes.first()?;
            let mut times = Vec::from_iter(outcomes.iter().map(|outcome| outcome.seconds));
            times.sort_by(f32::total_cmp);
            self.run_seconds = self.run_seconds.max(times[times.len() / 2]);
            let (true, [_, indented, junk, commented @ ..]) = (self.is_text, &outcomes[..]) else {
                break;
            };
            self.ignores_indentation |= inputs[1] != inputs[0] && loses_nothing(intact, indented);
            if loses_nothing(intact, junk) {
                continue;
            }
            for (comment, outcome) in COMMENTS.into_iter().zip(commented) {
                if loses_nothing(intact, outcome) && !self.comments.contains(&comment) {
                    self.comments.push(comment);
                }
            }
            if !self.comments.is_empty() && self.ignores_indentation {
                break;
            }
        }
        Some(())
    }

    /// Whether the bytes start like a seed, or in a binary format have its magic at the same offset.
    pub fn has_magic(&self, bytes: &[u8]) -> bool {
        let offsets = if self.is_text { 1 } else { HEAD_BYTES };
        self.heads.iter().any(|head| {
            let pairs = head.windows(MAGIC_BYTES).zip(bytes.windows(MAGIC_BYTES));
            (pairs.take(offsets).enumerate())
                .any(|(at, (ours, theirs))| ours == theirs && (at == 0 || !ours.contains(&0)))
        })
    }

    /// Whether the token is a word that the binary lacks.
    pub fn is_name(&self, token: &Token) -> bool {
        token.is(Kind::Word) && !self.keywords.contains(token.word_key().into())
    }

    /// The token's key, but the same for all names.
    pub fn role(&self, token: &Token) -> u64 {
        match self.is_name(token) {
            true => token.is_quoted().into(),
            false => token.key.into(),
        }
    }
}

/// The seed with each line indented further than the one before.
fn indented(seed: &[u8]) -> Vec<u8> {
    let lines = seed.split_inclusive(|&byte| byte == b'\n').enumerate();
    Vec::from_iter(lines.flat_map(|(number, line)| [&b" ".repeat(number % 4)[..], line].concat()))
}

fn loses_nothing(intact: &Outcome, changed: &Outcome) -> bool {
    let lost = intact.edges.iter().filter(|&&edge| !changed.has_edge(edge));
    // A few edges depend on the input's length, or on the state of an allocator.
    changed.is_rejected == intact.is_rejected && lost.count() * 50 < intact.edges.len()
}
