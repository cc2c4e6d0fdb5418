//! The only way into a source tree. It follows no link, and hands out no secret.

use crate::secrets::{holds_secret, is_private_name};
use fuzzpilot_base::cancel::Cancel;
use memchr::memmem;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Past either limit, the deepest files and folders are left out.
const MAX_ENTRIES: usize = 400_000;
const MAX_PATH_BYTES: usize = 40 << 20;
/// A shorter value could be an ordinary word.
const MIN_SECRET_BYTES: usize = 8;
const MAX_KEY_BYTES: u64 = 16 << 10;
/// How libFuzzer names the inputs that stopped it, before their SHA-1.
const FAULT_PREFIXES: [&str; 5] = ["crash-", "leak-", "oom-", "slow-unit-", "timeout-"];

/// This error says why a source tree cannot be listed.
#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    #[error("cannot read the source tree {}: {cause}", root.display())]
    Unreadable { root: PathBuf, cause: io::Error },
    #[error("interrupted")]
    Cancelled,
}

/// A tree file is a regular file that is not empty.
#[derive(Clone, Debug)]
pub struct TreeFile {
    /// Relative to the root.
    pub path: PathBuf,
    pub len: u64,
    /// The device and inode, which show whether a link has taken the place of a part of the path.
    identity: (u64, u64),
}

/// A tree is the list of a project's files that may be read.
#[derive(Debug)]
pub struct Tree {
    root: PathBuf,
    files: Vec<TreeFile>,
    is_partial: bool,
    secrets: Vec<Vec<u8>>,
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

impl Tree {
    /// Lists the files under `root`, but not the `excluded` files and folders within it.
    pub fn open(root: &Path, excluded: &[PathBuf], cancel: &Cancel) -> Result<Self, TreeError> {
        fs::read_dir(root).map_err(|cause| TreeError::Unreadable {
            root: root.to_owned(),
            cause,
        })?;
        let excluded = excluded.iter().flat_map(fs::metadata);
        let excluded: Vec<(u64, u64)> = excluded.map(|metadata| identity(&metadata)).collect();
        let mut tree = Self {
            root: root.to_owned(),
            files: Vec::new(),
            is_partial: false,
            secrets: Vec::new(),
        };
        let mut folders = VecDeque::from([PathBuf::new()]);
        let (mut entries, mut path_bytes) = (0, 0);
        while let Some(folder) = folders.pop_front() {
            let listing = fs::read_dir(root.join(&folder)).into_iter().flatten();
            let mut children: Vec<(OsString, Metadata)> = Vec::new();
            for entry in listing.map_while(Result::ok) {
                cancel.check().map_err(|_| TreeError::Cancelled)?;
                let name = entry.file_name();
                entries += 1;
                path_bytes += folder.as_os_str().len() + name.len();
                if entries > MAX_ENTRIES || path_bytes > MAX_PATH_BYTES {
                    tree.is_partial = true;
                    break;
                }
                children.extend(entry.metadata().map(|metadata| (name, metadata)));
            }
            children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            drop_unwanted(&mut children, folder.as_os_str().is_empty());
            children.retain(|(_, metadata)| !excluded.contains(&identity(metadata)));
            for (name, metadata) in children {
                if metadata.is_dir() {
                    folders.push_back(folder.join(name));
                } else if metadata.is_file() && metadata.len() > 0 {
                    tree.files.push(TreeFile {
                        path: folder.join(name),
                        len: metadata.len(),
                        identity: identity(&metadata),
                    });
                }
            }
        }
        Ok(tree)
    }

