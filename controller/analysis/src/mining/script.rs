//! Quoted strings of a target that is a script.

use fuzzpilot_base::files::read_up_to;
use std::path::Path;
use std::{fs, io};

use super::MiningError;
use super::vocabulary::{Evidence, Vocabulary};

const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The text of `path` if it is a script, or `None` if it is an ELF file.
pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>, MiningError> {
    let read_start = |limit: u64| -> io::Result<Vec<u8>> {
        // Opening a pipe could block for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        read_up_to(path, limit)
    };
    let unreadable = |error| MiningError::unreadable(path, error);
    match read_start(5).map_err(unreadable)?[..] {
        [0x7f, b'E', b'L', b'F', ..] => Ok(None),
        [b'#', b'!', ..] | [0xef, 0xbb, 0xbf, b'#', b'!'] => {
            read_start(MAX_SCRIPT_BYTES).map(Some).map_err(unreadable)
        }
        _ => Err(MiningError::UnknownFormat { path: path.into() }),
    }
}

pub(super) fn harvest(source: &[u8], vocabulary: &mut Vocabulary) {
    for line in source.split(|&byte| byte == b'\n').skip(1) {
        let mut rest = line;
        while let Some(open) = memchr::memchr3(b'"', b'\'', b'#', rest) {
            let (quote, after) = (rest[open], &rest[open + 1..]);
            let Some(close) = memchr::memchr(quote, after).filter(|_| quote != b'#') else {
                break;
            };
            vocabulary.add_text(&after[..close], Evidence::Mentioned);
            rest = &after[close + 1..];
        }
    }
}
