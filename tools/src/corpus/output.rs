//! The result's folder, which appears in one step, and the names in it.

use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_campaign::afl::inputs::check_outside_finds;
use rustix::fs::{Access, CWD, RenameFlags, access, renameat_with};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf, absolute};
use tempfile::TempDir;

/// afl-fuzz puts a seed's name after its own fields, and a name has 255 bytes at most.
const MAX_STEM_BYTES: usize = 100;
const MAX_EXTENSION_BYTES: usize = 16;

/// Refuses at the start what would make [`Draft::publish`] fail at the end.
pub fn check_free(output: &Path) -> Result<()> {
    check_outside_finds(output)?;
    match fs::read_dir(output).map(|mut entries| entries.next().is_none()) {
        Ok(true) => ensure!(
            output.metadata()?.dev() == output.join("..").metadata()?.dev(),
            "{output:?} is a mount point, which cannot be replaced: give -o a folder inside it"
        ),
        Ok(false) => bail!("{output:?} is not empty: give -o a new or empty folder"),
        Err(cause) if cause.kind() == ErrorKind::NotFound && !output.is_symlink() => {}
        Err(cause) => bail!("cannot use {output:?} ({cause}): give -o a new or empty folder"),
    }
    let place = place_of(output)?;
    let parent = place.ancestors().skip(1).find(|folder| folder.exists());
    let parent = parent.unwrap_or(&place);
    access(parent, Access::WRITE_OK)
        .with_context(|| format!("-o must be in a writable folder, not in {parent:?}"))
}

/// Where a link leads, if `output` is one.
fn place_of(output: &Path) -> Result<PathBuf> {
    Ok(output.canonicalize().or_else(|_| absolute(output))?)
}

/// A hidden folder beside the result's place. Dropping it leaves nothing.
pub struct Draft {
    holder: TempDir,
    place: PathBuf,
    names: Names,
}

impl Draft {
    pub(super) fn new(output: &Path) -> Result<Self> {
        let place = place_of(output)?;
        let parent = place.parent().unwrap_or(&place);
        let holder = fs::create_dir_all(parent)
            .and_then(|()| TempDir::with_prefix_in(".fpctl-cmin-", parent))
            .with_context(|| format!("cannot write in {parent:?}"))?;
        let draft = Self {
            holder,
            place,
            names: Names::default(),
        };
        fs::create_dir(draft.folder())?;
        Ok(draft)
    }

    pub fn folder(&self) -> PathBuf {
        self.holder.path().join("new")
    }

    /// Copies `file` in, and names it after `original`.
    pub(super) fn add(&mut self, file: &Path, original: &Path) -> Result<()> {
        let copy = self.folder().join(self.names.give(original));
        fs::copy(file, copy).with_context(|| format!("cannot write {:?}", self.place))?;
        Ok(())
    }

    /// Fails, and changes nothing, unless the place is still free or an empty folder.
    pub fn publish(self) -> Result<()> {
        fs::rename(self.folder(), &self.place)
            .with_context(|| format!("cannot create {:?}", self.place))
    }

    /// Takes the place of the folder that is there, if any, and deletes that.
    pub fn replace(self) -> Result<()> {
        let (old, place) = (self.holder.path().join("old"), &self.place);
        // Where the file system can swap the two, no moment lacks a corpus.
        if renameat_with(CWD, self.folder(), CWD, place, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
        if place.exists() {
            fs::rename(place, &old).with_context(|| format!("cannot replace {place:?}"))?;
        }
        fs::rename(self.folder(), place)
            .inspect_err(|_| _ = fs::rename(&old, place))
            .with_context(|| format!("cannot create {place:?}"))
    }
}

/// The file names given so far, in lower case, since some file systems ignore case.
#[derive(Default)]
struct Names {
    given: HashSet<String>,
    repeats: HashMap<String, usize>,
}

impl Names {
    fn give(&mut self, original: &Path) -> String {
        let name = plain(&original.file_name().unwrap_or_default().to_string_lossy());
        let (stem, extension) = match name.rfind('.') {
            Some(at) if name.len() - at <= MAX_EXTENSION_BYTES => name.split_at(at),
            _ => (&*name, ""),
        };
        let stem = &stem[..stem.len().min(MAX_STEM_BYTES)];
        let mut name = format!("{stem}{extension}");
        let repeats = self.repeats.entry(name.to_lowercase()).or_insert(1);
        while !self.given.insert(name.to_lowercase()) {
            *repeats += 1;
            name = format!("{stem}-{repeats}{extension}");
        }
        name
    }
}

/// The name with `_` for all that a shell, an option parser or another system could mistake.
fn plain(name: &str) -> String {
    let letter = |(at, letter): (usize, char)| {
        let is_plain = letter.is_ascii_alphanumeric() || at > 0 && ".,+-".contains(letter);
        if is_plain { letter } else { '_' }
    };
    name.char_indices().map(letter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engines::afl::is_plain;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn a_repeated_name_keeps_its_extension() {
        let mut names = Names::default();
        let given = ["a/x y.png", "b/x:y.png", "X_Y-2.png", "-n"].map(|p| names.give(p.as_ref()));
        assert_eq!(given, ["x_y.png", "x_y-2.png", "X_Y-2-2.png", "_n"]);
    }

    proptest! {
        #![proptest_config(Config { cases: 50, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn names_are_plain_short_and_distinct(
            originals in prop::collection::vec("[aA_][-2.:]{0,2}a|[^/]{1,150}z", 1..40)
        ) {
            let (mut names, mut seen) = (Names::default(), HashSet::new());
            for original in originals {
                let name = names.give(original.as_ref());
                prop_assert!(is_plain(name.as_ref()) && !name.starts_with(['.', '-']));
                prop_assert!((1..128).contains(&name.len()) && seen.insert(name.to_lowercase()));
            }
        }
    }
}
