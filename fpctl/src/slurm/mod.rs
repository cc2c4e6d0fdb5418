//! Hands work to Slurm as one job array, each task of which runs fpctl again.

mod key;

use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_base::text::printable;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

/// Slurm's own variable will not do: fpctl may run inside an array of the user's.
const TASK_VARIABLE: &str = "FPCTL_SLURM_TASK";
const JOB_ID_FILE: &str = "job-id";

#[derive(clap::Args)]
#[group(id = "slurm-options")]
pub struct Options {
    /// Submit the work to Slurm as a job array; the nodes must share this file system
    #[arg(long)]
    slurm: bool,
    /// An option for sbatch, such as --sbatch=--partition=long; may be repeated
    #[arg(
        long,
        value_name = "OPTION",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<OsString>,
}

impl Options {
    /// False inside a task, which may therefore be given the user's own command line.
    pub fn is_wanted(&self) -> bool {
        self.slurm && task_index().is_none()
    }
}

pub struct Job {
    pub name: String,
    pub tasks: usize,
    /// fpctl's arguments for one task, which starts in our working folder.
    pub arguments: Vec<OsString>,
    /// Created on submission. It holds each task's output, and the job's number.
    pub log_folder: PathBuf,
    /// `Config::key_variables`: these stay out of the job's environment.
    pub key_variables: Vec<String>,
}

/// `Some` only inside a task that we submitted. Tasks count from 0.
pub fn task_index() -> Option<usize> {
    env::var(TASK_VARIABLE).ok()?.parse().ok()
}

/// Refuses while an earlier job with the same log folder is waiting or running.
pub fn submit(
    options: &Options,
    job: &Job,
    is_dry_run: bool,
    out: &mut impl Write,
) -> Result<ExitCode> {
    let withheld = key::variables_to_withhold(&job.key_variables, &env::vars_os().collect())?;
    let arguments = sbatch_arguments(options, job)?;
    if is_dry_run {
        let unset = withheld.iter().flat_map(|name| ["-u".as_ref(), &**name]);
        let mut words: Vec<&OsStr> = unset.collect();
        if !words.is_empty() {
            words.insert(0, "env".as_ref());
        }
        words.push("sbatch".as_ref());
        words.extend(arguments.iter().map(OsString::as_os_str));
        writeln!(out, "{}", printable(&quoted(words)?.to_string_lossy()))?;
        return Ok(ExitCode::SUCCESS);
    }

    let logs = &job.log_folder;
    if let Some(id) = queued_job(logs) {
        bail!(
            "Slurm job {id} still works in this folder: wait for it, or end it with `scancel {id}`"
        );
    }
    fs::create_dir_all(logs).with_context(|| format!("cannot create {logs:?}"))?;
    let mut sbatch = Command::new("sbatch");
    for name in withheld {
        sbatch.env_remove(name);
    }
    let reply = sbatch
        .args(arguments)
        .output()
        .context("cannot run sbatch: use --slurm on a host that has Slurm's commands on PATH")?;
    // With several clusters, the reply is `ID;CLUSTER`.
    let text = String::from_utf8_lossy(&reply.stdout);
    let Some(Ok(id)) = text.trim().split(';').next().map(str::parse::<u64>) else {
        let cause = String::from_utf8_lossy(&reply.stderr);
        bail!("Slurm did not take the job: {}", cause.trim());
    };
    writeln!(
        out,
        "Submitted Slurm job {id}, an array of {}. Its logs are in {logs:?}; `scancel {id}` ends it.",
        job.tasks
    )?;
    fs::write(logs.join(JOB_ID_FILE), format!("{id}\n"))
        .with_context(|| format!("cannot write in {logs:?}"))?;
    // With `--wait`, sbatch ends as the tasks did.
    let code = reply.status.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

/// The number of the last job that logged in this folder, if any of its tasks has yet to end.
pub fn queued_job(log_folder: &Path) -> Option<u64> {
    let text = fs::read_to_string(log_folder.join(JOB_ID_FILE)).ok()?;
    let id: u64 = text.trim().parse().ok()?;
    // squeue fails for a job that Slurm has forgotten.
    let tasks = Command::new("squeue")
        .args(["--noheader", "--format=%i", &format!("--jobs={id}")])
        .stderr(Stdio::null())
        .output();
    (!tasks.ok()?.stdout.is_empty()).then_some(id)
}

fn sbatch_arguments(options: &Options, job: &Job) -> Result<Vec<OsString>> {
    let last_task = job.tasks.checked_sub(1).context("the job has no tasks")?;
    let mut arguments: Vec<OsString> = vec![
        "--parsable".into(),
        format!("--job-name={}", printable(&job.name)).into(),
        format!("--array=0-{last_task}").into(),
        "--requeue".into(),
        "--open-mode=append".into(),
        output_option(&job.log_folder)?,
    ];
    // The last of two options wins, so the user's override ours.
    arguments.extend(options.sbatch.iter().cloned());
    let fpctl = env::current_exe().context("cannot find fpctl's own path")?;
    arguments.extend(["--wrap".into(), script(&fpctl, &job.arguments)?]);
    Ok(arguments)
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
fn script(fpctl: &Path, arguments: &[OsString]) -> Result<OsString> {
    let mut script = OsString::from(format!(
        "export {TASK_VARIABLE}=$SLURM_ARRAY_TASK_ID AFL_NO_AFFINITY=1; exec "
    ));
    let arguments = arguments.iter().map(OsString::as_os_str);
    script.push(quoted([fpctl.as_os_str()].into_iter().chain(arguments))?);
    Ok(script)
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a OsStr>) -> Result<OsString> {
    let line = shlex::bytes::try_join(words.into_iter().map(OsStr::as_bytes))?;
    Ok(OsString::from_vec(line))
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let mut arguments = vec![OsString::from("%s\\0")];
        arguments.extend(words.map(|word| OsString::from_vec(word.to_vec())));
        let script = script(Path::new("printf"), &arguments).unwrap();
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
