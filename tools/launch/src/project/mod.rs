//! Builds a project once with its own build system, to learn which units make up its library.

mod compiler;
pub mod copy;
mod headers;
mod loose;
mod missing;
mod origin;
mod record;
mod systems;
mod unit;

pub use compiler::{Compiler, Toolchain, dependencies};
pub use headers::Headers;
pub use origin::Origin;
pub use unit::Unit;

use crate::folder::{files_below, text_of};
use crate::names;
use crate::site::Site;
use anyhow::{Result, bail, ensure};
use fuzzpilot_base::files;
use fuzzpilot_tools::build::{LAUNCH_COPY, Tree};
use record::Recorded;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use systems::System;

const COMMAND: &str = "the given command";
const REPLACED_HEADERS: [&str; 3] = ["stdio.h", "stdlib.h", "unistd.h"];
const LOOSE: &str = "loose sources";

/// The user's own commands, which a later launch remembers.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Commands {
    /// Runs before the build, and has the network.
    pub fetch: Option<String>,
    /// Takes the place of the build system that would be detected.
    pub build: Option<String>,
}

/// What the last build that ran to its end was made with.
#[derive(Default, Serialize, Deserialize)]
struct LastBuild {
    commands: Commands,
    system: Option<String>,
}

/// A project that has been built.
pub struct Project {
    /// The user's files.
    pub tree: PathBuf,
    pub copy: PathBuf,
    /// The one folder in which the project's build may write. It holds the copy.
    pub work: PathBuf,
    pub system: String,
    pub commands: Commands,
    /// The library, with each source once.
    pub units: Vec<Unit>,
    /// All that the build compiled, programs too.
    pub compiled: Vec<Unit>,
    link_flags: Vec<String>,
}

/// Runs the user's `--fetch` in the project's copy, with the network.
pub fn fetch(script: &str, copy: &Path, log: &Path, site: &Site) -> Result<()> {
    let mut shell = site.sandbox.command_with_network("sh", copy);
    let is_fetched = site.sandbox.run_logged(shell.args(["-c", script]), log)?;
    ensure!(is_fetched, "the command of --fetch failed: see {log:?}");
    Ok(())
}

impl Project {
    /// Runs the build only if the tree or the commands have changed since the last launch.
    pub fn build(tree: &Path, given: &Commands, site: &Site) -> Result<Self> {
        let work = site.folder.made("build/work")?;
        let mut project = Self {
            tree: tree.to_owned(),
            copy: work.join(LAUNCH_COPY),
            work,
            system: String::new(),
            commands: Commands::default(),
            units: Vec::new(),
            compiled: Vec::new(),
            link_flags: Vec::new(),
        };
        let state = site.folder.root.join("build/last.json");
        let mut last: LastBuild = serde_json::from_str(&text_of(&state)).unwrap_or_default();
        let commands = Commands {
            fetch: given.fetch.clone().or(last.commands.fetch.clone()),
            build: given.build.clone().or(last.commands.build.clone()),
        };
        let (built, is_same) = (last.system.take(), commands == last.commands);
        // Until this is written again, a launch that is killed leaves the build to be repeated.
        (project.commands, last.commands) = (commands.clone(), commands);
        files::replace(&state, serde_json::to_vec(&last)?)?;
        let has_changed =
            copy::update(&Tree::list(tree.to_owned())?, &project.copy, is_same, site)?;
        match built.filter(|_| !has_changed) {
            Some(system) => project.read_records(system, site)?,
            None => project.run_systems(site)?,
        }
        last.system = Some(project.system.clone());
        files::replace(&state, serde_json::to_vec(&last)?)?;
        let database = Vec::from_iter(project.units.iter().map(Unit::to_json));
        let file = site.folder.root.join("compile_commands.json");
        files::replace(&file, serde_json::to_vec_pretty(&database)?)?;
        Ok(project)
    }

    fn systems(&self) -> Vec<System> {
        match self.commands.build.clone() {
            Some(script) => vec![System {
                name: COMMAND,
                folder: self.copy.clone(),
                script,
            }],
            None => systems::detect(&self.copy),
        }
    }

    /// The way in which the project was built. Loose sources have none.
    pub fn build_system(&self) -> Option<System> {
        self.systems().into_iter().find(|it| it.name == self.system)
    }

