//! What a running process has used of memory and time.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use std::fs;
use std::time::{Duration, Instant};

/// In multiples of the time limit.
const MAX_WAITING_FACTOR: u32 = 10;
const MAX_PROCESSOR_SECONDS: u64 = 3600;

/// Waiting for a free core does not count: a busy machine must not make a hang of a short run.
pub fn has_run_for(pid: Pid, time: Duration, since: Instant) -> bool {
    let waited = Duration::from_nanos(second_number(pid.as_raw_pid(), "schedstat"));
    since.elapsed() >= time + waited.min(time * MAX_WAITING_FACTOR)
}

/// Makes sure that an endless loop ends even if we are killed.
pub fn limit_processor_time(pid: Pid) {
    let limit = Rlimit {
        current: Some(MAX_PROCESSOR_SECONDS),
        maximum: Some(MAX_PROCESSOR_SECONDS),
    };
    let _ = prlimit(Some(pid), Resource::Cpu, limit);
}

/// The memory of a process and its descendants.
pub fn resident_bytes(root: Pid) -> u64 {
    let (mut waiting, mut pages) = (vec![root.as_raw_pid()], 0);
    while let Some(pid) = waiting.pop() {
        pages += second_number(pid, "statm");
        let children = read(pid, &format!("task/{pid}/children"));
        waiting.extend(children.split(' ').flat_map(str::parse::<i32>));
    }
    pages * rustix::param::page_size() as u64
}

/// In `schedstat` the nanoseconds spent waiting for a core, and in `statm` the resident pages.
fn second_number(pid: i32, file: &str) -> u64 {
    let text = read(pid, file);
    let word = text.split(' ').nth(1).unwrap_or_default();
    word.parse().unwrap_or(0)
}

fn read(pid: i32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}
