//! Gives fpctl a copy of libfuzzpilot.so to carry, but only where none is built beside it.
//!
//! `cargo build` in the workspace builds the library anyway. `cargo install` builds and copies
//! only programs, so there a second cargo builds the library for fpctl to embed.

use std::error::Error;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FILE_NAME: &str = "libfuzzpilot.so";
/// Names a library that is already built. A relative path starts from the workspace.
const PREBUILT_VARIABLE: &str = "FUZZPILOT_EMBED_LIBRARY";
const SOURCES: [&str; 7] = [
    "Cargo.lock",
    "Cargo.toml",
    "build.rs",
    "controller",
    "ffi/afl",
    "packs",
    "src",
];
/// Prefixes of the variables that differ between check, clippy and test, or that describe fpctl.
/// The inner cargo would rebuild whenever one changed.
const OUTER_VARIABLES: [&str; 7] = [
    "CARGO_CFG_",
    "CARGO_FEATURE_",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "CLIPPY_",
    "OUT_DIR",
    "RUSTC_WORKSPACE_WRAPPER",
];

fn main() -> Result<()> {
    let workspace = path_in("CARGO_MANIFEST_DIR")?.join("..");
    let out = path_in("OUT_DIR")?;

    println!("cargo::rerun-if-env-changed={PREBUILT_VARIABLE}");
    let library = match env::var_os(PREBUILT_VARIABLE).filter(|path| !path.is_empty()) {
        Some(path) => watch(workspace.join(path)),
        // The controller's build script sets this if the same cargo builds the library.
        None if env::var_os("DEP_FUZZPILOT_SHARED_OBJECT").is_some() => {
            return Ok(fs::write(out.join(FILE_NAME), "")?);
        }
        None => build(&workspace, &out)?,
    };
    let bytes = fs::read(&library).map_err(|cause| format!("{}: {cause}", library.display()))?;
    Ok(fs::write(out.join(FILE_NAME), bytes)?)
}

fn build(workspace: &Path, out: &Path) -> Result<PathBuf> {
    for source in SOURCES {
        watch(workspace.join(source));
    }
    // `out` is `<profile>/build/fpctl-<hash>/out`, with one hash for check and another for test.
    // They share this folder; the outer cargo holds the lock on its own.
    let profile_folder = out.ancestors().nth(3).ok_or("OUT_DIR is too short")?;
    let folder = profile_folder.join("embedded");
    let (target, profile) = (env::var("TARGET")?, env::var("PROFILE")?);

    let mut cargo = Command::new(path_in("CARGO")?);
    cargo
        .current_dir(workspace)
        .args(["build", "--locked", "--package", "fuzzpilot-afl"])
        .args(["--target", &target])
        .args((profile == "release").then_some("--release"))
        .arg("--target-dir")
        .arg(&folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        // Debug information would make up most of fpctl.
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if OUTER_VARIABLES.iter().any(|outer| text.starts_with(outer)) {
            cargo.env_remove(&name);
        }
    }
    // `cargo install` fetches no index entries for dev-dependencies, which the lock file names.
    let is_built = cargo.env("CARGO_NET_OFFLINE", "true").status()?.success()
        || env::var_os("CARGO_NET_OFFLINE").is_none_or(|value| value != "true")
            && cargo.env_remove("CARGO_NET_OFFLINE").status()?.success();
    if !is_built {
        return Err(format!("cannot build {FILE_NAME}; {PREBUILT_VARIABLE} may name one").into());
    }
    Ok(folder.join(target).join(profile).join(FILE_NAME))
}

fn watch(path: PathBuf) -> PathBuf {
    println!("cargo::rerun-if-changed={}", path.display());
    path
}

fn path_in(variable: &str) -> Result<PathBuf> {
    let path = env::var_os(variable).ok_or_else(|| format!("cargo did not set {variable}"))?;
    Ok(path.into())
}
