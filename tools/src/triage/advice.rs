//! Says why inputs did not reproduce, and refuses a triage in which the target never got to them.

use super::builds::Builds;
use super::inputs::Input;
use crate::Context;
use crate::exec::{self, Detector, Ending};
use crate::fault::{Outcome, Replayer};
use anyhow::{Result, bail};
use fuzzpilot_base::text::{counted, shortened};
use fuzzpilot_campaign::afl::command::BINARY_ONLY_FLAGS;
use fuzzpilot_campaign::target::Target;
use humantime::format_duration;
use memchr::memmem;
use std::ffi::OsStr;
use std::path::Path;

/// afl-fuzz takes these exit codes for a sanitizer's report, in a build with that sanitizer.
const REPORT_CODES: [(i32, Detector); 2] = [(23, Detector::Lsan), (86, Detector::Msan)];
const PERSISTENT_MARK: &[u8] = b"##SIG_AFL_PERSISTENT##";
const MAX_QUOTED_CHARS: usize = 300;

/// How the last run of an input ended, when none of its runs failed.
#[derive(Clone)]
pub struct Miss {
    build: usize,
    exit_code: i32,
    pub has_read_input: bool,
    last_words: String,
}

impl Default for Miss {
    fn default() -> Self {
        Self {
            build: 0,
            exit_code: 0,
            has_read_input: true,
            last_words: String::new(),
        }
    }
}

impl Miss {
    pub fn of(replayer: &Replayer, build: usize, input: &[u8]) -> Self {
        Self {
            build,
            exit_code: match replayer.last_ending {
                Ending::Exited(code) => code,
                _ => 0,
            },
            // Reading an empty file leaves no trace.
            has_read_input: replayer.runner.has_read_input || input.is_empty(),
            last_words: replayer.last_words().to_owned(),
        }
    }

    /// Whether the run may have ended for a reason outside the input, such as a missing file.
    pub fn is_doubtful(&self) -> bool {
        self.exit_code != 0 || !self.has_read_input
    }

    /// Such as `exits with code 2 ("no such file")`.
    fn ending(&self) -> String {
        format!(
            "exits with code {}{}",
            self.exit_code,
            quotable(&self.last_words)
        )
    }
}

/// Fails if no input showed a bug only because a program could not run, which is not "no bug".
pub fn check_has_run(passed: &[(&Input, Miss)], builds: &Builds) -> Result<()> {
    let mut misses = passed.iter().filter(|(input, _)| input.bytes > 0);
    // A program that afl-fuzz got crashes from does read its input, whatever its exit code.
    let is_fuzzed = builds.targets[0].follows_campaign;
    let has_given_up = |miss: &Miss| !miss.has_read_input && (miss.exit_code != 0 || is_fuzzed);
    if let Some((_, miss)) = misses.clone().next()
        && misses.all(|(_, miss)| has_given_up(miss))
    {
        bail!("{}", unread(miss, builds));
    }
    if let Some(reason) = builds.unusable.first().filter(|_| !passed.is_empty()) {
        bail!("{reason}; restore that build, or name the program to use after `--`");
    }
    Ok(())
}

/// Sentences on the inputs that did not reproduce.
pub fn reasons(passed: &[(&Input, Miss)], builds: &Builds, context: &Context) -> Vec<String> {
    let target = &builds.targets[0];
    let program = exec::read_program(target).unwrap_or_default();
    let sanitizers = exec::sanitizers_in(&program);
    let mut reasons = Vec::new();
    let mut left: Vec<&(&Input, Miss)> = passed.iter().collect();
    let mut explain = |applies: &dyn Fn(&Input, &Miss) -> bool, why: &dyn Fn(&Miss) -> String| {
        let taken: Vec<_> = left.extract_if(.., |it| applies(it.0, &it.1)).collect();
        if let Some((_, miss)) = taken.first() {
            let files: usize = taken.iter().map(|(input, _)| input.paths.len()).sum();
            let inputs = counted(files as u64, "input", "inputs");
            reasons.push(format!("For {inputs}, {}.", why(miss)));
        }
    };
    explain(&|_, miss| !miss.has_read_input, &|miss| {
        unread(miss, builds)
    });
    for (code, sanitizer) in REPORT_CODES.iter().filter(|it| sanitizers.contains(&it.1)) {
        let tool = sanitizer.words();
        explain(&|_, miss| miss.exit_code == *code, &|_| {
            format!(
                "the target itself exits with code {code}, which afl-fuzz mistakes for a report of {tool}"
            )
        });
    }
    explain(&|input, _| is_saved_as_hang(&input.paths[0]), &|_| {
        let time = format_duration(builds.limits.time);
        format!(
            "the run was too slow for afl-fuzz but ends within {time}; a lower --timeout makes it a hang"
        )
    });
    let unexplained: Vec<&Input> = left.iter().map(|it| it.0).collect();
    if let Some((_, miss)) = left.iter().find(|it| it.1.exit_code != 0) {
        let ending = miss.ending();
        reasons.push(format!("On an input that it reads, the target {ending}."));
    }
    if !unexplained.is_empty() {
        let missing = builds.unusable.iter();
        reasons.extend(missing.map(|reason| format!("A build was left out: {reason}.")));
        reasons.extend(differences(&unexplained, target, &program, context));
    }
    reasons
}

