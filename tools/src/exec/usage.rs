//! What a running process has used of memory and time.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use std::fs;
use std::time::{Duration, Instant};

/// In multiples of the time limit.
const MAX_WAITING_FACTOR: u32 = 10;
const MAX_PROCESSOR_SECONDS: u64 = 3600;

/// Waiting for a free core does not count: a busy machine must not make a hang of a short run.
pub fn has_run_for(pid: Pid, time: Duration, since: Instant) -> bool {
    let figures = fs::read_to_string(format!("/proc/{pid}/schedstat"));
    let nanos = (figures.ok()).and_then(|text| text.split(' ').nth(1)?.parse().ok());
    let waited = Duration::from_nanos(nanos.unwrap_or(0));
    since.elapsed() >= time + waited.min(time * MAX_WAITING_FACTOR)
}

/// Makes sure that an endless loop ends even if we are killed.
pub fn limit_processor_time(pid: Pid) {
    let seconds = Some(MAX_PROCESSOR_SECONDS);
    let _ = prlimit(
        Some(pid),
        Resource::Cpu,
        Rlimit {
            current: seconds,
            maximum: seconds,
        },
    );
}

/// The memory of a process and its descendants.
pub fn resident_bytes(root: Pid) -> u64 {
    let (mut waiting, mut pages) = (vec![root.as_raw_pid()], 0);
    while let Some(pid) = waiting.pop() {
        let read =
            |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        pages += read("statm")
            .split(' ')
            .nth(1)
            .and_then(|size| size.parse().ok())
            .unwrap_or(0u64);
        waiting.extend(
            read(&format!("task/{pid}/children"))
                .split(' ')
                .flat_map(str::parse::<i32>),
        );
    }
    pages * rustix::param::page_size() as u64
}
