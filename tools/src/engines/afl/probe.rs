//! Tries whether the input reaches the target at all.

use super::{FuzzJob, Seeds, diagnosis};
use crate::Context;
use crate::engines::afl::showmap;
use fuzzpilot_base::text::counted;
use fuzzpilot_campaign::engine::Engine;
use std::collections::BTreeSet;
use std::fs;

/// Few, as each may run into the time limit before the campaign starts.
const MAX_SEEDS: usize = 2;

impl FuzzJob {
    /// A warning if seeds and junk all take one path. A target that cannot be run gives none:
    /// afl-fuzz explains that better.
    pub fn unread_input_warning(&self, context: &Context) -> Option<String> {
        let is_possible = self.afl.engine == Engine::Afl && !self.afl.has(b'f');
        let seeds = self.seeds.as_ref().filter(|_| is_possible)?;
        let mut inputs = Seeds::list(seeds).files;
        inputs.truncate(MAX_SEEDS);
        let folder = tempfile::tempdir().ok()?;
        for (name, junk) in [("short", vec![b'\n']), ("long", (0..=255).rev().collect())] {
            let file = folder.path().join(name);
            fs::write(&file, junk).ok()?;
            inputs.push(file);
        }
        let target = self.target();
        let mut paths = BTreeSet::new();
        let note = |_, edges| _ = paths.insert(edges);
        showmap::edges_of_each(&target, &inputs, &self.context(context), note).ok()?;
        let edges = paths.pop_first()?;
        let fix = if target.names_input() {
            "check its arguments, and leave out @@ if it reads stdin"
        } else {
            "if it reads a file, add @@ where the file's name goes"
        };
        let count = counted(edges.len() as u64, "edge", "edges");
        let warning = format!(
            "seeds and junk reach the same {count}, so the target seems not to read its input: {fix}"
        );
        let has_one_path = paths.is_empty() && !edges.is_empty();
        (has_one_path && diagnosis::why_target_cannot_run(self).is_none()).then_some(warning)
    }
}
