//! `fpctl launch`: from a repository to ranked bugs.

use crate::arguments::parse_duration;
use crate::commands::library;
use crate::output::{CRASHES_FOUND, failure_if, print_json, print_line, table};
use crate::terminal::Terminal;
use anyhow::{Context as _, Result};
use fuzzpilot_base::text::{count, duration};
use fuzzpilot_launch::{DEFAULT_SEARCH_TIME, REPORT, Request, Selection, Summary};
use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// The command line of `fpctl launch`.
#[derive(clap::Args)]
#[command(after_help = "\
The project must be a C or C++ library. A second launch into the same folder goes on from the first.

Examples:
  fpctl launch . -o ../fuzzing --time 1h
  fpctl launch https://example.org/parser.git -o out --function parse_header
  fpctl launch . -o ../out --corpus ../corpus --baseline known-bugs.json --fail-on-new
  fpctl launch . -o out --harnesses own --harness my_fuzzer.c --no-fuzzing")]
pub struct Arguments {
    /// The project's folder, which is only read, or the URL of its git repository
    #[arg(value_name = "PATH_OR_GIT_URL")]
    project: PathBuf,
    /// Gets the builds, the harnesses, their campaigns and the report
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// How long to fuzz all harnesses together
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    time: Duration,
    /// Stop once the harnesses are written and judged
    #[arg(long, conflicts_with = "time")]
    no_fuzzing: bool,
    /// About how long to search for harnesses [default: 40s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    search_time: Option<Duration>,
    /// How many cores to use [default: all]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
    /// Whose harnesses to fuzz
    #[arg(long, value_enum, default_value = "all", ignore_case = true)]
    harnesses: Whose,
    /// Fuzz only this function, given by its name or signature; may be repeated
    #[arg(long = "function", value_name = "SIGNATURE")]
    functions: Vec<String>,
    /// Fuzz only the functions of this OSS-Fuzz-Gen benchmark
    #[arg(long, value_name = "FILE")]
    benchmark: Option<PathBuf>,
    /// A harness from outside the project; may be repeated
    #[arg(long = "harness", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A folder or zip archive of valid inputs; may be repeated
    #[arg(short, long, value_name = "SEEDS")]
    input: Vec<PathBuf>,
    /// A folder that keeps each harness's minimised inputs from one launch to the next
    #[arg(long, value_name = "FOLDER")]
    corpus: Option<PathBuf>,
    /// A shell command that builds the library with $CC and $CXX [default: the last given, else detected]
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// A shell command that fetches dependencies, and alone has the network [default: the last given]
    #[arg(long, value_name = "COMMAND")]
    fetch: Option<String>,
    /// Let the project's code run with all your rights
    #[arg(long)]
    no_sandbox: bool,
    /// Exit with code 3 if there is a bug
    #[arg(long)]
    fail_on_bug: bool,
    /// An earlier launch.json or bugs.json, by which bugs are listed as new or known
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with code 3 if there is a bug that is not in the baseline
    #[arg(long, requires = "baseline", conflicts_with_all = ["fail_on_bug", "no_fuzzing"])]
    fail_on_new: bool,
    /// A YAML config file, for its model, build command and seeds
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print launch.json
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Whose {
    /// Those of the project
    Own,
    /// Those that fpctl writes; the project's are not read
    Generated,
    All,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let terminal = Terminal::new(true).catch_signals(|| false)?;
        let request = Request {
            project: self.project,
            output: self.output,
            time: (!self.no_fuzzing).then_some(self.time),
            search_time: self.search_time.unwrap_or(DEFAULT_SEARCH_TIME),
            jobs: self.jobs.map(usize::from),
            selection: match self.harnesses {
                Whose::Own => Selection::Own,
                Whose::Generated => Selection::Generated,
                Whose::All => Selection::All,
            },
            functions: self.functions,
            benchmark: self.benchmark,
            harnesses: self.files,
            seeds: self.input,
            corpus: self.corpus,
            baseline: self.baseline,
            build_command: self.build,
            fetch_command: self.fetch,
            is_trusted: self.no_sandbox,
            config: self.config,
            fpctl: env::current_exe().context("cannot find fpctl's own path")?,
            library: library::find(&terminal.context)?,
        };
        let summary = terminal.run(fuzzpilot_launch::run, &request)?;
        let printed = match self.json {
            true => print_json(&summary, out),
            false => print(&summary, &request.output, out),
        };
        // A closed pipe must not hide a bug from the caller.
        let has_new = summary.baseline.iter().any(|it| !it.new.is_empty());
        if self.fail_on_bug && !summary.bugs.is_empty() || self.fail_on_new && has_new {
            return Ok(CRASHES_FOUND.into());
        }
        Ok(printed.map(|()| failure_if(!summary.failures.is_empty()))?)
    }
}

fn print(summary: &Summary, folder: &Path, out: &mut impl Write) -> io::Result<()> {
    let heading = ["Harness", "Origin", "Time", "Runs/s", "Lines", "Flaws"].map(String::from);
    let rows = summary.harnesses.iter().map(|it| {
        let (speed, lines) = (
            count(it.verdict.runs_per_second),
            summary.line_count(it.lines),
        );
        vec![
            it.name.clone(),
            it.origin.words().into(),
            duration(it.seconds),
            speed,
            lines,
            it.flaws.join("; "),
        ]
    });
    let mut lines = vec![format!("{}.", summary.headline()), String::new()];
    lines.extend(table([heading.into()].into_iter().chain(rows), |column| {
        (2..5).contains(&column)
    }));
    lines.push(String::new());
    lines.extend(
        summary
            .refused
            .iter()
            .map(|it| format!("Not fuzzed: {}, as {}", it.name, it.reason)),
    );
    if !summary.functions.is_empty() {
        let met = summary
            .functions
            .iter()
            .filter(|aim| aim.harness.is_some())
            .count();
        lines.push(format!(
            "Functions with a harness: {met} of {}",
            summary.functions.len()
        ));
    }
    for aim in &summary.functions {
        lines.extend(
            aim.reason
                .iter()
                .map(|it| format!("No harness: {}, as {it}", aim.function)),
        );
    }
    lines.extend(
        summary
            .failures
            .iter()
            .map(|failure| format!("Failed: {failure}")),
    );
    lines.extend(summary.notices());
    for bug in summary.bugs.iter().map(|found| &found.bug) {
        let state = summary
            .state_of(bug)
            .map_or(String::new(), |it| format!(", {it}"));
        lines.push(format!(
            "{}  {} ({}{state})",
            bug.id,
            bug.headline(),
            bug.rank.words()
        ));
        lines.push(format!("  {}", bug.report.display()));
    }
    lines.push(format!("Report: {}", folder.join(REPORT).display()));
    lines.iter().try_for_each(|line| print_line(line, out))
}
