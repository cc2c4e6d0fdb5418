//! The files among which a grammar finds its lexer, its imports and its table of keywords.

use super::cursor::Fault;
use crate::ImportError;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

/// The limit for tree-sitter's JSON, which is wordy. No other file may be as large.
pub const MAX_FILE_BYTES: usize = 4 << 20;
/// The limit for other grammars with their imports, and for code that lists keywords.
pub(super) const MAX_TEXT_BYTES: usize = 1 << 20;
/// The limit for a scanner, or for all of tree-sitter's patterns. Each byte becomes a node.
pub(super) const MAX_PATTERNS_BYTES: usize = 256 << 10;

/// These are the files that an import may read: a source tree's, or a folder's.
pub struct Files<'a> {
    pub paths: Vec<&'a Path>,
    /// Reads the file at a place in `paths`. It need not read past one byte over [`MAX_FILE_BYTES`].
    pub read: &'a dyn Fn(usize) -> std::io::Result<Vec<u8>>,
}

/// A source is the text of a file, without a byte order mark and with plain line ends.
#[derive(Clone)]
pub(super) struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Files<'_> {
    /// The places of the files that pass `fits`, those that share the most of `path` first.
    pub(super) fn nearest(&self, path: &Path, fits: impl Fn(&Path) -> bool) -> Vec<usize> {
        let wanted = path.as_os_str().as_encoded_bytes();
        let mut places: Vec<usize> = (0..self.paths.len())
            .filter(|&at| fits(self.paths[at]))
            .collect();
        places.sort_by_cached_key(|&at| {
            let other = self.paths[at].as_os_str().as_encoded_bytes();
            let shared = wanted.iter().zip(other).take_while(|(a, b)| a == b);
            (
                self.paths[at].parent() != path.parent(),
                Reverse(shared.count()),
            )
        });
        places
    }

    pub(super) fn source(&self, place: usize, max_bytes: usize) -> Result<Source, ImportError> {
        let path = self.paths[place];
        let bytes = (self.read)(place).map_err(|cause| ImportError::new(path, None, cause))?;
        if bytes.len() > max_bytes {
            let cause = format!("it is larger than {} KiB", max_bytes >> 10);
            return Err(ImportError::new(path, None, cause));
        } else if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(ImportError::new(
                path,
                None,
                "it is UTF-16; save it as UTF-8",
            ));
        }
        let text = String::from_utf8_lossy(&bytes);
        Ok(Source {
            path: path.to_owned(),
            text: (text.trim_start_matches('\u{feff}').replace("\r\n", "\n")).replace('\r', "\n"),
        })
    }
}

impl Source {
    pub fn error(&self, fault: Fault) -> ImportError {
        let before = self.text.trim_end().bytes().take(fault.at);
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        ImportError::new(&self.path, Some(line), fault.cause)
    }
}

/// The file's name in lower case, without the `.in` of a template that a build fills in.
pub(super) fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".in").unwrap_or(&name).to_lowercase()
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let name = plain_name(path);
    (name.rsplit_once('.')).is_some_and(|(_, extension)| extensions.contains(&extension))
}
