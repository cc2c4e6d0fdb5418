//! Lays a launch's summary out as one report.

use crate::summary::{HarnessSummary, Summary};
use fuzzpilot_base::shell;
use fuzzpilot_base::text::{count, counted, duration, percent};
use fuzzpilot_controller::report::{Document, Figure, Table};
use std::path::Path;

const MAX_ROWS: usize = 200;
const MAX_UNREACHED: usize = 40;

impl Summary {
    /// One of a harness's counts of lines, or a dash if the launch has measured none.
    pub fn line_count(&self, lines: usize) -> String {
        match self.lines.count {
            0 => "-".into(),
            _ => count(lines as u64),
        }
    }

    /// Such as `2 bugs from 3 harnesses, which reach 1,200 of 2,000 lines (60 %)`.
    pub fn headline(&self) -> String {
        let bugs = counted(self.bugs.len() as u64, "bug", "bugs");
        let harnesses = counted(self.harnesses.len() as u64, "harness", "harnesses");
        let (covered, all) = (self.lines.covered as u64, self.lines.count as u64);
        match all {
            0 if self.harnesses.iter().all(|it| it.seconds == 0.0) => {
                format!("{harnesses}, not yet fuzzed")
            }
            0 => format!("{bugs} from {harnesses}"),
            _ => {
                let share = percent(covered as f64, all as f64);
                format!(
                    "{bugs} from {harnesses}; {} of {} lines are reached ({share})",
                    count(covered),
                    count(all)
                )
            }
        }
    }

    /// What may be a bug, but needs a person's eye.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let failures = self.harnesses.iter().flat_map(|it| &it.round_trip_failures);
        let failures =
            failures.map(|input| format!("Its printed form does not read back the same: {input}"));
        let slow = self.harnesses.iter().filter(|it| it.unexamined_hangs > 0);
        let unseen = self.baseline.iter().flat_map(|it| &it.not_seen);
        let unseen =
            unseen.map(|it| format!("In the baseline, but not seen: {}  {}", it.id, it.title));
        unseen.chain(failures).chain(slow.map(|it| {
            let inputs = counted(it.unexamined_hangs, "slow input", "slow inputs");
            format!(
                "{inputs} not examined: fpctl triage {}",
                shell::quote(&it.campaign)
            )
        }))
    }

    pub(crate) fn to_markdown(&self) -> String {
        let figure = |label, value: &str, note: &str| Figure {
            label,
            value: value.into(),
            note: note.into(),
        };
        let seconds = self.harnesses.iter().map(|it| it.seconds).sum();
        let mut tables = Vec::from(self.findings());
        let notices = self.notices().map(|notice| [notice]);
        tables.push(Table::new(
            "Worth a look",
            "",
            ["Notice"],
            notices,
            MAX_ROWS,
        ));
        tables.extend(self.reach());
        tables.retain(|table| !table.rows.is_empty());
        let document = Document {
            subject: self.project.clone(),
            headline: self.headline(),
            figures: vec![
                figure(
                    "Build",
                    &self.build_system,
                    if self.is_contained {
                        "in a sandbox"
                    } else {
                        "uncontained"
                    },
                ),
                figure(
                    "Fuzzing",
                    &duration(seconds),
                    "on one core, over all launches",
                ),
            ],
            tables,
        };
        document.to_markdown()
    }

    fn findings(&self) -> [Table; 5] {
        let bugs = self.bugs.iter().map(|found| {
            let (bug, page) = (&found.bug, found.bug.report.display().to_string());
            let state = self
                .state_of(bug)
                .map_or(String::new(), |it| format!(" ({it})"));
            [
                bug.headline() + &state,
                bug.rank.words().into(),
                bug.severity.words().into(),
                found.harnesses.join(", "),
                page,
            ]
        });
        let misuses = self.harnesses.iter().flat_map(|harness| {
            harness.misuses.iter().map(|it| {
                let removed = it.removed.clone().unwrap_or("nothing".into());
                [
                    harness.name.clone(),
                    it.title.clone(),
                    it.reason.clone(),
                    removed,
                ]
            })
        });
        let refused = self
            .refused
            .iter()
            .map(|it| [it.name.clone(), it.reason.clone()]);
        let aims = self.functions.iter().map(|it| {
            [
                it.function.clone(),
                it.harness.clone().or(it.reason.clone()).unwrap_or_default(),
            ]
        });
        let misuse_note =
            "These failures are put down to a generated harness, and are no bugs of the project.";
        [
            Table::new(
                "Bugs",
                "",
                ["Bug", "Rank", "Severity", "Harnesses", "Page"],
                bugs,
                MAX_ROWS,
            ),
            Table::new(
                "Failed steps",
                "",
                ["Failure"],
                self.failures.iter().map(|it| [it.clone()]),
                MAX_ROWS,
            ),
            Table::new(
                "Misuses",
                misuse_note,
                ["Harness", "Failure", "Reason", "Removed"],
                misuses,
                MAX_ROWS,
            ),
            Table::new(
                "Harnesses that were not fuzzed",
                "",
                ["Harness", "Reason"],
                refused,
                MAX_ROWS,
            ),
            Table::new(
                "Requested functions",
                "",
                ["Function", "Harness, or why there is none"],
                aims,
                MAX_ROWS,
            ),
        ]
    }

    fn reach(&self) -> [Table; 4] {
        let number = |value: usize| count(value as u64);
        let harness = |it: &HarnessSummary| {
            let (time, speed) = (duration(it.seconds), count(it.verdict.runs_per_second));
            [
                it.name.clone(),
                it.origin.words().into(),
                time,
                speed,
                self.line_count(it.lines),
                self.line_count(it.own_lines),
                it.flaws.join("; "),
            ]
        };
        let columns = [
            "Harness",
            "Origin",
            "#Time",
            "#Runs a second",
            "#Lines",
            "#Lines that only it reaches",
            "Flaws",
        ];
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|it| std::cmp::Reverse(it.lines.count - it.lines.covered));
        let files = files.into_iter().map(|it| {
            let (file, lines) = (Path::new(&it.file), it.lines);
            let name = file
                .strip_prefix(&self.project)
                .unwrap_or(file)
                .display()
                .to_string();
            [
                name,
                number(lines.covered),
                number(lines.count),
                percent(lines.covered as f64, lines.count as f64),
            ]
        });
        let blockers = self.harnesses.iter().flat_map(|it| {
            it.blockers
                .iter()
                .map(|line| [it.name.clone(), line.clone()])
        });
        let unreached = self
            .unreached
            .iter()
            .map(|it| [it.function.clone(), it.reason.clone()]);
        [
            Table::new(
                "Harnesses",
                "",
                columns,
                self.harnesses.iter().map(harness),
                MAX_ROWS,
            ),
            Table::new(
                "Coverage",
                "",
                ["File", "#Reached", "#Lines", "#Share"],
                files,
                MAX_ROWS,
            ),
            Table::new(
                "Blockers",
                "These branches guard the most unreached code.",
                ["Harness", "Branch"],
                blockers,
                MAX_ROWS,
            ),
            Table::new(
                "Public functions that never ran",
                "",
                ["Function", "Why"],
                unreached,
                MAX_UNREACHED,
            ),
        ]
    }
}
