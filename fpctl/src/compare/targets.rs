//! What is fuzzed, described well enough to notice a change between two sittings.

use crate::launch::{Launch, TargetOptions, find_program};
use anyhow::{Context, Result};
use fuzzpilot_base::text::{clean, shortened};
use fuzzpilot_engine::hash::fnv1a;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use walkdir::WalkDir;

const DEFAULT_TIME: Duration = Duration::from_secs(600);
const MAX_NAME_CHARS: usize = 60;
/// These differ from shell to shell, and change no result.
const HOST_SWITCHES: [&str; 4] = [
    "AFL_NO_AFFINITY",
    "AFL_NO_UI",
    "AFL_SKIP_CPUFREQ",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Target {
    /// Unique in a plan, and free of control characters.
    pub name: String,
    /// Unique too, and safe in a path or a link.
    pub folder: String,
    pub seconds: u64,
    /// A hash of each thing that the results depend on.
    pub hashes: BTreeMap<String, String>,
}

impl Target {
    pub fn change_since(&self, old: &Self) -> Option<String> {
        if self.seconds != old.seconds {
            return Some(format!("--time {}s", old.seconds));
        }
        let mut hashes = self.hashes.iter();
        let (what, _) = hashes.find(|&(what, hash)| old.hashes.get(what) != Some(hash))?;
        Some(format!("different {what} for {}", self.name))
    }
}

/// One target for each config file, or the one that the options give.
pub fn resolve(configs: &[PathBuf], options: &TargetOptions) -> Result<Vec<Launch>> {
    let mut options = options.clone();
    // The cores are chosen by us or by Slurm.
    options
        .variables
        .insert("AFL_NO_AFFINITY".into(), "1".into());
    if configs.is_empty() {
        return Ok(vec![options.resolve()?]);
    }
    let resolve = |config: &PathBuf| {
        options.config = Some(config.clone());
        options
            .resolve()
            .with_context(|| config.display().to_string())
    };
    configs.iter().map(resolve).collect()
}

pub fn check(launch: &Launch) -> Result<()> {
    launch.check()?;
    launch.check_side_by_side()?;
    crate::showmap::afl_showmap(launch).map(drop)
}

pub fn describe(launches: &[Launch], time: Option<Duration>) -> Vec<Target> {
    let mut targets: Vec<Target> = Vec::new();
    for (launch, number) in launches.iter().zip(1..) {
        let program = launch
            .target
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let given = launch.config.target_name.as_deref().unwrap_or(&program);
        let mut name = clean(&shortened(given.trim(), MAX_NAME_CHARS));
        let is_unsafe = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
        let folder = format!(
            "{number}-{}",
            shortened(&name, MAX_NAME_CHARS).replace(is_unsafe, "-")
        );
        while targets.iter().any(|earlier| earlier.name == name) {
            name += &format!(" ({number})");
        }
        let time = time.or(launch.config.launch.budget).unwrap_or(DEFAULT_TIME);
        targets.push(Target {
            name,
            folder,
            seconds: time.as_secs_f64().ceil() as u64,
            hashes: hashes(launch),
        });
    }
    targets
}

fn hashes(launch: &Launch) -> BTreeMap<String, String> {
    let programs = [&launch.afl_fuzz, &launch.target]
        .into_iter()
        .chain(&launch.cmplog_binary);
    let programs = programs.filter_map(|name| find_program(name, &launch.environment));
    let dictionaries = launch.flags.iter().filter(|flag| flag.letter == b'x');
    let dictionaries = dictionaries.filter_map(|flag| flag.value.as_ref());
    let mut config = launch.config.clone();
    config.path = None;
    let variables: Vec<_> = (launch.environment.iter())
        .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AFL_"))
        .filter(|(name, _)| HOST_SWITCHES.iter().all(|switch| name != switch))
        .collect();
    let arguments = (&launch.flags, &launch.target_args);
    let hashes = [
        (
            "builds of the target or of afl-fuzz",
            hash_of_files(programs),
        ),
        ("seeds", hash_of_files(&launch.seeds)),
        ("dictionaries", hash_of_files(dictionaries)),
        ("recipes", hash_of_files(&config.recipe_store)),
        ("arguments", fnv1a(format!("{arguments:?}").as_bytes())),
        ("settings", fnv1a(format!("{config:?}").as_bytes())),
        (
            "AFL_* variables",
            fnv1a(format!("{variables:?}").as_bytes()),
        ),
    ];
    hashes
        .map(|(what, hash)| (what.into(), format!("{hash:016x}")))
        .into()
}

/// Of the content of these files, and of all files in these folders.
fn hash_of_files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
    let entries = (paths.into_iter()).flat_map(|path| WalkDir::new(path).sort_by_file_name());
    let files = entries.flatten().filter(|entry| entry.path().is_file());
    let contents = files.flat_map(|file| fs::read(file.path()));
    let hashes: Vec<u8> = contents
        .flat_map(|bytes| fnv1a(&bytes).to_le_bytes())
        .collect();
    fnv1a(&hashes)
}
