//! Reads llvm-cov's exports: each function of the source, with its regions, branches and lines.

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// The kinds of region in the export.
const CODE: u64 = 0;
const EXPANSION: u64 = 1;

/// A line and a column, both from 1.
pub type Position = (u32, u32);

/// A stretch of a source file, up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

/// A stretch of the body of a function, or of a macro that it uses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Passage {
    /// In the function's own text: the passage itself, or the name of the outermost macro.
    pub site: Span,
    /// The macro's file, and the place in it.
    pub in_macro: Option<(String, Span)>,
}

/// All instances of one definition, as of a template or of a header's static function.
pub struct Function {
    /// As in the profile, where `file.c:` precedes the name of a static function.
    pub names: Vec<String>,
    pub file: String,
    pub span: Span,
    pub has_run: bool,
    pub unreached_lines: Vec<u32>,
    /// Whether each region of its own text has run.
    pub regions: BTreeMap<Span, bool>,
    /// Whether each condition has been true, and whether false.
    pub branches: BTreeMap<Passage, (bool, bool)>,
    pub macros: Vec<Passage>,
}

/// How many lines, functions or branches were covered, out of how many.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Share {
    pub covered: u64,
    pub count: u64,
}

/// The coverage of a whole build.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Totals {
    pub lines: Share,
    pub functions: Share,
    pub branches: Share,
}

/// The source functions of a build, with what ran of each.
pub struct Mapping {
    pub functions: Vec<Function>,
    pub totals: Totals,
}

#[derive(Deserialize)]
struct Export {
    data: [Data; 1],
}

#[derive(Deserialize)]
struct Data {
    functions: Vec<Instance>,
    totals: Totals,
}

#[derive(Deserialize)]
struct Instance {
    name: String,
    count: u64,
    filenames: Vec<String>,
    /// A span, the count, its file, the file that it expands to, and its kind.
    regions: Vec<[u64; 8]>,
    /// A span, the counts of true and of false, its file, and two more.
    branches: Vec<[u64; 9]>,
}

impl Mapping {
    pub fn read(json: &Path, lcov: &Path) -> Result<Self> {
        let Export { data: [data] } = serde_json::from_reader(BufReader::new(File::open(json)?))
            .context("cannot read llvm-cov's export")?;
        let unreached = unreached_lines(lcov)?;
        let mut functions: BTreeMap<(String, Span), Function> = BTreeMap::new();
        for instance in data.functions {
            let Some(body) = instance.regions.first() else {
                continue;
            };
            let (file, span) = (instance.file(body[5]), span_of(body));
            let function = functions.entry((file.clone(), span)).or_insert_with(|| {
                let lines = unreached.get(&file).map_or(&[][..], Vec::as_slice);
                let lines = &lines[lines.partition_point(|&line| line < span.start.0)..];
                let lines = &lines[..lines.partition_point(|&line| line <= span.end.0)];
                Function {
                    names: Vec::new(),
                    file,
                    span,
                    has_run: false,
                    unreached_lines: lines.to_vec(),
                    regions: BTreeMap::new(),
                    branches: BTreeMap::new(),
                    macros: Vec::new(),
                }
            });
            function.add(instance);
        }
        Ok(Self {
            functions: functions.into_values().collect(),
            totals: data.totals,
        })
    }
}

impl Instance {
    fn file(&self, id: u64) -> String {
        (self.filenames.get(id as usize).cloned()).unwrap_or_default()
    }
}

impl Function {
    /// The linker's name for its first instance.
    pub fn symbol(&self) -> &str {
        symbol_of(&self.names[0])
    }

    fn add(&mut self, instance: Instance) {
        self.has_run |= instance.count > 0;
        let own = instance.regions[0][5];
        // Each use of a macro has a file number of its own.
        let uses: HashMap<u64, &[u64; 8]> = (instance.regions.iter())
            .filter(|region| region[7] == EXPANSION)
            .map(|region| (region[6], region))
            .collect();
        let passage = |span: Span, file: u64| {
            let outwards = std::iter::successors(uses.get(&file), |inner| uses.get(&inner[5]));
            let outermost = outwards.take(uses.len()).last();
            Passage {
                site: outermost.map_or(span, |region| span_of(region)),
                in_macro: outermost.map(|_| (instance.file(file), span)),
            }
        };
        let mut last_file = own;
        for region in &instance.regions {
            let (span, file) = (span_of(region), region[5]);
            if file == own && region[7] == CODE {
                *self.regions.entry(span).or_default() |= region[4] > 0;
            } else if file != last_file && self.names.is_empty() {
                // The first region of a macro is the whole of it.
                self.macros.push(passage(span, file));
            }
            last_file = file;
        }
        for branch in &instance.branches {
            let place = passage(span_of(branch), branch[6]);
            let seen = self.branches.entry(place).or_default();
            *seen = (seen.0 || branch[4] > 0, seen.1 || branch[5] > 0);
        }
        self.names.push(instance.name);
    }
}

/// A profile name without the file before a static function: `file:`, or `file;` from LLVM 18 on.
pub fn symbol_of(name: &str) -> &str {
    name.rsplit([':', ';']).next().unwrap_or(name)
}

fn span_of<const N: usize>(row: &[u64; N]) -> Span {
    Span {
        start: (row[0] as u32, row[1] as u32),
        end: (row[2] as u32, row[3] as u32),
    }
}

/// Each file's unreached lines, in order. They come from llvm-cov, so advice and pages agree.
fn unreached_lines(lcov: &Path) -> Result<HashMap<String, Vec<u32>>> {
    let (mut files, mut name, mut lines) = (HashMap::new(), String::new(), Vec::new());
    for row in BufReader::new(File::open(lcov)?).split(b'\n') {
        let row = row?;
        let row = String::from_utf8_lossy(&row);
        if let Some(file) = row.strip_prefix("SF:") {
            name = file.to_owned();
        } else if let Some(line) = row.strip_prefix("DA:").and_then(|s| s.strip_suffix(",0")) {
            lines.extend(line.parse::<u32>());
        } else if row == "end_of_record" {
            files.insert(std::mem::take(&mut name), std::mem::take(&mut lines));
        }
    }
    Ok(files)
}
