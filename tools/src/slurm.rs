//! Hands work to Slurm as one job array, each task of which runs the caller's command.

use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::secrets::{KEY_FILE_VARIABLE, Secrets};
use fuzzpilot_base::{files, process, shell};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// Slurm's own variable will not do: fpctl may run inside an array of the user's.
const TASK_VARIABLE: &str = "FPCTL_SLURM_TASK";
const JOB_ID_FILE: &str = "job-id";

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
        let withheld = variables_to_withhold(secrets, &context.environment)?;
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
        if let Some(id) = queued_job(&log_folder, context) {
            bail!(
                "Slurm job {id} still works in this folder: wait for it, or end it with `scancel {id}`"
            );
        }
        fs::create_dir_all(&log_folder).with_context(|| format!("cannot create {log_folder:?}"))?;
        let mut environment = context.environment.clone();
        environment.retain(|name, _| !self.withheld.contains(name));
        let mut sbatch = process::command("sbatch", &environment);
        sbatch.args(self.arguments);
        let reply = process::output(&mut sbatch, b"", &context.cancel).context(
            "cannot run sbatch: use --slurm on a host that has Slurm's commands on PATH",
        )?;
        // With several clusters, the reply is `ID;CLUSTER`.
        let text = String::from_utf8_lossy(&reply.stdout);
        let Some(Ok(id)) = text.trim().split(';').next().map(str::parse::<u64>) else {
            bail!("Slurm did not take the job: {}", reply.stderr.trim());
        };
        files::replace(&log_folder.join(JOB_ID_FILE), format!("{id}\n"))
            .with_context(|| format!("Slurm job {id} is submitted"))?;
        Ok(Submission {
            id,
            tasks,
            log_folder,
            status: reply.status,
        })
    }
}

/// The number of the last job that logged in this folder, if any of its tasks has yet to end.
pub(crate) fn queued_job(log_folder: &Path, context: &Context) -> Option<u64> {
    let text = fs::read_to_string(log_folder.join(JOB_ID_FILE)).ok()?;
    let id: u64 = text.trim().parse().ok()?;
    let environment = Secrets::default().for_child(&context.environment);
    let mut squeue = process::command("squeue", &environment);
    squeue.args(["--noheader", "--format=%i", &format!("--jobs={id}")]);
    // Never cancelled, since a squeue that gave no output would pass for a job that has ended.
    let reply = process::output(&mut squeue, b"", &Cancel::default()).ok()?;
    (!reply.stdout.is_empty()).then_some(id)
}

/// Every variable that holds a credential, under whatever name. Fails if the tasks would have no key.
fn variables_to_withhold(
    secrets: &[Secrets],
    environment: &Environment,
) -> Result<BTreeSet<OsString>> {
    let mut key_variables = secrets.iter().flat_map(|secrets| secrets.key_variables());
    if let Some(file) = variable(environment, KEY_FILE_VARIABLE) {
        File::open(&file).with_context(|| {
            format!("{KEY_FILE_VARIABLE} must name a file that holds the key, not {file:?}")
        })?;
    } else if let Some(name) = key_variables.find(|name| variable(environment, name).is_some()) {
        bail!(
            "{name} is not passed to Slurm, which stores a job's environment: put the key in a \
             file that only you can read, and set {KEY_FILE_VARIABLE} to its path"
        );
    }
    let credentials = |secrets: &Secrets| secrets.credentials(environment);
    Ok(secrets.iter().flat_map(credentials).collect())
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

    fn withheld(variables: &[(&str, &str)]) -> Result<Vec<OsString>> {
        let pairs = variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into()));
        variables_to_withhold(
            &["KEY", "OTHER_KEY"].map(|name| Secrets {
                key_variable: Some(name),
            }),
            &pairs.collect(),
        )
        .map(Vec::from_iter)
    }

    #[test]
    fn copies_of_a_key_are_withheld_too() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let variables = [
            (KEY_FILE_VARIABLE, file.path().to_str().unwrap()),
            ("OTHER_KEY", "secret-1"),
            ("COPY", "secret-1"),
            ("KEY", ""),
            ("BLANK", ""),
        ];
        assert_eq!(withheld(&variables).unwrap(), ["COPY", "KEY", "OTHER_KEY"]);
    }

    #[test]
    fn a_webhook_is_withheld_and_needs_no_file() {
        let variables = [("DISCORD_WEBHOOK_URL", "https://a.invalid/secret")];
        assert_eq!(withheld(&variables).unwrap(), ["DISCORD_WEBHOOK_URL"]);
    }

    #[test]
    fn a_key_needs_its_file() {
        let message = withheld(&[("KEY", "secret")]).unwrap_err().to_string();
        assert!(message.contains(KEY_FILE_VARIABLE) && !message.contains("secret"));
        assert!(withheld(&[(KEY_FILE_VARIABLE, "/no/such/file")]).is_err());
        assert!(withheld(&[("PATH", "/bin")]).unwrap().is_empty());
    }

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
