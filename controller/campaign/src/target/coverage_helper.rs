//! The library of ours that gives AFL++ the coverage of a program which AFL++ did not compile.
//!
//! It stands first in `AFL_PRELOAD`, so AFL++'s tools and trials load it too. A run of the target by
//! itself never does, and so shows what the untouched program does.

use super::Target;
use fuzzpilot_base::environment::variable;

/// The name of each helper's file starts with this.
pub const HELPER_PREFIX: &str = "libfuzzpilot_preload_";

fn is_helper(path: &&str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with(HELPER_PREFIX)
}

/// A list of preloaded libraries with `helper` first, in place of any that it had.
pub fn with_helper(helper: Option<&str>, list: &str) -> String {
    if helper.is_none() && !list.contains(HELPER_PREFIX) {
        return list.to_owned();
    }
    let others = list.split([':', ' ']);
    let others = others.filter(|path| !path.is_empty() && !is_helper(path));
    Vec::from_iter(helper.into_iter().chain(others)).join(":")
}

impl Target {
    /// The helper's path, if the target needs one.
    pub fn coverage_helper(&self) -> Option<String> {
        let list = variable(&self.afl_variables, "AFL_PRELOAD")?;
        list.split([':', ' ']).find(is_helper).map(String::from)
    }
}
