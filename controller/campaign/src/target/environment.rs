//! The environment in which a target runs, alone or under one of AFL++'s programs.

use super::{Target, with_helper};
use crate::config::Config;
use fuzzpilot_base::environment::{Environment, is_variable_name, remove_prefixed, variable};
use fuzzpilot_base::secrets::Secrets;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// Those of AFL++'s variables that change how the target runs. One that ends in `_` is a prefix.
const TARGET_VARIABLES: &[&str] = &[
    "AFL_ALIGNED_ALLOC",
    "AFL_CODE_",
    "AFL_COMPCOV_",
    "AFL_CRASH_EXITCODE",
    "AFL_DEFER_FORKSRV",
    "AFL_DRIVER_",
    "AFL_ENTRYPOINT",
    "AFL_FORKSRV_INIT_TMOUT",
    "AFL_FORK_SERVER_KILL_SIGNAL",
    "AFL_FRAMESHIFT_",
    "AFL_FRIDA_",
    "AFL_FUZZER_LOOPCOUNT",
    "AFL_HANG_TMOUT",
    "AFL_IGNORE_",
    "AFL_INPUT_",
    "AFL_INST_",
    "AFL_KILL_SIGNAL",
    "AFL_LD_",
    "AFL_MAP_SIZE",
    "AFL_NO_FORKSRV",
    "AFL_NYX_",
    "AFL_OLD_FORKSERVER",
    "AFL_PATH",
    "AFL_PERSISTENT",
    "AFL_PRELOAD",
    "AFL_QEMU_",
    "AFL_SKIP_",
    "AFL_TARGET_ENV",
    "AFL_USE_",
];

pub(super) const KEEP_ORIGINAL: &str = "AFL_POST_PROCESS_KEEP_ORIGINAL";

impl Target {
    /// For a run of the target by itself. `caller` is the environment of whoever runs it.
    pub fn environment(&self, caller: &Environment) -> Environment {
        let secrets = Secrets {
            key_variable: self.key_variable.as_deref(),
        };
        let mut environment = secrets.for_child(caller);
        // These name another fuzzer's processes and memory, which AFL++ would use, or end.
        remove_prefixed(&mut environment, &["__AFL"]);
        // afl-fuzz puts the coverage helper into its own environment.
        if let Some(list) = variable(&environment, "LD_PRELOAD") {
            set_preloaded(&mut environment, "LD_PRELOAD", None, &list);
        }
        for (name, value) in &self.inherited {
            let own = environment.remove(OsStr::new(name));
            let value = self.combined(name, value.as_ref(), own.as_deref());
            environment.insert(name.into(), value);
        }
        for (name, value) in &self.variables {
            environment.insert(name.into(), value.into());
        }
        environment
    }

    /// One value for a variable that the campaign had, and that the caller may have too.
    fn combined(&self, name: &str, campaigns: &OsStr, own: Option<&OsStr>) -> OsString {
        let Some(own) = own.filter(|own| !own.is_empty() && *own != campaigns) else {
            return campaigns.to_owned();
        };
        let in_order = match self.follows_campaign {
            true => [campaigns, own],
            false => [own, campaigns],
        };
        match name {
            // Of two options of one name the later counts, so the caller can change any.
            _ if name.ends_with("SAN_OPTIONS") => [campaigns, own].join(OsStr::new(":")),
            "LD_LIBRARY_PATH" => in_order.join(OsStr::new(":")),
            _ => in_order[0].to_owned(),
        }
    }

    /// For afl-showmap and afl-cmin, with no mutator and nothing else that only suits a campaign.
    pub fn tool_environment(&self, caller: &Environment) -> Environment {
        let mut environment = self.afl_variables.clone();
        environment.extend(self.environment(caller));
        environment.retain(|name, _| {
            let name = name.to_string_lossy();
            !name.starts_with("AFL_") || TARGET_VARIABLES.iter().any(|it| is_listed(&name, it))
        });
        // The libraries are for the target, and must not be loaded into the tool.
        let libraries = environment.remove(OsStr::new("LD_PRELOAD"));
        match self.coverage_helper() {
            Some(helper) => {
                let list = libraries.unwrap_or_default();
                set_preloaded(
                    &mut environment,
                    "AFL_PRELOAD",
                    Some(&helper),
                    &list.to_string_lossy(),
                );
            }
            None => environment.extend(libraries.map(|list| ("AFL_PRELOAD".into(), list))),
        }
        environment
    }

