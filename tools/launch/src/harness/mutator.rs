//! Builds a harness's `LLVMFuzzerCustomMutator` into a library that afl-fuzz can load.

use super::Harness;
use crate::folder::write_if_changed;
use crate::project::{Compiler, Toolchain, Unit};
use anyhow::{Result, ensure};
use object::{Object, ObjectSymbol};
use std::fs;
use std::path::PathBuf;

const ADAPTER: &str = include_str!("mutator.c");
/// The harness's own `LLVMFuzzerMutate`, if it has one, comes first and wins.
const LINK_FLAGS: [&str; 2] = ["-shared", "-Wl,--no-undefined,--allow-multiple-definition"];

impl Harness {
    /// `None` if the harness has no mutator. It runs within afl-fuzz, so it has no instrumentation.
    pub fn mutator(&self, compiler: &Compiler) -> Result<Option<PathBuf>> {
        let name = format!("{}_mutator", self.name);
        let failure = |complaint: String| compiler.failure(&name, &complaint);
        let judged = self
            .objects(Toolchain::Sanitized, compiler)?
            .map_err(failure)?;
        if !judged
            .iter()
            .flat_map(fs::read)
            .any(|it| defines_mutator(&it))
        {
            return Ok(None);
        }
        let folder = compiler.site.folder.made("build/mutators")?;
        let (source, library) = (
            folder.join("adapter.c"),
            folder.join(&name).with_extension("so"),
        );
        ensure!(
            !library.to_string_lossy().contains([',', ';']),
            "afl-fuzz cannot load a library from a path with `,` or `;`"
        );
        write_if_changed(&source, ADAPTER)?;
        let mut objects = self.objects(Toolchain::Plain, compiler)?.map_err(failure)?;
        let adapter = compiler.compile(&Unit::new(source, Vec::new()), Toolchain::Plain)?;
        objects.push(adapter.map_err(failure)?);
        (compiler.link(&objects, Toolchain::Plain, &LINK_FLAGS, &library)?).map_err(failure)?;
        Ok(Some(library))
    }
}

fn defines_mutator(object: &[u8]) -> bool {
    object::File::parse(object).is_ok_and(|file| {
        let mut defined = file.symbols().filter(|it| it.is_definition());
        defined.any(|it| it.name() == Ok("LLVMFuzzerCustomMutator"))
    })
}
