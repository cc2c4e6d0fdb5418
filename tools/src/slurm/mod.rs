//! Hands work to Slurm as one job array, each task of which runs the caller's command.

mod record;
mod secrets;

pub(crate) use record::{forget_job, queued_job};

use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::secrets::Secrets;
use fuzzpilot_base::{process, shell};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// Slurm's own variable will not do: fpctl may run inside an array of the user's.
const TASK_VARIABLE: &str = "FPCTL_SLURM_TASK";

/// How to submit the work.
#[derive(Clone)]
pub struct Options {
    /// More options for sbatch.
    pub sbatch: Vec<OsString>,
    /// What each task runs, in our working folder, to take up its share of the same request.
    pub command: Vec<OsString>,
}

/// A job that Slurm has taken.
pub struct Submission {
    pub id: u64,
    pub tasks: usize,
    pub log_folder: PathBuf,
    /// With `--wait`, sbatch ends as the tasks did.
    pub status: ExitStatus,
}

/// A job array that is ready to be submitted.
pub(crate) struct Job {
    tasks: usize,
    /// It holds each task's output, and the job's number.
    log_folder: PathBuf,
    arguments: Vec<OsString>,
    /// Slurm stores a job's environment on disk, so these variables stay out of it.
    withheld: BTreeSet<OsString>,
}

/// `Some` only inside a task that we submitted. Tasks count from 0.
pub fn task_index(environment: &Environment) -> Option<usize> {
    variable(environment, TASK_VARIABLE)?.parse().ok()
}

impl Job {
    /// Fails on whatever would keep the tasks from working, and changes nothing.
    pub fn new(
        name: &str,
        tasks: usize,
        log_folder: PathBuf,
        options: &Options,
        secrets: &[Secrets],
        context: &Context,
    ) -> Result<Self> {
        let withheld = secrets::to_withhold(secrets, context)?;
        let last_task = tasks.checked_sub(1).context("the job has no tasks")?;
        let own = format!(
            "--parsable --job-name={name} --array=0-{last_task} --requeue --open-mode=append"
        );
        let mut arguments: Vec<OsString> = own.split(' ').map(OsString::from).collect();
        arguments.push(output_option(&log_folder)?);
        // The last of two options wins, so the user's override ours.
        arguments.extend(options.sbatch.iter().cloned());
        arguments.extend(["--wrap".into(), script(&options.command)?]);
        Ok(Self {
            tasks,
            log_folder,
            arguments,
            withheld,
        })
    }

    pub fn shell_line(&self) -> String {
        let mut words = Vec::from_iter((!self.withheld.is_empty()).then(|| "env".to_owned()));
        words.extend((self.withheld.iter()).map(|name| format!("-u {}", shell::quote(name))));
        words.push("sbatch".into());
        words.extend(self.arguments.iter().map(shell::quote));
        words.join(" ")
    }

    /// Refuses while an earlier job with the same log folder is waiting or running.
    pub fn submit(self, context: &Context) -> Result<Submission> {
        let (tasks, log_folder) = (self.tasks, self.log_folder);
        if let Some(id) = queued_job(&log_folder, context)? {
            bail!(
                "Slurm job {id} still works in this folder: wait for it, or end it with `scancel {id}`"
            );
        }
        fs::create_dir_all(&log_folder).with_context(|| format!("cannot create {log_folder:?}"))?;
        let mut environment = context.environment.clone();
        environment.retain(|name, _| !self.withheld.contains(name));
        let mut sbatch = process::command("sbatch", &environment);
        // With `--wait`, sbatch runs as long as the job. Writing straight into the record, it
        // leaves the job's number there whatever becomes of it, or of us.
        sbatch
            .args(self.arguments)
            .stdout(record::create(&log_folder)?);
        let reply = process::run(&mut sbatch, &context.cancel);
        let (id, status) = match (record::read(&log_folder)?, reply) {
            (Some(job), Ok((status, _))) => (job.id, status),
            (Some(record::Record { id, .. }), Err(cause)) => {
                bail!("{cause}, but Slurm job {id} goes on: `scancel {id}` ends it")
            }
            (None, Ok((status, _))) if status.success() => {
                bail!("sbatch left no job number in {log_folder:?}: look for the job with squeue")
            }
            (None, Ok((_, message))) => bail!("Slurm did not take the job: {}", message.trim()),
            (None, Err(cause)) if context.is_cancelled() => bail!(cause),
            (None, Err(cause)) => bail!(
                "cannot run sbatch: use --slurm on a host that has Slurm's commands on PATH: {cause}"
            ),
        };
        Ok(Submission {
            id,
            tasks,
            log_folder,
            status,
        })
    }
}

/// Slurm reads the path as a pattern, in which `%` is special and a backslash turns `%a` off.
fn output_option(log_folder: &Path) -> Result<OsString> {
    let folder = std::path::absolute(log_folder)?;
    let bytes = folder.as_os_str().as_bytes();
    ensure!(
        !bytes.contains(&b'\\'),
        "Slurm cannot log to {folder:?}: choose an output folder with no backslash in its path"
    );
    let parts: Vec<&[u8]> = bytes.split(|&byte| byte == b'%').collect();
    let option = [b"--output=", &*parts.join(&b"%%"[..]), b"/%a.log"].concat();
    Ok(OsString::from_vec(option))
}

/// Slurm chooses the cores. afl-fuzz would take a task's only core for one that is in use.
fn script(command: &[OsString]) -> Result<OsString> {
    let start = format!("export {TASK_VARIABLE}=$SLURM_ARRAY_TASK_ID AFL_NO_AFFINITY=1; exec ");
    let line = shlex::bytes::try_join(command.iter().map(|word| word.as_bytes()))?;
    Ok(OsString::from_vec([start.into_bytes(), line].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn a_shell_gives_the_task_its_arguments_unchanged() {
        let words: [&[u8]; 7] = [
            b"a b",
            b"$(echo x) `echo y` $HOME",
            b"it's \"so\"; echo z",
            b"line\n#SBATCH --array=0-9",
            b"",
            b"*\\",
            b"\xff\xfe",
        ];
        let mut arguments = vec![OsString::from("printf"), "%s\\0".into()];
        arguments.extend(words.map(|word| OsString::from_vec(word.to_vec())));
        let script = script(&arguments).unwrap();
        let output = Command::new("sh").arg("-c").arg(script).output().unwrap();
        assert_eq!(output.stdout, [words.join(&0), vec![0]].concat());
    }

    #[test]
    fn the_log_folder_is_no_pattern() {
        let option = output_option(Path::new("/runs/100%j")).unwrap();
        assert_eq!(option, "--output=/runs/100%%j/%a.log");
        assert!(output_option(Path::new("/runs/a\\b")).is_err());
    }
}
