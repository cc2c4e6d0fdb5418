//! A stand-in for the working folder, so that a copy of the target finds the files that it reads
//! by relative names, and yet does not write among the user's.

use super::Target;
use fuzzpilot_base::process::ScratchFolder;
use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

/// A working folder can be of any size, so what exceeds these limits is linked, not copied.
const MAX_ENTRIES: usize = 1000;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: u64 = 8 << 20;
/// How many times `..` still leads to the user's files.
const MAX_PARENTS: usize = 3;
const EXECUTABLE: u32 = 0o111;

impl Target {
    /// Makes the stand-in below `root`, which must not exist, and returns the folder to run in.
    pub fn mirror_working_folder(&self, root: &Path) -> io::Result<PathBuf> {
        let mirror = || {
            let original = self.working_folder.join(".").canonicalize()?;
            let copy = link_parents(&original, root)?;
            copy_tree(&original, &copy)?;
            let input = self.input_file.as_deref();
            input.map_or(Ok(()), |file| link_input(file, &original, &copy))?;
            Ok(copy)
        };
        mirror().map_err(|cause: io::Error| {
            let folder = &self.working_folder;
            let message = format!("cannot copy the working folder {folder:?} to {root:?}: {cause}");
            io::Error::new(cause.kind(), message)
        })
    }
}

/// Makes the folders that lead down to the copy of `original`, with links to all that is beside them.
fn link_parents(original: &Path, root: &Path) -> io::Result<PathBuf> {
    let steps = original.ancestors().take(MAX_PARENTS);
    let steps: Vec<_> = (steps.filter_map(|it| it.parent().zip(it.file_name()))).collect();
    let mut copy = root.to_owned();
    fs::create_dir(&copy)?;
    for (parent, name) in steps.into_iter().rev() {
        let others = fs::read_dir(parent).into_iter().flatten().flatten();
        for other in others.filter(|it| it.file_name() != name).take(MAX_ENTRIES) {
            symlink(other.path(), copy.join(other.file_name()))?;
        }
        copy.push(name);
        fs::create_dir(&copy)?;
    }
    Ok(copy)
}

/// Goes level by level, so that the limits are spent on the nearest files.
fn copy_tree(original: &Path, copy: &Path) -> io::Result<()> {
    let device = original.metadata()?.dev();
    let (mut entries_left, mut bytes_left) = (MAX_ENTRIES, MAX_TOTAL_BYTES);
    let top: Vec<DirEntry> = fs::read_dir(original)?.flatten().collect();
    let mut waiting = VecDeque::from([(top, copy.to_owned())]);
    while let Some((entries, folder)) = waiting.pop_front() {
        for entry in entries {
            let (from, to) = (entry.path(), folder.join(entry.file_name()));
            // A file on another device may be one of the kernel's, whose read never ends.
            let local = entry.metadata().ok().filter(|it| it.dev() == device);
            match local {
                Some(it) if it.is_dir() => {
                    if let Some(inner) = list_within(&entry, entries_left) {
                        entries_left -= inner.len();
                        fs::create_dir(&to)?;
                        waiting.push_back((inner, to));
                        continue;
                    }
                }
                // Programs stay where they are: they find their libraries by their own path.
                Some(it)
                    if it.is_file()
                        && it.mode() & EXECUTABLE == 0
                        && it.len() <= MAX_FILE_BYTES.min(bytes_left)
                        && copy_file(&from, &to)? =>
                {
                    bytes_left = bytes_left.saturating_sub(it.blocks() * 512);
                    continue;
                }
                _ => {}
            }
            symlink(from, to)?;
        }
    }
    Ok(())
}

/// `None` for a folder that has more entries, cannot be read, or may hold this very copy.
fn list_within(folder: &DirEntry, limit: usize) -> Option<Vec<DirEntry>> {
    let name = folder.file_name();
    if (name.as_encoded_bytes()).starts_with(ScratchFolder::PREFIX.as_bytes()) || name == ".git" {
        return None;
    }
    let entries = fs::read_dir(folder.path()).ok()?.flatten();
    let entries: Vec<DirEntry> = entries.take(limit + 1).collect();
    (entries.len() <= limit).then_some(entries)
}

/// False if the file is gone or is not ours to read.
fn copy_file(from: &Path, to: &Path) -> io::Result<bool> {
    match fs::copy(from, to).map_err(|cause| (cause.kind(), cause)) {
        Ok(_) => Ok(true),
        Err((ErrorKind::NotFound | ErrorKind::PermissionDenied, _)) => Ok(false),
        Err((_, cause)) => Err(cause),
    }
}

/// The target may open its `-f` file by a relative name or an absolute one, so both must be one file.
fn link_input(file: &Path, original: &Path, copy: &Path) -> io::Result<()> {
    let Some((folder, name)) = file.parent().zip(file.file_name()) else {
        return Ok(());
    };
    let Ok(folder) = folder.canonicalize() else {
        return Ok(());
    };
    let levels = original.ancestors().zip(copy.ancestors());
    let mut levels = levels.take(MAX_PARENTS + 1);
    let place = levels.find_map(|(from, to)| Some(to.join(folder.strip_prefix(from).ok()?)));
    // Through a linked folder, the name leads to the real file already.
    if let Some(place) = place.filter(|it| it.canonicalize().is_ok_and(|real| real != folder)) {
        let _ = fs::remove_file(place.join(name));
        symlink(file, place.join(name))?;
    }
    Ok(())
}
