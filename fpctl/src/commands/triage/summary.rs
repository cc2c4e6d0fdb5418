//! The findings, for a terminal.

use fuzzpilot_base::shell;
use fuzzpilot_base::text::{clean, counted};
use fuzzpilot_campaign::target::Target;
use fuzzpilot_tools::build::{self, Profile};
use fuzzpilot_tools::exec::Detector;
use fuzzpilot_tools::triage::Findings;
use std::io::{self, Write};
use std::path::Path;

const MAX_NAMES: usize = 5;
const ADD_PLACEHOLDER: &str = "add @@ if it takes a file's name.";

pub fn print(findings: &Findings, out: &mut impl Write) -> io::Result<()> {
    if findings.inputs == 0 {
        return writeln!(out, "No bugs: there are no inputs to triage.");
    }
    let inputs = |count: usize| counted(count as u64, "input", "inputs");
    let bugs = counted(findings.bugs.len() as u64, "bug", "bugs");
    let (all, new) = (inputs(findings.inputs), findings.new_inputs);
    writeln!(out, "{bugs} from {all} ({new} new).")?;
    let here = std::env::current_dir().unwrap_or_default();
    let shown = |path: &Path| clean(&path.strip_prefix(&here).unwrap_or(path).to_string_lossy());
    for bug in &findings.bugs {
        let title = clean(&bug.headline());
        let reliability = bug.reliability.words();
        let size = counted(bug.input_bytes, "byte", "bytes");
        let size = match bug.is_minimised {
            true => format!("minimised to {size}"),
            false => format!("{size}, not minimised"),
        };
        writeln!(
            out,
            "\n{}  {title}\n  {}: {}; {reliability} ({} of {} runs); {}; {size}\n  {}",
            clean(&bug.id),
            bug.rank.words(),
            bug.severity.words(),
            bug.reproduced,
            bug.runs,
            inputs(bug.inputs.len()),
            shown(&bug.report),
        )?;
        if let Some(run) = &bug.details.in_program {
            writeln!(out, "  {}", run.result.words())?;
        }
    }
    let skipped = (findings.skipped.iter()).map(|file| format!("{}: {}", file.path, file.reason));
    list("Did not reproduce", &findings.not_reproduced, out)?;
    list("Skipped", &skipped.collect::<Vec<_>>(), out)?;
    if !findings.advice.is_empty() {
        let has_no_bug = findings.bugs.is_empty() && findings.pending_inputs == 0;
        writeln!(
            out,
            "{}",
            if has_no_bug {
                "\nNothing reproduced."
            } else {
                ""
            }
        )?;
    }
    for reason in &findings.advice {
        writeln!(out, "{}", clean(reason))?;
    }
    if let Some(advice) = advice(findings) {
        writeln!(out, "\n{advice}")?;
    }
    Ok(())
}

fn list(heading: &str, names: &[String], out: &mut impl Write) -> io::Result<()> {
    if !names.is_empty() {
        writeln!(out, "\n{heading}: {}", names.len())?;
    }
    for name in names.iter().take(MAX_NAMES) {
        writeln!(out, "  {}", clean(name))?;
    }
    if names.len() > MAX_NAMES {
        writeln!(out, "  and more; --json lists them all")?;
    }
    Ok(())
}

fn advice(findings: &Findings) -> Option<String> {
    let is_bare = (findings.bugs.iter()).any(|bug| bug.fault.detector == Detector::Signal);
    if findings.pending_inputs > 0 {
        let left = counted(findings.pending_inputs as u64, "input is", "inputs are");
        Some(format!("{left} left. Run the command again to go on."))
    } else if findings.target.reads_stdin() && findings.bugs.iter().any(|b| b.input_bytes == 0) {
        Some(format!(
            "The target fails even on empty standard input: {ADD_PLACEHOLDER}"
        ))
    } else {
        is_bare.then(|| {
            let command = with_asan(&findings.target).unwrap_or("./that-build @@".into());
            let folder = findings.review.folder.as_deref().unwrap_or(".".as_ref());
            let here = std::env::current_dir().unwrap_or_default();
            let within = folder.strip_prefix(here).ok().filter(|rest| *rest != Path::new(""));
            let folder = shell::quote(within.unwrap_or(folder));
            format!("A build with AddressSanitizer tells causes apart better: fpctl triage {folder} -- {command}")
        })
    }
}

/// The target's command with its twin from `fpctl build`.
fn with_asan(target: &Target) -> Option<String> {
    let twin = build::twin(&target.path, Profile::AsanUbsan).filter(|twin| *twin != target.path)?;
    let arguments = target.args.iter().map(shell::quote);
    let words: Vec<String> = [shell::quote(&twin)].into_iter().chain(arguments).collect();
    Some(clean(&words.join(" ")))
}