    /// The same for a second afl-fuzz, which applies `AFL_TARGET_ENV` to the target alone.
    pub fn fuzzer_environment(&self, caller: &Environment) -> Environment {
        let (mut target, from_afl) = (self.clone(), self.variables_from_afl());
        target
            .variables
            .retain(|name, _| !from_afl.contains_key(name));
        target.tool_environment(caller)
    }

    /// The loader's, the sanitizers' and the campaign's variables that a run gets, beyond
    /// [`Self::variables`].
    pub fn inherited_from(&self, caller: &Environment) -> BTreeMap<String, String> {
        let mut variables = as_text(self.environment(caller));
        variables.retain(|name, value| {
            let matters = name.ends_with("SAN_OPTIONS")
                || self.inherited.contains_key(name)
                || ["LD_LIBRARY_PATH", "LD_PRELOAD"].contains(&name.as_str());
            matters && !value.is_empty() && !self.variables.contains_key(name)
        });
        variables
    }

    /// The folders of `LD_LIBRARY_PATH`.
    pub fn library_path(&self, caller: &Environment) -> Vec<PathBuf> {
        let environment = self.environment(caller);
        let list = environment.get(OsStr::new("LD_LIBRARY_PATH"));
        let folders = list.into_iter().flat_map(std::env::split_paths);
        folders.map(|path| self.working_folder.join(path)).collect()
    }

    /// What afl-fuzz sets for the target and not for itself.
    pub(super) fn variables_from_afl(&self) -> BTreeMap<String, String> {
        let value = |name: &str| variable(&self.afl_variables, name);
        let listed = value("AFL_TARGET_ENV").and_then(|list| shlex::split(&list));
        let mut variables = Environment::new();
        for setting in listed.unwrap_or_default() {
            if let Some((name, value)) = setting.split_once('=') {
                variables.insert(name.into(), value.into());
            }
        }
        if let Some(list) = value("AFL_PRELOAD") {
            set_preloaded(&mut variables, "LD_PRELOAD", None, &list);
        }
        as_text(variables)
    }
}

fn set_preloaded(environment: &mut Environment, name: &str, helper: Option<&str>, list: &str) {
    match with_helper(helper, list) {
        list if list.is_empty() => environment.remove(OsStr::new(name)),
        list => environment.insert(name.into(), list.into()),
    };
}

/// The part of the config's `base_env` that is meant for the target, and may be saved.
pub(super) fn from_config(config: &Config) -> BTreeMap<String, String> {
    let base_env = config.run.base_env.iter();
    let listed = base_env.map(|(name, value)| (name.into(), value.into()));
    let mut variables = config.secrets().shareable(&listed.collect());
    remove_prefixed(&mut variables, &["AFL_", "FUZZPILOT_"]);
    as_text(variables)
}

/// `listed` is a name, or a prefix that ends in `_`.
pub(super) fn is_listed(name: &str, listed: &str) -> bool {
    name == listed || listed.len() > 1 && listed.ends_with('_') && name.starts_with(listed)
}

/// The variables that load the user's mutators, if saved inputs have yet to pass through them.
pub(super) fn for_post_processing(environment: &Environment) -> BTreeMap<String, String> {
    const LIBRARIES: &str = "AFL_CUSTOM_MUTATOR_LIBRARY";
    const MODULE: &str = "AFL_PYTHON_MODULE";
    let value = |name: &str| variable(environment, name);
    let list = value(LIBRARIES).unwrap_or_default();
    let is_others = |path: &&str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        !name.is_empty() && !name.contains("fuzzpilot")
    };
    let others: Vec<&str> = list.split([';', ':', ',']).filter(is_others).collect();
    let module = value(MODULE);
    let variables = [
        (LIBRARIES, (!others.is_empty()).then(|| others.join(";"))),
        ("PYTHONPATH", module.as_ref().and(value("PYTHONPATH"))),
        (MODULE, module),
    ];
    let keeps_originals = value(KEEP_ORIGINAL).is_some_and(|value| value != "0");
    let variables = variables.into_iter().filter(|_| keeps_originals);
    (variables.filter_map(|(name, value)| Some((name.into(), value?)))).collect()
}

/// The variables that JSON can hold and a shell can set.
pub(super) fn as_text(variables: Environment) -> BTreeMap<String, String> {
    let pairs = variables
        .into_iter()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    pairs.filter(|(name, _)| is_variable_name(name)).collect()
}
