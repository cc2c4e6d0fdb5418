//! The status as text that fits the terminal, however many instances and recipes there are.

use crate::output;
use fuzzpilot_base::text::{UNKNOWN, clean, compact, count, duration, shortened};
use fuzzpilot_campaign::overview::{Instance, Overview, RecipeYield, State};
use fuzzpilot_controller::report::{figures, headline};
use fuzzpilot_tools::triage::Bug;
use std::cmp::Reverse;
use std::env;
use std::io::{self, IsTerminal};

const DEFAULT_COLUMNS: usize = 80;
const DEFAULT_ROWS: usize = 24;
const NAME_WIDTH: usize = 22;
/// A blank line and a heading.
const TABLE_OVERHEAD: usize = 2;
/// A notice is wrapped onto this many rows at most.
const NOTICE_ROWS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Tone {
    Plain,
    Heading,
    Alarm,
}

type Line = (Tone, String);
type Row = (Tone, Vec<String>);

/// The size of the terminal, and whether it takes colours.
pub struct Screen {
    columns: usize,
    rows: usize,
    has_colour: bool,
}

impl Screen {
    pub fn of_stdout() -> Self {
        let size = console::Term::stdout().size_checked();
        let (rows, columns) = size.map_or((DEFAULT_ROWS, DEFAULT_COLUMNS), |(rows, columns)| {
            (rows.into(), columns.into())
        });
        Self {
            columns,
            rows,
            has_colour: io::stdout().is_terminal()
                && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                && env::var_os("TERM").is_none_or(|name| name != "dumb"),
        }
    }

    /// `alerts` is a heading and the latest notices, the oldest first.
    pub fn draw(
        &self,
        overview: &Overview,
        bugs: Option<&[Bug]>,
        alerts: Option<&(String, Vec<String>)>,
    ) -> String {
        let mut lines = vec![(Tone::Heading, headline(overview))];
        for figure in figures(overview) {
            let is_crashes = figure.label == "Crashes";
            let is_alarm = is_crashes && overview.totals.crashes > 0;
            let (value, note) = (&figure.value, &figure.note);
            lines.push(figure_line(is_alarm, figure.label, value, note));
            if let Some(bugs) = bugs.filter(|_| is_crashes) {
                let value = count(bugs.len() as u64);
                let note = "at the last triage, without noise";
                lines.push(figure_line(!bugs.is_empty(), "Bugs", &value, note));
            }
        }
        let spare_rows = self.rows.saturating_sub(lines.len() + TABLE_OVERHEAD + 1);
        let panel = alerts.map_or_else(Vec::new, |(heading, notices)| {
            self.panel(heading.clone(), notices, spare_rows.div_ceil(2))
        });
        let (recipes, instances) = (recipe_rows(overview), instance_rows(overview));
        let tables = usize::from(!recipes.is_empty()) + usize::from(!instances.is_empty());
        // The last row is for the prompt.
        let used = lines.len() + panel.len() + tables * TABLE_OVERHEAD + 1;
        let room = self.rows.saturating_sub(used);
        let recipes_share = (room / 2).max(room.saturating_sub(instances.len()));
        let for_recipes = recipes.len().min(recipes_share);
        let heading = ["Live recipe", "Execs", "Finds", "With new edges", "Faults"];
        lines.extend(table(&heading, recipes, for_recipes));
        let heading = [
            "Instance", "State", "Edges", "Execs/s", "Crashes", "Plateau",
        ];
        lines.extend(table(&heading, instances, room - for_recipes));
        lines.extend(panel);
        lines.iter().map(|line| self.paint(line)).collect()
    }

    /// The latest notices that fit in `room` rows.
    fn panel(&self, heading: String, notices: &[String], room: usize) -> Vec<Line> {
        let mut rows: Vec<Line> = Vec::new();
        for notice in notices.iter().rev() {
            let parts = wrapped(&clean(notice), self.columns, NOTICE_ROWS.min(room));
            if rows.len() + parts.len() > room {
                break;
            }
            rows.splice(..0, parts.into_iter().map(|part| (Tone::Alarm, part)));
        }
        let top = [(Tone::Plain, String::new()), (Tone::Heading, heading)];
        rows.splice(..0, top);
        rows
    }

