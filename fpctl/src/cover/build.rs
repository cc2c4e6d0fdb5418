//! Finds the coverage build, and the shared libraries that it loads.

use super::tools;
use crate::build::{Profile, twin};
use crate::program::Program;
use crate::secrets;
use crate::terminal::Interrupt;
use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::afl::setup::Setup;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache};
use regex::bytes::Regex;
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

#[derive(Default)]
pub struct Build {
    pub program: PathBuf,
    /// The ELF files with a coverage mapping.
    pub modules: Vec<PathBuf>,
    /// The dynamic symbols of the other files. These may call a module's function by its name.
    pub foreign_names: HashSet<Vec<u8>>,
    /// The major version of the clang that compiled the modules.
    pub clang: Option<u32>,
}

/// As the instance's command names it.
pub fn target_of(instance: &Path) -> Option<PathBuf> {
    let setup = Setup::read(instance).ok()?;
    let target = AflCommand::parse(&setup.argv).target?;
    Some(setup.working_directory.join(target))
}

/// The campaign's command, with `X/coverage/program` in place of `X/afl/program`.
pub fn twin_of(instances: &[PathBuf]) -> Result<Option<Program>> {
    for instance in instances {
        let Some(target) = target_of(instance).and_then(|path| path.canonicalize().ok()) else {
            continue;
        };
        let Some(twin) = in_coverage_build(&target).filter(|path| path.is_file()) else {
            continue;
        };
        let mut program = Program::of_instance(instance, &[])?.with_path(&twin)?;
        // The fuzzed build's libraries have the same names, and would be found instead.
        let folders = (program.variables.get(LIBRARY_PATH).cloned())
            .or_else(|| std::env::var(LIBRARY_PATH).ok());
        if let Some(folders) = folders {
            let moved = std::env::split_paths(&folders)
                .map(|folder| in_coverage_build(&folder).unwrap_or(folder));
            let moved = std::env::join_paths(moved)?.to_string_lossy().into_owned();
            program.variables.insert(LIBRARY_PATH.into(), moved);
        }
        return program.beside(instances).map(Some);
    }
    Ok(None)
}

fn in_coverage_build(path: &Path) -> Option<PathBuf> {
    twin(path, Profile::Coverage)
}

impl Build {
    pub fn of(program: &Program, interrupt: &Interrupt) -> Result<Self> {
        let path = &program.path;
        let mut build = Self {
            program: path.clone(),
            ..Self::default()
        };
        build.add(path).with_context(|| {
            format!("{path:?} is not an ELF program: name the program itself, not a script")
        })?;
        for library in libraries(program, interrupt)? {
            (build.add(&library)).with_context(|| format!("cannot read {library:?}"))?;
        }
        ensure!(
            !build.modules.is_empty(),
            "{path:?} has no coverage mapping: build it with `fpctl build -p coverage`, or with clang -fprofile-instr-generate -fcoverage-mapping"
        );
        Ok(build)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let cache = ReadCache::new(File::open(path)?);
        let elf = object::File::parse(&cache)?;
        if elf.section_by_name("__llvm_covmap").is_none() {
            let names = elf.dynamic_symbols().flat_map(|symbol| symbol.name_bytes());
            self.foreign_names.extend(names.map(<[u8]>::to_vec));
            return Ok(());
        }
        self.modules.push(path.to_owned());
        if let Some(comments) = elf.section_by_name(".comment") {
            let pattern = Regex::new("clang version ([0-9]+)")?;
            let versions = (pattern.captures_iter(comments.data()?))
                .filter_map(|found| str::from_utf8(&found[1]).ok()?.parse().ok());
            self.clang = self.clang.max(versions.max());
        }
        Ok(())
    }
}

/// What the loader picks, in the environment that the program will have.
fn libraries(program: &Program, interrupt: &Interrupt) -> Result<Vec<PathBuf>> {
    let mut ldd = Command::new("ldd");
    ldd.arg(&program.path)
        .current_dir(&program.working_folder)
        .env_clear()
        .envs(secrets::environment()?)
        .envs(&program.variables)
        .env_remove("LD_PRELOAD");
    let mut listing = tempfile::tempfile()?;
    // It fails on a static program, which has no libraries.
    tools::wait_for(ldd.stdout(listing.try_clone()?), interrupt)?;
    let mut libraries = Vec::new();
    for line in tools::content(&mut listing)?.lines() {
        if let Some(name) = line.trim().strip_suffix(" => not found") {
            bail!("the program's library {name} is not found: put its folder in {LIBRARY_PATH}");
        }
        let place = line.split_once(" => ").map_or(line, |(_, place)| place);
        let file = place.rsplit_once(" (0x").map(|(file, _)| file.trim_start());
        libraries.extend(file.map(|file| program.working_folder.join(file)));
    }
    libraries.retain(|library| library.is_file());
    Ok(libraries)
}
