//! A source file with the runs of each line. Only a campaign's own sources are ever shown.

use super::{frame, run_of};
use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::reply::{Asked, Reply, not_found, page_with};
use crate::views::coverage::{Coverage, File, function_name};
use crate::views::standing;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_analysis::source::read_source;
use fuzzpilot_base::environment::variable;
use fuzzpilot_base::files::is_hidden;
use fuzzpilot_base::text::shortened;
use fuzzpilot_campaign::built::tree_of;
use fuzzpilot_campaign::record::recorded_source;
use fuzzpilot_tools::cover::lcov::Record;
use serde::Serialize;
use serde_json::json;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const LINES_PER_PAGE: u32 = 1500;
const MAX_LINE_CHARS: usize = 500;

/// One line of a listing.
#[derive(Serialize)]
pub struct Line {
    number: u32,
    /// `None` for a line without code.
    runs: Option<u64>,
    text: String,
    /// It ran here, and not in the run that this one is compared with.
    is_unique: bool,
}

/// The canonical folders in which a run's sources may lie.
pub struct Trees(Vec<PathBuf>);

impl Trees {
    pub fn of(app: &App, run: &Run) -> Self {
        let mut trees = [app.request.sources.clone(), app.views.catalog.roots()].concat();
        // What a launch's campaign records comes from within the sandbox, so only the launch is asked.
        if let Some(launch) = Some(run)
            .filter(|it| it.kind == Kind::Launch)
            .or(run.launch())
        {
            trees.extend(
                app.views
                    .launch(launch)
                    .iter()
                    .map(|it| it.summary.project.clone().into()),
            );
        } else if !run.is_within_launch()
            && let Some((instance, target)) = standing::target(&run.folder)
        {
            // A campaign may be started from anywhere, even from a folder that holds all of a user's work.
            let home = variable(&app.jobs.context.environment, "HOME").unwrap_or_default();
            let is_project =
                |it: &PathBuf| it.components().count() > 2 && !Path::new(&home).starts_with(it);
            let beside = Some(target.path.with_file_name("")).filter(is_project);
            let recorded = Vec::from_iter(
                recorded_source(&instance)
                    .into_iter()
                    .chain(tree_of(&target.path)),
            );
            trees.extend(if recorded.is_empty() {
                Vec::from_iter(beside)
            } else {
                recorded
            });
        }
        let trees = trees.iter().flat_map(|it| it.canonicalize());
        Self(trees.filter(|it| it.parent().is_some()).collect())
    }

    pub fn read(&self, file: &File, coverage: &Coverage) -> Result<String> {
        let path = Path::new(&file.path)
            .canonicalize()
            .context("The source file is no longer where it was compiled.")?;
        let holds = |tree: &PathBuf| {
            path.strip_prefix(tree)
                .is_ok_and(|it| !it.ancestors().any(is_hidden))
        };
        ensure!(
            self.0.iter().any(holds),
            "The file lies outside this run's source tree. To see it, start the dashboard with --source FOLDER."
        );
        ensure!(
            path.metadata()?.mtime() <= coverage.measured_ts,
            "The file has changed since coverage was measured, so its lines may have moved. Build and measure again."
        );
        let bytes = read_source(&path).context("The file is too large, or is no source code.")?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

pub fn annotated(text: &str, record: &Record, range: RangeInclusive<u32>) -> Vec<Line> {
    let runs = HashMap::<_, _>::from_iter(
        record
            .lines
            .iter()
            .copied()
            .filter(|(line, _)| range.contains(line)),
    );
    let lines = text.lines().skip(*range.start() as usize - 1).zip(range);
    let line = |(text, number)| Line {
        number,
        runs: runs.get(&number).copied(),
        text: shortened(text, MAX_LINE_CHARS),
        is_unique: false,
    };
    lines.map(line).collect()
}

pub fn page(app: &App, asked: &Asked) -> Result<Reply> {
    let run = run_of(app, asked.get("run"))?;
    let coverage = app.views.coverage(&run);
    let found = coverage
        .iter()
        .flatten()
        .find_map(|it| Some((it, it.file(asked.get("file"))?)));
    let (coverage, file) =
        found.ok_or_else(|| not_found("This run's coverage has no such file."))?;
    let mut facts = json!({"name": coverage.name_of(file), "counts": file.lines});
    let text = match Trees::of(app, &run).read(file, coverage) {
        Ok(text) => text,
        Err(cause) => {
            facts["trouble"] = cause.to_string().into();
            return page_with("source.html", frame(app, &run, "coverage"), facts);
        }
    };
    let length = (text.lines().count() as u32).max(1);
    let wanted = asked.get("line").parse().unwrap_or(1).clamp(1, length);
    let first = (wanted - 1) / LINES_PER_PAGE * LINES_PER_PAGE + 1;
    let range = first..=length.min(first + LINES_PER_PAGE - 1);
    let mut lines = annotated(&text, &file.record(&run)?, range.clone());
    if let Ok(other) = run_of(app, asked.get("other"))
        && let Ok(Some(theirs)) = &*app.views.coverage(&other)
    {
        let twin = theirs.counterpart(file, coverage);
        for line in &mut lines {
            line.is_unique =
                file.has_run(line.number) && !twin.is_some_and(|it| it.has_run(line.number));
        }
        facts["other"] = json!(other);
    }
    let mut functions = Vec::from_iter(file.functions.iter().filter(|it| range.contains(&it.line)));
    functions.sort_by_key(|it| it.line);
    let functions = functions
        .iter()
        .map(|it| json!({"name": function_name(&it.symbol), "line": it.line, "runs": it.runs}));
    facts["functions"] = functions.collect();
    facts["lines"] = json!(lines);
    facts["span"] = json!({"first": first, "last": range.end(), "length": length});
    page_with("source.html", frame(app, &run, "coverage"), facts)
}
