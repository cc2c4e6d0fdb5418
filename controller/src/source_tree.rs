//! Finds and opens the source tree of a campaign's target.

use crate::campaign::Campaign;
use fuzzpilot_analysis::source;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_campaign::built;
use fuzzpilot_harvest::{Tree, TreeError};
use std::path::{Path, PathBuf};

impl Campaign {
    /// The target's source tree, unless the learner `source` is off. A tree that the user named
    /// may be missing. The first call may read debug information, which can take a second.
    pub fn source_tree(&self) -> Option<PathBuf> {
        let find = || match &self.config.source {
            _ if !self.config.learners.source => None,
            Some(named) => Some(named.clone()),
            None => self.discover_source_tree(),
        };
        self.source_tree.get_or_init(find).clone()
    }

    /// Lists the source tree, if there is one, without the campaign's own files and secrets.
    pub(crate) fn open_source_tree(&self, cancel: &Cancel) -> Option<Result<Tree, TreeError>> {
        let tree = Tree::open(&self.source_tree()?, &self.own_paths(), cancel);
        Some(tree.map(|mut tree| {
            for secret in self.config.secrets().values(&self.environment) {
                tree.withhold(&secret);
            }
            tree
        }))
    }

    fn discover_source_tree(&self) -> Option<PathBuf> {
        let home = self.variable("HOME").map(Path::new);
        if let Some(tree) = built::tree_of(&self.program()?) {
            return (!source::holds_many_projects(&tree, home)).then_some(tree);
        }
        let (mut binaries, cancel) = (vec![self.program_to_analyse()?], Cancel::default());
        // The project's code may all be in a shared library, with only a harness in the program.
        binaries.extend(self.target.libraries(&self.environment, &cancel).files);
        source::project_root(&binaries, home, &cancel)
    }

    /// The campaign's own files and folders, which may lie within the tree.
    fn own_paths(&self) -> Vec<PathBuf> {
        let (instance, config) = (self.instance.as_deref(), &self.config);
        let paths = [
            instance,
            instance.and_then(Path::parent),
            config.path.as_deref(),
            config.recipe_store.as_deref(),
            config.memory.as_deref(),
        ];
        paths.into_iter().flatten().map(Path::to_owned).collect()
    }
}
