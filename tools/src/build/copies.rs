//! From a path in one profile's copy of the tree to the same path elsewhere.

use super::Profile;
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The extension of the file beside a copy that holds the original tree's path.
const ORIGIN: &str = "origin";
const FUZZED: [Profile; 3] = [Profile::Afl, Profile::AsanUbsan, Profile::Cmplog];

pub(super) fn note_origin(copy: &Path, root: &Path) -> io::Result<()> {
    fs::write(copy.with_extension(ORIGIN), root.as_os_str().as_bytes())
}

/// `X/coverage/program` for `X/afl/program` and [`Profile::Coverage`], if there is one.
pub fn twin(path: &Path, profile: Profile) -> Option<PathBuf> {
    copies_around(path, &FUZZED).find_map(|(copy, within)| {
        let twin = copy.with_file_name(profile.name()).join(within);
        twin.exists().then_some(twin)
    })
}

/// Names source files as they are in the user's tree, where trackers and editors look for them.
#[derive(Default)]
pub struct Originals(HashMap<PathBuf, PathBuf>);

impl Originals {
    /// The user's file for a copied one. A file that is no copy, or whose original has changed so
    /// that line numbers would not match, keeps its path.
    pub fn of(&mut self, file: &Path) -> &Path {
        (self.0.entry(file.to_owned()))
            .or_insert_with(|| original(file).unwrap_or_else(|| file.to_owned()))
    }
}

fn original(file: &Path) -> Option<PathBuf> {
    let original = copies_around(file, &Profile::ALL).find_map(|(copy, within)| {
        let root = OsString::from_vec(fs::read(copy.with_extension(ORIGIN)).ok()?);
        Some(Path::new(&root).join(within))
    })?;
    (original.is_file() && fs::read(&original).ok()? == fs::read(file).ok()?).then_some(original)
}

/// Each folder above `path` that has a profile's name, with the rest of the path.
fn copies_around<'a>(
    path: &'a Path,
    profiles: &[Profile],
) -> impl Iterator<Item = (&'a Path, &'a Path)> {
    let is_copy = |folder: &&Path| profiles.iter().any(|one| folder.ends_with(one.name()));
    (path.ancestors().filter(is_copy)).flat_map(|copy| Some((copy, path.strip_prefix(copy).ok()?)))
}
