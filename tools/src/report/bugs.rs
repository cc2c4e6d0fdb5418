//! What triage made of a campaign's crashes, and what it has yet to see.

use crate::Context;
use crate::triage::{self, Bug, Findings, Reliability, SavedFaults};
use fuzzpilot_base::shell;
use fuzzpilot_base::text::{count, counted};
use fuzzpilot_controller::report::Table;
use std::path::{Path, PathBuf};

const MAX_BUGS: usize = 200;

/// Trouble here is only a warning, since the rest of the report does not depend on it.
pub fn tables(campaign: &Path, context: &Context) -> Vec<Table> {
    let warn = |cause: anyhow::Error| context.warn(&format!("{cause:#}"));
    let folder = triage::default_output(campaign);
    let findings = Findings::read(&folder).map_err(warn).unwrap_or_default();
    let saved = SavedFaults::list(campaign)
        .map_err(warn)
        .unwrap_or_default();
    let left = saved.count_untriaged(findings.iter().flat_map(Findings::input_names));
    let mut tables = Vec::from_iter(findings.map(|findings| triaged(&findings, &folder)));
    tables.extend((left > 0).then(|| untriaged(left, campaign)));
    tables.retain(|table| !table.rows.is_empty());
    tables
}

fn triaged(findings: &Findings, folder: &Path) -> Table {
    let passed = findings.not_reproduced.len() as u64;
    if findings.bugs.is_empty() {
        let row = [passed, findings.skipped.len() as u64].map(count);
        let rows = (passed > 0 || !findings.skipped.is_empty()).then_some(row);
        let columns = ["#Inputs that did not reproduce", "#Skipped"];
        return Table::new("Bugs", "Triage found none.", columns, rows, 1);
    }
    let mut note = "The most urgent first. Pages are under the campaign's folder.".to_owned();
    if passed > 0 {
        let inputs = counted(passed, "other input", "other inputs");
        note += &format!(" {inputs} did not reproduce.");
    }
    let row = |bug: &Bug| {
        // From the present folder, as the campaign may have been moved since.
        let page = bug.report.iter().rev().take(3).collect::<Vec<_>>();
        let page: PathBuf = (page.into_iter().chain(folder.file_name())).rev().collect();
        let flaky = match bug.reliability {
            Reliability::Reliable => "",
            Reliability::Flaky => ", flaky",
        };
        [
            bug.headline(),
            format!("{}{flaky}", bug.rank.words()),
            bug.severity.words().into(),
            count(bug.inputs.len() as u64),
            page.to_string_lossy().into(),
        ]
    };
    let columns = ["Bug", "Rank", "Severity", "#Inputs", "Page"];
    let rows = findings.bugs.iter().map(row);
    Table::new("Bugs", &note, columns, rows, MAX_BUGS)
}

fn untriaged(left: usize, campaign: &Path) -> Table {
    let command = format!("fpctl triage {}", shell::quote(campaign));
    Table::new(
        "Not yet triaged",
        "The command turns these into bugs. Then write this report again.",
        ["#Crashes and hangs", "Command"],
        [[count(left as u64), command]],
        1,
    )
}
