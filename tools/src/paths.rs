//! Whether one path lies inside another.

use anyhow::{Result, ensure};
use std::path::{Component, Path, PathBuf, absolute};

/// Also true for the folder itself. Links are followed, and neither path need exist.
pub fn is_inside(path: &Path, folder: &Path) -> bool {
    resolved(path).starts_with(resolved(folder))
}

pub fn is_same(one: &Path, other: &Path) -> bool {
    resolved(one) == resolved(other)
}

/// Refuses an output folder whose files would then be read as `what`.
pub fn check_outside(output: &Path, what: &str, input: &Path) -> Result<()> {
    ensure!(
        !is_inside(output, input),
        "{output:?} lies inside the {what} in {input:?}, so its files would be taken for {what}: give -o a folder elsewhere"
    );
    Ok(())
}

/// The path with its links followed, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let path = absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}
