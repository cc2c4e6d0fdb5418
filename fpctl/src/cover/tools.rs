//! LLVM's tools, in the version of the compiler.

use super::build::Build;
use crate::launch::find_program;
use crate::terminal::Interrupt;
use anyhow::{Context, Result, ensure};
use fuzzpilot_base::process::Supervised;
use regex::Regex;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

const POLL: Duration = Duration::from_millis(5);

pub struct Tools<'a> {
    cov: PathBuf,
    profdata: PathBuf,
    symbolizer: PathBuf,
    demangler: PathBuf,
    modules: &'a [PathBuf],
    pub interrupt: &'a Interrupt,
}

impl<'a> Tools<'a> {
    pub fn find(build: &'a Build, interrupt: &'a Interrupt) -> Result<Self> {
        let suffix = (build.clang).map_or(String::new(), |major| format!("-{major}"));
        let fix = format!("install the package llvm{suffix}");
        let find = |name: &str| {
            let on_path = |name: &str| find_program(name.as_ref(), &env::vars_os().collect());
            let found = on_path(&format!("{name}{suffix}")).or_else(|| on_path(name));
            found.with_context(|| format!("{name} is not on PATH: {fix}"))
        };
        let tools = Self {
            cov: find("llvm-cov")?,
            profdata: find("llvm-profdata")?,
            symbolizer: find("llvm-symbolizer")?,
            demangler: find("llvm-cxxfilt")?,
            modules: &build.modules,
            interrupt,
        };
        // The formats of raw profiles and of mappings change between versions.
        let pattern = Regex::new("LLVM version ([0-9]+)")?;
        for (tool, words) in [
            (&tools.cov, &["--version"][..]),
            (&tools.profdata, &["merge", "--version"]),
        ] {
            let answer = content(&mut tools.filter(Command::new(tool).args(words), "")?)?;
            let version = (pattern.captures(&answer)).and_then(|found| found[1].parse().ok());
            if let Some((version, clang)) = Option::<u32>::zip(version, build.clang) {
                ensure!(
                    version == clang,
                    "{tool:?} is from LLVM {version}, but clang {clang} built the program: {fix}"
                );
            }
        }
        Ok(tools)
    }

    pub fn merge(&self, raw: &[PathBuf], profile: &Path) -> Result<()> {
        let mut command = Command::new(&self.profdata);
        // A run that is killed as it begins a file leaves that file useless, but no other.
        command.args(["merge", "-sparse", "-failure-mode=all", "-o"]);
        self.run(command.arg(profile).args(raw))
    }

    pub fn export(&self, profile: &Path, json: &Path, lcov: &Path) -> Result<()> {
        for (format, file) in [("-format=text", json), ("-format=lcov", lcov)] {
            let mut command = self.cov("export", profile);
            command.args([format, "-skip-expansions"]);
            self.run(command.stdout(File::create(file)?))?;
        }
        Ok(())
    }

    pub fn write_pages(&self, profile: &Path, folder: &Path) -> Result<()> {
        let mut command = self.cov("show", profile);
        command.args(["-format=html", "-show-branches=count", "-Xdemangler"]);
        self.run(command.arg(&self.demangler).arg("-output-dir").arg(folder))
    }

    /// A line of JSON for each address, with its inlined frames.
    pub fn symbolize(&self, module: &Path, addresses: impl Iterator<Item = u64>) -> Result<File> {
        let lines: String = addresses.map(|address| format!("{address:#x}\n")).collect();
        let mut command = Command::new(&self.symbolizer);
        command.args(["--output-style=JSON", "--no-demangle", "--obj"]);
        // With this variable it would ask servers for debug information.
        self.filter(command.arg(module).env_remove("DEBUGINFOD_URLS"), &lines)
    }

    pub fn demangle<'n>(&self, names: impl Iterator<Item = &'n str>) -> Result<Vec<String>> {
        let lines: String = names.map(|name| name.replace('\n', " ") + "\n").collect();
        let mut answer = self.filter(&mut Command::new(&self.demangler), &lines)?;
        Ok(content(&mut answer)?.lines().map(String::from).collect())
    }

    fn cov(&self, action: &str, profile: &Path) -> Command {
        let mut command = Command::new(&self.cov);
        command.args([action, "-instr-profile"]).arg(profile);
        command.arg(&self.modules[0]);
        for library in &self.modules[1..] {
            command.arg("-object").arg(library);
        }
        command
    }

    fn filter(&self, command: &mut Command, input: &str) -> Result<File> {
        let (mut question, mut answer) = (tempfile::tempfile()?, tempfile::tempfile()?);
        question.write_all(input.as_bytes())?;
        question.rewind()?;
        self.run(command.stdin(question).stdout(answer.try_clone()?))?;
        answer.rewind()?;
        Ok(answer)
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        match wait_for(command, self.interrupt)? {
            None => Ok(()),
            Some(complaint) => anyhow::bail!("{:?} failed: {complaint}", command.get_program()),
        }
    }
}

/// If the command fails, its last words.
pub fn wait_for(command: &mut Command, interrupt: &Interrupt) -> Result<Option<String>> {
    let mut errors = tempfile::tempfile()?;
    let mut child = Supervised::spawn(command.stderr(errors.try_clone()?))
        .with_context(|| format!("cannot start {:?}", command.get_program()))?;
    loop {
        ensure!(!interrupt.has_come(), "interrupted");
        match child.try_wait()? {
            None => thread::sleep(POLL),
            Some(status) if status.success() => return Ok(None),
            Some(status) => {
                let errors = content(&mut errors)?;
                let last = errors.lines().rfind(|line| !line.is_empty());
                return Ok(Some(last.map_or(status.to_string(), String::from)));
            }
        }
    }
}

pub fn content(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
