//! Findings as SARIF 2.1.0, with every property that GitHub's code scanning requires.
//!
//! libcasr's writer has its own classes and one level, and refuses a crash with no source line.

use super::markdown::line;
use super::stack;
use crate::build::Originals;
use crate::fault::Frame;
use crate::triage::{Bug, Findings, Rank, Severity};
use fuzzpilot_analysis::source::read_source;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ROOT_ID: &str = "%SRCROOT%";
const ENCODED: &AsciiSet = &(NON_ALPHANUMERIC.remove(b'/').remove(b'.'))
    .remove(b'-')
    .remove(b'_');
const MAX_FRAMES: usize = 64;
const MAX_KIND_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 2000;
const HELP: &str = "The bug's page, bugs/ID/report.md beside this SARIF file, has an input, \
    the command that shows the bug, and its stack trace.";

pub fn sarif(findings: &Findings) -> Value {
    let sources = Sources::around(&findings.target.working_folder);
    let bugs = (findings.bugs.iter()).filter(|bug| bug.rank != Rank::Noise);
    // An upload closes each alert that it omits, so only a bug that is fixed may be missing.
    let baseline = findings.review.baseline.as_ref();
    let unconfirmed = baseline
        .into_iter()
        .flat_map(|baseline| &baseline.unconfirmed);
    let bugs = bugs.chain(unconfirmed.map(|entry| &entry.bug));
    let kinds: BTreeSet<String> = bugs.clone().map(rule_id).collect();
    let results = bugs.map(|bug| {
        let mut result = result(bug, &findings.target.path, &sources);
        if let Some(baseline) = baseline {
            let is_new = baseline.new.iter().any(|new| new.id == bug.id);
            result["baselineState"] = if is_new { "new" } else { "unchanged" }.into();
        }
        result
    });
    // Joining nothing adds the slash that a base must end in.
    let root = file_uri(&sources.root.join(""));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "FuzzPilot",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": kinds.iter().map(|kind| rule(kind)).collect::<Value>(),
            }},
            "invocations": [{"executionSuccessful": findings.pending_inputs == 0}],
            "columnKind": "utf16CodeUnits",
            "originalUriBaseIds": {ROOT_ID: {"uri": root}},
            "results": results.collect::<Value>(),
        }],
    })
}

fn rule_id(bug: &Bug) -> String {
    line(&bug.fault.kind, MAX_KIND_CHARS)
}

fn rule(kind: &str) -> Value {
    json!({
        "id": kind,
        "shortDescription": message(kind),
        "fullDescription": message(&format!("An input makes the program fail with {kind}.")),
        "help": message(HELP),
        "properties": {"tags": ["fuzzing"]},
    })
}

fn level(bug: &Bug) -> &'static str {
    match (bug.rank, bug.severity) {
        (Rank::Noise | Rank::HarnessBug, _) => "note",
        (Rank::ReportCandidate, _) | (_, Severity::MemoryCorruption) => "error",
        (Rank::Leak | Rank::TargetBug, _) => "warning",
    }
}

fn result(bug: &Bug, program: &Path, sources: &Sources) -> Value {
    let (severity, rank) = (bug.severity.words(), bug.rank.words());
    let (title, id, evidence) = (&bug.title, &bug.id, bug.evidence.join(" "));
    let text = format!("{title}. Severity: {severity}. Rank: {rank}. Id: {id}. {evidence}");
    let frames = stack::folded(&bug.fault.stack, MAX_FRAMES);
    let sourced = frames.iter().filter(|frame| has_own_source(frame));
    let steps = sourced.map(|frame| json!({"location": sources.location(frame)}));
    let steps: Vec<Value> = steps.rev().collect();
    let location = match bug.fault.stack.iter().find(|frame| has_own_source(frame)) {
        Some(frame) => sources.location(frame),
        // GitHub shows no result that lacks a file and a line.
        None => json!({"physicalLocation": sources.place(program, 1, 0)}),
    };
    let mut result = json!({
        "ruleId": rule_id(bug),
        "level": level(bug),
        "message": message(&text),
        "locations": [location],
        // GitHub reads no other key.
        "partialFingerprints": {"primaryLocationLineHash": format!("{id}:1")},
        "stacks": stacks(bug, sources),
        "properties": {"id": id, "rank": bug.rank, "severity": bug.severity, "command": bug.command},
    });
    // GitHub shows these, and not `stacks`.
    if !steps.is_empty() {
        result["codeFlows"] = json!([{"threadFlows": [{"locations": steps}]}]);
    }
    result
}

