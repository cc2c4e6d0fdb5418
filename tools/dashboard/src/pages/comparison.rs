//! The page of a folder of `fpctl compare`.

use super::chart::Chart;
use super::{campaigns_of, frame, runs};
use crate::app::App;
use crate::catalog::Run;
use crate::reply::{Reply, page_with};
use crate::views::standing::comparison;
use anyhow::Result;
use serde_json::{Value, json};

pub fn page(app: &App, run: &Run) -> Result<Reply> {
    let facts = comparison(&run.folder).map_or(Value::Null, |stored| {
        let charts = stored.curves.into_iter().filter_map(|(target, medians)| {
            let title = format!("Median edges of {target}");
            Chart {
                title,
                seconds: medians.seconds,
                series: medians.modes,
                ..Chart::default()
            }
            .figure()
        });
        json!({
            "charts": Vec::from_iter(charts),
            "results": stored.results,
            "runs": Vec::from_iter(campaigns_of(&runs(app), run)),
        })
    });
    page_with("comparison.html", frame(app, run, "summary"), facts)
}
