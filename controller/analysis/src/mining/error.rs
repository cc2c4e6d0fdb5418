//! Why mining ended without a result.

use fuzzpilot_base::cancel::Cancel;
use std::io;
use std::path::{Path, PathBuf};

/// Why mining ended without a result.
#[derive(Debug, thiserror::Error)]
pub enum MiningError {
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{} is neither an ELF file nor a script", path.display())]
    UnknownFormat { path: PathBuf },
    #[error("{} is a malformed ELF file: {cause}", path.display())]
    Malformed { path: PathBuf, cause: String },
    #[error("mining was stopped")]
    Stopped,
}

impl MiningError {
    pub(super) fn unreadable(path: &Path, source: io::Error) -> Self {
        let path = path.to_owned();
        Self::Unreadable { path, source }
    }

    pub(super) fn malformed(path: &Path, cause: impl ToString) -> Self {
        let (path, cause) = (path.to_owned(), cause.to_string());
        Self::Malformed { path, cause }
    }
}

pub(super) fn check_cancel(cancel: &Cancel) -> Result<(), MiningError> {
    cancel.check().map_err(|_| MiningError::Stopped)
}
