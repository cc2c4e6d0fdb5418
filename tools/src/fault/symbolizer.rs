//! Turns addresses into frames, with one llvm-symbolizer that sees each address once.

use super::frame::{Frame, mark_runtime_by_position};
use super::names;
use super::source::Sources;
use crate::{Context, settings};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::remove_prefixed;
use fuzzpilot_base::process::{self, Capture, Child};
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
    sources: Sources,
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
            sources: Sources::default(),
        })))
    }

    /// From lines such as `#1 0x55d0 (/bin/target+0x15d0) ~`.
    pub(crate) fn stack<'a>(&self, lines: impl IntoIterator<Item = &'a str>) -> Result<Vec<Frame>> {
        let (mut session, mut stack) = (self.0.lock(), Vec::new());
        for line in lines {
            let place = line.find('(').map_or("", |start| &line[start..]);
            if !session.known.contains_key(place) {
                let frames = match module_and_offset(place) {
                    // Our preloaded libraries are no part of the target's stack.
                    Some((module, offset)) if !module.starts_with("/proc/") => {
                        session.ask(module, offset)?
                    }
                    _ => Vec::new(),
                };
                session.known.insert(place.to_owned(), frames);
            }
            stack.extend_from_slice(&session.known[place]);
        }
        mark_runtime_by_position(&mut stack);
        Ok(stack)
    }

    pub(super) fn with_sources<T>(&self, work: impl FnOnce(&mut Sources) -> T) -> T {
        work(&mut self.0.lock().sources)
    }
}

/// From `(/bin/target+0x15d0) ~`. The path may hold any character.
fn module_and_offset(place: &str) -> Option<(&str, u64)> {
    let (module, rest) = place.strip_prefix('(')?.rsplit_once("+0x")?;
    let offset = u64::from_str_radix(rest.split_once(')')?.0, 16).ok()?;
    (offset > 0 && !module.starts_with('<')).then_some((module, offset))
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
                function: names::readable(&symbol.function_name),
                file: symbol.file_name,
                line: symbol.line,
                column: symbol.column,
                function_line: symbol.start_line,
                module: module.to_owned(),
                offset,
                ..Frame::default()
            };
            let is_intercepted = !frame.has_source() && intercepted.contains(&frame.function);
            frame.is_own = !(frame.is_of_runtime() || is_intercepted);
            if frame.is_own {
                frame.statement = self.sources.statement(&frame);
            }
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
