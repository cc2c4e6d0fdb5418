//! The last job that was submitted for a folder, and whether it has ended.

use crate::Context;
use anyhow::{Context as _, Result, anyhow};
use fuzzpilot_base::environment::remove_prefixed;
use fuzzpilot_base::process;
use fuzzpilot_base::secrets::{Secrets, one_line};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

/// It holds sbatch's reply: `ID`, or with several clusters `ID;CLUSTER`.
const FILE_NAME: &str = "job-id";
/// squeue fails with this for a job that ended so long ago that Slurm has forgotten it.
const FORGOTTEN: &str = "Invalid job id";

/// A job that Slurm has taken.
pub(super) struct Record {
    pub id: u64,
    cluster: Option<String>,
}

pub(super) fn create(log_folder: &Path) -> Result<File> {
    let path = log_folder.join(FILE_NAME);
    File::create(&path).with_context(|| format!("cannot write {path:?}"))
}

pub(super) fn read(log_folder: &Path) -> Result<Option<Record>> {
    let path = log_folder.join(FILE_NAME);
    let bytes = match fs::read(&path) {
        Err(cause) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&cause.kind()) => {
            return Ok(None);
        }
        bytes => bytes.with_context(|| format!("cannot read {path:?}"))?,
    };
    // A site's own sbatch may print more than the reply.
    Ok(String::from_utf8_lossy(&bytes).lines().find_map(|line| {
        let mut parts = line.trim().split(';');
        Some(Record {
            id: parts.next()?.parse().ok()?,
            cluster: parts.next().map(String::from),
        })
    }))
}

/// For a job that has ended, as Slurm may give its number to another.
pub(crate) fn forget_job(log_folder: &Path) -> Result<()> {
    let path = log_folder.join(FILE_NAME);
    match fs::remove_file(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot erase {path:?}")),
    }
}

/// The number of the last job that logged in this folder, if any of its tasks has yet to end.
/// Fails if Slurm does not say, since the caller may be about to erase the job's work.
pub(crate) fn queued_job(log_folder: &Path, context: &Context) -> Result<Option<u64>> {
    let Some(Record { id, cluster }) = read(log_folder)? else {
        return Ok(None);
    };
    let mut environment = Secrets::default().for_child(&context.environment);
    // The user's own filters could hide the job.
    remove_prefixed(&mut environment, &["SQUEUE_"]);
    let mut squeue = process::command("squeue", &environment);
    squeue.args([
        "--noheader",
        "--all",
        "--format=%i",
        &format!("--jobs={id}"),
    ]);
    squeue.args(cluster.map(|name| format!("--clusters={name}")));
    let unknown = |cause: String| {
        anyhow!(
            "cannot tell whether Slurm job {id} still works in this folder, as squeue failed ({}): \
             try again, or delete {:?} if the job has ended",
            one_line(&cause),
            log_folder.join(FILE_NAME)
        )
    };
    let reply = process::output(&mut squeue, b"", &context.cancel);
    let reply = reply.map_err(|cause| unknown(cause.to_string()))?;
    if !reply.status.success() && !reply.stderr.contains(FORGOTTEN) {
        return Err(unknown(format!("{}; {}", reply.status, reply.stderr)));
    }
    // With `--clusters`, the cluster's name is printed in spite of `--noheader`.
    let is_task = |line: &str| !line.trim().is_empty() && !line.starts_with("CLUSTER:");
    Ok((String::from_utf8_lossy(&reply.stdout).lines().any(is_task)).then_some(id))
}
