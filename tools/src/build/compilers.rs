//! Gives a build command the compilers of one profile.

use super::Profile;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::{Environment, remove_prefixed};
use fuzzpilot_base::process::find_program;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Each wrapper's variable, its name, and its suffix to the C compiler's name.
const WRAPPERS: [(&str, &str, &str); 2] = [("CC", "fpctl-cc", ""), ("CXX", "fpctl-c++", "++")];
/// Starts of variables that choose the instrumentation, which is the profile's to choose.
const OVERRULED: [&str; 6] = [
    "AFL_USE_",
    "AFL_CMPLOG",
    "AFL_LLVM_CMPLOG",
    "AFL_GCC_CMPLOG",
    "AFL_LLVM_INSTRUMENT",
    "AFL_CC_COMPILER",
];

/// Whether the user has chosen compilers or instrumentation, which a profile would overrule.
pub fn are_chosen(environment: &Environment) -> bool {
    environment
        .keys()
        .map(|name| name.to_string_lossy())
        .any(|name| {
            WRAPPERS.iter().any(|it| it.0 == name)
                || OVERRULED.iter().any(|it| name.starts_with(it))
        })
}

/// Writes the profile's wrappers into `folder`, and makes them the compilers of `environment`.
pub fn install(profile: Profile, folder: &Path, environment: &mut Environment) -> Result<()> {
    let compiler = profile.compiler();
    ensure!(
        find_program(compiler, environment).is_some(),
        "{compiler} is not on PATH: install the packages afl++, clang and libclang-rt-dev"
    );
    for (_, tool) in profile.tools() {
        ensure!(
            find_program(tool, environment).is_some(),
            "{tool} is not on PATH: install the package llvm"
        );
    }
    fs::create_dir_all(folder)?;
    for (_, name, suffix) in WRAPPERS {
        let (wrapper, script) = (
            folder.join(name),
            profile.wrapper(&format!("{compiler}{suffix}")),
        );
        // Another fpctl may be building with this very file.
        if !fs::read(&wrapper).is_ok_and(|old| old == script.as_bytes()) {
            fs::write(&wrapper, script)?;
        }
        fs::set_permissions(&wrapper, Permissions::from_mode(0o755))?;
    }
    // The wrappers go on `PATH`, because make would split a path in `CC` at its spaces.
    let others = environment.get(OsStr::new("PATH"));
    let others = others.into_iter().flat_map(env::split_paths);
    let path = env::join_paths([folder.to_owned()].into_iter().chain(others))
        .context("the output folder cannot go on PATH: choose one with no `:` in its path")?;
    remove_prefixed(environment, &OVERRULED);
    let settings = [
        ("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer"),
        ("FPCTL_PROFILE", profile.name()),
    ];
    let compilers = WRAPPERS.map(|(variable, name, _)| (variable, name));
    let variables = settings.iter().chain(&compilers).chain(profile.tools());
    environment.extend(variables.map(|(name, value)| (name.into(), value.into())));
    environment.insert("PATH".into(), path);
    Ok(())
}
