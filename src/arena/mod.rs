//! The arena: a shared mapping through which one writer hands playbooks to any number of readers.
//!
//! A reader copies the playbook into its own memory and then checks that no write overlapped the
//! copy. So readers never wait, never write to the arena and may die at any time.

mod mapping;
mod protocol;

use crate::playbook::{FORMAT_VERSION, MAX_WORDS, PlaybookFull};
use mapping::Mapping;
use protocol::Slot;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The arena's name in a campaign's `fuzzpilot` folder.
pub const FILE_NAME: &str = "arena";

const MAGIC: [u32; 2] = [u32::from_le_bytes(*b"FPAR"), u32::from_le_bytes(*b"ENA\0")];
const HEADER: [u32; 4] = [MAGIC[0], MAGIC[1], FORMAT_VERSION, MAX_WORDS as u32];
const FRONT_WORDS: usize = HEADER.len() + protocol::CONTROL_WORDS;
const TOTAL_WORDS: usize = FRONT_WORDS + MAX_WORDS;
/// The disk is reserved in steps of 64 KiB, which is a whole number of pages on any machine.
const STEP_WORDS: usize = 16 << 10;

/// This error says why an arena could not be created, written or attached to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArenaError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Full(#[from] PlaybookFull),
    #[error("another process is writing to this arena")]
    InUse,
    #[error("not a FuzzPilot arena")]
    NotAnArena,
    #[error("the arena has version {0}, but this library reads version {FORMAT_VERSION}")]
    Version(u32),
    #[error("the arena is damaged: its size is wrong")]
    Size,
}

/// The writer publishes playbooks in an arena.
pub struct Writer {
    mapping: Arc<Mapping>,
    reserved_words: usize,
}

impl Writer {
    /// Creates the file or takes it over, so that readers of an earlier run stay attached.
    pub fn create(path: &Path) -> Result<Self, ArenaError> {
        Mapping::create(path, TOTAL_WORDS).and_then(Self::with_header)
    }

    /// An arena that only this process can read.
    pub fn anonymous() -> Result<Self, ArenaError> {
        Mapping::anonymous(TOTAL_WORDS).and_then(Self::with_header)
    }

    fn with_header(mapping: Mapping) -> Result<Self, ArenaError> {
        mapping.reserve(STEP_WORDS)?;
        for (word, value) in mapping.words().iter().zip(HEADER) {
            word.store(value, Relaxed);
        }
        Ok(Self {
            mapping: Arc::new(mapping),
            reserved_words: STEP_WORDS,
        })
    }

    /// After an error, readers keep the last playbook.
    pub fn publish(&mut self, playbook: &[u32]) -> Result<(), ArenaError> {
        if playbook.len() > MAX_WORDS {
            return Err(PlaybookFull.into());
        }
        let words = (FRONT_WORDS + playbook.len()).next_multiple_of(STEP_WORDS);
        if words > self.reserved_words {
            self.mapping.reserve(words.min(TOTAL_WORDS))?;
            self.reserved_words = words;
        }
        slot_of(&self.mapping).write(playbook);
        Ok(())
    }

    pub fn reader(&self) -> Reader {
        Reader {
            mapping: Arc::clone(&self.mapping),
            seen: 0,
        }
    }
}

/// A reader copies each new playbook out of an arena.
pub struct Reader {
    mapping: Arc<Mapping>,
    seen: u32,
}

impl Reader {
    pub fn attach(path: &Path) -> Result<Self, ArenaError> {
        let mapping = Mapping::read_only(path)?;
        let first_words = mapping.words().iter().take(HEADER.len());
        let header: Vec<u32> = first_words.map(|word| word.load(Relaxed)).collect();
        if header.len() < HEADER.len() || !header.starts_with(&MAGIC) {
            Err(ArenaError::NotAnArena)
        } else if header[2] != FORMAT_VERSION {
            Err(ArenaError::Version(header[2]))
        } else if header != HEADER || mapping.words().len() < TOTAL_WORDS {
            Err(ArenaError::Size)
        } else {
            Ok(Self {
                mapping: Arc::new(mapping),
                seen: 0,
            })
        }
    }

    /// Copies a new, complete playbook into `playbook` and returns true. After false, the vector's
    /// content is meaningless. A vector with a capacity of [`MAX_WORDS`] never grows.
    #[inline]
    pub fn poll(&mut self, playbook: &mut Vec<u32>) -> bool {
        let sequence = slot_of(&self.mapping).read_if_newer(self.seen, playbook);
        sequence.inspect(|&sequence| self.seen = sequence).is_some()
    }
}

fn slot_of(mapping: &Mapping) -> Slot<'_, AtomicU32> {
    Slot::new(&mapping.words()[HEADER.len()..TOTAL_WORDS])
}
