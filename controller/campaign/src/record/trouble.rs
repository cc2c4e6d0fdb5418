//! Why the record could not be written, and saying so once.

use fuzzpilot_base::text::printable;
use rusqlite::ErrorCode;
use std::io;
use std::mem::{Discriminant, discriminant};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    #[error("the folder cannot be written ({0})")]
    Unwritable(String),
    #[error("another program has locked the database")]
    Locked,
    #[error("the database is corrupt")]
    Corrupt,
    #[error("the database was corrupt; it is kept as {0} and a new one replaces it")]
    SetAside(String),
    #[error("the database is from a newer FuzzPilot (schema {0}) and is left alone")]
    Newer(i64),
    #[error("the database cannot be used ({0})")]
    Unusable(String),
}

impl From<io::Error> for Trouble {
    fn from(cause: io::Error) -> Self {
        Self::Unwritable(cause.to_string())
    }
}

impl From<rusqlite::Error> for Trouble {
    fn from(cause: rusqlite::Error) -> Self {
        use ErrorCode::*;
        match cause.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked) => Self::Locked,
            Some(DatabaseCorrupt | NotADatabase) => Self::Corrupt,
            Some(DiskFull | ReadOnly | CannotOpen | PermissionDenied | SystemIoFailure) => {
                Self::Unwritable(cause.to_string())
            }
            _ => Self::Unusable(cause.to_string()),
        }
    }
}

impl From<rusqlite_migration::Error> for Trouble {
    fn from(cause: rusqlite_migration::Error) -> Self {
        match cause {
            rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
            other => Self::Unusable(other.to_string()),
        }
    }
}

pub(super) struct Reporter {
    folder: PathBuf,
    warn: Box<dyn Fn(String) + Send>,
    reported: Vec<Discriminant<Trouble>>,
}

impl Reporter {
    pub(super) fn new(folder: &Path, warn: Box<dyn Fn(String) + Send>) -> Self {
        Self {
            folder: folder.to_owned(),
            warn,
            reported: Vec::new(),
        }
    }

    /// Reports the failure of a write to a plain file.
    pub(super) fn check(&mut self, written: io::Result<()>) {
        if let Err(cause) = written {
            self.report(&cause.into());
        }
    }

    pub(super) fn report(&mut self, trouble: &Trouble) {
        if !self.reported.contains(&discriminant(trouble)) {
            self.reported.push(discriminant(trouble));
            let cause: String = trouble.to_string().chars().take(300).collect();
            let folder = self.folder.display();
            let line = format!("record in {folder}: {cause}; fuzzing goes on");
            (self.warn)(printable(&line));
        }
    }
}
