//! LLVM's tools, in the version of the compiler.

use super::build::Build;
use crate::{Context, settings};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::{self, find_program};
use regex::Regex;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// The LLVM programs that turn a build's raw profiles into exports and pages.
pub struct Tools<'a> {
    cov: PathBuf,
    profdata: PathBuf,
    symbolizer: PathBuf,
    demangler: PathBuf,
    modules: &'a [PathBuf],
    environment: Environment,
    pub context: &'a Context,
}

impl<'a> Tools<'a> {
    pub fn find(build: &'a Build, context: &'a Context) -> Result<Self> {
        let suffix = (build.clang).map_or(String::new(), |major| format!("-{major}"));
        let fix = format!("install the package llvm{suffix}");
        let mut environment = settings::child_environment(context)?;
        // With this variable the tools would ask servers for debug information.
        environment.remove(OsStr::new("DEBUGINFOD_URLS"));
        let find = |name: &str| {
            let on_path = |name: &str| find_program(name, &environment);
            let found = on_path(&format!("{name}{suffix}")).or_else(|| on_path(name));
            found.with_context(|| format!("{name} is not on PATH: {fix}"))
        };
        let tools = Self {
            cov: find("llvm-cov")?,
            profdata: find("llvm-profdata")?,
            symbolizer: find("llvm-symbolizer")?,
            demangler: find("llvm-cxxfilt")?,
            modules: &build.modules,
            environment,
            context,
        };
        // The formats of raw profiles and of mappings change between versions.
        let pattern = Regex::new("LLVM version ([0-9]+)")?;
        for (tool, words) in [
            (&tools.cov, &["--version"][..]),
            (&tools.profdata, &["merge", "--version"]),
        ] {
            let answer = tools.run(tools.command(tool).args(words), "")?;
            let answer = String::from_utf8_lossy(&answer);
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
        let mut command = self.command(&self.profdata);
        // A run killed while it creates its profile leaves a useless file, which must not fail the rest.
        command.args(["merge", "-sparse", "-failure-mode=all", "-o"]);
        self.run(command.arg(profile).args(raw), "").map(drop)
    }

    pub fn export(&self, profile: &Path, json: &Path, lcov: &Path) -> Result<()> {
        for (format, file) in [("-format=text", json), ("-format=lcov", lcov)] {
            self.export_to(file, profile, [format])?;
        }
        Ok(())
    }

    /// Only the lines of these source files, as lcov.
    pub fn export_lines<'f>(
        &self,
        profile: &Path,
        files: impl Iterator<Item = &'f str>,
        lcov: &Path,
    ) -> Result<()> {
        let flags = ["-format=lcov", "-skip-functions"];
        self.export_to(lcov, profile, flags.into_iter().chain(files))
    }

    /// An export may be too large to hold in memory.
    fn export_to<'w>(
        &self,
        file: &Path,
        profile: &Path,
        words: impl IntoIterator<Item = &'w str>,
    ) -> Result<()> {
        let mut command = self.cov("export", profile);
        command.arg("-skip-expansions").args(words);
        let (status, stderr) =
            process::run(command.stdout(File::create(file)?), &self.context.cancel)?;
        check(&self.cov, status, &stderr)
    }

    pub fn write_pages(&self, profile: &Path, folder: &Path) -> Result<()> {
        let mut command = self.cov("show", profile);
        command.args(["-format=html", "-show-branches=count", "-Xdemangler"]);
        command.arg(&self.demangler).arg("-output-dir").arg(folder);
        self.run(&mut command, "").map(drop)
    }

    /// A line of JSON for each address, with its inlined frames.
    pub fn symbolize(
        &self,
        module: &Path,
        addresses: impl Iterator<Item = u64>,
    ) -> Result<Vec<u8>> {
        let lines: String = addresses.map(|address| format!("{address:#x}\n")).collect();
        let mut command = self.command(&self.symbolizer);
        command.args(["--output-style=JSON", "--no-demangle", "--obj"]);
        self.run(command.arg(module), &lines)
    }

    pub fn demangle<'n>(&self, names: impl Iterator<Item = &'n str>) -> Result<Vec<String>> {
        let lines: String = names.map(|name| name.replace('\n', " ") + "\n").collect();
        let answer = self.run(&mut self.command(&self.demangler), &lines)?;
        let answer = String::from_utf8_lossy(&answer);
        Ok(answer.lines().map(String::from).collect())
    }

    fn command(&self, tool: &Path) -> Command {
        process::command(tool, &self.environment)
    }

    /// Returns what the tool prints for `input`.
    fn run(&self, command: &mut Command, input: &str) -> Result<Vec<u8>> {
        let tool = command.get_program().to_owned();
        let output = process::output(command, input.as_bytes(), &self.context.cancel)
            .with_context(|| format!("cannot run {tool:?}"))?;
        check(tool.as_ref(), output.status, &output.stderr).map(|()| output.stdout)
    }

    fn cov(&self, action: &str, profile: &Path) -> Command {
        let mut command = self.command(&self.cov);
        command.args([action, "-instr-profile"]).arg(profile);
        command.arg(&self.modules[0]);
        for library in &self.modules[1..] {
            command.arg("-object").arg(library);
        }
        command
    }
}

fn check(tool: &Path, status: ExitStatus, stderr: &str) -> Result<()> {
    let complaint = stderr.lines().rfind(|line| !line.is_empty());
    let complaint = complaint.map_or(status.to_string(), String::from);
    ensure!(status.success(), "{tool:?} failed: {complaint}");
    Ok(())
}
