//! The results as plots.

use super::benchmark::Benchmark;
use super::bugs::{Bug, Times};
use super::edges::STEPS;
use super::statistics;
use super::summary::{Row, Summary};
use crate::render::chart::{Chart, Series};

/// Plots of one kind, each with the name of its file.
pub struct Section {
    pub title: &'static str,
    pub note: &'static str,
    pub charts: Vec<(String, Chart)>,
}

/// Only those that have a plot.
pub fn sections(summary: &Summary) -> Vec<Section> {
    let (mut edges, mut bugs, mut survival) = (Vec::new(), Vec::new(), Vec::new());
    for (target, rows) in summary.by_target() {
        let stem = &target.folder;
        let chart = over_time("Edges", target, rows, |row, step, _| {
            row.runs.iter().map(|run| run.curve[step]).collect()
        });
        edges.push((format!("{stem}.svg"), chart));
        if summary.bugs_of(target).next().is_some() {
            let chart = over_time("Bugs", target, rows, |row, _, time| {
                let times = row.finds.iter().map(|run| run.bugs.values());
                (times.map(|all| all.filter(|&&at| at <= time).count() as u32)).collect()
            });
            bugs.push((format!("{stem}.bugs.svg"), chart));
        }
        let named = |bug: &Bug| (format!("{stem}.{}.svg", bug.id), survival_of(bug));
        survival.extend(summary.bugs_of(target).map(named));
    }
    let medians = "A line is a mode's median, and its band spans all of its runs.";
    let curves =
        "Each Kaplan-Meier curve is the percentage of a mode's runs that have yet to find the bug.";
    let sections = [
        ("Edges over time", medians, edges),
        ("Bugs over time", medians, bugs),
        ("Survival of each bug", curves, survival),
    ];
    let filled = sections
        .into_iter()
        .filter(|(.., charts)| !charts.is_empty());
    (filled.map(|(title, note, charts)| Section {
        title,
        note,
        charts,
    }))
    .collect()
}

/// `counts` gives the figure of each of a row's runs at a step, which ends at a time.
fn over_time(
    what: &str,
    target: &Benchmark,
    rows: &[Row],
    counts: impl Fn(&Row, usize, f64) -> Vec<u32>,
) -> Chart {
    let series = |row: &Row| {
        let (mut points, mut band) = (Vec::new(), Vec::new());
        for step in 0..=STEPS {
            let time = target.seconds as f64 * step as f64 / STEPS as f64;
            let counts = counts(row, step, time);
            points.extend(statistics::median(&counts).map(|median| (time, median)));
            let range = counts.iter().min().zip(counts.iter().max());
            band.extend(range.map(|(&low, &high)| (time, low.into(), high.into())));
        }
        Series {
            name: row.mode.clone(),
            points,
            band,
            is_stepped: false,
        }
    };
    Chart {
        title: format!("{what} of {}", target.name),
        series: rows.iter().map(series).collect(),
        ..Chart::default()
    }
}

fn survival_of(bug: &Bug) -> Chart {
    let in_percent = |&(time, share): &(f64, f64)| (time, 100.0 * share);
    let series = |times: &Times| Series {
        name: times.mode.clone(),
        points: times.survival.iter().map(in_percent).collect(),
        band: Vec::new(),
        is_stepped: true,
    };
    Chart {
        title: format!("% of runs on {} without bug {}", bug.target, bug.id),
        series: bug.modes.iter().map(series).collect(),
        ..Chart::default()
    }
}