fn stacks(bug: &Bug, sources: &Sources) -> Vec<Value> {
    let others = (bug.fault.other_stacks.iter()).map(|other| (&other.heading, &other.frames));
    let all = [(&bug.title, &bug.fault.stack)].into_iter().chain(others);
    let mut stacks = Vec::new();
    for (heading, frames) in all.filter(|(_, frames)| !frames.is_empty()) {
        let frames = stack::folded(frames, MAX_FRAMES).into_iter();
        let frames = frames.map(|frame| json!({"location": sources.location(frame)}));
        let stack = json!({"message": message(heading), "frames": frames.collect::<Value>()});
        // The schema forbids equal ones.
        if !stacks.contains(&stack) {
            stacks.push(stack);
        }
    }
    stacks
}

fn has_own_source(frame: &Frame) -> bool {
    frame.is_own && frame.has_source()
}

/// Even in plain text, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let mut escaped = String::new();
    for letter in line(text.trim_end(), MAX_MESSAGE_CHARS).chars() {
        match letter {
            '\\' | '[' | ']' => escaped.push('\\'),
            '{' | '}' => escaped.push(letter),
            _ => {}
        }
        escaped.push(letter);
    }
    json!({"text": escaped})
}

struct Sources {
    working_folder: PathBuf,
    /// The git checkout that holds the working folder, or else that folder.
    root: PathBuf,
    originals: RefCell<Originals>,
    texts: RefCell<HashMap<PathBuf, Option<Vec<u8>>>>,
}

impl Sources {
    fn around(working_folder: &Path) -> Self {
        let working_folder = resolved(working_folder);
        let checkout = (working_folder.ancestors()).find(|folder| folder.join(".git").exists());
        Self {
            root: checkout.unwrap_or(&working_folder).to_owned(),
            working_folder,
            originals: RefCell::default(),
            texts: RefCell::default(),
        }
    }

    fn location(&self, frame: &Frame) -> Value {
        let mut location = json!({"message": message(&stack::describe(frame))});
        // A runtime's paths are those of the machine that built it.
        if has_own_source(frame) {
            let line = match frame.line {
                0 => frame.function_line,
                line => line,
            };
            location["physicalLocation"] = self.place(frame.file.as_ref(), line, frame.column);
        }
        location
    }

    fn place(&self, file: &Path, line: u32, column: u32) -> Value {
        let file = resolved(&self.working_folder.join(file));
        let file = self.originals.borrow_mut().of(&file).to_owned();
        let artifact = match file.strip_prefix(&self.root) {
            Ok(inner) => json!({"uri": encoded(inner), "uriBaseId": ROOT_ID}),
            Err(_) => json!({"uri": file_uri(&file)}),
        };
        let column = u64::from(
            self.utf16_column(&file, line, column)
                .unwrap_or(column)
                .max(1),
        );
        let region = json!({
            "startLine": line, "startColumn": column, "endLine": line, "endColumn": column + 1,
        });
        json!({"artifactLocation": artifact, "region": region})
    }

    /// C compilers count bytes, which SARIF cannot, and rustc counts characters.
    fn utf16_column(&self, file: &Path, line: u32, column: u32) -> Option<u32> {
        let mut texts = self.texts.borrow_mut();
        let text = texts
            .entry(file.to_owned())
            .or_insert_with(|| read_source(file));
        let mut lines = text.as_ref()?.split(|&byte| byte == b'\n');
        let line = str::from_utf8(lines.nth(line.checked_sub(1)? as usize)?).ok()?;
        let before = column.checked_sub(1)? as usize;
        let end = match file.extension()? == "rs" {
            true => line.char_indices().nth(before)?.0,
            false => before,
        };
        Some(line.get(..end)?.encode_utf16().count() as u32 + 1)
    }
}

/// With no `..`, even if the file is gone.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = plain.pop(),
                _ => plain.push(part),
            }
        }
        plain
    })
}

fn file_uri(path: &Path) -> String {
    format!("file://{}", encoded(path))
}

fn encoded(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), ENCODED).to_string()
}
