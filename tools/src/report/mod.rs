//! A campaign as `report.md` and as one self-contained page.

mod bugs;
pub mod curves;
pub mod proposals;

use crate::render::chart::{Chart, Series};
use crate::{Context, compare};
use anyhow::{Context as _, Result, anyhow};
use fuzzpilot_base::files;
use fuzzpilot_base::text::duration;
use fuzzpilot_campaign::afl::folder;
use fuzzpilot_campaign::overview::{Event, History, Instance, Overview};
use fuzzpilot_controller::report::{self, Document};
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};

/// The `.html` extension turns on the template's escaping.
const PAGE_NAME: &str = "report.html";
const TEMPLATE: &str = include_str!("page.html");
/// Plateaus closer than this part of the chart's width are drawn as one.
const MIN_GAP: f64 = 0.001;

/// Which campaign to report on.
pub struct Request {
    /// A campaign's output folder, or one instance's.
    pub folder: PathBuf,
    /// Where the files go, if not into `folder`.
    pub output: Option<PathBuf>,
}

/// Returns the paths of the two files.
pub fn run(request: &Request, context: &Context) -> Result<[PathBuf; 2]> {
    let overview = read_overview(&request.folder)?;
    let history = History::read(&overview);
    let mut document = Document::new(&overview, &history);
    let (bugs, chart) = (
        bugs::tables(&request.folder, context),
        chart(&overview, &history),
    );
    document.tables.splice(..0, bugs);
    let folder = request.output.as_ref().unwrap_or(&request.folder);
    write(&document, &chart, folder)
}

/// Reads an output folder, or one instance's. Points to the results if the folder is a comparison's.
pub fn read_overview(folder: &Path) -> Result<Overview> {
    let instances = folder::instances(folder).map_err(|cause| match compare::results_file(folder) {
        Some(results) => anyhow!(
            "{folder:?} holds a comparison, whose results go to {results:?}: read that, or name one run's folder under {:?}",
            folder.join("runs")
        ),
        None => cause.into(),
    })?;
    let instances = instances.par_iter().map(|path| Instance::read(path));
    Ok(Overview::with_trend(folder, instances.collect()))
}

/// Writes both files into `folder`, and returns their paths.
pub(crate) fn write(document: &Document, chart: &Chart, folder: &Path) -> Result<[PathBuf; 2]> {
    let has_curve = chart.series.iter().any(|series| !series.points.is_empty());
    let chart = has_curve.then(|| Value::from_safe_string(chart.to_svg()));
    let facts = context!(report => Value::from(Serde(document)), chart);
    let page = Environment::new()
        .render_named_str(PAGE_NAME, TEMPLATE, facts)
        .context("cannot lay out the page")?;
    let files = [
        (report::FILE_NAME, document.to_markdown()),
        (PAGE_NAME, page),
    ];
    let refusal = |cause| anyhow!("{cause}; choose another folder with -o");
    fs::create_dir_all(folder)
        .map_err(refusal)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    for (name, text) in &files {
        files::replace(&folder.join(name), text).map_err(refusal)?;
    }
    Ok(files.map(|(name, _)| folder.join(name)))
}

pub(crate) fn chart(overview: &Overview, history: &History) -> Chart {
    let end = history.curve.last().map_or(0.0, |last| last.elapsed_sec);
    let mut spans: Vec<(f64, f64)> = Vec::new();
    for plateau in &history.plateaus {
        let to = plateau.to_sec.unwrap_or(end);
        match spans.last_mut() {
            Some(last) if plateau.from_sec - last.1 < end * MIN_GAP => last.1 = to,
            _ => spans.push((plateau.from_sec, to)),
        }
    }
    let lead = &overview.lead().name;
    let (curve, spread) = (history.curve.iter(), history.spread.iter());
    let points = curve.map(|sample| (sample.elapsed_sec, sample.edges.into()));
    let band = spread.map(|&(time, low, high)| (time, low.into(), high.into()));
    let series = Series {
        name: match overview.instances.len() {
            1 => lead.clone(),
            all => format!("{lead}, within the range of all {all}"),
        },
        points: points.collect(),
        is_stepped: false,
        band: band.collect(),
    };
    let marker = |event: &Event| {
        let time = event.elapsed_sec;
        (time, format!("{} at {}", event.recipe, duration(time)))
    };
    Chart {
        title: "Edges over fuzzing time".into(),
        series: vec![series],
        spans,
        spans_name: "plateau".into(),
        markers: history.events.promotions.iter().map(marker).collect(),
        markers_name: "recipe promoted".into(),
    }
}
