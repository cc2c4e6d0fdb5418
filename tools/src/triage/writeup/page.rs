//! One bug as Markdown, for a maintainer who has nothing but the page.

use super::markdown::{block, code, line, list, prose};
use super::{details, influence, input, stack};
use crate::exec::{Detector, sanitizer_name};
use crate::fault::{Access, Block, Fault};
use crate::triage::{Bug, Finder, Reliability};
use fuzzpilot_base::shell;
use fuzzpilot_base::text::{count, counted};
use std::path::Path;

const MAX_FRAMES: usize = 32;
const MAX_OTHER_STACKS: usize = 4;
const MAX_OTHER_FRAMES: usize = 12;
const MAX_EXCERPT_LINES: usize = 8;
const MAX_LINE_CHARS: usize = 300;

/// `input` is the content of `bug.input`.
pub fn page(bug: &Bug, program: &Path, input: &[u8]) -> String {
    let mut parts = vec![format!("# {}", prose(&bug.title))];
    parts.extend(summary(bug, program));
    parts.push("## To reproduce".into());
    parts.extend(reproduction(bug));
    parts.push("## Input".into());
    parts.extend(the_input(bug, input));
    parts.push("## Fault".into());
    parts.extend([fault(&bug.fault), arguments(bug)].concat());
    parts.extend(details::source(&bug.details));
    parts.push("## What the input controls".into());
    parts.extend(influence::paragraphs(bug.influence.as_ref(), input));
    parts.extend(["## How it was found".into(), origin(bug)]);
    // Last, so that it is easily cut from a page that is too long for a tracker.
    parts.extend(details::log(&bug.details));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

fn summary(bug: &Bug, program: &Path) -> Vec<String> {
    let mut facts = vec![
        format!("**Target:** {}", file_name(program)),
        format!("**Kind:** {}", code(&bug.fault.kind)),
    ];
    if !bug.other_kinds.is_empty() {
        let kinds: Vec<String> = bug.other_kinds.iter().map(|kind| code(kind)).collect();
        facts.push(format!("**With other inputs:** {}", kinds.join(", ")));
    }
    facts.push(format!("**Detector:** {}", bug.fault.detector.words()));
    let own_frame = bug.fault.own_frames().next();
    facts.extend(own_frame.map(|frame| format!("**Where:** {}", code(&stack::describe(frame)))));
    let (reliability, shown) = (bug.reliability.words(), bug.reproduced);
    let runs = counted(bug.runs, "run", "runs");
    facts.extend([
        format!("**Severity:** {}", bug.severity.words()),
        format!("**Rank:** {}", bug.rank.words()),
        format!(
            "**Reliability:** {reliability}; the original input showed it in {shown} of {runs}"
        ),
    ]);
    facts.extend(details::facts(&bug.details));
    let evidence: Vec<String> = bug.evidence.iter().map(|text| prose(text)).collect();
    vec![list(facts), evidence.join(" ")]
}

fn reproduction(bug: &Bug) -> Vec<String> {
    let mut advice =
        "On another machine, put in the paths of your own build and of the input below.".to_owned();
    if let Some(sanitizer) = sanitizer_flag(&bug.fault) {
        advice += &format!(" Build with `-g -fsanitize={sanitizer}`.");
    }
    match (bug.fault.detector, bug.fault.kind.as_str()) {
        (Detector::Limit, "hang") => advice += " It may never end.",
        (Detector::Limit, _) => advice += " It may take all your memory, so be ready to stop it.",
        _ => {}
    }
    if bug.reliability == Reliability::Flaky {
        advice += " It may take several runs.";
    }
    vec![block("sh", &bug.command), advice]
}

fn sanitizer_flag(fault: &Fault) -> Option<&'static str> {
    match fault.detector {
        // ASan only caught the trap of one of UBSan's checks.
        Detector::Asan if fault.kind == "ILL" => Some("address,undefined"),
        Detector::Libfuzzer => Some("fuzzer"),
        detector => sanitizer_name(detector),
    }
}

fn the_input(bug: &Bug, input: &[u8]) -> Vec<String> {
    let (size, original) = (bytes(input.len() as u64), file_name(bug.original.as_ref()));
    let history = if bug.is_minimised {
        let original_size = bytes(bug.original_bytes);
        format!("{size}, minimised from the file {original} ({original_size}).")
    } else {
        format!("{size}, not minimised: a copy of the file {original}.")
    };
    let file = shell::quote(bug.input.file_name().unwrap_or_default());
    [vec![history], input::paragraphs(input, &file)].concat()
}

