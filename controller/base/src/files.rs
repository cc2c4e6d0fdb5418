//! Reading files with a limit, and writing them in one step.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The start of a file, or `None` if it is gone or empty.
pub fn read_head(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let bytes = read_up_to(path, limit).ok()?;
    (!bytes.is_empty()).then_some(bytes)
}

/// The first `limit` bytes of a file.
pub fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The last `limit` bytes of a file.
pub fn read_tail(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let start = file.metadata()?.len().saturating_sub(limit);
    file.seek(SeekFrom::Start(start))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A UTF-8 file without its byte order mark. The error does not name the path.
pub fn read_text(path: &Path, max_kib: u64) -> Result<String, String> {
    let file = fs::metadata(path).map_err(|cause| cause.to_string())?;
    // Opening a pipe could block for ever.
    if !file.is_file() {
        return Err("it is not a regular file".into());
    }
    if file.len() > max_kib << 10 {
        return Err(format!("it is larger than {max_kib} KiB"));
    }
    let mut text = fs::read_to_string(path).map_err(|cause| cause.to_string())?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// The paths in a folder, in no order. A folder that cannot be read counts as empty.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// True for a folder that is empty or missing.
pub fn is_empty(folder: &Path) -> bool {
    children(folder).next().is_none()
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// A reader of `path` sees the old content or the new, even with writers on several hosts.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    write_beside(path, content.as_ref(), |draft| Ok(draft.persist(path)?))
}

/// Like [`replace`], but fails if the file exists.
pub fn create(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    write_beside(path, content.as_ref(), |draft| {
        Ok(draft.persist_noclobber(path)?)
    })
}

fn write_beside(
    path: &Path,
    content: &[u8],
    publish: impl FnOnce(NamedTempFile) -> io::Result<File>,
) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    // The user's umask then applies, as to any other new file.
    builder.permissions(Permissions::from_mode(0o666));
    let written = (builder.tempfile_in(path.parent().unwrap_or(path)))
        .and_then(|mut draft| draft.write_all(content).and_then(|()| publish(draft)));
    written.map(drop).map_err(|cause| {
        let message = format!("cannot write {}: {cause}", path.display());
        io::Error::new(cause.kind(), message)
    })
}
