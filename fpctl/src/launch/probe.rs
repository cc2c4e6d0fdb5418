//! Tries whether the input reaches the target at all.

use super::Launch;
use crate::terminal::Interrupt;
use crate::{seeds, showmap};
use fuzzpilot_base::text::counted;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Few, as each may run into the time limit before the campaign starts.
const MAX_SEEDS: usize = 2;

impl Launch {
    /// A warning if seeds and junk all take one path. A target that cannot be run gives none:
    /// afl-fuzz explains that better.
    pub fn unread_input_warning(&self, interrupt: &Interrupt) -> Option<String> {
        // afl-showmap would not write the file that -f names.
        let seeds = seeds::list(self.seeds.as_ref().filter(|_| !self.has_flag(b'f'))?);
        let seeds = seeds.into_iter().take(MAX_SEEDS);
        let mut inputs: Vec<PathBuf> = seeds.map(|seed| seed.path).collect();
        let folder = tempfile::tempdir().ok()?;
        for (name, junk) in [("short", vec![b'\n']), ("long", (0..=255).rev().collect())] {
            let file = folder.path().join(name);
            fs::write(&file, junk).ok()?;
            inputs.push(file);
        }
        let inputs: Vec<&Path> = inputs.iter().map(PathBuf::as_path).collect();
        let mut paths = BTreeSet::new();
        showmap::edges_of_each(self, &inputs, interrupt, |_, edges| _ = paths.insert(edges))
            .ok()?;
        let edges = paths.pop_first()?;
        let fix = if self.passes_file() {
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
