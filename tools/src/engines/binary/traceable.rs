//! Tells from a program's file why the built-in tracer could not follow it.

use anyhow::{Context as _, Result, bail, ensure};
use memchr::memmem;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, Endianness, Object, ObjectKind, elf};
use rustix::process::{getegid, geteuid};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const ALTERNATIVES: &str = "install AFL++'s QEMU mode, or use --engine radamsa or zzuf";

pub fn check_traceable(path: &Path, content: &[u8]) -> Result<()> {
    ensure!(
        !content.starts_with(b"#!"),
        "the target {path:?} is a script: name the program that it starts or, to fuzz an \
         interpreter, that with @@"
    );
    let file = parse(path, content)?;
    let endian = file.endian();
    let headers = file.elf_program_headers().iter();
    let loader = (headers.flat_map(|it| it.interpreter(endian, content).ok().flatten())).next();
    let Some(loader) = loader else {
        if memmem::find(content, b"UPX!").is_some() {
            bail!("the target {path:?} is packed: unpack a copy with `upx -d`");
        }
        ensure!(
            file.kind() != ObjectKind::Dynamic || is_program(&file),
            "the target {path:?} is a library: name one of its functions with --function"
        );
        bail!(
            "the target {path:?} is linked statically or packed, so the tracer cannot be loaded \
             into it: {ALTERNATIVES}"
        );
    };
    ensure!(
        memmem::find(loader, b"ld-musl").is_none(),
        "the target {path:?} uses musl, and the tracer needs glibc: {ALTERNATIVES}"
    );
    let status = path.metadata()?;
    let changes_user = status.mode() & 0o4000 != 0 && status.uid() != geteuid().as_raw();
    let changes_group = status.mode() & 0o2000 != 0 && status.gid() != getegid().as_raw();
    ensure!(
        !changes_user && !changes_group,
        "the target {path:?} is setuid or setgid, so the tracer cannot be loaded into it: fuzz a copy"
    );
    Ok(())
}

/// Refuses all but an ELF file for x86-64, on such a machine.
pub(super) fn parse<'a>(path: &Path, content: &'a [u8]) -> Result<ElfFile64<'a, Endianness>> {
    ensure!(
        cfg!(target_arch = "x86_64"),
        "the tracer needs an x86-64 machine: {ALTERNATIVES}"
    );
    ensure!(
        content.starts_with(&elf::ELFMAG),
        "the target {path:?} is no ELF file: name a Linux program or library"
    );
    let damaged = || format!("the target {path:?} is damaged");
    let architecture = object::File::parse(content)
        .with_context(damaged)?
        .architecture();
    ensure!(
        architecture == Architecture::X86_64,
        "the target {path:?} is for the architecture {architecture:?}, and the tracer follows only \
         x86-64: install AFL++'s QEMU mode for it"
    );
    ElfFile64::parse(content).with_context(damaged)
}

/// A static program that can be loaded anywhere has a library's type, but exports nothing.
fn is_program(file: &ElfFile64<Endianness>) -> bool {
    file.exports().unwrap_or_default().is_empty()
}
