//! What each function of the library can reach, read from the relocations of its objects.
//!
//! Every function and table has a section of its own, so calls through tables are followed too.

use crate::names;
use anyhow::{Context as _, Result};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs;
use std::path::PathBuf;

/// An input could steer any path to these, so they count at any depth.
const RUNNING: &str = "system popen execl execle execlp execv execve execvp execvpe fexecve \
    posix_spawn posix_spawnp";
/// A large library has some path to these from everywhere, so they count only nearby.
const CHANGING: &str = "unlink unlinkat remove rename renameat mkdir rmdir symlink link chmod \
    chown truncate mkstemp mkstemp64 creat fork kill socket connect bind dlopen";
const OPENING: &str = "fopen fopen64 open open64 openat opendir freopen gzopen";
const COPYING: &str = "__asan_memcpy __asan_memmove realloc strcpy strncpy strcat sprintf";
const NEARBY_CALLS: u32 = 2;

#[derive(Default)]
struct Node {
    code_bytes: u64,
    targets: BTreeSet<usize>,
    imports: Vec<String>,
}

/// The sections of a library, and the references between them.
#[derive(Default)]
pub struct CallGraph {
    nodes: Vec<Node>,
    exported: HashMap<String, usize>,
}

/// The code that one function can reach.
#[derive(Clone, Default)]
pub struct Reach {
    /// The sections, each with its size. Code that copies memory counts double, for its risk.
    pub weights: Vec<(usize, u64)>,
    /// It runs programs, or changes files.
    pub is_harmful: bool,
    pub opens_files: bool,
}

impl Reach {
    pub fn weight(&self) -> u64 {
        self.weights.iter().map(|&(_, weight)| weight).sum()
    }
}

/// Whether a function of the C library runs programs or changes files.
pub fn is_harmful_import(name: &str) -> bool {
    names::is_in(name, RUNNING) || names::is_in(name, CHANGING)
}

impl CallGraph {
    pub fn read(objects: &[PathBuf]) -> Result<Self> {
        let mut graph = Self::default();
        for path in objects {
            let added = graph.add(&fs::read(path)?);
            added.with_context(|| format!("cannot read {path:?}"))?;
        }
        let lists = [RUNNING, CHANGING, OPENING, COPYING];
        for node in &mut graph.nodes {
            let within = node
                .imports
                .iter()
                .filter_map(|name| graph.exported.get(name));
            node.targets.extend(within);
            node.imports
                .retain(|name| lists.iter().any(|list| names::is_in(name, list)));
        }
        Ok(graph)
    }

    fn add(&mut self, bytes: &[u8]) -> Result<()> {
        let (file, first) = (object::File::parse(bytes)?, self.nodes.len());
        // Sections are numbered from 1.
        self.nodes
            .resize_with(first + file.sections().count() + 1, Node::default);
        for symbol in file.symbols().filter(|it| it.is_global()) {
            if let Some(section) = symbol.section_index() {
                self.exported
                    .entry(symbol.name()?.into())
                    .or_insert(first + section.0);
            }
        }
        for section in file.sections() {
            let node = &mut self.nodes[first + section.index().0];
            match section.kind() {
                SectionKind::Text => node.code_bytes = section.size(),
                SectionKind::Data | SectionKind::ReadOnlyData => {}
                _ => continue,
            }
            let symbols = section
                .relocations()
                .filter_map(|(_, it)| match it.target() {
                    RelocationTarget::Symbol(index) => Some(index.0),
                    _ => None,
                });
            for index in BTreeSet::from_iter(symbols) {
                let symbol = file.symbol_by_index(object::SymbolIndex(index))?;
                match symbol.section_index() {
                    Some(target) => _ = node.targets.insert(first + target.0),
                    None => node.imports.push(symbol.name()?.into()),
                }
            }
        }
        Ok(())
    }

    /// `None` if the library does not define the symbol.
    pub fn reach(&self, symbol: &str) -> Option<Reach> {
        let start = *self.exported.get(symbol)?;
        let (mut reach, mut is_seen) = (Reach::default(), vec![false; self.nodes.len()]);
        let mut pending = VecDeque::from([(start, 0)]);
        is_seen[start] = true;
        while let Some((at, depth)) = pending.pop_front() {
            let node = &self.nodes[at];
            let calls = |list: &str| node.imports.iter().any(|name| names::is_in(name, list));
            reach.is_harmful |= calls(RUNNING) || depth <= NEARBY_CALLS && calls(CHANGING);
            reach.opens_files |= depth <= NEARBY_CALLS && calls(OPENING);
            if node.code_bytes > 0 {
                reach
                    .weights
                    .push((at, node.code_bytes << u8::from(calls(COPYING))));
            }
            for &target in &node.targets {
                if !std::mem::replace(&mut is_seen[target], true) {
                    pending.push_back((target, depth + 1));
                }
            }
        }
        Some(reach)
    }
}
