//! Tries whether the input reaches the target at all.

use super::FuzzJob;
use crate::Context;
use crate::engines::afl::showmap;
use fuzzpilot_base::text::counted;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use std::collections::BTreeSet;
use std::fs;

/// Few, as each may run into the time limit before the campaign starts.
const MAX_SEEDS: usize = 2;

impl FuzzJob {
    /// A warning if seeds and junk all take one path. A target that cannot be run gives none:
    /// afl-fuzz explains that better.
    pub fn unread_input_warning(&self, context: &Context) -> Option<String> {
        let mut inputs = inputs::list(
            self.seeds.as_ref().filter(|_| !self.afl.has(b'f'))?,
            Kind::Seeds,
        )
        .ok()?;
        inputs.truncate(MAX_SEEDS);
        let folder = tempfile::tempdir().ok()?;
        for (name, junk) in [("short", vec![b'\n']), ("long", (0..=255).rev().collect())] {
            let file = folder.path().join(name);
            fs::write(&file, junk).ok()?;
            inputs.push(file);
        }
        let target = self.target();
        let mut paths = BTreeSet::new();
        showmap::edges_of_each(&target, &inputs, &self.context(context), |_, edges| {
            _ = paths.insert(edges)
        })
        .ok()?;
        let edges = paths.pop_first()?;
        let fix = if target.names_input() {
            "check its arguments, and leave out @@ if it reads stdin"
        } else {
            "if it reads a file, add @@ where the file's name goes"
        };
        (paths.is_empty() && !edges.is_empty()).then(|| {
            format!(
                "seeds and junk reach the same {}, so the target seems not to read its input: {fix}",
                counted(edges.len() as u64, "edge", "edges")
            )
        })
    }
}
