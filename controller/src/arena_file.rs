//! The copy of the arena in the campaign's folder, to which other processes can attach.
//!
//! The mutator reads an arena in memory, so it gets new recipes whatever becomes of the disk.

use fuzzpilot_campaign::record::check_room;
use fuzzpilot_engine::arena::{self, ArenaError, Reader, Writer};
use std::path::{Path, PathBuf};

pub(crate) struct ArenaFile {
    folder: PathBuf,
    original: Reader,
    copy: Writer,
    /// A playbook that the file has yet to get.
    unsaved: Option<Vec<u32>>,
}

impl ArenaFile {
    pub fn create(folder: &Path, original: Reader) -> Result<Self, ArenaError> {
        check_room(folder, 0)?;
        Ok(Self {
            folder: folder.to_owned(),
            original,
            copy: Writer::create(&folder.join(arena::FILE_NAME))?,
            unsaved: None,
        })
    }

    /// Brings the file up to date. After an error, the next call tries again.
    pub fn update(&mut self) -> Result<(), ArenaError> {
        let mut playbook = Vec::new();
        if self.original.poll(&mut playbook) {
            self.unsaved = Some(playbook);
        }
        if let Some(playbook) = &self.unsaved {
            check_room(&self.folder, size_of_val(&playbook[..]) as u64)?;
            self.copy.publish(playbook)?;
            self.unsaved = None;
        }
        Ok(())
    }
}