fn fault(fault: &Fault) -> Vec<String> {
    let mut parts = Vec::new();
    if !fault.message.trim().is_empty() {
        parts.push(excerpt(&fault.message));
    }
    let access = fault.access.map(|access| match access {
        Access::Read => "read",
        Access::Write => "write",
        Access::Execute => "execute",
    });
    let facts = [
        access.map(|access| format!("**Access:** {access}")),
        (fault.size).map(|size| format!("**Size:** {}", bytes(size))),
        (fault.address).map(|address| format!("**Address:** `{address:#x}`")),
        (fault.block).map(|block| format!("**Heap block:** {}", place_in(block))),
    ];
    parts.push(list(facts.into_iter().flatten()));
    if fault.stack.is_empty() {
        parts.push("No stack trace could be taken.".into());
    } else {
        parts.push("Stack, from the innermost frame:".into());
        parts.push(block("text", &stack::text(&fault.stack, MAX_FRAMES)));
    }
    let others = (fault.other_stacks.iter()).filter(|other| !other.frames.is_empty());
    for other in others.take(MAX_OTHER_STACKS) {
        let frames = stack::text(&other.frames, MAX_OTHER_FRAMES);
        let heading = line(&other.heading, MAX_LINE_CHARS);
        parts.push(block("text", &format!("{heading}:\n{frames}")));
    }
    parts
}

fn arguments(bug: &Bug) -> Vec<String> {
    let heading = "The innermost frames in gdb, with their arguments:";
    // Without debug information it has only what the stack above has.
    let backtrace = bug.backtrace.as_ref().filter(|text| text.contains('='));
    backtrace.map_or_else(Vec::new, |text| vec![heading.into(), excerpt(text)])
}

fn excerpt(text: &str) -> String {
    let lines = text.lines().take(MAX_EXCERPT_LINES);
    let lines = lines.map(|text| line(text, MAX_LINE_CHARS) + "\n");
    block("text", &lines.collect::<String>())
}

fn place_in(Block { size, offset }: Block) -> String {
    let distance = offset.unsigned_abs();
    let place = match distance.checked_sub(size) {
        _ if offset < 0 => format!("{} before its start", bytes(distance)),
        None => format!("at offset {}", count(distance)),
        Some(0) => "just past its end".to_owned(),
        Some(gap) => format!("{} past its end", bytes(gap)),
    };
    format!("{}; the address is {place}", bytes(size))
}

fn origin(bug: &Bug) -> String {
    let finder = bug.found_by.as_ref().map(|Finder { recipe, operator }| {
        let (is_trial, operator) = (operator == "trial", code(operator));
        let maker = match recipe.as_deref().map(code) {
            Some(recipe) => format!("FuzzPilot's recipe {recipe}, with the operator {operator}"),
            None if is_trial => "one of FuzzPilot's trials".to_owned(),
            None => format!("the {operator} stage of AFL++"),
        };
        format!("The first was made by {maker}.")
    });
    let finder = finder.unwrap_or("What made the first is not recorded.".into());
    let inputs = counted(bug.inputs.len() as u64, "input shows", "inputs show");
    let id = code(&bug.id);
    let flaky = match bug.flaky_inputs.len() as u64 {
        0 => String::new(),
        some => format!(", {} of them not in every run", count(some)),
    };
    format!("{inputs} this bug{flaky}. {finder} FuzzPilot's id for the bug is {id}.")
}

fn file_name(path: &Path) -> String {
    code(&path.file_name().unwrap_or_default().to_string_lossy())
}

fn bytes(number: u64) -> String {
    counted(number, "byte", "bytes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_placed_as_the_sanitizer_places_it() {
        let places = [-1, 0, 7, 8, 10].map(|offset| place_in(Block { size: 8, offset }));
        assert_eq!(
            places.map(|text| text.replace("8 bytes; the address is ", "")),
            [
                "1 byte before its start",
                "at offset 0",
                "at offset 7",
                "just past its end",
                "2 bytes past its end"
            ]
        );
    }
}
