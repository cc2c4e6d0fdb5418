//! Turns addresses into frames, with one llvm-symbolizer that sees each address once.

use super::frame::{Frame, mark_runtime_by_position};
use crate::exec::FRAME_MARK;
use crate::{Context, settings};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::remove_prefixed;
use fuzzpilot_base::process::{self, Capture, Child};
use libcasr::asan::AsanStacktrace;
use libcasr::stacktrace::ParseStacktrace;
use memchr::memmem;
use parking_lot::Mutex;
use serde::Deserialize;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};

const INTERCEPTOR: &str = "__interceptor_";

/// One llvm-symbolizer process and a cache of its answers, shared by all workers.
pub struct Symbolizer(Mutex<Session>);

struct Session {
    _child: Child,
    questions: PipeWriter,
    answers: BufReader<PipeReader>,
    /// By `(module+offset)`. An address in inlined code has several frames.
    known: HashMap<String, Vec<Frame>>,
    /// For each module, the functions that a sanitizer in it has replaced.
    intercepted: HashMap<String, HashSet<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Answer {
    symbol: Vec<Symbol>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Symbol {
    function_name: String,
    file_name: String,
    line: u32,
    column: u32,
    start_line: u32,
}

impl Symbolizer {
    pub fn start(context: &Context) -> Result<Self> {
        let mut environment = settings::child_environment(context)?;
        // With the first, it would ask servers for debug information.
        let unwanted = ["DEBUGINFOD_URLS", "LLVM_SYMBOLIZER_OPTS"];
        remove_prefixed(&mut environment, &unwanted);
        let ((stdin, questions), (answers, stdout)) = (io::pipe()?, io::pipe()?);
        let mut command = process::command("llvm-symbolizer", &environment);
        command.arg("--output-style=JSON");
        command.stdin(stdin).stdout(stdout);
        let child = Child::spawn_quickly(&mut command, Capture::Nothing)
            .context("cannot run llvm-symbolizer, which is in the package llvm")?;
        Ok(Self(Mutex::new(Session {
            _child: child,
            questions,
            answers: BufReader::new(answers),
            known: HashMap::new(),
            intercepted: HashMap::new(),
        })))
    }

    /// From lines such as `#1 0x55d0 (/bin/target+0x15d0) ~`.
    pub(super) fn stack<'a>(&self, lines: impl IntoIterator<Item = &'a str>) -> Result<Vec<Frame>> {
        let (mut session, mut stack) = (self.0.lock(), Vec::new());
        for line in lines {
            let place = line.find('(').map_or("", |start| &line[start..]);
            if !session.known.contains_key(place) {
                let entry =
                    AsanStacktrace::parse_stacktrace_entry(line.trim_end_matches(FRAME_MARK));
                let frames = match entry {
                    Ok(entry) if entry.offset > 0 => session.ask(&entry.module, entry.offset)?,
                    _ => Vec::new(),
                };
                session.known.insert(place.to_owned(), frames);
            }
            stack.extend_from_slice(&session.known[place]);
        }
        mark_runtime_by_position(&mut stack);
        Ok(stack)
    }
}

impl Session {
    fn ask(&mut self, module: &str, offset: u64) -> Result<Vec<Frame>> {
        let quote = if module.contains('"') { '\'' } else { '"' };
        let mut line = Vec::new();
        // A broken pipe is reported below. Returned here, it would pass for our stdout closing.
        let _ = writeln!(self.questions, "{quote}{module}{quote} {offset:#x}");
        self.answers.read_until(b'\n', &mut line)?;
        ensure!(
            !line.is_empty(),
            "llvm-symbolizer ended while it read {module:?}; version 13 or later is needed"
        );
        let mut answer: Answer = serde_json::from_slice(&line).unwrap_or_default();
        if answer.symbol.is_empty() {
            answer.symbol.push(Symbol::default());
        }
        let intercepted = (self.intercepted.entry(module.to_owned()))
            .or_insert_with(|| intercepted_functions(module));
        let describe = |symbol: Symbol| {
            let mut frame = Frame {
                function: without_clone_suffix(&symbol.function_name).to_owned(),
                file: symbol.file_name,
                line: symbol.line,
                column: symbol.column,
                function_line: symbol.start_line,
                module: module.to_owned(),
                offset,
                is_own: false,
            };
            frame.is_own = !(frame.is_of_runtime() || intercepted.contains(&frame.function));
            frame
        };
        Ok(answer.symbol.into_iter().map(describe).collect())
    }
}

/// clang links its sanitizers into the program, where `strtol` then looks like the target's.
fn intercepted_functions(module: &str) -> HashSet<String> {
    let file = fs::read(module).unwrap_or_default();
    let name = |at: usize| {
        let rest = &file[at + INTERCEPTOR.len()..];
        String::from_utf8(rest[..memchr::memchr(0, rest)?].to_vec()).ok()
    };
    let names = memmem::find_iter(&file, INTERCEPTOR).filter_map(name);
    names.filter(|name| !name.is_empty()).collect()
}

/// Optimisers name their copies of `parse` like `parse.constprop.0` or `parse() (.cold)`.
fn without_clone_suffix(function: &str) -> &str {
    let end = match function.contains(['(', ':', '<', '/']) {
        true => function.find(" (.").or(function.find(" [clone ")),
        false => function.find('.'),
    };
    &function[..end.unwrap_or(function.len())]
}
