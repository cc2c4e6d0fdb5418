//! The environment of one afl-fuzz instance.

use super::{FuzzJob, HASHED_NAMES, Instance, host};
use crate::library::SEPARATORS;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

const MUTATORS: &str = "AFL_CUSTOM_MUTATOR_LIBRARY";

impl FuzzJob {
    pub(super) fn environment_of(&self, instance: &Instance) -> Environment {
        let mut environment = self.environment.clone();
        // With `__AFL_*`, afl-fuzz would end the processes of a campaign that started us.
        environment.retain(|name, _| {
            name != "AFL_FORCE_UI" && name != MUTATORS && !name.as_bytes().starts_with(b"__AFL_")
        });
        if self.drops_hashed_names(instance) {
            environment.remove(OsStr::new(HASHED_NAMES));
        }
        for (name, value) in &instance.variables {
            environment.entry(name.into()).or_insert(value.into());
        }
        let switches = host::switches(self).into_iter().chain(["AFL_NO_UI"]);
        environment.extend(switches.map(|name| (name.into(), "1".into())));
        let mutators = self.mutators(instance.library.as_deref());
        environment.extend(mutators.map(|list| (MUTATORS.into(), list)));
        if let Some(mode) = instance.ablation {
            environment.insert("FUZZPILOT_ABLATION".into(), mode.name().into());
        }

        let model = Config::load(&environment).0.model;
        let asks_model = instance.library.is_some() && model.enabled && model.endpoint.is_some();
        for name in self.config.secrets().withheld(&environment) {
            // The library erases these before the target starts.
            if !(asks_model && self.config.secrets().is_for_model(&name)) {
                environment.remove(&name);
            }
        }
        environment
    }

    /// Ours, then the user's others. No second FuzzPilot is loaded, old or new.
    fn mutators(&self, library: Option<&Path>) -> Option<OsString> {
        let given = self.environment.get(OsStr::new(MUTATORS));
        let others = (given.into_iter())
            .flat_map(|list| list.as_bytes().split(|byte| SEPARATORS.contains(byte)))
            .filter(|path| {
                let name = Path::new(OsStr::from_bytes(path)).file_name();
                name.is_some_and(|name| !name.to_string_lossy().contains("fuzzpilot"))
            });
        let ours = library.map(|path| path.as_os_str().as_bytes());
        let list: Vec<&[u8]> = ours.into_iter().chain(others).collect();
        (!list.is_empty()).then(|| OsString::from_vec(list.join(&b';')))
    }
}
