//! What worked and what failed on a target, as `agent_memory.jsonl` keeps it between runs.

use crate::afl::folder::FOLDER_NAME;
use crate::record::MEMORY_FILE;
use fuzzpilot_base::files::read_tail;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};

/// Older memos stay in the file, but no prompt has room for them.
const MAX_MEMOS: usize = 1024;
const MAX_BYTES_READ: u64 = 4 << 20;

/// What a memo records: a lesson, or what became of a recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoKind {
    /// A model's lesson.
    Note,
    Probation,
    Promoted,
    Lost,
    /// Its trial failed, which says nothing against it.
    Untried,
    Retired,
}

impl MemoKind {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Lost | Self::Retired)
    }
}

/// One line of the memory file, which later prompts quote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    pub kind: MemoKind,
    #[serde(default)]
    pub recipe: String,
    pub text: String,
    /// The target's file name.
    #[serde(default)]
    pub target: String,
    #[serde(default)]
    pub campaign_id: String,
}

impl Memo {
    pub fn new(kind: MemoKind, recipe: &str, text: String) -> Self {
        Self {
            kind,
            recipe: recipe.to_owned(),
            text,
            target: String::new(),
            campaign_id: String::new(),
        }
    }
}

/// The latest memos at `path`: a memory file, an instance's folder or an output folder.
pub fn read(path: &Path) -> io::Result<Vec<Memo>> {
    let mut memos = Vec::new();
    for file in files_at(path)? {
        read_file(&file, &mut memos)?;
        keep_latest(&mut memos);
    }
    Ok(memos)
}

pub fn keep_latest(memos: &mut Vec<Memo>) {
    memos.drain(..memos.len().saturating_sub(MAX_MEMOS));
}

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.metadata()?.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let instances = path.read_dir()?.flatten().map(|entry| entry.path());
    let homes = instances
        .chain([path.to_owned()])
        .map(|folder| folder.join(FOLDER_NAME));
    let mut files: Vec<PathBuf> = homes
        .chain([path.to_owned()])
        .map(|home| home.join(MEMORY_FILE))
        .collect();
    files.retain(|file| file.is_file());
    files.sort();
    if files.is_empty() {
        let cause = format!("it holds no {MEMORY_FILE}");
        return Err(io::Error::new(io::ErrorKind::NotFound, cause));
    }
    Ok(files)
}

fn read_file(path: &Path, memos: &mut Vec<Memo>) -> io::Result<()> {
    let (before, mut first_error) = (memos.len(), None);
    for line in read_tail(path, MAX_BYTES_READ)?.split(|&byte| byte == b'\n') {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let line = line.trim_ascii();
        // A kill may have torn the last line, and the first is cut if the file is long.
        match serde_json::from_slice(line) {
            Ok(memo) => memos.push(memo),
            Err(cause) if !line.is_empty() => first_error = first_error.or(Some(cause)),
            Err(_) => {}
        }
    }
    match first_error.filter(|_| memos.len() == before) {
        Some(cause) => Err(io::Error::other(format!(
            "no line of it is a memo: {cause}"
        ))),
        None => Ok(()),
    }
}
