//! Why afl-fuzz gave up, in words that name the fix.

use super::{FuzzJob, Instance, Seeds};
use crate::engines::binary::Tracing;
use crate::exec::{Ending, Limits, Runner};
use crate::{Context, build};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::process::{Capture, Child, ScratchFolder};
use fuzzpilot_base::text::{printable, shortened};
use fuzzpilot_campaign::afl::command::Flag;
use std::fs;
use std::time::Duration;

/// Words in afl-fuzz's last message, and what they mean for the user.
const EXPLANATIONS: [(&str, &str); 6] = [
    ("valid input seed", ALL_SEEDS_FAIL),
    ("All test cases time out", ALL_SEEDS_FAIL),
    (
        "results in a timeout",
        "a seed takes too long: remove it, or allow more milliseconds with --afl '-t 5000'",
    ),
    ("Fork server", DIES_AT_START),
    (
        "Timeout while initializing",
        "the target starts too slowly: raise AFL_FORKSRV_INIT_TMOUT",
    ),
    ("No instrumentation", NO_COVERAGE),
];
const NO_COVERAGE: &str = "the target gives no coverage: build it with afl-clang-fast";
const NOTHING_TRACED: &str = "the tracer sees no branch of the target, which may be packed or may \
    only start another program: name that one, or use --engine radamsa or zzuf";
const FAILS_ONLY_TRACED: &str = "the target runs by itself, but not under the tracer, so it may \
    rewrite its own code or look for tracing: use AFL++'s QEMU mode, or --engine radamsa or zzuf";
pub const ALL_SEEDS_FAIL: &str =
    "every seed crashes the target or times out: add one that it handles, and check its arguments";
const DIES_AT_START: &str = "the target dies before it reads an input: run it by hand to see why, \
    and lift any memory limit";
const HARNESS_GIVEN_FILE: &str = "the target dies before it reads an input: leave out @@, as a \
    libFuzzer-style harness takes its input from afl-fuzz directly";

/// Words in what a target prints as it dies, and the fix.
const LAST_WORDS: [(&str, &str); 6] = [
    (
        "fuzzpilot tracer: ",
        "the tracer cannot work here, so lift any memory limit or restriction on running code, or \
         use --engine radamsa or zzuf",
    ),
    (
        "an instrumented dlopen()",
        "it loads an instrumented library with dlopen, so name that library in AFL_PRELOAD",
    ),
    (
        "error while loading shared libraries",
        "add the library's folder to LD_LIBRARY_PATH",
    ),
    (
        "symbol lookup error",
        "check that LD_LIBRARY_PATH and AFL_PRELOAD name the libraries that it was built with",
    ),
    (
        "ReserveShadowMemoryRange failed",
        "its sanitizer cannot start under a memory limit, so lift that",
    ),
    (
        "Shadow memory range interleaves",
        "its sanitizer cannot start with this kernel's address layout, so run \
         `sudo sysctl vm.mmap_rnd_bits=28`",
    ),
];
const MAX_QUOTED_CHARS: usize = 200;
const MAX_TRIAL_TIME: Duration = Duration::from_secs(10);
const GRACE: Duration = Duration::from_secs(2);

/// The cause and the fix, if `abort` is one of afl-fuzz's messages that we know.
pub fn explain(abort: &str, job: &FuzzJob) -> Option<String> {
    let &(_, explanation) = EXPLANATIONS
        .iter()
        .find(|(words, _)| abort.contains(words))?;
    if [ALL_SEEDS_FAIL, DIES_AT_START].contains(&explanation)
        && let Some(cause) = why_target_cannot_run(job)
    {
        return Some(format!("the target cannot run: {cause}"));
    }
    let target = job.target();
    if job.tracing == Some(Tracing::Builtin) && runs_untraced(job) {
        match explanation {
            NO_COVERAGE => return Some(NOTHING_TRACED.into()),
            ALL_SEEDS_FAIL | DIES_AT_START => return Some(FAILS_ONLY_TRACED.into()),
            _ => {}
        }
    }
    let is_harness = || fs::read(&target.path).is_ok_and(|file| build::is_harness(&file));
    match explanation == DIES_AT_START && target.names_input() && is_harness() {
        true => Some(HARNESS_GIVEN_FILE.into()),
        false => Some(explanation.into()),
    }
}

/// Whether the untouched target gets to the end of the first seed.
fn runs_untraced(job: &FuzzJob) -> bool {
    let run = || {
        let (target, context) = (job.target(), Context::new(job.environment.clone()));
        let seed = fs::read(Seeds::list(job.seeds.as_ref()?).files.first()?).ok()?;
        let limits = Limits {
            time: target.timeout.unwrap_or(Duration::from_secs(1)),
            ..Limits::of(&target)
        };
        let mut runner = Runner::new(&target, limits, &context).ok()?;
        runner.run(&seed, false, &context.cancel).ok()
    };
    matches!(run(), Some(Ending::Exited(_)))
}

/// `None` if it can, or if it gives no reason that we know.
pub fn why_target_cannot_run(job: &FuzzJob) -> Option<String> {
    cause_in(&output_on_first_seed(job)?)
}

/// The fix and the line, if a target's output tells that it could not run at all.
pub fn cause_in(output: &str) -> Option<String> {
    LAST_WORDS.iter().find_map(|(words, fix)| {
        let line = output.lines().find(|line| line.contains(words))?;
        let line = printable(&shortened(line.trim(), MAX_QUOTED_CHARS));
        Some(format!("{fix} (\"{line}\")"))
    })
}

/// afl-fuzz discards what the target prints, and some failures need its fork server. So it is
/// started once more, with one seed and the target's output shown.
fn output_on_first_seed(job: &FuzzJob) -> Option<String> {
    let scratch = tempfile::TempDir::with_prefix(ScratchFolder::PREFIX).ok()?;
    let folder = scratch.path().canonicalize().ok()?;
    let seeds = folder.join("seeds");
    fs::create_dir(&seeds).ok()?;
    let first = Seeds::list(job.seeds.as_ref()?).files.into_iter().next()?;
    fs::copy(first, seeds.join("seed")).ok()?;
    let job = FuzzJob {
        seeds: Some(seeds),
        ..job.in_scratch(&folder.join("work")).ok()?
    };
    let instance = Instance {
        flags: vec![Flag::new(b'E', "1")],
        variables: vec![("AFL_DEBUG_CHILD", "1".into())],
        ..Instance::alone(folder.join("out"))
    };
    let (mut command, _) = job.prepare(&instance).ok()?;
    let mut child = Child::spawn(&mut command, Capture::Stderr).ok()?;
    let ending = child.wait(&Cancel::default().within(MAX_TRIAL_TIME), |_| false);
    ending.and(child.end(GRACE)).ok()?;
    Some(child.output.text())
}
