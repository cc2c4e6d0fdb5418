//! Coverage over time, from `coverage.csv` or AFL++'s `plot_data`, and the plateaus in it.

use super::lines::Lines;
use crate::discovery::{Discovery, Outlook};
use crate::plateau::{PlateauChange, PlateauDetector};
use std::path::Path;
use std::time::Duration;

/// The columns of a [`Sample`], by their names in `coverage.csv` and in `plot_data`.
const COLUMNS: [&[&str]; 5] = [
    &["elapsed_sec", "relative_time"],
    &["execs_done", "total_execs"],
    &["edges_found"],
    &["paths_total", "corpus_count"],
    &["ts"],
];
/// A century. A later time is damage, and must not overflow a `Duration`.
const MAX_CAMPAIGN_SEC: f64 = 3.2e9;

/// One point of an instance's coverage curve.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// The instance's fuzzing time, over all of its runs.
    pub elapsed_sec: f64,
    pub execs: u64,
    pub edges: u32,
    pub corpus: u32,
    /// Unix seconds; 0 if the file does not say.
    pub ts: f64,
}

/// A stretch without progress. Times are the instance's fuzzing time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plateau {
    /// When coverage stopped growing, which is a window before that is noticed.
    pub from_sec: f64,
    pub noticed_sec: f64,
    /// `None` while it lasts.
    pub to_sec: Option<f64>,
    pub edges: u32,
}

/// About `most` evenly spaced rows, the first and last among them.
pub(super) fn read(path: &Path, most: u64) -> Option<Vec<Sample>> {
    let mut lines = Lines::open(path)?;
    let header = lines.next()?.trim_start_matches('#').to_ascii_lowercase();
    let headings: Vec<&str> = header.split(',').map(str::trim).collect();
    let columns = COLUMNS.map(|names| headings.iter().position(|name| names.contains(name)));
    let mut samples: Vec<Sample> = Vec::new();
    while let Some(line) = lines.next() {
        if let Some(sample) = parse_row(line, columns) {
            // After a kill, a resume takes its clock from statistics that are up to a minute old.
            let earlier = samples.partition_point(|known| known.elapsed_sec <= sample.elapsed_sec);
            samples.truncate(earlier);
            samples.push(sample);
        }
        lines.thin_to(most).ok()?;
    }
    (!samples.is_empty()).then_some(samples)
}

fn parse_row(line: &str, columns: [Option<usize>; 5]) -> Option<Sample> {
    let cells: Vec<&str> = line.split(',').collect();
    let [elapsed, execs, edges, corpus, ts] =
        columns.map(|column| Some(cells.get(column?)?.trim_ascii()));
    let sample = Sample {
        elapsed_sec: elapsed?.parse().ok()?,
        execs: execs?.parse().ok()?,
        edges: edges?.parse().ok()?,
        corpus: corpus.and_then(|it| it.parse().ok()).unwrap_or_default(),
        ts: ts.and_then(|ts| ts.parse().ok()).unwrap_or_default(),
    };
    (0.0..MAX_CAMPAIGN_SEC)
        .contains(&sample.elapsed_sec)
        .then_some(sample)
}

/// The plateaus and outlook of a curve, worked out afterwards for a run without FuzzPilot.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trend {
    pub plateaus: Vec<Plateau>,
    /// How long the plateau at the curve's end has lasted.
    pub plateau_sec: Option<f64>,
    pub outlook: Option<Outlook>,
}

impl Trend {
    pub fn of(samples: &[Sample], mut detector: PlateauDetector) -> Self {
        let mut discovery = Discovery::default();
        let mut plateaus: Vec<Plateau> = Vec::new();
        // AFL++'s first figures, from before it has run anything, show no edges.
        for sample in samples.iter().filter(|sample| sample.edges > 0) {
            discovery.observe(sample.execs, sample.edges);
            let elapsed = Duration::from_secs_f64(sample.elapsed_sec.clamp(0.0, MAX_CAMPAIGN_SEC));
            let change = detector.observe(elapsed, sample.execs, sample.edges);
            match (change, plateaus.last_mut()) {
                (Some(PlateauChange::Began { at, window }), _) => plateaus.push(Plateau {
                    from_sec: sample.elapsed_sec - window.as_secs_f64(),
                    noticed_sec: sample.elapsed_sec,
                    to_sec: None,
                    edges: at.edges,
                }),
                (Some(PlateauChange::Ended { .. }), Some(open)) => {
                    open.to_sec = Some(sample.elapsed_sec)
                }
                _ => {}
            }
        }
        Self {
            plateau_sec: detector.plateau().map(|open| open.lasted.as_secs_f64()),
            outlook: discovery.outlook(),
            plateaus,
        }
    }
}
