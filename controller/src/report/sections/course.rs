//! Tables of how the campaign went, and of how it was run.

use super::MAX_ROWS;
use crate::report::Table;
use fuzzpilot_base::secrets::ENDPOINT_VARIABLE;
use fuzzpilot_base::text::{UNKNOWN, compact, count, counted, date, duration};
use fuzzpilot_campaign::overview::{Events, History, Instance, Overview, Plateau};
use serde_json::Value;

const MAX_PLATEAUS: usize = 10;
const MAX_INSTANCES: usize = 1024;
const PROGRESS_STEPS: u32 = 8;

const METADATA: [(&str, &str); 16] = [
    ("Project", "project"),
    ("Target", "target_path"),
    ("Target's SHA-256", "target_sha256"),
    ("Command", "command_line"),
    ("Working folder", "working_directory"),
    ("Config", "config_path"),
    ("Config's SHA-256", "config_sha256"),
    ("Mode", "ablation"),
    ("Git commit", "git_commit"),
    ("Uncommitted changes", "git_dirty"),
    ("FuzzPilot", "fuzzpilot_version"),
    ("AFL++", "afl_version"),
    ("System", "os"),
    ("Kernel", "kernel"),
    ("Architecture", "architecture"),
    ("Campaign", "campaign_id"),
];

pub(super) fn progress(overview: &Overview, history: &History) -> Table {
    let curve = &history.curve;
    let end = curve.last().map_or(0.0, |last| last.elapsed_sec);
    // Halving the time at each step shows the start, where most happens.
    let first_after = |halvings: u32| {
        let time = end / f64::from(1 << halvings);
        curve.iter().find(|sample| sample.elapsed_sec >= time)
    };
    let mut samples = Vec::from_iter(curve.first());
    samples.extend((0..PROGRESS_STEPS).rev().filter_map(first_after));
    samples.dedup();
    let rows = samples.into_iter().map(|sample| {
        let execs = compact(sample.execs as f64);
        [duration(sample.elapsed_sec), count(sample.edges), execs]
    });
    let note = format!("Of instance {}.", overview.lead().name);
    let columns = ["At", "#Edges", "#Executions"];
    Table::new("Coverage over time", &note, columns, rows, MAX_ROWS)
}

pub(super) fn plateaus(overview: &Overview, history: &History) -> Table {
    let lead = overview.lead();
    let curve_end = history.curve.last().map_or(0.0, |last| last.elapsed_sec);
    let end = lead.sample().elapsed_sec.max(curve_end);
    let length = |plateau: &Plateau| plateau.to_sec.unwrap_or(end) - plateau.from_sec;
    let mut plateaus: Vec<&Plateau> = history.plateaus.iter().collect();
    plateaus.sort_by(|one, other| length(other).total_cmp(&length(one)));
    let note = format!(
        "Instance {} had {}, {} in all. The longest first.",
        lead.name,
        counted(plateaus.len() as u64, "plateau", "plateaus"),
        duration(history.plateaus.iter().map(length).sum())
    );
    let rows = plateaus.into_iter().map(|plateau| {
        let to = plateau.to_sec.map_or("the end".into(), duration);
        let from = duration(plateau.from_sec);
        [from, to, duration(length(plateau)), count(plateau.edges)]
    });
    let columns = ["From", "To", "#Length", "#Edges"];
    Table::new("Plateaus", &note, columns, rows, MAX_PLATEAUS)
}

pub(super) fn instances(overview: &Overview) -> Table {
    let row = |instance: &Instance| {
        let figures = &instance.summary.telemetry;
        let stability = instance.stats.as_ref().map(|stats| stats.stability);
        let stability = stability.filter(|&percent| percent > 0.0);
        [
            instance.name.clone(),
            instance.state.name().into(),
            duration(figures.elapsed.as_secs_f64()),
            count(figures.edges_found),
            compact(figures.execs_per_sec),
            count(figures.paths_total),
            count(figures.unique_crashes),
            count(figures.unique_hangs),
            stability.map_or(UNKNOWN.into(), |percent| format!("{percent:.1}%")),
        ]
    };
    let columns = [
        "Instance",
        "State",
        "#Time",
        "#Edges",
        "#Execs/s",
        "#Corpus",
        "#Crashes",
        "#Hangs",
        "#Stability",
    ];
    let rows = overview.instances.iter().map(row);
    Table::new("Instances", "", columns, rows, MAX_INSTANCES)
}

pub(super) fn notices(events: &Events) -> Table {
    let notices = events.notices.iter().rev();
    let rows = notices.map(|notice| [date(notice.ts), notice.message.clone()]);
    let columns = ["When", "Message"];
    Table::new("Warnings", "The latest first.", columns, rows, MAX_ROWS)
}

/// Plain AFL++'s command line is left out: nothing has removed the secrets from it.
pub(super) fn metadata(overview: &Overview, history: &History) -> Table {
    let lead = overview.lead();
    let known = |key: &str| match (&history.metadata[key], key) {
        // Older records have the model's endpoint there.
        (Value::String(line), "command_line") => {
            let words = line
                .split(' ')
                .filter(|word| !word.starts_with(ENDPOINT_VARIABLE));
            Some(words.collect::<Vec<_>>().join(" "))
        }
        (Value::String(text), _) => Some(text.clone()),
        (Value::Bool(is_so), _) => Some(if *is_so { "yes" } else { "no" }.into()),
        (_, "target_path") => lead.target(),
        (_, "afl_version") => lead.stats.as_ref().map(|stats| stats.afl_version.clone()),
        _ => None,
    };
    let updated = Some(overview.totals.updated_ts).filter(|&ts| ts > 0.0);
    let facts = [("Figures as of", updated.map(date))].into_iter();
    let facts = facts.chain(METADATA.map(|(label, key)| (label, known(key))));
    let rows = facts.filter_map(|(label, value)| {
        // AFL++ gives its version as `++4.04c`.
        let value = value.map(|text| text.strip_prefix("++").map(String::from).unwrap_or(text));
        Some([label.into(), value.filter(|value| !value.is_empty())?])
    });
    Table::new("Metadata", "", ["Fact", "Value"], rows, MAX_ROWS)
}
