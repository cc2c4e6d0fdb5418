//! Finds processes and what they hold, through `/proc`.

use crate::{file_names, text};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;

/// The id of every process on the machine.
pub fn all() -> Vec<u32> {
    let names = file_names("/proc".as_ref());
    names.iter().flat_map(|name| name.parse()).collect()
}

/// The children of all of a process's threads.
pub fn children(pid: u32) -> Vec<u32> {
    let threads = file_names(format!("/proc/{pid}/task").as_ref());
    let of_thread = |thread: &String| children_of_thread(pid, thread.parse().unwrap());
    threads.iter().flat_map(of_thread).collect()
}

pub(crate) fn children_of_thread(pid: u32, thread: u32) -> Vec<u32> {
    let list = read(pid, &format!("task/{thread}/children")).unwrap_or_default();
    list.split_whitespace().flat_map(str::parse).collect()
}

/// The variables that a process was started with, or `None` once it has ended.
pub fn environment(pid: u32) -> Option<String> {
    read(pid, "environ")
}

/// A process's arguments, each ended by a zero byte, or `None` once it has ended.
pub fn command_line(pid: u32) -> Option<String> {
    read(pid, "cmdline")
}

/// The name of a process's program, or `None` once it has been reaped.
pub fn name(pid: u32) -> Option<String> {
    Some(read(pid, "comm")?.trim_end().to_owned())
}

/// Whether a process is gone, or only waits to be reaped.
pub fn has_ended(pid: u32) -> bool {
    read(pid, "stat").is_none_or(|state| state.contains(") Z "))
}

/// Whether any System V shared memory that the process made still exists.
pub fn has_segments(pid: u32) -> bool {
    !segments(pid).is_empty()
}

pub(crate) fn segments(pid: u32) -> Vec<String> {
    let (table, pid) = (
        fs::read_to_string("/proc/sysvipc/shm").unwrap(),
        pid.to_string(),
    );
    let id_if_ours = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_key, id, _mode, _size, creator, ..] if creator == pid => Some(id.to_owned()),
        _ => None,
    };
    table.lines().filter_map(id_if_ours).collect()
}

/// Sends a signal to a process, which must exist.
#[track_caller]
pub fn signal(pid: u32, signal: Signal) {
    kill_process(to_pid(pid), signal).unwrap();
}

pub(crate) fn to_pid(pid: u32) -> Pid {
    Pid::from_raw(pid.try_into().unwrap()).unwrap()
}

/// A process that has ended but is not yet reaped has empty files.
fn read(pid: u32, file: &str) -> Option<String> {
    let content = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    (!content.is_empty()).then(|| text(&content))
}
