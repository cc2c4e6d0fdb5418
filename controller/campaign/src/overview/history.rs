//! A campaign's past, streamed and thinned so that a long one takes little memory.

use super::Overview;
use super::curve::{self, Plateau, Sample};
use super::events::Events;
use super::instance::Instance;
use super::stages::{self, StageFinds};
use crate::afl::folder::FOLDER_NAME;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// About one for each pixel of a chart.
const CURVE_ROWS: u64 = 800;
const SPREAD_ROWS: u64 = 200;
const MAX_METADATA_BYTES: u64 = 8 << 20;

/// How a campaign went: its coverage over time, its events, and the finds of each stage.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The lead instance's, like the plateaus and the metadata.
    pub curve: Vec<Sample>,
    pub plateaus: Vec<Plateau>,
    pub metadata: Value,
    /// Fuzzing time, and the fewest and most edges that an instance had by then. Empty for a lone one.
    pub spread: Vec<(f64, u32, u32)>,
    /// Of each instance, in their order.
    pub curves: Vec<Vec<Sample>>,
    pub events: Events,
    pub stages: BTreeMap<String, StageFinds>,
}

impl History {
    pub fn read(overview: &Overview) -> Self {
        let mut history = Self::default();
        let mut curves = Vec::new();
        for instance in &overview.instances {
            let is_lead = std::ptr::eq(instance, overview.lead());
            curves.push(history.add(instance, is_lead));
            stages::count(&instance.folder, &mut history.stages);
        }
        if curves.len() > 1 {
            history.spread = spread(&curves);
        }
        Self { curves, ..history }
    }

    /// Returns the instance's curve.
    fn add(&mut self, instance: &Instance, is_lead: bool) -> Vec<Sample> {
        let record = instance.folder.join(FOLDER_NAME);
        let rows = if is_lead { CURVE_ROWS } else { SPREAD_ROWS };
        let recorded = curve::read(&record.join("coverage.csv"), rows).unwrap_or_default();
        let last_ts = recorded.last().map(|last| last.ts);
        let mut plateaus = Vec::new();
        if last_ts.is_some_and(|ts| instance.is_of_this_campaign(ts)) {
            let log = record.join("events.jsonl");
            plateaus = self.events.read(&log, is_lead.then_some(&recorded));
            if is_lead {
                self.metadata =
                    read_metadata(&record.join("run_metadata.json")).unwrap_or_default();
            }
        }
        let is_recorded = last_ts.is_some_and(|ts| instance.is_current(ts));
        let mut curve = match is_recorded {
            true => recorded,
            false => instance.plot(rows),
        };
        // Before AFL++ has counted the seeds' edges, a sample shows none.
        curve.retain(|sample| sample.edges > 0);
        if is_lead {
            self.plateaus = match is_recorded {
                true => plateaus,
                false => instance.plot_trend().plateaus,
            };
            self.curve.clone_from(&curve);
        }
        curve
    }
}

fn read_metadata(path: &Path) -> Option<Value> {
    let file = path.metadata().ok()?;
    let is_sane = file.is_file() && file.len() <= MAX_METADATA_BYTES;
    serde_json::from_slice(&is_sane.then(|| fs::read(path))?.ok()?).ok()
}

/// An instance counts from its first sample on, and keeps its last figure once it has stopped.
fn spread(curves: &[Vec<Sample>]) -> Vec<(f64, u32, u32)> {
    let ends = curves.iter().filter_map(|curve| curve.last());
    let end = ends.fold(0.0, |end, last| last.elapsed_sec.max(end));
    let range_at = |step: u64| {
        let time = end * (step as f64 / SPREAD_ROWS as f64);
        let edges = curves.iter().filter_map(|curve| {
            let known = curve.partition_point(|sample| sample.elapsed_sec <= time);
            curve[..known].last().map(|sample| sample.edges)
        });
        Some((time, edges.clone().min()?, edges.max()?))
    };
    (0..=SPREAD_ROWS).filter_map(range_at).collect()
}
