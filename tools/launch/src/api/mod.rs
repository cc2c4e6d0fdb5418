//! A library's public interface: its functions, what each can reach, and how the project uses them.

mod call_graph;
mod declarations;
mod types;
mod usage;

pub use call_graph::{Reach, is_harmful_import};
pub use types::{Form, Function, Parameter, Preset, Record, Shape, Standard, Type, declare};

use crate::names;
use crate::project::{Compiler, Headers};
use anyhow::{Context as _, Result};
use call_graph::CallGraph;
use fuzzpilot_harvest::Tree;
use fuzzpilot_tools::build::Profile;
use std::collections::{BTreeMap, BTreeSet};
use usage::Usage;

/// These show harm where the call graph cannot, as in a function that lives in a header.
const HARMFUL_WORDS: &str = "spawn popen unlink mkdir fork connect listen sleep exit abort";
pub const HARMFUL: &str = "it runs programs or changes files";

/// All that is known of a library's public functions.
pub struct Api {
    pub headers: Headers,
    pub functions: Vec<Function>,
    /// That of each function. It is empty for one that lives in a header.
    pub reaches: Vec<Reach>,
    pub records: BTreeMap<String, Record>,
    pub constants: BTreeSet<String>,
    pub macros: BTreeSet<String>,
    pub usage: Usage,
    pub is_cxx: bool,
}

impl Api {
    pub fn read(headers: Headers, compiler: &Compiler, tree: &Tree) -> Result<Self> {
        let graph = CallGraph::read(&compiler.archive(Profile::Asan)?.objects)?;
        let site = compiler.site;
        site.context.progress("reading the headers", 0, 1);
        let mut clang = site
            .sandbox
            .command("clang", &site.folder.made("build/search")?);
        let resources = site.sandbox.printed(clang.arg("-print-resource-dir"));
        let found = declarations::read(&headers, resources.context("cannot run clang")?.trim())?;
        let usage = Usage::read(tree, &found);
        let (mut functions, mut reaches) = (Vec::new(), Vec::new());
        for mut function in found.functions {
            let symbol = function.symbol.as_ref();
            // A header may declare what this build has left out.
            let Some(reach) = symbol.map_or(Some(Reach::default()), |it| graph.reach(it)) else {
                continue;
            };
            if reach.is_harmful || names::has_word(function.short_name(), HARMFUL_WORDS) {
                function.objection = Some(HARMFUL);
            }
            functions.push(function);
            reaches.push(reach);
        }
        Ok(Self {
            headers,
            functions,
            reaches,
            records: found.records,
            constants: found.constants,
            macros: found.macros,
            usage,
            is_cxx: found.is_cxx,
        })
    }

    /// The functions that a name or a whole signature means. Overloads share a name.
    pub fn named(&self, signature: &str) -> Vec<usize> {
        let before = signature.split('(').next().unwrap_or_default().trim();
        let name = before.rsplit([' ', '*', '&']).next().unwrap_or_default();
        let is_it = |at: &usize| {
            let full = &self.functions[*at].name;
            full == name || full.ends_with(&format!("::{name}"))
        };
        (0..self.functions.len()).filter(is_it).collect()
    }
}
