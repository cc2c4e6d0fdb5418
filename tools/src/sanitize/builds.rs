//! The sanitized builds of a campaign, and what one run of such a build shows.

use crate::engines::afl::{FuzzJob, diagnosis};
use crate::exec::{self, Detector, Ending, FRAME_MARK, Limits, Runner};
use crate::{Context, build};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::text::printable;
use fuzzpilot_campaign::target::Target;

/// Multiplies the usual time limit of a replay, since an input that passes it stays unchecked.
const SLOWDOWN: u32 = 3;
/// The loader's, when it cannot start a program.
const NOT_LOADED: i32 = 127;

/// What a sanitized build did with an input, from the mildest to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Clean,
    /// It passed a limit, or was interrupted.
    Unfinished,
    Leak,
    Crash,
}

/// The job's sanitizer builds, each as it runs by itself. The target is among them if it can detect
/// leaks, because afl-fuzz turns that off.
pub fn of(job: &FuzzJob, context: &Context) -> Result<Vec<Target>> {
    let target = job.target();
    let mut builds = Vec::new();
    for path in &job.sanitizers {
        ensure!(
            path.is_file(),
            "there is no sanitizer build {path:?}: build it, or correct its path"
        );
        let twin = build::as_twin(&target, path, &context.environment);
        builds.push(exec::standalone(twin)?);
    }
    let finds_leaks = |file: Vec<u8>| exec::sanitizers_in(&file).contains(&Detector::Lsan);
    if !job.is_binary_only()
        && !job.sanitizers.contains(&target.path)
        && exec::read_program(&target).is_ok_and(finds_leaks)
    {
        builds.push(exec::standalone(target)?);
    }
    Ok(builds)
}

pub fn runner(build: &Target, context: &Context) -> Result<Runner> {
    let mut limits = Limits::of(build);
    limits.time *= SLOWDOWN;
    Runner::new(build, limits, context)
}

/// Fails if the build could not run the input at all.
pub fn judge(runner: &mut Runner, input: &[u8], context: &Context) -> Result<Verdict> {
    let ending = runner.run(input, false, &context.cancel);
    let verdict = ending.and_then(|ending| verdict_of(ending, runner));
    verdict.with_context(|| format!("the sanitizer build {:?} cannot run", runner.target.path))
}

fn verdict_of(ending: Ending, runner: &Runner) -> Result<Verdict> {
    let log = &runner.log;
    if ending == Ending::Exited(NOT_LOADED)
        && let Some(cause) = diagnosis::cause_in(&runner.stderr)
    {
        bail!(cause);
    }
    let has_stack = log.lines().any(|line| line.ends_with(FRAME_MARK));
    let is_refusal = |line: &&str| {
        ["FATAL: ", "ERROR: ", "fatal error"]
            .iter()
            .any(|words| line.contains(words))
    };
    if !has_stack && let Some(line) = log.lines().find(is_refusal) {
        bail!(diagnosis::cause_in(log).unwrap_or_else(|| printable(line)));
    }
    let has_warning = log.contains(": runtime error: ");
    Ok(match ending {
        Ending::Interrupted | Ending::OutOfMemory => Verdict::Unfinished,
        _ if has_warning => Verdict::Crash,
        _ if log.contains("LeakSanitizer: detected memory leaks") => Verdict::Leak,
        _ if has_stack => Verdict::Crash,
        Ending::Exited(code) if runner.target.is_crash_code(code) => Verdict::Crash,
        Ending::Signalled(_) => Verdict::Crash,
        Ending::TimedOut => Verdict::Unfinished,
        Ending::Exited(_) => Verdict::Clean,
    })
}
