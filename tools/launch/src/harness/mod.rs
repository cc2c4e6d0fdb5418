//! A harness of any origin: its source, its seeds, and its programs.

pub mod edges;
pub mod judge;
mod mutator;
pub mod optional;
pub mod own;
pub mod samples;
pub mod server;

use crate::names;
use crate::project::{Compiler, Toolchain, Unit};
use crate::site::Site;
use anyhow::Result;
use fuzzpilot_base::files;
use fuzzpilot_tools::build::Profile;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

const ENGINE: [&str; 1] = ["-fsanitize=fuzzer"];

/// Who wrote a harness.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    /// The project's authors, or the user.
    Own,
    /// The search, or a model.
    Generated,
}

impl Author {
    pub fn words(self) -> &'static str {
        match self {
            Self::Own => "own",
            Self::Generated => "generated",
        }
    }
}

/// A file that defines `LLVMFuzzerTestOneInput`, with what it needs.
#[derive(Clone)]
pub struct Harness {
    /// Safe for a file.
    pub name: String,
    pub author: Author,
    pub unit: Unit,
    /// Other sources that it needs, and that are no part of the library.
    pub helpers: Vec<Unit>,
    pub dictionaries: Vec<PathBuf>,
    pub max_len: Option<usize>,
}

impl Harness {
    pub fn new(name: String, author: Author, unit: Unit) -> Self {
        Self {
            name,
            author,
            unit,
            helpers: Vec::new(),
            dictionaries: Vec::new(),
            max_len: None,
        }
    }

    /// Its objects, or else the compiler's complaint.
    pub fn objects(
        &self,
        toolchain: Toolchain,
        compiler: &Compiler,
    ) -> Result<Result<Vec<PathBuf>, String>> {
        let units = [&self.unit].into_iter().chain(&self.helpers);
        let objects = units.map(|unit| compiler.compile(unit, toolchain));
        Ok(objects.collect::<Result<Vec<_>>>()?.into_iter().collect())
    }

    /// Its program for a profile, which is built if it is out of date.
    pub fn program(&self, profile: Profile, compiler: &Compiler) -> Result<PathBuf> {
        let failure = |complaint: String| compiler.failure(&self.name, &complaint);
        let objects = self
            .objects(Toolchain::Profile(profile), compiler)?
            .map_err(failure)?;
        let program = compiler
            .site
            .folder
            .made(format!("build/{}", profile.name()))?
            .join(&self.name);
        compiler
            .link(&objects, profile, &ENGINE, &program)?
            .map_err(failure)?;
        Ok(program)
    }

    pub fn seeds_folder(&self, site: &Site) -> Result<PathBuf> {
        site.folder.made(format!("seeds/{}", self.name))
    }

    /// Each seed is named by its content, so adding it again changes nothing.
    pub fn add_seeds(&self, seeds: impl IntoIterator<Item = Vec<u8>>, site: &Site) -> Result<()> {
        let folder = self.seeds_folder(site)?;
        for seed in seeds.into_iter().filter(|seed| !seed.is_empty()) {
            let file = folder.join(names::by_content(&seed));
            if !file.exists() {
                files::replace(&file, seed)?;
            }
        }
        Ok(())
    }
}
