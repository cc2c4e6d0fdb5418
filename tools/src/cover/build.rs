//! Finds the coverage build, and the shared libraries that it loads.

use crate::build::{Profile, as_twin, twin};
use crate::{Context, exec, settings};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::process;
use fuzzpilot_campaign::target::Target;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache};
use regex::bytes::Regex;
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

/// A program built for coverage, with the libraries that it loads.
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

/// The campaign's target, with `X/coverage/program` in place of `X/afl/program`.
pub fn twin_of(instances: &[PathBuf], context: &Context) -> Result<Option<Target>> {
    let for_coverage = |path: &Path| twin(&path.canonicalize().ok()?, Profile::Coverage);
    let target_of = |instance: &PathBuf| Target::of_instance(instance, &context.environment);
    for target in instances.iter().flat_map(target_of) {
        let Some(path) = for_coverage(&target.path).filter(|path| path.is_file()) else {
            continue;
        };
        let twin = exec::standalone(as_twin(&target, &path, &context.environment))?;
        return exec::beside_fuzzers(twin, instances).map(Some);
    }
    Ok(None)
}

impl Build {
    pub fn of(target: &Target, context: &Context) -> Result<Self> {
        let path = &target.path;
        let mut build = Self {
            program: path.clone(),
            ..Self::default()
        };
        build.add(path).with_context(|| {
            format!("{path:?} is not an ELF program: name the program itself, not a script")
        })?;
        for library in libraries(target, context)? {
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

/// The libraries that the loader picks, in the environment that the program will have.
fn libraries(target: &Target, context: &Context) -> Result<Vec<PathBuf>> {
    let environment = target.environment(&settings::child_environment(context)?);
    let mut ldd = process::command("ldd", &environment);
    ldd.arg(&target.path).current_dir(&target.working_folder);
    ldd.env_remove("LD_PRELOAD");
    // ldd fails on a static program, which has no libraries.
    let listing = process::output(&mut ldd, b"", &context.cancel).context("cannot run ldd")?;
    let mut libraries = Vec::new();
    for line in String::from_utf8_lossy(&listing.stdout).lines() {
        if let Some(name) = line.trim().strip_suffix(" => not found") {
            bail!("the program's library {name} is not found: put its folder in LD_LIBRARY_PATH");
        }
        let place = line.split_once(" => ").map_or(line, |(_, place)| place);
        let file = place.rsplit_once(" (0x").map(|(file, _)| file.trim_start());
        libraries.extend(file.map(|file| target.working_folder.join(file)));
    }
    libraries.retain(|library| library.is_file());
    Ok(libraries)
}