    /// From now on, no file that holds this value can be read.
    pub fn withhold(&mut self, secret: &[u8]) {
        let secret = secret.trim_ascii();
        if secret.len() >= MIN_SECRET_BYTES {
            self.secrets.push(secret.to_vec());
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The files nearest to the root come first, and those of one folder in the order of their names.
    pub fn files(&self) -> &[TreeFile] {
        &self.files
    }

    /// Whether the tree was too large to list whole.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The first `max_bytes` of a file, or `None` if it was replaced or they hold a secret.
    pub fn read(&self, file: &TreeFile, max_bytes: usize) -> Option<Vec<u8>> {
        self.read_at(file, 0, max_bytes)
    }

    /// Like [`Self::read`], but from an offset on.
    pub(crate) fn read_at(
        &self,
        file: &TreeFile,
        offset: u64,
        max_bytes: usize,
    ) -> Option<Vec<u8>> {
        let mut options = File::options();
        // Opening a pipe that has taken the file's place would otherwise block for ever.
        (options.read(true)).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let mut opened = options.open(self.root.join(&file.path)).ok()?;
        let is_same = |now: &Metadata| now.is_file() && identity(now) == file.identity;
        let len = opened.metadata().ok().filter(is_same)?.len();
        // A key that starts before the offset is known only by its first line.
        let lead = offset.min(MAX_KEY_BYTES);
        let len = len.checked_sub(offset)?.min(max_bytes as u64) + lead;
        let mut bytes = Vec::with_capacity(len as usize);
        opened.seek(SeekFrom::Start(offset - lead)).ok()?;
        opened.take(len).read_to_end(&mut bytes).ok()?;
        let is_shareable = self.is_shareable(&bytes);
        bytes.drain(..bytes.len().min(lead as usize));
        is_shareable.then_some(bytes)
    }

    /// Whether bytes hold no secret. What is unpacked or unescaped must pass this test again.
    pub(crate) fn is_shareable(&self, bytes: &[u8]) -> bool {
        let is_within = |secret: &Vec<u8>| memmem::find(bytes, secret).is_some();
        !holds_secret(bytes) && !self.secrets.iter().any(is_within)
    }
}

/// Drops secrets, repositories, build caches and the faults that fuzzers have saved from a folder.
fn drop_unwanted(children: &mut Vec<(OsString, Metadata)>, is_root: bool) {
    let has = |wanted: &str| children.iter().any(|(name, _)| name == wanted);
    let is_repository = has("HEAD") && has("objects") && has("refs");
    let is_campaign = has("fuzzer_setup") || has("fuzzer_stats");
    if is_repository || (!is_root && has("CACHEDIR.TAG")) {
        children.clear();
    }
    children.retain(|(name, _)| {
        let name = name.as_encoded_bytes();
        let is_fault = |prefix: &&str| {
            let hash = name.strip_prefix(prefix.as_bytes());
            hash.is_some_and(|hash| hash.len() == 40)
        };
        (!is_campaign || name == b"queue")
            && name != b"node_modules"
            && !FAULT_PREFIXES.iter().any(is_fault)
            && !is_private_name(name)
    });
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use std::os::unix::fs::symlink;
    use tempfile::TempDir;

    pub fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        folder
    }

    #[test]
    fn links_secrets_and_campaigns_are_left_out() {
        let names = "a.sql deep/b.sql .env .git/config keys/id_rsa out/x old/fuzzer_stats \
            old/crashes/c old/queue/q bare/HEAD bare/objects/o bare/refs/r";
        let files: Vec<(&str, &[u8])> = names.split(' ').map(|name| (name, &b"x"[..])).collect();
        let (folder, outside) = (folder_with(&files), folder_with(&[("far", b"x")]));
        let root = folder.path();
        symlink(outside.path(), root.join("folder-link")).unwrap();
        symlink(outside.path().join("far"), root.join("file-link")).unwrap();
        symlink(root, root.join("deep/circle")).unwrap();
        let tree = Tree::open(root, &[root.join("out")], &Cancel::default()).unwrap();
        let paths = Vec::from_iter(tree.files().iter().map(|file| file.path.to_str().unwrap()));
        assert_eq!(paths, ["a.sql", "deep/b.sql", "old/queue/q"]);
    }

    #[test]
    fn a_file_is_refused_for_its_content_or_once_a_link_replaces_its_folder() {
        let folder = folder_with(&[
            ("a", b"-----BEGIN PRIVATE KEY-----"),
            ("b", b"export X=hush-hush"),
            ("sub/c", b"plain"),
        ]);
        let mut tree = Tree::open(folder.path(), &[], &Cancel::default()).unwrap();
        tree.withhold(b"hush-hush\n");
        let read = |number: usize| tree.read(&tree.files()[number], 100);
        assert_eq!([0, 1, 2].map(read), [None, None, Some(b"plain".to_vec())]);
        let outside = folder_with(&[("c", b"far")]);
        fs::remove_dir_all(folder.path().join("sub")).unwrap();
        symlink(outside.path(), folder.path().join("sub")).unwrap();
        assert_eq!(read(2), None);
    }

    #[test]
    fn a_missing_root_is_named() {
        let error = Tree::open(Path::new("no/such/tree"), &[], &Cancel::default()).unwrap_err();
        assert!(error.to_string().contains("no/such/tree"), "{error}");
    }
}
