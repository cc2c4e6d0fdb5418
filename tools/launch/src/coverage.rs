//! The union of the harnesses' coverage, and what each harness adds to it.

use crate::campaign::Campaign;
use crate::folder::text_of;
use crate::project::Project;
use crate::summary::{FileCoverage, Lines, Summary, Unreached};
use anyhow::Result;
use fuzzpilot_base::files;
use fuzzpilot_tools::cover::{ADVICE, LCOV, lcov};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const MAX_BLOCKERS: usize = 3;

#[derive(Default)]
struct File {
    /// For each line, how often it ran, and the harnesses that reach it.
    lines: BTreeMap<u32, (u64, BTreeSet<usize>)>,
    /// For each function's symbol, its line and how often it ran.
    functions: BTreeMap<String, (u32, u64)>,
}

/// The coverage of the library's files in the user's tree.
#[derive(Default)]
struct Union(BTreeMap<PathBuf, File>);

/// Measures each campaign that has begun, and writes `coverage.lcov`. `reasons` has each public
/// function, with why it may never run.
pub fn measure(
    campaigns: &[Campaign],
    reasons: Vec<Unreached>,
    project: &Project,
    summary: &mut Summary,
    out: &Path,
) -> Result<()> {
    let harnesses = campaigns
        .iter()
        .flat_map(|it| [&it.harness.unit].into_iter().chain(&it.harness.helpers));
    let harnesses = BTreeSet::from_iter(harnesses.map(|unit| project.original(&unit.source)));
    let is_library = |file: &Path| {
        file.starts_with(&project.tree)
            && !file.starts_with(&project.work)
            && !harnesses.contains(file)
    };
    let mut union = Union::default();
    for (number, campaign) in campaigns
        .iter()
        .enumerate()
        .filter(|(_, it)| it.has_begun())
    {
        let context = &campaign.site.context;
        context.progress("measuring coverage", number, campaigns.len());
        match campaign.cover() {
            Ok(folder) => {
                union.add(&fs::read(folder.join(LCOV))?, number, &is_library);
                summary.harnesses[number].blockers =
                    blockers(&text_of(&folder.join(ADVICE)), project);
            }
            Err(cause) => {
                context.cancel.check()?;
                summary.failures.push(campaign.warn_of(&cause));
            }
        }
    }
    union.summarise(reasons, summary);
    Ok(files::replace(&out.join(LCOV), union.to_lcov())?)
}

impl Union {
    fn add(&mut self, lcov: &[u8], harness: usize, is_wanted: &dyn Fn(&Path) -> bool) {
        for record in lcov::records(lcov)
            .flatten()
            .filter(|it| is_wanted(it.file.as_ref()))
        {
            let file = self.0.entry(record.file.into()).or_default();
            for function in record.functions {
                let (line, runs) = file.functions.entry(function.symbol).or_default();
                (*line, *runs) = (function.line, runs.saturating_add(function.runs));
            }
            for (line, more) in record.lines {
                let (runs, harnesses) = file.lines.entry(line).or_default();
                *runs = runs.saturating_add(more);
                harnesses.extend((more > 0).then_some(harness));
            }
        }
    }

    fn summarise(&self, mut reasons: Vec<Unreached>, summary: &mut Summary) {
        let reachers = || {
            self.0
                .values()
                .flat_map(|file| file.lines.values())
                .map(|line| &line.1)
        };
        for (number, harness) in summary.harnesses.iter_mut().enumerate() {
            let reached = || reachers().filter(|it| it.contains(&number));
            (harness.lines, harness.own_lines) = (
                reached().count(),
                reached().filter(|it| it.len() == 1).count(),
            );
        }
        let describe = |(path, file): (&PathBuf, &File)| FileCoverage {
            file: path.display().to_string(),
            lines: file.lines(),
        };
        summary.files = self.0.iter().map(describe).collect();
        summary.lines = Lines {
            covered: reachers().filter(|it| !it.is_empty()).count(),
            count: reachers().count(),
        };
        let functions = self.0.values().flat_map(|file| &file.functions);
        let never_run = BTreeSet::from_iter(
            functions
                .filter(|(_, it)| it.1 == 0)
                .map(|(symbol, _)| symbol),
        );
        reasons.retain(|it| never_run.contains(&it.symbol));
        summary.unreached = reasons;
    }

    fn to_lcov(&self) -> String {
        let mut text = String::new();
        for (path, file) in &self.0 {
            let (functions, lines) = (&file.functions, file.lines());
            text += &format!("SF:{}\n", path.display());
            text.extend(
                functions
                    .iter()
                    .map(|(name, (line, _))| format!("FN:{line},{name}\n")),
            );
            text.extend(
                functions
                    .iter()
                    .map(|(name, (_, runs))| format!("FNDA:{runs},{name}\n")),
            );
            let entered = functions.values().filter(|it| it.1 > 0).count();
            text += &format!("FNF:{}\nFNH:{entered}\n", functions.len());
            text.extend(
                file.lines
                    .iter()
                    .map(|(line, (runs, _))| format!("DA:{line},{runs}\n")),
            );
            text += &format!("LF:{}\nLH:{}\nend_of_record\n", lines.count, lines.covered);
        }
        text
    }
}

impl File {
    fn lines(&self) -> Lines {
        Lines {
            covered: self.lines.values().filter(|(runs, _)| *runs > 0).count(),
            count: self.lines.len(),
        }
    }
}

/// The branches that guard the most unreached code, from `fpctl cover`'s advice.
fn blockers(advice: &str, project: &Project) -> Vec<String> {
    let advice: Value = serde_json::from_str(advice).unwrap_or_default();
    let describe = |blocker: &Value| {
        let file = project.original(blocker["file"].as_str()?.as_ref());
        let (file, branch) = (
            file.strip_prefix(&project.tree).ok()?,
            &blocker["branches"][0],
        );
        Some(format!(
            "{}:{}: {}",
            file.display(),
            branch["line"].as_u64()?,
            branch["source"].as_str()?
        ))
    };
    let all = advice["blockers"].as_array().into_iter().flatten();
    all.filter_map(describe).take(MAX_BLOCKERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_union_adds_up_runs_and_leaves_out_other_files() {
        let record = |name: &str, runs: [u8; 2]| {
            format!(
                "SF:{name}\nFN:1,f\nFNDA:{0},f\nDA:1,{0}\nDA:2,{1}\nend_of_record\n",
                runs[0], runs[1]
            )
        };
        let (mut union, is_wanted) = (Union::default(), |path: &Path| path.ends_with("a.c"));
        union.add(
            (record("/a.c", [2, 0]) + &record("/harness.c", [1, 1])).as_bytes(),
            0,
            &is_wanted,
        );
        union.add(record("/a.c", [3, 0]).as_bytes(), 1, &is_wanted);
        let expected =
            "SF:/a.c\nFN:1,f\nFNDA:5,f\nFNF:1\nFNH:1\nDA:1,5\nDA:2,0\nLF:2\nLH:1\nend_of_record\n";
        assert_eq!(union.to_lcov(), expected);
    }
}
