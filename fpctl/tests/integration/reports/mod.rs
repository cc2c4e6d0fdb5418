//! `fpctl status`, `report` and `replay`, on real campaigns and on made-up records.

mod live;
mod pages;
mod replay;
mod statsd;
mod status;

use serde_json::Value;

use crate::support::*;

/// Holds `out`, where `instances` have fuzzed for ten hours up to now.
fn made_up(instances: u32, is_plain: bool) -> Workspace {
    let workspace = Workspace::new();
    let shape = crate::record::Shape {
        instances,
        seconds: 36_000,
        queue_entries: 12,
        recipes: 12,
        is_plain,
    };
    crate::record::write(&workspace.path("out"), &shape).unwrap();
    workspace
}

#[track_caller]
fn status(workspace: &Workspace) -> Value {
    succeed_with_json(&mut workspace.fpctl("status --json out"))
}

/// The text of `report.md`.
#[track_caller]
fn report(workspace: &Workspace) -> String {
    succeed(&mut workspace.fpctl("report out -o pages"));
    workspace.read("pages/report.md")
}

fn edit_json(workspace: &Workspace, file: &str, edit: impl FnOnce(&mut Value)) {
    let mut document = serde_json::from_str(&workspace.read(file)).unwrap();
    edit(&mut document);
    workspace.write(file, document.to_string());
}

/// Sets lines of an instance's `fuzzer_stats`.
fn edit_stats(workspace: &Workspace, instance: &str, changes: &[(&str, String)]) {
    let file = format!("out/{instance}/fuzzer_stats");
    let changed = |line: &str| match changes.iter().find(|(key, _)| line.starts_with(key)) {
        Some((key, value)) => format!("{key} : {value}\n"),
        None => format!("{line}\n"),
    };
    workspace.write(
        &file,
        workspace
            .read(&file)
            .lines()
            .map(changed)
            .collect::<String>(),
    );
}
