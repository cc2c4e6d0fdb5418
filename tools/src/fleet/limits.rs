//! When a campaign stops by itself.

use super::folder::Folder;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use serde::Serialize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Why a campaign's fuzzing ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Time,
    Plateau,
    Interrupt,
    /// No instance is left.
    Instances,
}

/// How long a campaign may run in all, and how long without a new edge.
#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Option<Duration>,
    pub plateau: Option<Duration>,
}

/// Runs from the moment that the first instance is past its seeds.
pub struct Clock {
    limits: Limits,
    began: Instant,
    edge_finds: usize,
    last_find: Instant,
    last_look: Instant,
}

impl Clock {
    pub fn start(limits: Limits, folder: &Folder) -> Self {
        let edge_finds = limits.plateau.map_or(0, |_| count_edge_finds(folder));
        let now = Instant::now();
        Self {
            limits,
            began: now,
            edge_finds,
            last_find: now,
            last_look: now,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    pub fn ending(&mut self, folder: &Folder) -> Option<Ending> {
        if self.limits.time.is_some_and(|time| self.elapsed() >= time) {
            return Some(Ending::Time);
        }
        let window = self.limits.plateau?;
        let is_due = self.last_find.elapsed() >= window;
        if is_due || self.last_look.elapsed() >= window / 10 {
            let edge_finds = count_edge_finds(folder);
            self.last_look = Instant::now();
            if edge_finds != self.edge_finds {
                (self.edge_finds, self.last_find) = (edge_finds, self.last_look);
                return None;
            }
        }
        is_due.then_some(Ending::Plateau)
    }
}

/// From the queues' file names, because the instances' figures are up to a minute old.
fn count_edge_finds(folder: &Folder) -> usize {
    let queue = |name: String| inputs::readable(&folder.0.join(name).join("queue"), Kind::Saved);
    let entries = folder.fuzzed_instances().into_iter().flat_map(queue);
    let is_edge_find = |entry: &PathBuf| {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        // With AFL_SHA1_FILENAMES a name tells nothing, so every find counts.
        name.contains("+cov") || !name.starts_with("id:")
    };
    entries.filter(is_edge_find).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn only_a_new_edge_in_some_instance_postpones_the_plateau() {
        let output = tempfile::tempdir().unwrap();
        let folder = Folder(output.path().into());
        let touch = |name: &str| fs::write(output.path().join(name), "").unwrap();
        for instance in ["a", "b"] {
            fs::create_dir_all(output.path().join(instance).join("queue")).unwrap();
            touch(&format!("{instance}/fuzzer_stats"));
        }
        let limits = Limits {
            time: None,
            plateau: Some(Duration::ZERO),
        };
        let mut clock = Clock::start(limits, &folder);
        touch("b/queue/id:000001,op:havoc,+cov");
        assert_eq!(clock.ending(&folder), None);
        touch("a/queue/id:000001,op:havoc");
        assert_eq!(clock.ending(&folder), Some(Ending::Plateau));
    }
}
