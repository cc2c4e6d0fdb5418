//! An index of a run's lcov file, which is too large to read for each page.

use super::{Views, in_words};
use crate::cache::version_of;
use crate::catalog::{Kind, Run};
use crate::confined;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::blockers;
use fuzzpilot_tools::cover::LCOV;
use fuzzpilot_tools::cover::lcov::{self, Record};
use std::io::{BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 1 << 30;
const BUFFER_BYTES: usize = 64 << 10;

/// The source files of one measurement.
pub struct Coverage {
    pub files: Vec<File>,
    /// The folder that holds them all.
    pub root: PathBuf,
    pub measured_ts: i64,
}

/// How much of one source file ran.
pub struct File {
    pub path: String,
    offset: u64,
    /// Those that ran, and all.
    pub lines: [usize; 2],
    pub functions: Vec<lcov::Function>,
    /// The lines that ran, in order.
    reached: Vec<u32>,
}

pub fn lcov_of(run: &Run) -> PathBuf {
    match run.kind {
        Kind::Launch => run.folder.join(LCOV),
        _ => run.folder.join(blockers::FOLDER_NAME).join(LCOV),
    }
}

impl Views {
    /// `None` if coverage has not been measured.
    pub fn coverage(&self, run: &Run) -> Arc<Result<Option<Coverage>, String>> {
        let path = lcov_of(run);
        let read = || {
            path.exists()
                .then(|| Coverage::read(run))
                .transpose()
                .map_err(in_words)
        };
        self.coverages
            .versioned(&run.id, version_of([&*path]), read)
    }
}

impl Coverage {
    fn read(run: &Run) -> Result<Self> {
        let file = open(run)?;
        let measured_ts = file.metadata()?.mtime();
        let records = lcov::records(BufReader::with_capacity(BUFFER_BYTES, file));
        let mut files = records
            .map(|it| it.map(File::of))
            .collect::<Result<Vec<_>, _>>()?;
        ensure!(
            !files.is_empty(),
            "{:?} is empty or damaged: measure coverage again",
            lcov_of(run)
        );
        files.sort_by(|one, other| one.path.cmp(&other.path));
        let holds_all = |folder: &&Path| {
            files
                .iter()
                .all(|it| Path::new(&it.path).starts_with(folder))
        };
        let root = Path::new(&files[0].path)
            .ancestors()
            .skip(1)
            .find(holds_all)
            .unwrap_or(Path::new(""))
            .to_owned();
        Ok(Self {
            files,
            root,
            measured_ts,
        })
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        let at = self.files.binary_search_by(|it| it.path.as_str().cmp(path));
        at.ok().map(|at| &self.files[at])
    }

    /// A file's path within [`Self::root`].
    pub fn name_of<'a>(&self, file: &'a File) -> &'a str {
        file.path[self.root.as_os_str().len()..].trim_start_matches('/')
    }

    /// Our file for one of another run, which may have been built in another place.
    pub fn counterpart(&self, file: &File, other: &Self) -> Option<&File> {
        let moved = || self.file(self.root.join(other.name_of(file)).to_str()?);
        self.file(&file.path).or_else(moved)
    }

    pub fn lines(&self) -> [usize; 2] {
        [0, 1].map(|at| self.files.iter().map(|it| it.lines[at]).sum())
    }
}

impl File {
    fn of(mut record: Record) -> Self {
        let mut reached = Vec::from_iter(record.lines.iter().filter(|it| it.1 > 0).map(|it| it.0));
        reached.sort_unstable();
        reached.shrink_to_fit();
        record.functions.shrink_to_fit();
        Self {
            path: record.file,
            offset: record.offset,
            lines: [reached.len(), record.lines.len()],
            functions: record.functions,
            reached,
        }
    }

    pub fn has_run(&self, line: u32) -> bool {
        self.reached.binary_search(&line).is_ok()
    }

    /// How many lines ran here and not in `other`.
    pub fn count_beyond(&self, other: Option<&Self>) -> u32 {
        let is_beyond = |line: &&u32| !other.is_some_and(|it| it.has_run(**line));
        let is_same = other.is_some_and(|it| it.reached == self.reached);
        if is_same {
            0
        } else {
            self.reached.iter().filter(is_beyond).count() as u32
        }
    }

    /// Reads how often each of its lines ran.
    pub fn record(&self, run: &Run) -> Result<Record> {
        let mut file = open(run)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let record = lcov::records(BufReader::new(file)).next().transpose()?;
        record
            .filter(|it| it.file == self.path)
            .context("the coverage has just been replaced: load the page again")
    }
}

fn open(run: &Run) -> Result<std::fs::File> {
    let path = lcov_of(run);
    confined::open(&run.folder, &path)
        .filter(|it| it.metadata().is_ok_and(|it| it.len() <= MAX_FILE_BYTES))
        .with_context(|| {
            format!("{path:?} cannot be read, is over 1 GiB, or leads out of its folder")
        })
}

/// A function's name for its symbol, which for a static one follows its file's name.
pub fn function_name(symbol: &str) -> String {
    let symbol = symbol.rsplit([':', ';']).next().unwrap_or(symbol);
    let mangled = symbol
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
    mangled.flatten().unwrap_or(symbol.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::btree_set;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::collections::BTreeSet;

    proptest! {
        #![proptest_config(Config { cases: 30, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn the_index_knows_the_lines_that_only_one_run_reached(
            one in btree_set(1..300u32, 0..60), other in btree_set(1..200u32, 0..60)
        ) {
            let file = |ran: &BTreeSet<u32>| {
                let lines = String::from_iter((1..300).map(|it| format!("DA:{it},{}\r\n", u8::from(ran.contains(&it)))));
                let text = format!("SF:a.c\r\n{lines}end_of_record\r\nSF:torn.c\nDA:1");
                let mut records = Vec::from_iter(lcov::records(text.as_bytes()));
                assert_eq!(records.len(), 1);
                File::of(records.remove(0).unwrap())
            };
            prop_assert_eq!(file(&one).count_beyond(Some(&file(&other))) as usize, one.difference(&other).count());
            prop_assert_eq!(BTreeSet::from_iter((0..400).filter({ let it = file(&one); move |&line| it.has_run(line) })), one);
        }
    }

    #[test]
    fn symbols_become_names() {
        assert_eq!(
            ["a.c:parse", "_ZN4json5parseEi"].map(function_name),
            ["parse", "json::parse(int)"]
        );
    }
}
