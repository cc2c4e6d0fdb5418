//! The first page, and the same as JSON.

use super::{actions_for, campaigns_of, runs, standing};
use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::reply::{Asked, Reply};
use anyhow::Result;
use fuzzpilot_tools::condition::Health;
use serde_json::{Value, json};

pub fn page(app: &App, _: &Asked) -> Result<Reply> {
    Ok(Reply::Page("overview.html", facts(app)))
}

pub fn json(app: &App, _: &Asked) -> Result<Reply> {
    Ok(Reply::Json(facts(app)))
}

fn facts(app: &App) -> Value {
    let runs = runs(app);
    let mut standings = Vec::from_iter(
        runs.iter()
            .filter(|it| it.parent.is_none())
            .map(|it| standing(app, it)),
    );
    standings.sort_by_key(|it| it.condition.health);
    let count = |wanted: &[Health]| {
        standings
            .iter()
            .filter(|it| wanted.contains(&it.condition.health))
            .count()
    };
    let (bugs, _) = app
        .views
        .merged_bugs(runs.iter().filter(|it| it.kind == Kind::Campaign));
    let entry = |it: &crate::views::standing::Standing| {
        let mut entry = json!(it);
        entry["actions"] = json!(actions_for(&it.run));
        if it.run.kind == Kind::Launch {
            entry["harnesses"] = harnesses(app, &runs, &it.run);
        }
        entry
    };
    json!({
        "folders": Vec::from_iter(app.views.catalog.roots().iter().map(|it| it.display().to_string())),
        "running": count(&[Health::Running, Health::Starting, Health::Unseen]),
        "stalled": count(&[Health::Stalled]),
        "in_trouble": count(&[Health::Dead, Health::Damaged, Health::Missing]),
        "bugs": bugs.iter().filter(|it| it.bug.urgency.is_some()).count(),
        "new_bugs": bugs.iter().filter(|it| it.bug.is_new()).count(),
        "runs": Vec::from_iter(standings.iter().map(entry)),
        "jobs": Vec::from_iter(app.jobs.list().into_iter().filter(|it| it.is_active())),
    })
}

fn harnesses(app: &App, runs: &[Run], launch: &Run) -> Value {
    campaigns_of(runs, launch)
        .map(|it| json!(standing(app, it)))
        .collect()
}
