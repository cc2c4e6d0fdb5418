//! Which stage made each saved input, from the names that AFL++ gave the files.

use crate::afl::faults::folders;
use crate::afl::folder::{FAULTS_FOLDER, FOLDER_NAME};
use crate::afl::inputs::{self, Kind};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

/// How many of the saved inputs one stage made.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StageFinds {
    pub entries: u64,
    /// The entries that reached a new edge.
    pub edge_finds: u64,
    pub crashes: u64,
    pub hangs: u64,
}

pub(super) fn count(instance: &Path, stages: &mut BTreeMap<String, StageFinds>) {
    let mut add = |folder: &Path, tally: fn(&mut StageFinds, &str)| {
        for file in inputs::readable(folder, Kind::Saved) {
            let name = file.file_name().unwrap_or_default();
            let name = name.to_string_lossy();
            let (stage, fields) = origin(&name);
            tally(stages.entry(stage.into_owned()).or_default(), fields);
        }
    };
    add(&instance.join("queue"), |finds, fields| {
        finds.entries += 1;
        finds.edge_finds += u64::from(fields.contains(",+cov"));
    });
    for folder in folders(instance, "crashes") {
        add(&folder, |finds, _| finds.crashes += 1);
    }
    for folder in folders(instance, "hangs") {
        add(&folder, |finds, _| finds.hangs += 1);
    }
    let kept = instance.join(FOLDER_NAME).join(FAULTS_FOLDER);
    let [crashes, hangs] = ["crashes", "hangs"]
        .map(|kind| inputs::readable(&kept.join(kind), Kind::Saved).count() as u64);
    if crashes + hangs > 0 {
        let stage = format!("kept in {FOLDER_NAME}/{FAULTS_FOLDER}");
        let finds = stages.entry(stage).or_default();
        finds.crashes += crashes;
        finds.hangs += hangs;
    }
}

const SEEDS: &str = "seeds";
const UNNAMED: &str = "unnamed";

/// AFL++ 4.04c renames a resumed queue as it does seeds, with the old name after `orig:`. So a
/// find from before a resume looks like a seed that another campaign found: both are inherited.
fn origin(name: &str) -> (Cow<'_, str>, &str) {
    let (stage, fields) = own_stage(name);
    let earlier = name.split_once(",orig:id:").map(|(_, old)| own_stage(old));
    match earlier {
        Some((finder, fields)) if stage == SEEDS && ![SEEDS, UNNAMED].contains(&finder) => {
            (format!("{finder}, inherited").into(), fields)
        }
        _ => (stage.into(), fields),
    }
}

/// The stage, and the part of the name that describes this file and not a seed's earlier life.
fn own_stage(name: &str) -> (&str, &str) {
    for field in name.split(',') {
        match field.split_once(':') {
            Some(("orig", _)) => return (SEEDS, ""),
            Some(("sync", _)) => return ("other instances", name),
            Some(("op", stage)) => return (stage, name),
            Some(("fp", tag)) if tag.contains(":import") => return ("FuzzPilot's trials", name),
            Some(("fp", _)) => return ("FuzzPilot", name),
            _ => {}
        }
    }
    (UNNAMED, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_telling_field_decides() {
        for (name, stage) in [
            (
                "id:000003,time:0,execs:0,orig:id:000012,fp:sql:rename,+cov",
                "FuzzPilot, inherited",
            ),
            ("id:000003,time:0,execs:0,orig:a,op:b", "seeds"),
            ("id:000003,time:0,execs:0,orig:id:7", "seeds"),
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
