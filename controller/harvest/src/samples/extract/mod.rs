//! The methods that take blocks, which may be inputs, out of a file.

mod archives;
mod literals;
mod manuals;
mod scripts;
#[cfg(test)]
mod tests;

use super::format::{Format, is_plain_text};
use super::statements::with_line_feeds;
use crate::{Tree, TreeFile};
use std::ops::RangeInclusive;

const MAX_SMALL_BYTES: u64 = 4 << 10;
const MAX_SAMPLE_BYTES: usize = 256 << 10;
const MAX_ARCHIVE_BYTES: usize = 16 << 20;
/// A file that only contains inputs is read this much at a time.
const WINDOW_BYTES: usize = 128 << 10;
const SNIFFED_BYTES: usize = 256;
const MIN_CUT_BYTES: u64 = 600;
const MIN_BLOCK_BYTES: usize = 6;

const ARCHIVES: &str = "gz jar tar tgz zip";
const MANUALS: &str = "1 3 5 7 adoc asciidoc htm html man markdown md mdx org pod rst texi xhtml";
const PROGRAMS: &str = "bash bats c cc cpp cs cxx d dart go h hh hpp inc java js jsx kt lua m mjs \
    mm php pl pm py rb rs scala sh swift ts tsx zig";
const BUILD_FILES: &str = "a ac am cmake css dll dylib gcda gcno la lo m4 map mk o obj pc po pyc \
    rlib sln so vcproj vcxproj";

/// A method is one way to find inputs in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Method {
    /// The file is an input.
    Whole,
    /// The file is a large input. It ranks low, so that its pieces reach its edges first and become
    /// the parents.
    Large,
    /// The file is a large input, which is cut.
    Pieces,
    /// The files in an archive.
    Members,
    /// The examples in documentation.
    Examples,
    /// The strings and byte arrays of a program.
    Literals,
    /// What a test script puts in braces or quotes.
    Wrapped,
    /// What stands between blank lines or rulers.
    Sections,
    /// Long runs of text in a binary file, such as a database of test cases.
    Runs,
}

/// Whether the extension is that of an archive, a manual, a program or a file of the build.
pub(super) fn has_known_use(extension: &str) -> bool {
    let lists = [ARCHIVES, MANUALS, PROGRAMS, BUILD_FILES].into_iter();
    lists
        .flat_map(str::split_whitespace)
        .any(|listed| listed == extension)
}

impl Method {
    /// The methods for files with an extension, each with a guess at its reward for a run.
    pub fn for_files(extension: &str, is_like_seeds: bool, format: &Format) -> Vec<(Self, f32)> {
        let is_in = |list: &str| list.split_whitespace().any(|listed| listed == extension);
        let mut methods = match () {
            () if is_in(ARCHIVES) => vec![(Self::Members, 2.0)],
            () if is_in(MANUALS) => vec![(Self::Examples, 1.5)],
            () if is_in(PROGRAMS) => vec![(Self::Literals, 0.5)],
            () if is_in(BUILD_FILES) || is_like_seeds => Vec::new(),
            () => vec![
                (Self::Wrapped, 0.5),
                (Self::Runs, 0.3),
                (Self::Literals, 0.2),
                (Self::Sections, 0.1),
                (Self::Examples, 0.1),
            ],
        };
        methods.retain(|(method, _)| {
            format.is_text || matches!(method, Self::Members | Self::Literals)
        });

        let guess = match (is_like_seeds, has_known_use(extension)) {
            (true, _) => 8.0,
            (false, false) => 0.5,
            (false, true) => 0.03,
        };
        let (cut_share, large_share) = if format.is_text {
            (0.5, 0.03)
        } else {
            (0.05, 0.2)
        };
        methods.extend([
            (Self::Whole, guess),
            (Self::Pieces, guess * cut_share),
            (Self::Large, guess * large_share),
        ]);
        methods
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Whole => "files",
            Self::Large => "large files",
            Self::Pieces => "pieces",
            Self::Members => "archives",
            Self::Examples => "examples",
            Self::Literals => "literals",
            Self::Wrapped => "scripts",
            Self::Sections => "sections",
            Self::Runs => "text runs",
        }
    }

    pub fn file_lengths(self) -> RangeInclusive<u64> {
        match self {
            Self::Whole => 1..=MAX_SMALL_BYTES,
            Self::Large => MAX_SMALL_BYTES + 1..=MAX_SAMPLE_BYTES as u64,
            Self::Pieces => MIN_CUT_BYTES..=u64::MAX,
            _ => 1..=u64::MAX,
        }
    }

    /// Whether a block is a file, and so is worth running whole however large.
    pub fn is_of_files(self) -> bool {
        matches!(self, Self::Whole | Self::Large | Self::Members)
    }

    pub fn is_cut(self) -> bool {
        !matches!(self, Self::Whole | Self::Large)
    }

    /// Whether a block may use names that earlier blocks of its file define.
    pub fn shares_names(self) -> bool {
        !matches!(self, Self::Members | Self::Runs)
    }

    /// Reads the file from `offset` on, as far as one step may.
    pub fn read(self, tree: &Tree, file: &TreeFile, offset: u64, format: &Format) -> Reading {
        let is_text = |offset: u64| {
            let head = tree.read_at(file, offset, SNIFFED_BYTES);
            head.is_some_and(|head| is_plain_text(&head))
        };
        let limit = match self {
            Self::Members => MAX_ARCHIVE_BYTES,
            Self::Whole | Self::Large | Self::Pieces => MAX_SAMPLE_BYTES,
            _ if offset > 0 || is_text(0) != (self == Self::Runs) => WINDOW_BYTES,
            _ => return Reading::default(),
        };
        let Some(bytes) = tree.read_at(file, offset, limit) else {
            return Reading::default();
        };
        // Only unpacking leaves out an archive's private members.
        if self != Self::Members && archives::has_private_member(&bytes) {
            return Reading::default();
        }
        let (len, end) = (bytes.len(), offset + limit as u64);
        let extension = file.path.extension().unwrap_or_default().to_string_lossy();
        let mut blocks = match self {
            Self::Whole | Self::Large | Self::Pieces => vec![bytes],
            Self::Members => archives::members(&bytes, MAX_SAMPLE_BYTES),
            Self::Examples => manuals::examples(&with_line_feeds(bytes)),
            Self::Literals => literals::literals(&with_line_feeds(bytes), &extension),
            Self::Wrapped => scripts::wrapped(&with_line_feeds(bytes)),
            Self::Sections => scripts::sections(&with_line_feeds(bytes)),
            Self::Runs => scripts::text_runs(&bytes, format),
        };
        blocks.retain(|block| self.is_of_files() || block.len() >= MIN_BLOCK_BYTES);
        if !matches!(self, Self::Whole | Self::Large | Self::Pieces) {
            // Decoding may bring a key to light, and a piece of it would not be recognised later.
            blocks.retain(|block| tree.is_shareable(block) && !archives::has_private_member(block));
        }
        Reading {
            bytes: len + blocks.iter().map(Vec::len).sum::<usize>(),
            blocks,
            rest: (limit == WINDOW_BYTES && end < file.len).then_some(end),
        }
    }
}

/// A reading is what a method took from one part of a file.
#[derive(Default)]
pub(super) struct Reading {
    pub blocks: Vec<Vec<u8>>,
    /// How many bytes were read or produced.
    pub bytes: usize,
    /// The offset at which to go on.
    pub rest: Option<u64>,
}
