//! Runs afl-tmin, and tells it whether each candidate is still the same bug.
//!
//! By itself afl-tmin takes any crash for the bug, and cannot see a leak or a warning. So its
//! target is a script that asks us, and dies by a signal if the answer is yes.

use super::minimise::Oracle;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::process::{self, Capture, Child, ScratchFolder};
use fuzzpilot_campaign::afl::abort;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, mkfifoat};
use std::env;
use std::fs::{self, File};
use std::io::{Read, Write};

const SCRIPT: &str = r#"echo >question; read answer <answer; [ "$answer" = no ] || kill -KILL $$"#;
const POLL_TIMEOUT: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 5_000_000,
};

pub fn run(oracle: &mut Oracle) -> Result<()> {
    let folder = ScratchFolder::new_in(&env::temp_dir())?;
    let path = |name: &str| folder.path().join(name);
    let open_pipe = |name: &str| {
        mkfifoat(CWD, path(name), Mode::RUSR | Mode::WUSR)?;
        File::options().read(true).write(true).open(path(name))
    };
    let (mut questions, mut answers) = (open_pipe("question")?, open_pipe("answer")?);
    fs::write(path("original"), &oracle.best)?;
    let mut environment = oracle.environment.clone();
    environment.retain(|name, _| name == "PATH");
    environment.insert(folder.mark().into(), "1".into());
    let mut command = process::command("afl-tmin", &environment);
    command.args("-i original -o result -f candidate -m none -t 3600000 -- /bin/sh -c".split(' '));
    command.arg(SCRIPT).current_dir(folder.path());
    let mut tmin = Child::spawn(command.env("AFL_NO_FORKSRV", "1"), Capture::Both)
        .context("cannot run afl-tmin, which comes with AFL++")?;

    while !oracle.cancel.is_cancelled() {
        let mut waiting = [PollFd::new(&questions, PollFlags::IN)];
        if poll(&mut waiting, Some(&POLL_TIMEOUT)) != Ok(1) {
            let Some(status) = tmin.try_wait()? else {
                continue;
            };
            let reason = abort::reason(&tmin.output.text()).unwrap_or(status.to_string());
            ensure!(status.success(), "afl-tmin failed: {reason}");
            break;
        }
        questions.read_exact(&mut [0])?;
        let is_same = oracle.accepts(fs::read(path("candidate"))?)?;
        answers.write_all(if is_same { b"yes\n" } else { b"no\n" })?;
    }
    // A script that has just asked would otherwise wait for ever.
    answers.write_all(b"no\n")?;
    Ok(())
}