    fn paint(&self, (tone, text): &Line) -> String {
        let text = shortened(text.trim_end(), self.columns);
        match tone {
            Tone::Heading if self.has_colour => format!("\x1b[1m{text}\x1b[0m\n"),
            Tone::Alarm if self.has_colour => format!("\x1b[31m{text}\x1b[0m\n"),
            _ => format!("{text}\n"),
        }
    }
}

/// Breaks between words, so that a path stays whole. The last row takes all that is left.
fn wrapped(text: &str, columns: usize, most_rows: usize) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for word in text.split(' ') {
        let is_last = rows.len() >= most_rows;
        match rows.last_mut() {
            Some(row) if is_last || row.chars().count() + word.chars().count() < columns => {
                row.extend([" ", word]);
            }
            _ => rows.push(word.to_owned()),
        }
    }
    rows
}

fn figure_line(is_alarm: bool, label: &str, value: &str, note: &str) -> Line {
    let tone = if is_alarm { Tone::Alarm } else { Tone::Plain };
    (tone, format!("{label:<10} {value:<17} {note}"))
}

fn table(heading: &[&str], mut rows: Vec<Row>, room: usize) -> Vec<Line> {
    if rows.is_empty() || room == 0 {
        return Vec::new();
    }
    // The line that counts the hidden rows needs a row too.
    let shown = match rows.len() > room {
        true => room - 1,
        false => rows.len(),
    };
    let hidden = rows.split_off(shown).len();
    let heading = heading.iter().map(|&name| name.into()).collect();
    rows.insert(0, (Tone::Heading, heading));
    let (tones, cells): (Vec<Tone>, Vec<_>) = rows.into_iter().unzip();
    let mut lines = vec![(Tone::Plain, String::new())];
    lines.extend(tones.into_iter().zip(output::table(cells, |at| at > 0)));
    if hidden > 0 {
        lines.push((Tone::Plain, format!("and {hidden} more; --json lists all")));
    }
    lines
}

fn recipe_rows(overview: &Overview) -> Vec<Row> {
    let row = |sum: &RecipeYield| {
        let cells = vec![
            shortened(&clean(&sum.name), NAME_WIDTH),
            compact(sum.execs as f64),
            count(sum.finds),
            count(sum.edge_finds),
            count(sum.faults),
        ];
        (Tone::Plain, cells)
    };
    let live = overview.recipes.iter().filter(|sum| sum.is_live);
    live.map(row).collect()
}

/// Instances in trouble come first, as the rest may not fit. A lone instance needs no table.
fn instance_rows(overview: &Overview) -> Vec<Row> {
    if overview.instances.len() == 1 {
        return Vec::new();
    }
    let mut instances: Vec<&Instance> = overview.instances.iter().collect();
    instances.sort_by_key(|one| (one.state, Reverse(one.summary.telemetry.edges_found)));
    let row = |instance: &Instance| {
        let (state, figures) = (instance.state, &instance.summary.telemetry);
        // Without FuzzPilot a plateau is known only for the lead, whose plot file is read.
        let is_watched = instance.has_fuzzpilot || instance.name == overview.lead().name;
        let no_plateau = if is_watched { "none" } else { UNKNOWN };
        let plateau = instance.summary.plateau_sec;
        let cells = vec![
            shortened(&clean(&instance.name), NAME_WIDTH),
            state.name().into(),
            count(figures.edges_found),
            match figures.execs_per_sec {
                0.0 => UNKNOWN.into(),
                speed => compact(speed),
            },
            count(figures.unique_crashes),
            plateau.map_or(no_plateau.into(), duration),
        ];
        let is_alarm = state == State::Stopped && overview.totals.alive > 0;
        (if is_alarm { Tone::Alarm } else { Tone::Plain }, cells)
    };
    instances.into_iter().map(row).collect()
}
