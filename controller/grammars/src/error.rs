//! Why a grammar or specification could not be imported.

use std::fmt;
use std::path::{Path, PathBuf};

/// This error names the file that could not be imported, the line if there is one, and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ImportError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
}

impl ImportError {
    pub fn new(path: &Path, line: Option<usize>, cause: impl fmt::Display) -> Self {
        Self {
            path: path.to_owned(),
            line,
            cause: cause.to_string().replace(char::is_control, " "),
        }
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match self.line {
            Some(line) => write!(f, "{path}, line {line}: {}", self.cause),
            None => write!(f, "{path}: {}", self.cause),
        }
    }
}
