//! Finds the campaigns, launches and comparisons in the named folders.

use crate::cache::Cache;
use crate::confined;
use anyhow::{Result, ensure};
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::folder::is_instance;
use fuzzpilot_campaign::built::{LAUNCH_MARKER, MARKER};
use fuzzpilot_tools::compare::{self, Stored};
use fuzzpilot_tools::{Context, fleet, paths};
use parking_lot::Mutex;
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How far below a named folder we look, at how many entries, and for how many runs.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 50_000;
pub const MAX_RUNS: usize = 2000;
const MAX_SLUG_CHARS: usize = 40;

/// What a folder holds.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Campaign,
    Launch,
    Comparison,
}

/// A campaign, a launch or a comparison.
#[derive(Clone, Serialize)]
pub struct Run {
    /// It follows from the path alone, so that an address outlasts the server.
    pub id: String,
    pub name: String,
    pub kind: Kind,
    /// Canonical.
    #[serde(serialize_with = "fuzzpilot_campaign::target::lossy::path")]
    pub folder: PathBuf,
    /// The launch or comparison that it is a part of.
    pub parent: Option<Box<Run>>,
}

/// The named folders, and all the runs that have been seen in them, deleted ones too.
pub struct Catalog {
    roots: Mutex<Vec<PathBuf>>,
    seen: Mutex<BTreeMap<PathBuf, Run>>,
    scans: Cache<Vec<Run>>,
}

impl Run {
    pub fn new(folder: &Path, name: String, kind: Kind, parent: Option<&Run>) -> Self {
        let base = folder.file_name().unwrap_or_default().to_string_lossy();
        let slug = base
            .chars()
            .map(|it| if it.is_ascii_alphanumeric() { it } else { '-' });
        let hash = Sha256::digest(folder.as_os_str().as_encoded_bytes());
        Self {
            id: format!(
                "{}-{}",
                String::from_iter(slug.take(MAX_SLUG_CHARS)),
                hex::encode(&hash[..4])
            ),
            name,
            kind,
            folder: folder.to_owned(),
            parent: parent.cloned().map(Box::new),
        }
    }

    pub fn is_part_of(&self, other: &Self) -> bool {
        self.parent.as_ref().is_some_and(|it| it.id == other.id)
    }

    pub fn launch(&self) -> Option<&Self> {
        self.parent.as_deref().filter(|it| it.kind == Kind::Launch)
    }

    /// Whether a launch's sandbox writes here, even if that launch is not among the named folders.
    pub fn is_within_launch(&self) -> bool {
        self.folder.ancestors().skip(1).any(is_launch)
    }
}

impl Catalog {
    pub fn new(folders: &[PathBuf], context: &Context) -> Result<Self> {
        for folder in folders {
            ensure!(
                !folder.is_file(),
                "{folder:?} is a file: name a campaign's folder"
            );
            if !folder.exists() {
                context.warn(&format!("{folder:?} does not exist yet"));
            }
        }
        let mut roots = Vec::from_iter(folders.iter().map(|it| paths::resolved(it)));
        // A folder within another is then found as the part of it that it is.
        roots.sort();
        roots.dedup();
        Ok(Self {
            roots: roots.into(),
            seen: Mutex::default(),
            scans: Cache::new(1),
        })
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        self.roots.lock().clone()
    }

    /// Makes a launch known that is about to begin, wherever the user has put it.
    pub fn add_launch(&self, folder: &Path) -> Run {
        let (folder, mut roots) = (paths::resolved(folder), self.roots.lock());
        let run = Run::new(&folder, name_of(&folder, &roots), Kind::Launch, None);
        if !roots.contains(&folder) {
            roots.push(folder.clone());
        }
        self.seen.lock().entry(folder).or_insert(run).clone()
    }

    /// In the order of their paths. `epoch` changes when a job has begun or ended.
    pub fn runs(self: &Arc<Self>, epoch: i64) -> Arc<Vec<Run>> {
        let catalog = self.clone();
        self.scans.timed("", vec![epoch], move || catalog.scan())
    }

    /// Also finds a launch that was added after the last scan.
    pub fn added(&self, id: &str) -> Option<Run> {
        self.seen.lock().values().find(|it| it.id == id).cloned()
    }

