//! Which engine found an input.

use fuzzpilot_campaign::afl::folder::{instances, is_instance};
use fuzzpilot_campaign::afl::setup::Setup;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

/// An input lies at most this far below its instance, as in `fuzzpilot/sanitizer_faults/crashes`.
const MAX_DEPTH: usize = 4;

/// The engines of those folders that are campaigns, whether or not they have found anything.
pub fn engines_of(folders: &[PathBuf]) -> BTreeSet<String> {
    let all = folders
        .iter()
        .flat_map(|it| instances(it).unwrap_or_default());
    all.filter_map(|instance| engine_of(&instance)).collect()
}

fn engine_of(instance: &Path) -> Option<String> {
    Some(Setup::read(instance).ok()?.command.engine.to_string())
}

/// Names the finders of one folder's inputs, and reads each instance's set-up once.
pub struct Finders {
    /// For inputs that lie in no instance, such as the crashes of a fuzzer that was run by hand.
    fallback: Option<String>,
    by_folder: HashMap<PathBuf, Option<String>>,
}

impl Finders {
    /// Among several folders, one that is no campaign is known by its name.
    pub fn new(folder: &Path, is_one_of_several: bool) -> Self {
        Self {
            fallback: is_one_of_several.then(|| folder.display().to_string()),
            by_folder: HashMap::new(),
        }
    }

    pub fn of<'a>(&mut self, inputs: impl IntoIterator<Item = &'a Path>) -> BTreeSet<String> {
        let engine_above = |folder: &PathBuf| {
            let folder = folder.canonicalize().ok()?;
            let instance = folder
                .ancestors()
                .take(MAX_DEPTH)
                .find(|it| is_instance(it))?;
            engine_of(instance)
        };
        let finder = |input: &Path| {
            let known = self.by_folder.entry(input.with_file_name("."));
            (known.or_insert_with_key(engine_above).clone()).or(self.fallback.clone())
        };
        inputs.into_iter().filter_map(finder).collect()
    }
}
