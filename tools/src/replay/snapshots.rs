//! Gathers saved copies of one instance's `fuzzer_stats`.

use crate::Context;
use anyhow::{Context as _, Result, anyhow, bail, ensure};
use fuzzpilot_base::files::is_hidden;
use fuzzpilot_campaign::afl::stats::{FILE_NAME, FuzzerStats};
use std::fs;
use std::path::{Path, PathBuf};

/// A copy a minute for four months.
const MAX_FILES: usize = 200_000;

/// In order of time, and never empty.
pub fn read(sources: &[PathBuf], context: &Context) -> Result<Vec<FuzzerStats>> {
    let mut snapshots: Vec<(PathBuf, FuzzerStats)> = Vec::new();
    let mut passed_over = Vec::new();
    for source in sources {
        let is_folder = source.is_dir();
        let files = if is_folder {
            files_in(source)?
        } else {
            vec![source.clone()]
        };
        ensure!(
            snapshots.len() + passed_over.len() + files.len() <= MAX_FILES,
            "more than {MAX_FILES} files; replay a part of them"
        );
        for file in files {
            match FuzzerStats::read_copy(&file) {
                Ok(stats) => snapshots.push((file, stats)),
                Err(cause) if is_folder => passed_over.push(format!("{}: {cause}", file.display())),
                Err(cause) => bail!(
                    "{}: {cause}; give copies of AFL++'s {FILE_NAME}",
                    file.display()
                ),
            }
        }
    }
    let example = passed_over.first().map(|first| format!(" ({first})"));
    let example = example.unwrap_or_default();
    ensure!(
        !snapshots.is_empty(),
        "no statistics to replay{example}; give copies of AFL++'s {FILE_NAME}"
    );
    snapshots.sort_by_key(|(_, stats)| (stats.run_time, stats.execs_done));
    for ((earlier_file, earlier), (file, later)) in snapshots.iter().zip(&snapshots[1..]) {
        ensure!(
            earlier.execs_done <= later.execs_done,
            "{} is later than {} but has fewer executions; replay one instance of one campaign at a time",
            file.display(),
            earlier_file.display()
        );
    }
    if !passed_over.is_empty() {
        let count = passed_over.len();
        context.warn(&format!("files passed over: {count}{example}"));
    }
    Ok(snapshots.into_iter().map(|(_, stats)| stats).collect())
}

/// The folder's files, and the `fuzzer_stats` of each folder in it.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    // The other files of an instance's own folder are not worth a warning.
    if folder.join("fuzzer_setup").exists() {
        return Ok(vec![folder.join(FILE_NAME)]);
    }
    let entries =
        fs::read_dir(folder).with_context(|| anyhow!("cannot read {}", folder.display()))?;
    let mut files: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| !is_hidden(path))
        .take(MAX_FILES + 1)
        .map(|path| match path.is_dir() {
            true => path.join(FILE_NAME),
            false => path,
        })
        .collect();
    files.sort();
    Ok(files)
}
