//! Fuzzing programs and libraries that have no instrumentation.

mod confirmation;
pub(super) mod function;
mod traceable;

pub(crate) use confirmation::confirm_beside;
pub(super) use traceable::check_traceable;

use anyhow::{Result, bail};
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_campaign::afl::command::find_target;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Where AFL++ looks for its parts, after `AFL_PATH` and its own folder.
const AFL_FOLDERS: [&str; 4] = [
    "/usr/local/lib/afl",
    "/usr/local/bin",
    "/usr/lib/afl",
    "/usr/bin",
];

/// How afl-fuzz gets the coverage of a program that has no instrumentation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tracing {
    /// One of AFL++'s modes if it is installed, and else ours.
    Auto,
    Builtin,
    Qemu,
    Frida,
}

impl Tracing {
    /// Never [`Self::Auto`].
    pub(super) fn choose(self, afl_fuzz: &Path, environment: &Environment) -> Result<Self> {
        let own = find_target(afl_fuzz, environment).map(|path| path.with_file_name(""));
        let named = variable(environment, "AFL_PATH").map(PathBuf::from);
        let folders = Vec::from_iter(
            named
                .into_iter()
                .chain(own)
                .chain(AFL_FOLDERS.map(Into::into)),
        );
        let has = |name: &str| folders.iter().any(|folder| folder.join(name).is_file());
        let (has_qemu, has_frida) = (has("afl-qemu-trace"), has("afl-frida-trace.so"));
        match self {
            Self::Auto | Self::Qemu if has_qemu => Ok(Self::Qemu),
            Self::Auto | Self::Frida if has_frida => Ok(Self::Frida),
            Self::Auto | Self::Builtin => Ok(Self::Builtin),
            Self::Qemu => bail!("afl-qemu-trace is missing: build qemu_mode in AFL++'s source"),
            Self::Frida => {
                bail!("afl-frida-trace.so is missing: build frida_mode in AFL++'s source")
            }
        }
    }
}