    fn run_systems(&mut self, site: &Site) -> Result<()> {
        let (sandbox, log) = (&site.sandbox, site.folder.log("build"));
        fs::write(&log, "")?;
        if let Some(script) = &self.commands.fetch {
            fetch(script, &self.copy, &log, site)?;
        }
        let systems = self.systems();
        let mut lack = None;
        for system in &systems {
            (site.context).progress(&format!("building with {}", system.name), 0, 1);
            let is_whole = sandbox.run_logged(&mut self.command(system, site)?, &log)?;
            self.read_records(system.name.into(), site)?;
            if !is_whole && lack.is_none() {
                lack = missing::explain(&text_of(&log), sandbox, &self.work);
            }
            if !self.units.is_empty() {
                if let Some(lack) = lack.filter(|_| !is_whole) {
                    (site.context).warn(&format!(
                        "only a part was built, perhaps as {lack}: see {log:?}"
                    ));
                }
                return Ok(());
            }
        }
        if lack.is_none() && self.commands.build.is_none() {
            self.read_records(LOOSE.into(), site)?;
        }
        match (&systems[..], lack) {
            ([], _) if self.units.is_empty() => {
                bail!(
                    "{:?} holds no C or C++ library and no cargo-fuzz target; other languages are not supported",
                    self.tree
                )
            }
            ([first, ..], lack) if self.units.is_empty() => {
                let cause = lack.unwrap_or("nothing was compiled".into());
                bail!(
                    "the build with {} failed, as {cause}: see {log:?}",
                    first.name
                )
            }
            ([first, ..], _) => site.context.warn(&format!(
                "{} built nothing, so the sources are compiled by themselves: see {log:?}",
                first.name
            )),
            _ => {}
        }
        Ok(())
    }

    /// A shell that runs the system's script with the recording compilers.
    fn command(&self, system: &System, site: &Site) -> Result<Command> {
        let (compilers, work) = (site.folder.made("build/recorders")?, &self.work);
        let environment = &site.sandbox.environment;
        record::write_compilers(&compilers, &work.join("records"), environment)?;
        let path = environment.get(OsStr::new("PATH"));
        let folders = [compilers]
            .into_iter()
            .chain(path.into_iter().flat_map(env::split_paths));
        let mut shell = site.sandbox.command("sh", work);
        let start = r#"mkdir -p records && cd "$1" || exit"#;
        shell.args(["-c", &format!("{start}\n{}", system.script), "sh"]);
        let install = site.sandbox.is_contained().then(|| work.join("install"));
        (shell.arg(&system.folder))
            .env("PATH", env::join_paths(folders)?)
            .envs([("CC", "clang"), ("CXX", "clang++")])
            .env("FPCTL_JOBS", site.jobs.to_string())
            .envs([("FPCTL_ROOT", &self.copy), ("FPCTL_WORK", work)])
            .env("FPCTL_BUILD", work.join(system.folder_name()))
            .env("FPCTL_INSTALL", install.unwrap_or_default())
            .env("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer");
        if system.name == systems::OSS_FUZZ {
            shell.envs([
                ("CFLAGS", ""),
                ("CXXFLAGS", ""),
                ("ARCHITECTURE", env::consts::ARCH),
            ]);
            shell.envs([("SANITIZER", "address"), ("FUZZING_ENGINE", "libfuzzer")]);
        }
        Ok(shell)
    }

    fn read_records(&mut self, system: String, site: &Site) -> Result<()> {
        let Recorded {
            mut members,
            all,
            link_flags,
        } = match system.as_str() {
            LOOSE => loose::units(&self.copy, &site.folder.made("build/implementations")?)?,
            _ => record::read(&self.work.join("records"), &self.work),
        };
        let is_side_code = |path: &Path| {
            let within = path
                .strip_prefix(&self.copy)
                .or(path.strip_prefix(&self.work));
            within.is_ok_and(names::is_side_code)
        };
        // Within a library, a file may well be called `sample.c`.
        members.retain(|unit| !is_side_code(&unit.source.with_file_name("")));
        // A project that builds only programs may still have functions that are worth fuzzing.
        if members.is_empty() {
            members = all
                .iter()
                .filter(|it| !is_side_code(&it.source))
                .cloned()
                .collect();
        }
        members.retain(|unit| !is_harness(&text_of(&unit.source)));
        let mut seen = BTreeSet::new();
        members.retain(|unit| seen.insert(unit.source.clone()));
        members.sort_by(|one, other| one.source.cmp(&other.source));
        (self.system, self.units, self.compiled) = (system, members, all);
        self.link_flags = link_flags;
        Ok(())
    }

