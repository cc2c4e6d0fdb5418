//! The pages of one campaign.

use super::chart::Chart;
use super::{frame, run_of};
use crate::app::App;
use crate::catalog::Run;
use crate::reply::{Asked, Reply, page_with};
use crate::views::past::Past;
use anyhow::Result;
use fuzzpilot_tools::report::curves::{self, Measure};
use serde_json::{Value, json};

pub fn page(app: &App, run: &Run, asked: &Asked) -> Result<Reply> {
    with_past(app, run, "summary", "campaign.html", |past| {
        let times = curves::times(&past.curves);
        let chosen = past
            .names
            .iter()
            .position(|name| name == asked.get("instance"));
        let chart = |measure: Measure| {
            let name = match (&past.names[..], measure) {
                ([only], _) => only.clone(),
                (_, Measure::Speed) => "All instances".into(),
                _ => "Best instance".into(),
            };
            let one = chosen.map(|at| {
                (
                    past.names[at].clone(),
                    measure.of(&past.curves[at..=at], &times),
                )
            });
            let is_marked = measure == Measure::Edges;
            Chart {
                title: measure.title().into(),
                series: [(name, measure.of(&past.curves, &times))]
                    .into_iter()
                    .chain(one)
                    .collect(),
                seconds: times.clone(),
                plateaus: if is_marked {
                    past.plateaus.clone()
                } else {
                    Vec::new()
                },
                promotions: if is_marked {
                    past.promotions.clone()
                } else {
                    Vec::new()
                },
            }
        };
        json!({
            "charts": Vec::from_iter(Measure::ALL.into_iter().filter_map(|it| chart(it).figure())),
            "tables": past.tables(&["Instances", "Warnings"]),
        })
    })
}

pub fn finds(app: &App, asked: &Asked) -> Result<Reply> {
    let titles = [
        "Finds by source",
        "Finds by stage",
        "Finds by recipe",
        "Finds by operator",
    ];
    tables(app, asked, "finds", &titles)
}

pub fn details(app: &App, asked: &Asked) -> Result<Reply> {
    tables(
        app,
        asked,
        "details",
        &["Metadata", "Coverage over time", "Plateaus"],
    )
}

pub fn planning(app: &App, asked: &Asked) -> Result<Reply> {
    with_past(
        app,
        &run_of(app, asked.get("run"))?,
        "planning",
        "planning.html",
        |past| {
            let proposals = past.proposals.iter().map(|it| {
                let mut proposal = json!(it);
                proposal["text"] = json!(serde_json::to_string_pretty(&it.recipe).ok());
                proposal
            });
            json!({
                "proposals": Vec::from_iter(proposals),
                "tables": past.tables(&["Promotions", "Trials", "Frontier"]),
            })
        },
    )
}

fn tables(app: &App, asked: &Asked, tab: &str, titles: &[&str]) -> Result<Reply> {
    let run = run_of(app, asked.get("run"))?;
    with_past(
        app,
        &run,
        tab,
        "tables.html",
        |past| json!({"tables": past.tables(titles)}),
    )
}

/// The heading tells why a campaign cannot be read, so its pages are then just empty.
fn with_past(
    app: &App,
    run: &Run,
    tab: &str,
    template: &'static str,
    facts: impl FnOnce(&Past) -> Value,
) -> Result<Reply> {
    let past = app.views.past(run, app.jobs.epoch());
    page_with(
        template,
        frame(app, run, tab),
        Result::as_ref(&past).map_or(Value::Null, facts),
    )
}
