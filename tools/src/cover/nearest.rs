//! Finds, for each of the largest blockers, the smallest input that runs its line.

use super::advice::Blocker;
use super::tools::Tools;
use super::{lcov, runs};
use anyhow::Result;
use fuzzpilot_campaign::target::Target;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Within the results. It holds a copy of each input, named by its blocker's place from 1.
pub const FOLDER_NAME: &str = "nearest";
const MAX_BLOCKERS: usize = 10;
/// The search may take this long, or as long as the measurement did.
const MIN_TIME: Duration = Duration::from_secs(5);

/// One search. Measuring a single input takes as long as a whole corpus, so it measures sets of them.
pub struct Search<'a> {
    pub target: &'a Target,
    pub tools: &'a Tools<'a>,
    pub jobs: usize,
    pub blockers: &'a mut [Blocker],
}

impl Search<'_> {
    /// `began` is when the measurement did. Copies what it finds into `results`.
    pub fn run(mut self, mut inputs: Vec<PathBuf>, began: Instant, results: &Path) -> Result<()> {
        let deadline = Instant::now() + began.elapsed().max(MIN_TIME);
        inputs.sort_by_cached_key(|it| it.metadata().map_or(u64::MAX, |file| file.len()));
        let count = self.blockers.len().min(MAX_BLOCKERS);
        // Each set comes with the blockers that it should reach, and whether it is known to.
        let mut pending = vec![(&inputs[..], Vec::from_iter(0..count), inputs.len() == 1)];
        while let Some((set, wanted, is_known)) =
            pending.pop().filter(|_| Instant::now() < deadline)
        {
            self.tools.context.cancel.check()?;
            match set {
                _ if wanted.is_empty() || set.is_empty() => {}
                [input] if is_known => self.keep(input, &wanted, results)?,
                _ => {
                    // Small inputs reach most blockers, so the first part is the smaller.
                    let (first, rest) = set.split_at(set.len().div_ceil(4));
                    let (reached, others) = self.partition(first, wanted)?;
                    pending.extend([(rest, others, false), (first, reached, true)]);
                    pending
                        .sort_by_key(|(_, wanted, _)| std::cmp::Reverse(wanted.first().copied()));
                }
            }
        }
        Ok(())
    }

    /// Those of the `wanted` blockers whose lines the inputs run, and the others.
    fn partition(
        &self,
        inputs: &[PathBuf],
        wanted: Vec<usize>,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let (scratch, quiet) = (tempfile::tempdir()?, self.tools.context.in_background());
        // This fails if every input of the set crashes.
        let Ok((_, raw)) = runs::run(self.target, inputs, self.jobs, scratch.path(), &quiet) else {
            return Ok((Vec::new(), wanted));
        };
        let [profile, lines] =
            ["merged.profdata", "lines.lcov"].map(|name| scratch.path().join(name));
        self.tools.merge(&raw, &profile)?;
        let files = wanted
            .iter()
            .map(|&at| self.blockers[at].entry.file.as_str());
        self.tools.export_lines(&profile, files, &lines)?;
        let records: Vec<lcov::Record> =
            lcov::records(BufReader::new(File::open(lines)?)).collect::<Result<_, _>>()?;
        Ok(wanted.into_iter().partition(|&at| {
            let Blocker {
                entry, branches, ..
            } = &self.blockers[at];
            let line = branches.first().map_or(entry.line, |branch| branch.line);
            let mut lines = records
                .iter()
                .filter(|it| it.file == entry.file)
                .flat_map(|it| &it.lines);
            lines.any(|&(number, runs)| number == line && runs > 0)
        }))
    }

    fn keep(&mut self, input: &Path, blockers: &[usize], results: &Path) -> Result<()> {
        fs::create_dir_all(results.join(FOLDER_NAME))?;
        for &at in blockers {
            // A running afl-fuzz may be rewriting the entry.
            if fs::copy(input, results.join(FOLDER_NAME).join((at + 1).to_string())).is_ok() {
                self.blockers[at].nearest_input = Some(input.display().to_string());
            }
        }
        Ok(())
    }
}
