//! Finds a workspace's processes, and what they hold.

use crate::support::{Running, Workspace, text};
use std::fs;
use std::path::Path;

/// The live processes that work in the workspace.
pub fn all(workspace: &Workspace) -> Vec<u32> {
    let folder = workspace.path("").canonicalize().unwrap();
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter(|entry| fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd == folder))
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// The process of an instance that has written its figures.
pub fn fuzzer(workspace: &Workspace, instance: &str) -> Option<u32> {
    let stats = workspace.read(&format!("out/{instance}/fuzzer_stats"));
    let line = stats.lines().find(|line| line.starts_with("fuzzer_pid"))?;
    let pid = line.split_once(':')?.1.trim();
    Path::new("/proc")
        .join(pid)
        .exists()
        .then(|| pid.parse().unwrap())
}

/// Waits until the instance is fuzzing, and returns its process.
pub fn wait_for_fuzzer(running: &mut Running, workspace: &Workspace, instance: &str) -> u32 {
    let mut pid = None;
    running.wait_until(instance, |_| {
        pid = fuzzer(workspace, instance);
        let queue = workspace.list(&format!("out/{instance}/queue"));
        pid.is_some() && queue.len() > 1
    });
    pid.unwrap()
}

pub fn has_segments(pid: u32) -> bool {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    let is_creator = |row: &str| row.split_whitespace().nth(4) == Some(&pid.to_string());
    table.lines().any(is_creator)
}

/// What the process was started with.
pub fn environment(pid: u32) -> String {
    text(&fs::read(format!("/proc/{pid}/environ")).unwrap_or_default())
}
