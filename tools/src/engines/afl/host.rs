//! What afl-fuzz demands of a machine, and what we do where the machine falls short.

use super::FuzzJob;
use crate::exec;
use std::ffi::OsStr;
use std::fs;

const IGNORE_CORE_PATTERN: &str = "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES";

/// The switches without which afl-fuzz might refuse to start here.
pub(super) fn switches(job: &FuzzJob) -> Vec<&'static str> {
    let mut switches = vec!["AFL_SKIP_CPUFREQ"];
    if core_pattern_problem().is_some() {
        switches.push(IGNORE_CORE_PATTERN);
    }
    if !job.afl.has(b'b') && !job.has_variable("AFL_NO_AFFINITY") {
        // afl-fuzz would ignore `taskset`, and take core 0 in each container of a host.
        switches.push(match exec::usable_cores() < online_cores() {
            true => "AFL_NO_AFFINITY",
            false => "AFL_TRY_AFFINITY",
        });
    }
    switches
}

impl FuzzJob {
    pub fn has_variable(&self, name: &str) -> bool {
        let value = self.environment.get(OsStr::new(name));
        value.is_some_and(|value| !value.is_empty())
    }

    /// What will harm a campaign of this many instances here, though it does not prevent it.
    pub fn host_warnings(&self, instances: usize) -> Vec<String> {
        let cores = exec::usable_cores();
        let crowding = (instances > cores).then(|| {
            format!(
                "{instances} instances will slow each other down: this machine has room for {cores}"
            )
        });
        let crashes = core_pattern_problem().filter(|_| !self.has_variable(IGNORE_CORE_PATTERN));
        crashes.into_iter().chain(crowding).collect()
    }
}

fn online_cores() -> usize {
    let is_core = |line: &&str| line.starts_with("cpu") && !line.starts_with("cpu ");
    read("/proc/stat").lines().filter(is_core).count()
}

pub fn core_pattern_problem() -> Option<String> {
    let problem = "core dumps go to a program, so a crash may be taken for a hang: run \
        `echo core | sudo tee /proc/sys/kernel/core_pattern` (for a container, on its host)";
    let pattern = read("/proc/sys/kernel/core_pattern");
    pattern.starts_with('|').then(|| problem.into())
}

pub fn governor_problem() -> Option<String> {
    let governor = read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
    let name = governor.trim();
    let fix = "echo performance | sudo tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor";
    (!["", "performance"].contains(&name))
        .then(|| format!("the {name} governor may slow fuzzing: run `{fix}`"))
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}
