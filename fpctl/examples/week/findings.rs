//! Writes what triage and a measurement of coverage would have left in a large campaign.

use anyhow::Result;
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::target::Target;
use serde_json::{Value, json};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

const CRASHES: usize = 10_000;
const BUGS: usize = 500;
const FRAMES: usize = 20;
const SOURCE_FILES: usize = 5000;
const FUNCTIONS_PER_FILE: usize = 20;
const LINES_PER_FUNCTION: usize = 15;
const BLOCKERS: usize = 24;

pub fn write(out: &Path) -> Result<()> {
    let out = &out.canonicalize()?;
    write_coverage(out)?;
    let (folders, mut inputs) = (instances(out)?, vec![Vec::new(); BUGS]);
    for (number, folder) in (0..CRASHES).zip(folders.iter().cycle()) {
        let name = format!("crashes/id:{number:06},sig:06,src:000001,time:{number},op:havoc,rep:2");
        fs::write(folder.join(&name), format!("crash {number}\n").repeat(20))?;
        inputs[number % BUGS].push(folder.join(name));
    }
    let bugs = (inputs.iter().enumerate()).map(|(number, inputs)| bug(out, number, inputs));
    let findings = json!({
        "version": 1, "bugs": Vec::from_iter(bugs), "not_reproduced": [], "skipped": [], "inputs": CRASHES,
        "new_inputs": 0, "pending_inputs": 0, "target": Target::default(),
    });
    fs::create_dir(out.join("triage"))?;
    Ok(fs::write(
        out.join("triage/bugs.json"),
        findings.to_string(),
    )?)
}

fn source(out: &Path, number: usize) -> PathBuf {
    out.join(format!("sources/part{}/unit{number}.c", number / 100))
}

fn write_coverage(out: &Path) -> Result<()> {
    let mut lcov = String::new();
    for number in 0..SOURCE_FILES {
        let (file, mut code) = (source(out, number), String::new());
        writeln!(lcov, "SF:{}", file.display())?;
        for function in 0..FUNCTIONS_PER_FILE {
            let (name, first) = (
                format!("parse_{number}_{function}"),
                function * LINES_PER_FUNCTION + 1,
            );
            let runs = (number + function) % 3 * 1000;
            writeln!(lcov, "FN:{first},{name}\nFNDA:{runs},{name}")?;
            for line in first..first + LINES_PER_FUNCTION {
                writeln!(lcov, "DA:{line},{runs}")?;
                writeln!(code, "  if (next(reader) == {line}) return {name}(reader);")?;
            }
        }
        lcov += "end_of_record\n";
        fs::create_dir_all(file.with_file_name(""))?;
        fs::write(file, code)?;
    }
    let blocker = |number: usize| {
        json!({
            "function": format!("parse_{number}_0"), "file": source(out, number), "line": 1, "unreached_lines": 9,
            "lines_behind": 900 - number, "functions_behind": 0, "never_called": [],
            "branches": [{"line": 4, "verdict": "never-true"}],
        })
    };
    let advice = json!({"blockers": Vec::from_iter((0..BLOCKERS).map(blocker)), "notes": []});
    fs::create_dir(out.join("coverage"))?;
    fs::write(out.join("coverage/advice.json"), advice.to_string())?;
    Ok(fs::write(out.join("coverage/coverage.lcov"), lcov)?)
}

fn bug(out: &Path, number: usize, inputs: &[PathBuf]) -> Value {
    let frame = |depth: usize| {
        json!({
            "function": format!("parse_{number}_{depth}"), "file": source(out, number), "line": 3, "column": 1,
            "function_line": 1, "module": "parser", "offset": depth, "is_own": true,
        })
    };
    let excerpt = json!({"file": source(out, number), "line": 3, "first_line": 1, "lines": vec!["  next(reader);"; 9]});
    json!({
        "id": format!("{number:012x}"), "title": format!("heap-buffer-overflow in parse_{number}_0"),
        "rank": "report-candidate", "severity": "invalid-read", "evidence": [], "reliability": "reliable",
        "reproduced": 3, "runs": 3, "cause": {"family": "leak", "sites": []}, "kind": "heap-buffer-overflow",
        "detector": "asan", "message": "", "stack": Vec::from_iter((0..FRAMES).map(frame)), "other_stacks": [],
        "other_kinds": [], "input": inputs[0], "input_bytes": 200, "is_minimised": false, "original": inputs[0],
        "original_bytes": 200, "command": "./parser input", "report": "", "inputs": inputs, "source": [excerpt],
        "log": "    #0 0x55f1c2a4 in parse (parser+0x1f2a4)\n".repeat(100),
    })
}
