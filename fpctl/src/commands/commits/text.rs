//! The table for a terminal, and as CSV.

use crate::output;
use fuzzpilot_base::text::{clean, count, counted, shortened};
use fuzzpilot_tools::commits::{Bug, Change, Finder, Table, Tried, Verdict};
use fuzzpilot_tools::render::csv;
use fuzzpilot_tools::triage::Bisection;
use std::io::{self, Write};

const SHORT_HASH: usize = 10;
const FULL_HASH: usize = 40;
const MAX_SUBJECT_CHARS: usize = 60;

/// Commits run down the page, as there are usually more of them than of bugs.
pub fn print(table: &Table, out: &mut impl Write) -> io::Result<()> {
    let mut others = Vec::new();
    let numbers = (1..=table.bugs.len()).map(|number| format!("#{number}"));
    let mut grid = vec![["commit".into()].into_iter().chain(numbers).collect()];
    for (at, commit) in table.commits.iter().enumerate() {
        let mut line = vec![label(commit)];
        line.extend((table.bugs.iter()).map(|bug| word(table, &bug.cells[at], &mut others)));
        line.push(clean(&shortened(&commit.subject, MAX_SUBJECT_CHARS)));
        grid.push(line);
    }
    writeln!(out, "{}\n", output::table(grid, |_| false).join("\n"))?;
    if table.finders.len() > 1 {
        print_finders(table, out)?;
    }
    for (number, bug) in (1..).zip(&table.bugs) {
        print_bug(table, number, bug, out)?;
    }
    for (number, title) in (1..).zip(others) {
        writeln!(out, "other {number}: {}", clean(title))?;
    }
    for (at, commit) in table.commits.iter().enumerate() {
        let mut cells = table.bugs.iter().map(|bug| &bug.cells[at]);
        if let Some(cell) = cells.find(|cell| matches!(cell, Verdict::FailedBuild { .. })) {
            writeln!(out, "{} {}", label(commit), clean(&spelled_out(cell)))?;
        }
    }

    let all = counted(table.commits_in_all as u64, "commit", "commits");
    write!(out, "\nTried {} of {all}", table.commits.len())?;
    if let Some(builds) = &table.builds {
        write!(out, ": {} built", builds.made - builds.failed)?;
        if builds.failed > 0 {
            write!(out, ", {} failed", builds.failed)?;
        }
        let cache = clean(&builds.cache);
        write!(out, ", {} cached, in {cache}", builds.cached)?;
    }
    writeln!(out)
}

/// For each commit and engine, the bugs which that engine found and that commit has.
fn print_finders(table: &Table, out: &mut impl Write) -> io::Result<()> {
    let names = table.finders.iter().map(|finder| clean(&finder.name));
    let mut grid = vec![["found by".into()].into_iter().chain(names).collect()];
    for (at, commit) in table.commits.iter().enumerate() {
        let cell = |finder: &Finder| match &finder.bugs[at][..] {
            [] => "-".into(),
            bugs => Vec::from_iter(bugs.iter().map(|bug| format!("#{}", bug + 1))).join(" "),
        };
        grid.push(
            [label(commit)]
                .into_iter()
                .chain(table.finders.iter().map(cell))
                .collect(),
        );
    }
    writeln!(out, "{}\n", output::table(grid, |_| false).join("\n"))
}

fn finders_of(bug: &Bug) -> String {
    Vec::from_iter(bug.found_by.iter().map(String::as_str)).join(", ")
}

fn print_bug(table: &Table, number: usize, bug: &Bug, out: &mut impl Write) -> io::Result<()> {
    let id = bug.id.as_ref().map(|id| format!(" ({id})"));
    let heading = format!("#{number} {}{}", bug.title, id.unwrap_or_default());
    let more = match bug.inputs.len() as u64 - 1 {
        0 => String::new(),
        more => format!(" and {} more", count(more)),
    };
    writeln!(out, "{}", clean(&heading))?;
    writeln!(out, "   input: {}{more}", clean(&bug.inputs[0]))?;
    if table.finders.len() > 1 {
        writeln!(out, "   found by: {}", clean(&finders_of(bug)))?;
    }
    let Some(bisection) = &bug.bisection else {
        return Ok(());
    };
    let describe = |id: &str| commit_words(table, id);
    if let Change::NotSeen { longest_untried } = bisection.introduced {
        // More commits help only if the search ended, and their builds can show the bug.
        let advice = match table.interrupted || bug.warning.is_some() {
            true => "",
            false => ": use --seen-at, or raise --scan",
        };
        let finding = match longest_untried {
            _ if !table.has_run_anything() => "unknown, as nothing ran",
            0 => "not seen at any commit",
            gap => &format!("not seen, with up to {gap} commits in a row untried{advice}"),
        };
        return writeln!(out, "   {finding}");
    }
    let (introduced, fixed) = (&bisection.introduced, &bisection.fixed);
    for (what, change) in [("introduced", introduced), ("fixed", fixed)] {
        writeln!(out, "   {what}: {}", clean(&sentence(change, describe)))?;
        if let Change::Exact { commit: id } = change
            && (table.commits.iter()).any(|commit| commit.commit == *id && commit.is_merge)
        {
            let id = short(id);
            writeln!(out, "     a merge: look inside with --range {id}^1..{id}^2")?;
        }
    }
    if bisection.comes_and_goes {
        let note = "a commit in between passes, so the bug came more than once";
        writeln!(out, "   {note}")?;
    }
    Ok(())
}

