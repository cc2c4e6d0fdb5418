//! Builds the targets of a cargo-fuzz package with cargo alone, as `cargo fuzz build` would.

use crate::folder::text_of;
use crate::site::Site;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::variable;
use fuzzpilot_base::files;
use fuzzpilot_base::process::find_program;
use serde_json::Value;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

const FLAGS: [&str; 10] = [
    "--cfg=fuzzing",
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
    "-Cdebug-assertions",
    "-Cdebuginfo=1",
    // llvm-symbolizer may be much older than rustc.
    "-Cdwarf-version=4",
    "-Cstrip=none",
];

/// A fuzz target that has been built.
pub struct Built {
    pub name: String,
    /// In the copy.
    pub source: PathBuf,
    pub program: PathBuf,
}

/// cargo, set up to build in a copy of the project.
pub struct Cargo<'a> {
    site: &'a Site,
    /// The one folder in which the project's build scripts may write. It holds the copy.
    work: &'a Path,
    home: PathBuf,
    host: String,
    flags: Vec<String>,
}

impl<'a> Cargo<'a> {
    pub fn new(copy: &Path, work: &'a Path, site: &'a Site) -> Result<Self> {
        let (sandbox, environment) = (&site.sandbox, &site.sandbox.environment);
        ensure!(
            find_program("cargo", environment).is_some(),
            "this is a cargo-fuzz project, and cargo is not on PATH: install Rust from rustup.rs"
        );
        let ask = |question: &str| {
            let mut rustc = sandbox.command("rustc", work);
            let answer = sandbox.printed(rustc.args(["--print", question]));
            answer.context("rustc does not run, or is older than 1.88: run `rustup update`")
        };
        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!(
            "--remap-path-prefix={}={}",
            copy.display(),
            site.tree.display()
        ));
        let libraries = PathBuf::from(ask("target-libdir")?.trim());
        match files::children(&libraries).any(|it| it.to_string_lossy().ends_with("asan.a")) {
            true => flags.push("-Zsanitizer=address".into()),
            false => (site.context)
                .warn("this Rust has no AddressSanitizer, so unsafe code is not checked"),
        }
        // The user's own home is read-only in the sandbox. Its settings may name a mirror.
        let home = site.folder.made("build/cargo")?;
        let users = variable(environment, "CARGO_HOME").map(PathBuf::from);
        let users =
            users.or(variable(environment, "HOME").map(|home| Path::new(&home).join(".cargo")));
        let _ = fs::remove_file(home.join("config.toml"));
        if let Some(settings) = users
            .map(|it| it.join("config.toml"))
            .filter(|it| it.is_file())
        {
            symlink(settings, home.join("config.toml"))?;
        }
        Ok(Self {
            host: ask("host-tuple")?.trim().to_owned(),
            site,
            work,
            home,
            flags,
        })
    }

    /// Returns the targets that were built, and whether that is all of them. Both steps add to `log`.
    pub fn build(&self, manifest: &Path, log: &Path) -> Result<(Vec<Built>, bool)> {
        let sandbox = &self.site.sandbox;
        // cargo reads the settings of the folder that it starts in, and those can name programs to
        // run. So the step that has the network starts outside the project.
        let mut fetch = sandbox.command_with_network("cargo", &self.site.folder.made("build")?);
        self.prepare(&mut fetch, "fetch", manifest);
        ensure!(
            sandbox.run_logged(&mut fetch, log)?,
            "cargo cannot fetch the project's dependencies: see {log:?}"
        );
        let mut build = sandbox.command("cargo", self.work);
        self.prepare(&mut build, "build", manifest);
        build.args(["--release", "--bins", "--offline", "--keep-going"]);
        build.args([
            "--message-format=json-render-diagnostics",
            "-j",
            &self.site.jobs.to_string(),
        ]);
        build.arg("--target-dir").arg(self.work.join("target"));
        // This is how a stable compiler is allowed the sanitizer, which cargo-fuzz gets from nightly.
        build.env("RUSTC_BOOTSTRAP", "1");
        build.env("CARGO_ENCODED_RUSTFLAGS", self.flags.join("\x1f"));
        let is_whole = sandbox.run_logged(&mut build, log)?;
        let built = |line: &str| {
            let message: Value = serde_json::from_str(line).ok()?;
            let (target, program) = (
                &message["target"],
                Path::new(message["executable"].as_str()?),
            );
            // A build script can print anything, but must not have us run a program from elsewhere.
            let is_ours = program.canonicalize().ok()?.starts_with(self.work);
            (is_ours && message["manifest_path"].as_str() == manifest.to_str()).then_some(Built {
                name: target["name"].as_str()?.into(),
                source: target["src_path"].as_str()?.into(),
                program: program.into(),
            })
        };
        Ok((text_of(log).lines().filter_map(built).collect(), is_whole))
    }

    /// With `--target`, build scripts and macros are compiled without our flags.
    fn prepare(&self, cargo: &mut Command, step: &str, manifest: &Path) {
        cargo.args([step, "--target", &self.host, "--manifest-path"]);
        cargo.arg(manifest).env("CARGO_HOME", &self.home);
    }
}
