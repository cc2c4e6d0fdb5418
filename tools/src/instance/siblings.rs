//! Fetches what the campaign's other instances have found, whichever engine runs them.

use super::folder::{InstanceFolder, read_input};
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::afl::queue::{self, EntryName};
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MIN_REST: Duration = Duration::from_secs(2);
/// After listing the queues, rest this many times as long as it took.
const REST_FACTOR: u32 = 200;
/// One call reads no more than this many entries, and the others wait for the next.
const MAX_IMPORTS: usize = 256;

/// An entry of another instance.
pub struct Import {
    pub input: Vec<u8>,
    /// In the form of AFL++'s names: `sync:INSTANCE,src:NUMBER`.
    pub origin: String,
    pub has_new_edges: bool,
}

/// The other instances' queues, and how far each has been read.
pub struct Siblings {
    own: PathBuf,
    next_ids: HashMap<PathBuf, u32>,
    unread: VecDeque<(PathBuf, String, bool)>,
    next_look: Instant,
}

impl Siblings {
    pub fn of(instance: &Path) -> Self {
        Self {
            own: instance.to_owned(),
            next_ids: HashMap::new(),
            unread: VecDeque::new(),
            next_look: Instant::now(),
        }
    }

    /// Entries that are new since the last call, and that `folder` does not have.
    pub fn fetch(&mut self, folder: &InstanceFolder) -> Vec<Import> {
        let now = Instant::now();
        if self.unread.is_empty() && now >= self.next_look {
            self.look();
            self.next_look = Instant::now() + MIN_REST.max(now.elapsed() * REST_FACTOR);
        }
        let read = |(path, origin, has_new_edges): (PathBuf, String, bool)| {
            let input = read_input(&path).ok()?;
            (!input.is_empty() && !folder.has_queued(&input)).then_some(Import {
                input,
                origin,
                has_new_edges,
            })
        };
        let count = self.unread.len().min(MAX_IMPORTS);
        self.unread.drain(..count).filter_map(read).collect()
    }

    fn look(&mut self) {
        let all = self.own.parent().and_then(|output| instances(output).ok());
        for instance in all.into_iter().flatten().filter(|it| *it != self.own) {
            let name = instance
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string();
            let entries = inputs::readable(&instance.join(queue::FOLDER_NAME), Kind::Saved);
            let next_id = self.next_ids.entry(instance).or_default();
            let first = *next_id;
            for (entry, path) in entries.filter_map(|path| Some((EntryName::parse(&path)?, path))) {
                if entry.id >= first {
                    *next_id = (entry.id + 1).max(*next_id);
                    let origin = format!("sync:{name},src:{:06}", entry.id);
                    self.unread.push_back((path, origin, entry.has_new_edges));
                }
            }
        }
    }
}