    pub fn is_cxx(&self) -> bool {
        2 * self.units.iter().filter(|unit| unit.is_cxx).count() > self.units.len()
    }

    /// The library's macros and include folders, for code that calls it.
    pub fn caller_flags(&self) -> Vec<String> {
        let is_cxx = self.is_cxx();
        let mut units = self.units.iter();
        let typical = units.find(|unit| unit.is_cxx == is_cxx);
        let mut flags = typical.map(|unit| unit.flags.clone()).unwrap_or_default();
        flags.retain(|flag| flag.starts_with("-D") || flag.starts_with("-include"));
        let named = self.units.iter().flat_map(Unit::include_folders);
        let beside = self.units.iter().filter_map(|unit| unit.source.parent());
        // Folders that the build does not name come last, so that they hide no system header.
        // So do folders with replacements for the C library's headers, which need the library's own set-up.
        let is_replacing = |it: &Path| REPLACED_HEADERS.iter().any(|name| it.join(name).exists());
        let folders = (named.map(|it| (if is_replacing(it) { "-idirafter" } else { "-I" }, it)))
            .chain(beside.map(|it| ("-idirafter", it)));
        let mut seen = BTreeSet::new();
        for (flag, folder) in folders.filter(|(_, folder)| seen.insert(*folder)) {
            flags.push(format!("{flag}{}", folder.display()));
        }
        flags
    }

    /// The project's source files whose code passes a test.
    pub fn sources_with(&self, test: fn(&str) -> bool) -> Vec<PathBuf> {
        let sources = files_below(&self.copy).filter(|path| names::is_source(path));
        sources.filter(|path| test(&text_of(path))).collect()
    }

    /// What CMake would compile with its options for fuzzing turned on, which may define macros.
    pub fn fuzzing_units(&self, site: &Site) -> Result<Vec<Unit>> {
        let mut systems = systems::detect(&self.copy).into_iter();
        let Some(mut system) = systems.find(|system| system.name == "CMake") else {
            return Ok(Vec::new());
        };
        let words = "fuzz fuzzer fuzzers fuzzing ossfuzz";
        let options = systems::switches(&system.folder, words, true);
        system.name = "CMake fuzzers";
        system.script = format!(
            "CFLAGS=-fsanitize=address CXXFLAGS=-fsanitize=address \
             cmake -S . -B \"$FPCTL_BUILD\" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON {options}"
        );
        let database = self
            .work
            .join(system.folder_name())
            .join("compile_commands.json");
        (site.sandbox).run_logged(&mut self.command(&system, site)?, &site.folder.log("build"))?;

        #[derive(Deserialize)]
        struct Entry {
            directory: PathBuf,
            command: String,
        }
        let entries: Vec<Entry> = serde_json::from_str(&text_of(&database)).unwrap_or_default();
        let units = entries.iter().flat_map(|entry| {
            let words = shlex::split(&entry.command).unwrap_or_default();
            Unit::of_command(&entry.directory, &words, false)
        });
        Ok(units.collect())
    }

    /// The copy of one of the user's files. A file from elsewhere stands for itself.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        let copy = path
            .strip_prefix(&self.tree)
            .map(|within| self.copy.join(within));
        copy.ok()
            .filter(|copy| copy.is_file())
            .unwrap_or(path.to_owned())
    }

    /// The user's own file for one in the copy.
    pub fn original(&self, path: &Path) -> PathBuf {
        let within = path.strip_prefix(&self.copy);
        within.map_or_else(|_| path.to_owned(), |within| self.tree.join(within))
    }
}

/// Whether source code defines a libFuzzer entry point, and does not merely declare or call one.
pub fn is_harness(code: &str) -> bool {
    code.split("LLVMFuzzerTestOneInput").skip(1).any(|rest| {
        let parameters = rest.trim_start().strip_prefix('(');
        let after = parameters.and_then(|rest| rest.split_once(')'));
        after.is_some_and(|(_, after)| after.trim_start().starts_with('{'))
    })
}
