//! A run's blockers, files and functions.

use super::input::{self, Excerpt};
use super::source::{self, Trees};
use super::{campaigns_of, frame, run_of, runs};
use crate::app::App;
use crate::catalog::Run;
use crate::confined;
use crate::reply::{Asked, Reply, not_found, page_with};
use crate::views::coverage::{Coverage, function_name, lcov_of};
use anyhow::Result;
use fuzzpilot_tools::build::origin_of;
use fuzzpilot_tools::cover::{ADVICE, NEAREST_FOLDER};
use serde::Deserialize;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::io::BufReader;
use std::path::{Path, PathBuf};

const MAX_BLOCKERS: usize = 24;
const MAX_SHOWN_BYTES: u64 = 240;
const CONTEXT_LINES: u32 = 2;

/// The part of `advice.json` that the page shows.
#[derive(Deserialize)]
struct Advice {
    blockers: Vec<Value>,
    notes: Vec<String>,
}

pub fn page(app: &App, asked: &Asked) -> Result<Reply> {
    let run = run_of(app, asked.get("run"))?;
    let facts = match &*app.views.coverage(&run) {
        Ok(Some(coverage)) => {
            let mut facts = match asked.get("view") {
                "files" => files(coverage, asked),
                "functions" => functions(coverage, asked),
                _ => blockers(app, &run, coverage),
            };
            let all = coverage.files.iter().flat_map(|it| &it.functions);
            facts["measured"] = json!({
                "ts": coverage.measured_ts,
                "lines": coverage.lines(),
                "functions": [all.clone().filter(|it| it.runs > 0).count(), all.count()],
                "files": coverage.files.len(),
            });
            facts
        }
        other => json!({"trouble": other.as_ref().err()}),
    };
    page_with("coverage.html", frame(app, &run, "coverage"), facts)
}

fn files(coverage: &Coverage, asked: &Asked) -> Value {
    let mut files = Vec::from_iter(
        coverage
            .files
            .iter()
            .filter(|it| asked.matches(&[coverage.name_of(it)])),
    );
    files.sort_by_key(|it| Reverse(it.lines[1] - it.lines[0]));
    let (shown, paging) = asked.page_of(files);
    let rows = shown.into_iter().map(|file| {
        let entered = file.functions.iter().filter(|it| it.runs > 0).count();
        json!({"name": coverage.name_of(file), "path": file.path, "lines": file.lines, "functions": [entered, file.functions.len()]})
    });
    json!({"files": Vec::from_iter(rows), "paging": paging})
}

fn functions(coverage: &Coverage, asked: &Asked) -> Value {
    let all = coverage
        .files
        .iter()
        .flat_map(|file| file.functions.iter().map(move |it| (file, it)));
    let mut found = Vec::from_iter(
        all.filter(|(file, it)| asked.matches(&[&it.symbol, coverage.name_of(file)])),
    );
    found.sort_by_key(|(_, it)| it.runs > 0);
    let (shown, paging) = asked.page_of(found);
    let rows = shown.into_iter().map(|(file, it)| {
        json!({"name": function_name(&it.symbol), "file": coverage.name_of(file), "path": file.path, "line": it.line, "runs": it.runs})
    });
    json!({"functions": Vec::from_iter(rows), "paging": paging})
}

/// Of a launch, those of all its harnesses. One harness may get past what blocks another.
fn blockers(app: &App, run: &Run, coverage: &Coverage) -> Value {
    let (runs, mut found, mut notes) = (runs(app), Vec::new(), Vec::new());
    for campaign in campaigns_of(&runs, run) {
        let file = confined::open(&campaign.folder, &lcov_of(campaign).with_file_name(ADVICE));
        match file.map(|it| serde_json::from_reader::<_, Advice>(BufReader::new(it))) {
            Some(Ok(advice)) => {
                notes.extend(advice.notes);
                found.extend(
                    advice
                        .blockers
                        .into_iter()
                        .zip(1..)
                        .map(|(it, place)| (campaign, place, it)),
                );
            }
            Some(Err(cause)) => notes.push(format!(
                "{ADVICE} of {} is damaged ({cause}): measure coverage again",
                campaign.name
            )),
            None => {}
        }
    }
    let weight = |it: &Value| {
        ["unreached_lines", "lines_behind"]
            .map(|key| it[key].as_u64().unwrap_or(0))
            .iter()
            .fold(0u64, |a, b| a.saturating_add(*b))
    };
    found.sort_by_key(|(.., it)| Reverse(weight(it)));
    let mut seen = std::collections::BTreeSet::new();
    found.retain(|(.., it)| seen.insert(format!("{}{}", it["file"], it["line"])));
    let trees = Trees::of(app, run);
    let describe = |(campaign, place, mut blocker): (&Run, usize, Value)| {
        // The advice names the copy that was compiled, and the lcov file the user's own file.
        let compiled = Path::new(blocker["file"].as_str()?);
        let file = coverage
            .file(compiled.to_str()?)
            .or_else(|| coverage.file(origin_of(compiled)?.to_str()?))?;
        let line = blocker["branches"][0]["line"]
            .as_u64()
            .or(blocker["line"].as_u64())? as u32;
        let range = line.saturating_sub(CONTEXT_LINES).max(1)..=line.saturating_add(CONTEXT_LINES);
        let lines = file.record(run).and_then(|record| {
            Ok(source::annotated(
                &trees.read(file, coverage)?,
                &record,
                range,
            ))
        });
        let extras = json!({
            "weight": weight(&blocker), "path": file.path, "name": coverage.name_of(file), "at": line,
            "lines": lines.ok(), "campaign": campaign, "place": place,
            "input": Excerpt::read(&campaign.folder, &nearest(campaign, place), MAX_SHOWN_BYTES, &app.templates.redactor),
        });
        blocker.as_object_mut()?.extend(extras.as_object()?.clone());
        Some(blocker)
    };
    notes.sort();
    notes.dedup();
    json!({"blockers": Vec::from_iter(found.into_iter().filter_map(describe).take(MAX_BLOCKERS)), "notes": notes})
}

pub fn nearest_input(app: &App, asked: &Asked) -> Result<Reply> {
    let run = run_of(app, asked.get("run"))?;
    let place = asked
        .get("place")
        .parse()
        .map_err(|_| not_found("There is no such blocker."))?;
    input::download(
        &run.folder,
        &nearest(&run, place),
        format!("blocker-{place}"),
    )
}

fn nearest(campaign: &Run, place: usize) -> PathBuf {
    lcov_of(campaign)
        .with_file_name(NEAREST_FOLDER)
        .join(place.to_string())
}
