//! Looks at what a build left behind, and at whether it has the profile's instrumentation.

use super::profile::{BITCODE, Profile, is_instrumented};
use super::tree::long_ago;
use anyhow::Result;
use object::{Object, ObjectSection, SectionKind};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const ELF: &[u8] = b"\x7fELF";
/// ELF files, archives, thin archives and LLVM bitcode.
const COMPILED: [&[u8]; 4] = [ELF, b"!<arch>\n", b"!<thin>\n", BITCODE];
/// Build systems try out the compiler in these.
const SCRATCH_FOLDERS: [&str; 2] = ["CMakeFiles", "meson-private"];

/// The programs and the uninstrumented parts that a build left, relative to its folder.
#[derive(Default)]
pub struct Products {
    /// New programs with the profile's instrumentation.
    pub programs: Vec<PathBuf>,
    /// New programs without it.
    pub plain_programs: Vec<PathBuf>,
    /// Objects and libraries, old or new, with code that lacks it.
    pub plain_parts: Vec<PathBuf>,
}

impl Products {
    pub fn of(folder: &Path, profile: Profile) -> Result<Self> {
        let mut products = Self::default();
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        let is_scratch = |name: &OsStr| SCRATCH_FOLDERS.iter().any(|&folder| name == folder);
        for entry in entries.filter_entry(|entry| !is_scratch(entry.file_name())) {
            let entry = entry?;
            if !entry.file_type().is_file() {
                continue;
            }
            let (path, file) = (entry.path(), entry.metadata()?);
            let list = if is_part(path) {
                if !is_compiled(path)? || !has_plain_code(&fs::read(path)?, profile) {
                    continue;
                }
                &mut products.plain_parts
            } else if file.permissions().mode() & 0o111 == 0
                || file.modified()? == long_ago()
                || !head(path)?.starts_with(ELF)
            {
                continue;
            } else if profile.is_in_program(&fs::read(path)?) {
                &mut products.programs
            } else {
                &mut products.plain_programs
            };
            list.push(path.strip_prefix(folder)?.to_owned());
        }
        Ok(products)
    }
}

/// libtool's `.lo` and `.la` files are text, but stand for objects in a makefile.
pub fn is_compiled(path: &Path) -> io::Result<bool> {
    let head = head(path)?;
    Ok(COMPILED.iter().any(|magic| head.starts_with(magic))
        || head.starts_with(b"# ") && has_extension(path, &["lo", "la"]))
}

/// An ELF file that holds only data has nothing to instrument.
fn has_plain_code(part: &[u8], profile: Profile) -> bool {
    let is_code =
        |section: object::Section| section.kind() == SectionKind::Text && section.size() > 0;
    let is_data = object::File::parse(part).is_ok_and(|elf| !elf.sections().any(is_code));
    !is_data && !is_instrumented(part, profile)
}

fn is_part(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    has_extension(path, &["o", "a", "so"]) || name.contains(".so.")
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|&wanted| found == wanted))
}

fn head(path: &Path) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut head)?;
    Ok(head)
}
