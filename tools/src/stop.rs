//! Stops a campaign, a launch or a comparison that another process on this machine runs.

use crate::{Context, compare, lock};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::cancel::POLL_INTERVAL;
use fuzzpilot_campaign::afl::folder::{instances, is_instance};
use fuzzpilot_campaign::built::LAUNCH_MARKER;
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::path::{Path, PathBuf};

/// The commands of fpctl that end in order on SIGTERM, and that do nothing else meanwhile.
const STOPPABLE: [&[u8]; 3] = [b"run", b"launch", b"compare"];

/// Asks for an orderly end, and waits for it.
pub fn run(folder: &Path, context: &Context) -> Result<()> {
    let folder = folder
        .canonicalize()
        .with_context(|| format!("cannot read {folder:?}"))?;
    // fpctl would restart an instance that it had not stopped itself.
    let campaign = folder
        .parent()
        .filter(|_| is_instance(&folder))
        .unwrap_or(&folder);
    let files = [
        campaign.join(LAUNCH_MARKER),
        campaign.join(compare::LOCK),
        campaign.to_owned(),
    ];
    let held = |file: PathBuf| Some((lock::holder(&file)?, file));
    let locks = match files.into_iter().find_map(held) {
        Some((pid, file)) if is_stoppable(pid) => vec![file],
        Some((pid, _)) => bail!("process {pid}, perhaps another dashboard, runs it: stop it there"),
        _ => instances(&folder).unwrap_or_default(),
    };
    let holders = Vec::from_iter(locks.into_iter().filter_map(held));
    ensure!(
        !holders.is_empty(),
        "none of your processes on this machine runs it: stop it where it was started"
    );
    for pid in holders.iter().filter_map(|&(pid, _)| Pid::from_raw(pid)) {
        kill_process(pid, Signal::TERM).with_context(|| format!("cannot stop process {pid}"))?;
    }
    for (done, (pid, file)) in holders.iter().enumerate() {
        context.progress("waiting for an orderly end", done, holders.len());
        while lock::holder(file) == Some(*pid) {
            context.cancel.sleep(5 * POLL_INTERVAL)?;
        }
    }
    Ok(())
}

fn is_stoppable(pid: i32) -> bool {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    (line.split(|&byte| byte == 0).nth(1)).is_some_and(|word| STOPPABLE.contains(&word))
}
