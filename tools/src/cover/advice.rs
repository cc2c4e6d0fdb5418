//! The advice: which functions guard the most unreached code, and which can never be called.

use super::build::Build;
use super::gates::Verdict;
use super::graph::Graph;
use super::machine::Machine;
use super::mapping::{Function, Mapping, Totals};
use super::runs::Runs;
use super::sources::Sources;
use super::tools::Tools;
use super::{callable, leads};
use anyhow::Result;
use fuzzpilot_base::text::shortened;
use fuzzpilot_campaign::blockers;
use fuzzpilot_engine::blob::Blob;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::Path;

pub const MAX_TEXT_CHARS: usize = 160;

/// The coverage that a corpus reaches and what holds it back, as `advice.json` has it.
#[derive(Default, Serialize)]
pub struct Advice {
    pub page: String,
    pub modules: Vec<String>,
    pub inputs: Runs,
    #[serde(flatten)]
    pub totals: Totals,
    pub blockers: Vec<Blocker>,
    /// `None` if that cannot be told; a note then says why.
    pub uncallable: Option<Vec<Entry>>,
    pub notes: Vec<String>,
}

/// A source function, and how many of its lines never ran.
#[derive(Serialize)]
pub struct Entry {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub unreached_lines: u64,
}

/// A function that ran, with the unreached code in it and in the functions that it leads to.
#[derive(Serialize)]
pub struct Blocker {
    #[serde(flatten)]
    pub entry: Entry,
    pub lines_behind: u64,
    pub functions_behind: u64,
    /// The names of the largest functions behind it.
    pub never_called: Vec<String>,
    pub branches: Vec<Branch>,
    pub words: Vec<Blob>,
    /// The smallest input that runs the line of the first branch, if one was found in time.
    pub nearest_input: Option<String>,
}

/// A line of a blocker that keeps code from running.
#[derive(Serialize)]
pub struct Branch {
    pub line: u32,
    pub verdict: Verdict,
    pub source: String,
    pub guarded_lines: u64,
}

impl Branch {
    /// The source line after a colon, or nothing if the source is not known.
    pub fn quotation(&self) -> String {
        match self.source.as_str() {
            "" => String::new(),
            source => format!(": {source}"),
        }
    }
}

impl Advice {
    pub(super) fn new(
        mapping: &Mapping,
        build: &Build,
        tools: &Tools,
        inputs: Runs,
    ) -> Result<Self> {
        let functions = &mapping.functions[..];
        let mut advice = Self {
            modules: (build.modules.iter().map(|path| path.display().to_string())).collect(),
            inputs,
            totals: mapping.totals,
            ..Self::default()
        };
        let mut graph = Graph {
            functions,
            names: tools.demangle(functions.iter().map(Function::symbol))?,
            leads: vec![Vec::new(); functions.len()],
        };
        let notes = &mut advice.notes;
        match Machine::read(build, &tools.context.cancel) {
            Ok(machine) => {
                graph.leads = leads::of(functions, &machine, build, tools)?;
                match callable::of(functions, &machine, build) {
                    Ok(is_callable) => advice.uncallable = Some(graph.uncallable(&is_callable)),
                    Err(cause) => {
                        notes.push(format!("what can never be called is unknown, as {cause}"))
                    }
                }
            }
            Err(cause) => notes.push(format!("calls are not followed, as {cause}")),
        }
        let mut files = BTreeSet::from_iter(functions.iter().map(|function| &function.file));
        let mut missing = files.iter().filter(|file| !Path::new(file).is_file());
        if let Some(file) = missing.next() {
            let count = missing.count() + 1;
            notes.push(format!(
                "missing source files have no page ({count}, such as {file}): keep them where they were compiled"
            ));
        }
        let sources = Sources::of(&build.modules);
        let macros = functions.iter().flat_map(|function| &function.macros);
        files.extend(macros.flat_map(|used| &used.in_macro).map(|(file, _)| file));
        let mut edited = files.iter().filter(|file| sources.is_edited(file));
        if let Some(file) = edited.next() {
            let count = edited.count() + 1;
            notes.push(format!(
                "source files newer than the program are not quoted, and their pages may be wrong ({count}, such as {file}): build again"
            ));
        }
        advice.blockers = graph.blockers(sources);
        Ok(advice)
    }

    /// The blockers for the planner. Paths lose their folders, as this may go to a model.
    pub(super) fn for_planner(&self, target: &Path) -> blockers::Blockers {
        let base = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let short = |name: &String| shortened(name, MAX_TEXT_CHARS);
        let describe = |blocker: &Blocker| {
            let file = base(blocker.entry.file.as_ref());
            let quote = |branch: &Branch| {
                let (line, verdict) = (branch.line, branch.verdict.words());
                format!("{file}:{line} {verdict}{}", branch.quotation())
            };
            blockers::Blocker {
                function: short(&blocker.entry.function),
                unreached_lines: blocker.entry.unreached_lines + blocker.lines_behind,
                never_called: blocker.never_called.iter().map(short).collect(),
                branches: blocker.branches.iter().map(quote).collect(),
                words: blocker.words.clone(),
            }
        };
        blockers::Blockers {
            version: blockers::VERSION,
            target: base(target),
            blockers: self.blockers.iter().map(describe).collect(),
        }
    }
}
