//! Resuming loses nothing and changes nothing, and a campaign leaves no process behind.

mod outputs;
mod processes;
mod recovery;
mod settings;
mod slurm;

use crate::support::*;
use std::collections::BTreeSet;
use std::fs;

const START: &str = "run -i seeds -o out --time 0.1 --afl '-t 5000' -- ./target";
const RESUME: &str = "run --resume -o out --time 0.1";
/// Trimming would change the entries.
const NO_TRIM: [(&str, &str); 1] = [("AFL_DISABLE_TRIM", "1")];

/// A finished campaign in `out`, with a dozen seeds.
fn campaign() -> Workspace {
    let workspace = Workspace::with_target();
    for number in 0..11 {
        workspace.write(&format!("seeds/{number}"), format!("entry {number}"));
    }
    succeed(workspace.fpctl(START).envs(NO_TRIM));
    workspace
}

/// The paths of the entries in a folder of the instance.
fn entries(workspace: &Workspace, folder: &str) -> Vec<String> {
    let names = workspace.list(&format!("out/default/{folder}")).into_iter();
    let names = names.filter(|name| name != ".state");
    names
        .map(|name| format!("out/default/{folder}/{name}"))
        .collect()
}

fn queue(workspace: &Workspace) -> BTreeSet<Vec<u8>> {
    let read = |path: &String| fs::read(workspace.path(path)).unwrap();
    entries(workspace, "queue").iter().map(read).collect()
}
