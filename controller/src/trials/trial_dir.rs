//! The folder in which one round of trials runs, and the pruning that bounds all of them.

use super::{arm, finds};
use fuzzpilot_campaign::afl::folder::FAULTS_FOLDER;
use fuzzpilot_engine::arena::{self, Writer};
use fuzzpilot_engine::recipe::Recipe;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

const FOLDER: &str = "micro";
const KEPT_ROUNDS: usize = 4;
/// afl-fuzz refuses a dictionary folder with a longer token.
const MAX_TOKEN_BYTES: usize = 128;

/// Dropping it keeps the crashes and hangs, and of the rest only logs and figures.
pub(super) struct TrialDir {
    folder: PathBuf,
    faults: PathBuf,
    /// Keeps another process's pruning away.
    _lock: File,
}

impl TrialDir {
    /// `home` is an instance's `fuzzpilot` folder.
    pub(super) fn new(home: &Path) -> io::Result<Self> {
        // The children may have another working directory.
        let home = std::path::absolute(home)?;
        let (rounds, faults) = (home.join(FOLDER), home.join(FAULTS_FOLDER));
        fs::create_dir_all(&rounds)?;
        prune(&rounds, &faults)?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let folder = rounds.join(format!("{}-{:09}", now.as_secs(), now.subsec_nanos()));
        fs::create_dir(&folder)?;
        Ok(Self {
            _lock: lock(&folder)?,
            folder,
            faults,
        })
    }

    pub(super) fn arm(&self, number: usize, recipe_tag: &str) -> PathBuf {
        self.folder.join(format!("{number}-{recipe_tag}"))
    }
}

impl Drop for TrialDir {
    fn drop(&mut self) {
        // What fails now is done by the next round's pruning.
        let _ = clear(&self.folder, &self.faults);
    }
}

/// Writes each item to a file of its own in `dir`, as afl-fuzz takes seeds and dictionaries.
pub(crate) fn write_each(
    dir: &Path,
    items: impl IntoIterator<Item: AsRef<[u8]>>,
) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let mut numbered = items.into_iter().enumerate();
    numbered.try_for_each(|(number, item)| fs::write(dir.join(format!("{number:05}")), item))
}

/// Writes the recipe's words and fragments as an AFL++ dictionary folder.
pub(super) fn write_dictionary(arm: &Path, recipe: &Recipe) -> io::Result<PathBuf> {
    let grouped = recipe.word_groups.iter().flatten();
    let tokens = recipe.tokens.iter().chain(grouped).chain(&recipe.fragments);
    let usable = tokens.filter(|token| (1..=MAX_TOKEN_BYTES).contains(&token.len()));
    let folder = arm.join("dictionary");
    write_each(&folder, usable.map(|token| &token[..]))?;
    Ok(folder)
}

pub(super) fn write_playbook(arm: &Path, playbook: &[u32]) -> io::Result<()> {
    let mut arena = Writer::create(&arm.join(arena::FILE_NAME)).map_err(io::Error::other)?;
    arena.publish(playbook).map_err(io::Error::other)
}

fn lock(round: &Path) -> io::Result<File> {
    let file = File::create(round.join(".lock"))?;
    file.try_lock()?;
    Ok(file)
}

fn prune(rounds: &Path, faults: &Path) -> io::Result<()> {
    let mut rounds = subfolders(rounds)?;
    rounds.sort();
    for (age, round) in rounds.iter().rev().enumerate() {
        if let Ok(_lock) = lock(round) {
            clear(round, faults)?;
            if age + 1 >= KEPT_ROUNDS {
                fs::remove_dir_all(round)?;
            }
        }
    }
    Ok(())
}

fn clear(round: &Path, faults: &Path) -> io::Result<()> {
    for arm in subfolders(round)? {
        let instance = arm::instance_of(&arm);
        finds::keep_faults(&instance, faults)?;
        // An arm that failed to start has none of these.
        let _ = fs::rename(instance.join("fuzzer_stats"), arm.join("fuzzer_stats"));
        let _ = fs::remove_file(arm.join(arena::FILE_NAME));
        subfolders(&arm)?.iter().try_for_each(fs::remove_dir_all)?;
    }
    Ok(())
}

fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(folders.map(|entry| entry.path()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_bounds_the_rounds_and_loses_no_crash() {
        let home = tempfile::tempdir().unwrap();
        let running = TrialDir::new(home.path()).unwrap();
        for round in 0..10 {
            // As a killed campaign leaves it.
            let folder = home
                .path()
                .join(format!("micro/9{round}/1-x/out/default/crashes"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("id:000000,sig:11"), [round]).unwrap();
            fs::write(folder.join("README.txt"), "no crash").unwrap();
        }
        drop(TrialDir::new(home.path()).unwrap());
        let count = |folder: &str| fs::read_dir(home.path().join(folder)).unwrap().count();
        assert_eq!(
            (count("micro"), count("trial_faults/crashes")),
            (KEPT_ROUNDS + 1, 10)
        );
        assert!(running.folder.exists());
    }
}
