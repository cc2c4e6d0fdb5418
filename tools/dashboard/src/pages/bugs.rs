//! The list of all bugs, and the page of each.

use super::input::{self, Excerpt};
use super::{campaigns_of, run_of, runs, standing};
use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::reply::{Asked, Reply, not_found};
use crate::views::bugs::{Merged, findings, triage_folder};
use anyhow::Result;
use fuzzpilot_tools::fault::Frame;
use fuzzpilot_tools::triage::Bug;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::path::PathBuf;

const MAX_SHOWN_BYTES: u64 = 4096;
const MAX_FRAMES: usize = 48;

pub fn list(app: &App, asked: &Asked) -> Result<Reply> {
    let runs = runs(app);
    let whole = Some(asked.get("in"))
        .filter(|it| !it.is_empty())
        .map(|id| run_of(app, id))
        .transpose()?;
    let campaigns = match &whole {
        Some(whole) => Vec::from_iter(campaigns_of(&runs, whole)),
        None => runs.iter().filter(|it| it.kind == Kind::Campaign).collect(),
    };
    let (mut bugs, troubles) = app.views.merged_bugs(campaigns.iter().copied());
    let all = bugs.len();
    bugs.retain(|Merged { bug, runs }| {
        let (rank, severity) = bug
            .urgency
            .map_or(("", ""), |it| (it.0.words(), it.1.words()));
        let mut texts = vec![&bug.title, &bug.id, rank, severity];
        texts.extend(runs.iter().map(|it| it.name.as_str()));
        ["", bug.state()].contains(&asked.get("state")) && asked.matches(&texts)
    });
    bugs.sort_by_key(|it| Reverse(it.bug.urgency));
    match asked.get("sort") {
        "title" => bugs.sort_by(|one, other| one.bug.title.cmp(&other.bug.title)),
        "inputs" => bugs.sort_by_key(|it| Reverse(it.bug.inputs)),
        "first" => bugs.sort_by_key(|it| Reverse(it.bug.seen.map(|seen| seen[0]))),
        "last" => bugs.sort_by_key(|it| Reverse(it.bug.seen.map(|seen| seen[1]))),
        _ => {}
    }
    if !asked.get("reverse").is_empty() {
        bugs.reverse();
    }
    let (shown, paging) = asked.page_of(bugs);
    let untriaged = campaigns
        .iter()
        .filter(|it| it.parent.is_none())
        .map(|it| standing(app, it));
    let facts = json!({
        "bugs": Vec::from_iter(shown.iter().map(row)),
        "all": all,
        "paging": paging,
        "troubles": troubles,
        "untriaged": Vec::from_iter(untriaged.filter(|it| it.untriaged > 0)),
        "choices": Vec::from_iter(runs.iter().filter(|it| it.parent.is_none() || it.id == asked.get("in"))),
    });
    Ok(Reply::Page("bugs.html", facts))
}

pub(super) fn row(merged: &Merged) -> Value {
    let mut row = json!(merged.bug);
    row["state"] = merged.bug.state().into();
    row["rank"] = json!(merged.bug.urgency.map(|it| it.0.words()));
    row["severity"] = json!(merged.bug.urgency.map(|it| it.1.words()));
    row["runs"] = json!(merged.runs);
    row
}

pub fn page(app: &App, asked: &Asked) -> Result<Reply> {
    let (run, bug) = find(app, asked)?;
    let runs = runs(app);
    let (all, _) = app
        .views
        .merged_bugs(runs.iter().filter(|it| it.kind == Kind::Campaign));
    let stack = |heading: &str, frames: &[Frame]| {
        let shown = frames.iter().take(MAX_FRAMES).enumerate().map(|(at, frame)| {
            // In a recursion, only the first of the equal frames gets the source.
            let is_at = |file: &str, line: u32| (file, line) == (&frame.file, frame.line);
            let is_first = !frames[..at].iter().any(|it| is_at(&it.file, it.line));
            let passage = bug.details.source.iter().find(|it| is_first && is_at(&it.file, it.line));
            json!({"name": frame.name(), "file": frame.file, "line": frame.line, "is_own": frame.is_own, "passage": passage})
        });
        json!({"heading": heading, "frames": Vec::from_iter(shown), "more": frames.len().saturating_sub(MAX_FRAMES)})
    };
    let others = bug
        .fault
        .other_stacks
        .iter()
        .map(|it| stack(&it.heading, &it.frames));
    let facts = json!({
        "merged": all.iter().find(|it| it.bug.id == bug.id).map(row),
        "rank": bug.rank.words(),
        "severity": bug.severity.words(),
        "stacks": Vec::from_iter([stack("Stack", &bug.fault.stack)].into_iter().chain(others)),
        "input": Excerpt::read(&run.folder, &input_of(&run, &bug), MAX_SHOWN_BYTES, &app.templates.redactor),
        "is_launched": run.is_within_launch(),
        "bug": bug,
        "run": run,
    });
    Ok(Reply::Page("bug.html", facts))
}

pub fn input(app: &App, asked: &Asked) -> Result<Reply> {
    let (run, bug) = find(app, asked)?;
    let path = input_of(&run, &bug);
    let name = format!(
        "{}-{}",
        bug.id,
        path.file_name().unwrap_or_default().display()
    );
    input::download(&run.folder, &path, name)
}

fn find(app: &App, asked: &Asked) -> Result<(Run, Bug)> {
    let run = run_of(app, asked.get("run"))?;
    let mut bugs = findings(&run)?.into_iter().flat_map(|it| it.bugs);
    let bug = bugs.find(|it| it.id == asked.get("bug"));
    Ok((run, bug.ok_or_else(|| not_found("The campaign's last triage has no such bug. It may be fixed: the list of bugs says so."))?))
}

/// From the present folder, as the campaign may have been moved since its triage.
fn input_of(run: &Run, bug: &Bug) -> PathBuf {
    triage_folder(run)
        .join("bugs")
        .join(&bug.id)
        .join(bug.input.file_name().unwrap_or_default())
}
