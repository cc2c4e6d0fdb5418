//! The words of a format, as the target's source code gives them.
//!
//! Mining the binary misses what the compiler takes apart or leaves as plain data: words that are
//! compared one character at a time, and tags in tables. It also cannot see which words one
//! function chooses between.

mod constants;
mod lexer;
mod limits;
mod list;
mod names;
mod ranking;
mod spelled;
mod swaps;
#[cfg(test)]
mod tests;

pub use swaps::Swaps;

use crate::tree::{Tree, TreeFile};
use fuzzpilot_base::cancel::Cancel;
use list::List;
use ranking::Ranking;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;

const MAX_FILES: usize = 4096;
const MAX_SOURCE_BYTES: usize = 12 << 20;
const EXTENSIONS: [&str; 19] = [
    "c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "inc", "inl", "m", "mm", "y", "l", "re",
    "rl", "rs", "go", "zig",
];
/// How the names of folders start whose code is seldom part of a fuzz target.
const ASIDE: [&str; 8] = [
    "test", "doc", "example", "sample", "demo", "bench", "contrib", "tool",
];

/// A vocabulary holds the words that a target's source code looks for in its input.
#[derive(Debug, Default, PartialEq)]
pub struct Vocabulary {
    /// Best first.
    pub tokens: Vec<Vec<u8>>,
    /// Words that can stand in for each other. The best group is first.
    pub groups: Vec<Vec<Vec<u8>>>,
    /// Numbers that are named as the largest length, count or depth.
    pub limits: BTreeSet<u32>,
}

impl Vocabulary {
    /// Reads the tree's sources. `in_binary` holds the strings and constants that were mined, by
    /// which code that the target lacks is left out. The seeds tell the byte order.
    pub fn read(
        tree: &Tree,
        in_binary: &HashSet<&[u8]>,
        seeds: &[Vec<u8>],
        cancel: &Cancel,
    ) -> Self {
        let mut files = Vec::from_iter(tree.files().iter().filter(|file| is_source(file)));
        files.sort_by_cached_key(|file| (is_aside(file), file.path.components().count()));
        let mut ranking = Ranking::new(in_binary, seeds);
        let (mut room, mut limits) = (MAX_SOURCE_BYTES, BTreeSet::new());
        for file in files.into_iter().take(MAX_FILES) {
            if room == 0 || cancel.is_cancelled() {
                break;
            }
            // A folder's name is enough to judge by, once the rest of the tree has given words.
            if is_aside(file) && !ranking.is_empty() {
                break;
            }
            let source = tree.read(file, room).unwrap_or_default();
            room = room.saturating_sub(source.len());
            let tokens = lexer::lex(&source);
            let is_linked = ranking.is_linked(&tokens);
            limits::read(&tokens, &mut limits);
            for list in lists_in(&tokens) {
                ranking.add(list, is_linked);
            }
        }
        ranking.finish(limits)
    }
}

fn lists_in(tokens: &[lexer::Token]) -> Vec<List> {
    let mut lists = Vec::new();
    spelled::read(tokens, &mut lists);
    constants::read(tokens, &mut lists);
    names::read(tokens, &mut lists);
    lists
}

fn is_source(file: &TreeFile) -> bool {
    let extension = file.path.extension().and_then(OsStr::to_str);
    extension.is_some_and(|extension| EXTENSIONS.contains(&extension))
}

fn is_aside(file: &TreeFile) -> bool {
    let is_aside = |name: &OsStr| {
        let name = name.to_string_lossy().to_ascii_lowercase();
        ASIDE.iter().any(|start| name.starts_with(start))
    };
    file.path
        .parent()
        .is_some_and(|folder| folder.iter().any(is_aside))
}
