//! Which stage made each saved input, from the names that AFL++ gave the files.

use crate::campaign::FOLDER_NAME;
use crate::trials::FAULTS_FOLDER;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StageFinds {
    pub entries: u64,
    /// The entries that reached a new edge.
    pub edge_finds: u64,
    pub crashes: u64,
    pub hangs: u64,
}

pub(super) fn count(instance: &Path, stages: &mut BTreeMap<String, StageFinds>) {
    let names = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name())
    };
    for folder in names(instance) {
        // A resume adds the date to the names of the last two.
        let tally: fn(&mut StageFinds, &str) = match folder.to_string_lossy().split('.').next() {
            Some("queue") if folder == "queue" => |finds, fields| {
                finds.entries += 1;
                finds.edge_finds += u64::from(fields.contains(",+cov"));
            },
            Some("crashes") => |finds, _| finds.crashes += 1,
            Some("hangs") => |finds, _| finds.hangs += 1,
            _ => continue,
        };
        for name in names(&instance.join(folder)) {
            let name = name.to_string_lossy();
            if name.starts_with('.') || name == "README.txt" {
                continue;
            }
            let (stage, fields) = origin(&name);
            match stages.get_mut(stage) {
                Some(finds) => tally(finds, fields),
                None => tally(stages.entry(stage.to_owned()).or_default(), fields),
            }
        }
    }
    let kept = instance.join(FOLDER_NAME).join(FAULTS_FOLDER);
    let [crashes, hangs] = ["crashes", "hangs"].map(|kind| names(&kept.join(kind)).count() as u64);
    if crashes + hangs > 0 {
        let finds = stages
            .entry(format!("kept in {FOLDER_NAME}/{FAULTS_FOLDER}"))
            .or_default();
        finds.crashes += crashes;
        finds.hangs += hangs;
    }
}

/// The stage, and the part of the name that describes this file and not a seed's earlier life.
fn origin(name: &str) -> (&str, &str) {
    for field in name.split(',') {
        match field.split_once(':') {
            Some(("orig", _)) => return ("seeds", ""),
            Some(("sync", _)) => return ("other instances", name),
            Some(("op", stage)) => return (stage, name),
            Some(("fp", tag)) if tag.contains(":import") => return ("FuzzPilot's trials", name),
            Some(("fp", _)) => return ("FuzzPilot", name),
            _ => {}
        }
    }
    ("unnamed", name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_telling_field_decides() {
        for (name, stage) in [
            (
                "id:000003,time:0,execs:0,orig:id:000012,fp:sql:rename,+cov",
                "seeds",
            ),
            ("id:000004,sync:main,src:000002,+cov", "other instances"),
            (
                "id:000005,src:000001,time:5,execs:9,op:havoc,rep:2",
                "havoc",
            ),
            (
                "id:000006,sig:06,src:000001,time:5,execs:9,fp:sql:rename",
                "FuzzPilot",
            ),
            (
                "id:000007,src:000001,time:5,execs:9,fp:sql:import,+cov",
                "FuzzPilot's trials",
            ),
            ("da39a3ee5e6b4b0d3255bfef95601890afd80709", "unnamed"),
        ] {
            assert_eq!(origin(name).0, stage);
        }
    }
}
