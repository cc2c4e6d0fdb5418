//! The user's seeds, with those behind symbolic links, which afl-fuzz would pass over.

use fuzzpilot_base::files::is_hidden;
use fuzzpilot_campaign::afl::folder::is_triage_folder;
use std::path::{Path, PathBuf};
use std::{fs, io};
use walkdir::{DirEntry, WalkDir};

/// The files in and below a folder of seeds.
#[derive(Default)]
pub struct Seeds {
    /// In the order of their paths, and without the empty ones.
    pub files: Vec<PathBuf>,
    /// Links that lead nowhere or in a circle, and what else cannot be read.
    pub unreadable: Vec<PathBuf>,
    pub has_links: bool,
}

impl Seeds {
    pub fn list(folder: &Path) -> Self {
        let mut seeds = Self::default();
        let is_wanted = |entry: &DirEntry| {
            let is_subfolder = entry.depth() > 0 && entry.file_type().is_dir();
            !(is_subfolder && (is_hidden(entry.path()) || is_triage_folder(entry.path())))
        };
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) => {
                    seeds.has_links |= entry.depth() > 0 && entry.path_is_symlink();
                    let has_content = entry
                        .metadata()
                        .is_ok_and(|it| it.is_file() && it.len() > 0);
                    seeds.files.extend(has_content.then(|| entry.into_path()));
                }
                Err(cause) => {
                    let path = cause.path().unwrap_or(folder);
                    seeds.has_links |= path.is_symlink();
                    seeds.unreadable.push(path.to_owned());
                }
            }
        }
        seeds
    }

    /// Makes `copy` a folder like `folder`, with plain files in place of the links.
    pub fn copy(&self, folder: &Path, copy: &Path) -> io::Result<()> {
        for file in &self.files {
            let place = copy.join(file.strip_prefix(folder).map_err(io::Error::other)?);
            fs::create_dir_all(place.with_file_name(""))?;
            if fs::hard_link(file.canonicalize()?, &place).is_err() {
                fs::copy(file, place)?;
            }
        }
        Ok(())
    }
}