fn unread(miss: &Miss, builds: &Builds) -> String {
    let target = &builds.targets[miss.build];
    let fix = match target.reads_stdin() && !target.follows_campaign {
        true => "add @@ if it takes a file's name".into(),
        false => what_it_needs(target),
    };
    let (program, ending) = (&target.path, miss.ending());
    format!("{program:?} {ending} without reading its input: {fix}")
}

fn what_it_needs(target: &Target) -> String {
    let check = "check its arguments, and the files and variables that it needs";
    match target.unsaved_variables.join(", ") {
        names if names.is_empty() => check.into(),
        names => format!("{check}; the campaign had {names} set"),
    }
}

/// Fails if the campaign's own program now fails on every input, before reading it. The fault is
/// then in its surroundings, and hides the bugs that the campaign found.
pub fn check_starts(replayer: &mut Replayer, context: &Context) -> Result<()> {
    let target = replayer.runner.target.clone();
    let harmless = exec::finishing_inputs(&target);
    if let Some(input) = harmless.first().filter(|_| target.follows_campaign)
        && let Outcome::Failed(fault) = replayer.run_once(input, true, &context.cancel)?
        && !replayer.runner.has_read_input
    {
        let (program, kind) = (&target.path, &fault.kind);
        let (words, fix) = (quotable(replayer.last_words()), what_it_needs(&target));
        bail!("{program:?} fails with {kind}{words} before it reads any input: {fix}");
    }
    Ok(())
}

fn quotable(last_words: &str) -> String {
    match shortened(last_words.trim(), MAX_QUOTED_CHARS) {
        words if words.is_empty() => words,
        words => format!(" ({words:?})"),
    }
}

/// The ways in which a replay differs from the run that failed.
fn differences(inputs: &[&Input], target: &Target, file: &[u8], context: &Context) -> Vec<String> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let built = modified(&target.path);
    let is_rebuilt = inputs.iter().any(|it| modified(&it.paths[0]) < built);
    let mut unset = target.unsaved_variables.clone();
    unset.retain(|name| !context.environment.contains_key(OsStr::new(name)));
    let secret = format!(
        "The campaign had {} set. That may be secret and was not saved, so set it again.",
        unset.join(", ")
    );
    let all = [
        (
            is_rebuilt,
            "The program is newer than the inputs, so it may no longer have their bugs.",
        ),
        (!unset.is_empty(), &secret),
        (
            memmem::find(file, PERSISTENT_MARK).is_some(),
            "The target is fuzzed in persistent mode, so a crash may need state that earlier inputs \
             left behind. Have the harness reset that state, or record those inputs with AFL_PERSISTENT_RECORD.",
        ),
        (
            !target.afl.flags_among(BINARY_ONLY_FLAGS).is_empty(),
            "The campaign ran the target in a binary-only mode, whose checks a native run lacks.",
        ),
    ];
    let found = all.into_iter().filter(|(applies, _)| *applies);
    let mut found: Vec<String> = found.map(|(_, sentence)| sentence.into()).collect();
    if found.is_empty() {
        found.push("Check that this is the build that crashed, with the same environment.".into());
    }
    found
}

/// A resume adds a date to the folder's name.
fn is_saved_as_hang(input: &Path) -> bool {
    (input.parent().and_then(Path::file_stem)).is_some_and(|folder| folder == "hangs")
}