fn commit_words(table: &Table, id: &str) -> String {
    let Some(commit) = table.commits.iter().find(|commit| commit.commit == id) else {
        return id.into();
    };
    match shortened(&commit.subject, MAX_SUBJECT_CHARS).as_str() {
        "" => label(commit),
        subject => format!("{} \"{subject}\"", label(commit)),
    }
}

/// What a bisection found of a triaged bug, for the bug's page.
pub fn for_page<'a>(table: &Table, bug: &'a Bug) -> Option<(&'a str, Bisection)> {
    let found = bug.bisection.as_ref()?;
    let words = |change| sentence(change, |id| commit_words(table, id));
    let bisection = Bisection {
        introduced: words(&found.introduced),
        fixed: words(&found.fixed),
    };
    let is_seen = !matches!(found.introduced, Change::NotSeen { .. });
    is_seen.then_some((bug.id.as_deref()?, bisection))
}

fn sentence(change: &Change, describe: impl Fn(&str) -> String) -> String {
    match change {
        Change::Exact { commit } => describe(commit),
        Change::Between {
            after,
            by,
            candidates,
        } => format!(
            "one of the {}commits after {}, up to {}",
            candidates.map(|n| format!("{n} ")).unwrap_or_default(),
            describe(after),
            describe(by)
        ),
        Change::AtOrBefore { by } => {
            let by = describe(by);
            format!("at or before {by}; no older commit of these passes")
        }
        Change::NotFixed { at } => format!("no, {} still has it", describe(at)),
        Change::UnknownAfter { after } => {
            let after = describe(after);
            format!("unknown; no commit tried after {after} can tell")
        }
        Change::NotSeen { .. } => "not seen".into(),
    }
}

/// The text of one cell. `others` collects the titles of bugs that have no row, for the footnotes.
fn word<'a>(table: &Table, cell: &'a Verdict, others: &mut Vec<&'a str>) -> String {
    match cell {
        Verdict::SameBug => "BUG".into(),
        Verdict::Pass { exit_code: 0 } => "pass".into(),
        Verdict::Pass { exit_code } => format!("pass ({exit_code})"),
        Verdict::FailedBuild { .. } => "no build".into(),
        Verdict::OtherBug { title } => {
            if let Some(at) = table.bugs.iter().position(|bug| bug.title == *title) {
                return format!("other #{}", at + 1);
            }
            let known = others.iter().position(|other| other == title);
            others.extend(known.is_none().then_some(title.as_str()));
            format!("other {}", known.map_or(others.len(), |at| at + 1))
        }
    }
}

fn spelled_out(cell: &Verdict) -> String {
    match cell {
        Verdict::SameBug => "same-bug".into(),
        Verdict::OtherBug { title } => format!("other-bug: {title}"),
        Verdict::Pass { .. } => "pass".into(),
        Verdict::FailedBuild { reason, log } => match log {
            Some(log) => format!("failed-build: {reason}; see {log}"),
            None => format!("failed-build: {reason}"),
        },
    }
}

fn label(commit: &Tried) -> String {
    let name = commit.name.as_ref().map(|name| format!(" ({name})"));
    clean(&(short(&commit.commit).to_owned() + &name.unwrap_or_default()))
}

fn short(id: &str) -> &str {
    let is_hash = id.len() >= FULL_HASH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &id[..SHORT_HASH] } else { id }
}

/// A line for each bug, and a column for each commit.
pub fn print_csv(table: &Table, is_bisection: bool, out: &mut impl Write) -> io::Result<()> {
    let headings = ["bug", "title", "input", "introduced", "fixed"];
    let headings = &headings[..if is_bisection { 5 } else { 3 }];
    let commits = table.commits.iter().map(|commit| commit.commit.as_str());
    let finders = (table.finders.len() > 1).then_some("found_by");
    writeln!(
        out,
        "{}",
        csv::line(headings.iter().copied().chain(commits).chain(finders))
    )?;
    for bug in &table.bugs {
        let id = bug.id.clone().unwrap_or_default();
        let mut fields = vec![id, bug.title.clone(), bug.inputs[0].clone()];
        let changes = (bug.bisection.iter()).flat_map(|found| [&found.introduced, &found.fixed]);
        fields.extend(changes.map(|change| sentence(change, str::to_owned)));
        fields.extend(bug.cells.iter().map(spelled_out));
        fields.extend(finders.map(|_| finders_of(bug)));
        writeln!(out, "{}", csv::line(fields.iter().map(String::as_str)))?;
    }
    Ok(())
}