    fn scan(&self) -> Vec<Run> {
        let roots = self.roots();
        let mut scan = Scan {
            roots: &roots,
            found: BTreeMap::new(),
            entries_left: MAX_ENTRIES,
        };
        roots.iter().for_each(|root| scan.visit(root, 0));
        let mut seen = self.seen.lock();
        seen.extend(scan.found);
        let absent = roots
            .iter()
            .filter(|it| !it.exists() && !seen.contains_key(*it));
        let absent = absent.map(|it| Run::new(it, name_of(it, &roots), Kind::Campaign, None));
        seen.values()
            .cloned()
            .chain(absent)
            .take(MAX_RUNS)
            .collect()
    }
}

struct Scan<'a> {
    roots: &'a [PathBuf],
    found: BTreeMap<PathBuf, Run>,
    entries_left: usize,
}

impl Scan<'_> {
    fn visit(&mut self, folder: &Path, depth: usize) {
        if self.found.contains_key(folder)
            || !is_real_folder(folder)
            || folder.join(MARKER).exists()
        {
            return;
        }
        let run = |kind| Run::new(folder, name_of(folder, self.roots), kind, None);
        let plan = folder.join(Stored::FILES[0]);
        // Any program may have a file of the plan's name.
        let is_comparison = compare::results_file(folder).is_some() && folder.join("runs").is_dir();
        let (run, parts) = if is_launch(folder) && !folder.ancestors().skip(1).any(is_launch) {
            let named =
                |it: PathBuf| (it.file_name().unwrap_or_default().display().to_string(), it);
            (
                run(Kind::Launch),
                files::children(&folder.join("campaigns"))
                    .map(named)
                    .collect(),
            )
        } else if is_comparison && confined::is_file(folder, &plan) {
            (
                run(Kind::Comparison),
                Stored::runs(folder).unwrap_or_default(),
            )
        } else {
            let campaign = run(Kind::Campaign);
            let below = self.subfolders(folder);
            if !is_campaign(folder, &below) {
                let below = below.iter().filter(|_| depth < MAX_DEPTH);
                return below.for_each(|it| self.visit(it, depth + 1));
            }
            (campaign, Vec::new())
        };
        let has_begun = |(_, part): &(String, PathBuf)| {
            part.starts_with(folder) && is_real_folder(part) && !files::is_empty(part)
        };
        for (name, part) in parts.into_iter().filter(has_begun).take(MAX_RUNS) {
            self.found.insert(
                part.clone(),
                Run::new(&part, name, Kind::Campaign, Some(&run)),
            );
        }
        self.found.insert(folder.to_owned(), run);
    }

    fn subfolders(&mut self, folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        // A folder of inputs must not use up the search.
        let entries = entries
            .take(self.entries_left.min(MAX_RUNS))
            .inspect(|_| self.entries_left -= 1);
        let folders = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        folders
            .map(|it| it.path())
            .filter(|it| !files::is_hidden(it))
            .collect()
    }
}

/// A copy may lack the hidden marker.
fn is_launch(folder: &Path) -> bool {
    folder.join(LAUNCH_MARKER).exists()
        || folder.join(fuzzpilot_launch::FILE_NAME).exists() && folder.join("campaigns").is_dir()
}

fn is_campaign(folder: &Path, subfolders: &[PathBuf]) -> bool {
    is_instance(folder)
        || fleet::knows_options(folder)
        || subfolders.iter().any(|it| is_instance(it))
}

/// Neither the folder nor one above it is a link.
pub fn is_real_folder(folder: &Path) -> bool {
    folder.is_dir() && folder.canonicalize().is_ok_and(|real| real == folder)
}

/// Its path within a named folder. A named folder has as much of its path as tells it from the others.
fn name_of(folder: &Path, roots: &[PathBuf]) -> String {
    let within = roots
        .iter()
        .filter_map(|root| folder.strip_prefix(root).ok());
    if let Some(name) = within
        .filter(|it| !it.as_os_str().is_empty())
        .min_by_key(|it| it.as_os_str().len())
    {
        return name.display().to_string();
    }
    let mut endings = folder
        .ancestors()
        .skip(1)
        .filter_map(|above| folder.strip_prefix(above).ok());
    let is_unique = |ending: &&Path| {
        roots
            .iter()
            .all(|root| root == folder || !root.ends_with(ending))
    };
    endings
        .find(is_unique)
        .unwrap_or(folder)
        .display()
        .to_string()
}
