//! A sanitizer's whole report on a bug, with symbols.

use crate::Context;
use crate::exec::{Detector, FRAME_MARK};
use crate::fault::{Outcome, Replayer, Symbolizer};
use crate::triage::builds::{Builds, Replayers};
use crate::triage::{Bug, inputs};
use anyhow::Result;

/// A flaky bug may need several.
const MAX_RUNS: u32 = 10;

/// Replays keep only what they need of a log, so each bug's input runs once more.
pub fn add_missing(bugs: &mut [Bug], builds: &Builds, context: &Context) -> Result<()> {
    let lacks_log = |bug: &&mut Bug| {
        let has_none = [Detector::Signal, Detector::Limit, Detector::ExitCode];
        bug.details.log.is_none() && !has_none.contains(&bug.fault.detector)
    };
    let bugs: Vec<&mut Bug> = bugs.iter_mut().filter(lacks_log).collect();
    if bugs.is_empty() || context.is_cancelled() {
        return Ok(());
    }
    let symbolizer = Symbolizer::start(context)?;
    let mut replayers = Replayers::new(builds, &symbolizer, context);
    for bug in bugs {
        let build =
            (builds.targets.iter()).position(|build| Some(&build.path) == bug.program.as_ref());
        bug.details.log = (raw_log(bug, replayers.of(build.unwrap_or(0))?, context)?)
            .map(|log| with_symbols(&log, &symbolizer))
            .transpose()?;
    }
    Ok(())
}

fn raw_log(bug: &Bug, replayer: &mut Replayer, context: &Context) -> Result<Option<String>> {
    let input = inputs::read(&bug.input)?;
    for _ in 0..MAX_RUNS {
        let fault = match replayer.run_once(&input, true, &context.cancel)? {
            Outcome::Failed(fault) => fault,
            Outcome::Passed(_) => continue,
            Outcome::Interrupted => break,
        };
        if fault.into_all().any(|fault| fault.kind == bug.fault.kind) {
            let (log, stderr) = (&replayer.runner.log, &replayer.runner.stderr);
            // libFuzzer's headers and, beside gcc's ASan, UBSan's warnings are not in the log.
            let is_split =
                bug.fault.detector == Detector::Libfuzzer || stderr.lines().any(is_frame);
            return Ok(Some(if is_split {
                format!("{stderr}\n{log}")
            } else {
                log.clone()
            }));
        }
    }
    Ok(None)
}

fn is_frame(line: &str) -> bool {
    line.starts_with("    #") && line.ends_with(FRAME_MARK)
}

/// An address in inlined code gives several frames, so they are numbered anew.
fn with_symbols(log: &str, symbolizer: &Symbolizer) -> Result<String> {
    let (mut text, mut number) = (String::new(), 0);
    // These lines come from our probe, and not from the sanitizer.
    let is_ours = |line: &str| line.starts_with("@thrown ") || line.starts_with("@from ");
    for line in log.trim_matches('\n').lines().filter(|line| !is_ours(line)) {
        if !is_frame(line) {
            (text, number) = (text + line + "\n", 0);
            continue;
        }
        let address = line.split_whitespace().nth(1).unwrap_or_default();
        let frames = symbolizer.stack([line])?;
        let unknown = frames.is_empty().then(|| "??".to_owned());
        for frame in frames.iter().map(ToString::to_string).chain(unknown) {
            text += &format!("    #{number} {address} in {frame}\n");
            number += 1;
        }
    }
    Ok(text)
}
