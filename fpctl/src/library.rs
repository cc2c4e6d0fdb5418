//! `fpctl lib`, and the copy of libfuzzpilot.so that fpctl carries.

use anyhow::{Context, Result, ensure};
use fuzzpilot_base::text::printable;
use std::env;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libfuzzpilot.so"));
const OVERRIDE_VARIABLE: &str = "FUZZPILOT_LIBRARY";
/// afl-fuzz splits its list of mutators at these.
pub const SEPARATORS: &[u8] = b";:,";

#[derive(clap::Args)]
#[command(
    after_help = "Example: AFL_CUSTOM_MUTATOR_LIBRARY=$(fpctl lib) afl-fuzz -i seeds -o out -- ./target"
)]
pub struct Arguments {}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        writeln!(out, "{}", printable(&path()?.to_string_lossy()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The library's absolute path. Ours is unpacked there if it is missing or damaged.
pub fn path() -> Result<PathBuf> {
    let path = location()?;
    if variable(OVERRIDE_VARIABLE).is_none() && !fs::read(&path).is_ok_and(|old| old == EMBEDDED) {
        unpack(&path).with_context(|| {
            format!("set XDG_CACHE_HOME to a writable folder, as {path:?} cannot be written")
        })?;
    }
    Ok(path)
}

/// What [`path`] would return. Writes nothing.
pub fn location() -> Result<PathBuf> {
    let (path, chosen_by) = match variable(OVERRIDE_VARIABLE) {
        Some(path) => {
            ensure!(
                path.is_file(),
                "{OVERRIDE_VARIABLE} names {path:?}, which is no file: unset it to use fpctl's own"
            );
            (std::path::absolute(path)?, OVERRIDE_VARIABLE)
        }
        None => {
            let name = concat!("fuzzpilot/", env!("LIBRARY_HASH"), "/libfuzzpilot.so");
            (cache_folder()?.join(name), "XDG_CACHE_HOME")
        }
    };
    let bytes = path.as_os_str().as_encoded_bytes();
    ensure!(
        !bytes.iter().any(|byte| SEPARATORS.contains(byte)),
        "afl-fuzz cannot load {path:?}: set {chosen_by} to a path without `;`, `:` and `,`"
    );
    Ok(path)
}

pub fn cache_folder() -> Result<PathBuf> {
    variable("XDG_CACHE_HOME")
        .into_iter()
        .chain(env::home_dir().map(|home| home.join(".cache")))
        .find(|folder| folder.is_absolute())
        .context("there is no home folder for the cache: set XDG_CACHE_HOME to a writable one")
}

fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// By a rename, so that nobody loads half a file and running fuzzers keep theirs.
fn unpack(path: &Path) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o755))
        .tempfile_in(folder)?;
    draft.write_all(EMBEDDED)?;
    draft.persist(path)?;
    Ok(())
}
