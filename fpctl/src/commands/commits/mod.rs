//! `fpctl commits`: which commits have which bug, and which brought it in and fixed it.

mod text;

use crate::arguments::{ProjectArguments, parse_duration, profiles};
use crate::output::{INTERRUPTED, print_json, warn};
use crate::terminal::Terminal;
use anyhow::{Result, ensure};
use clap::{ArgGroup, value_parser};
use fuzzpilot_tools::build::Profile;
use fuzzpilot_tools::commits::{self, Builds, Selection};
use fuzzpilot_tools::triage;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The command line of `fpctl commits`.
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("programs"),
    group = ArgGroup::new("selection"),
    after_help = "Examples:
  fpctl commits out --range v1.0..main --bisect   # with the build and the program of fuzzpilot.yaml
  fpctl commits out --repo ../lib --range v1.0..main --build 'make fuzz' --bisect -- ./fuzz @@
  fpctl commits crashes --commits v1.0,v1.1,HEAD --build 'make fuzz' --csv -- ./fuzz @@
  fpctl commits out-afl out-libfuzzer --commits v1.0,v1.1   # which engine found which bug
  fpctl commits crashes --prebuilt builds --json -- ./bin/parse @@

Your checkout is only read. Builds are kept in ~/.cache/fuzzpilot/commits, which you may delete."
)]
pub struct Arguments {
    /// A campaign's output, a triage's output, or a folder of inputs; several show who found what
    #[arg(value_name = "FOLDER", required = true)]
    folders: Vec<PathBuf>,
    /// The git repository [default with --build or --range: the current folder's]
    #[arg(long, value_name = "FOLDER")]
    repo: Option<PathBuf>,
    /// The commits from A to B, both included, along first parents
    #[arg(long, value_name = "A..B", group = "selection")]
    range: Option<String>,
    /// Hashes, tags or other revisions
    #[arg(
        long,
        value_name = "A,B,...",
        value_delimiter = ',',
        group = "selection"
    )]
    commits: Vec<String>,
    /// A file with a revision at the start of each line
    #[arg(long, value_name = "FILE", group = "selection")]
    commits_file: Option<PathBuf>,
    /// A shell command that builds the program, run in a private checkout of each commit [default: the project file's]
    #[arg(
        long,
        value_name = "COMMAND",
        group = "programs",
        requires = "selection"
    )]
    build: Option<String>,
    /// Build with the compilers of this profile of `fpctl build` [default: that of the bugs' program]
    #[arg(short, long, value_parser = profiles(), ignore_case = true, conflicts_with = "prebuilt")]
    profile: Option<Profile>,
    /// The time that one build may take
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = parse_duration, conflicts_with = "prebuilt")]
    build_timeout: Duration,
    /// Build again the commits whose builds failed before
    #[arg(long, conflicts_with = "prebuilt")]
    retry: bool,
    /// A folder with a folder for each commit, named by its hash, short hash or tag
    #[arg(long, value_name = "FOLDER", group = "programs")]
    prebuilt: Option<PathBuf>,
    /// Find the commits that brought each bug in and fixed it, trying as few as possible
    #[arg(long)]
    bisect: bool,
    /// Commits to try first, as they have a bug that neither end of the range has
    #[arg(
        long,
        value_name = "A,B,...",
        value_delimiter = ',',
        requires = "bisect"
    )]
    seen_at: Vec<String>,
    /// Look for such a bug in each of N equal parts of the range
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u16).range(1..=1000), requires = "bisect")]
    scan: u16,
    /// The time after which a run is a hang [default: as for triage]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// The memory above which a run is out of memory [default: as for triage]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u64).range(1..=1 << 30))]
    memory: Option<u64>,
    #[command(flatten)]
    project: ProjectArguments,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The program, relative to each commit's folder, and its arguments; @@ is the input's file [default: the campaign's]
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let selection = match (self.range, self.commits_file) {
            (Some(range), _) => Selection::Range(range),
            (_, Some(file)) => Selection::File(file),
            _ if self.commits.is_empty() => Selection::All,
            _ => Selection::Revisions(self.commits),
        };
        ensure!(
            self.prebuilt.is_some() || !matches!(selection, Selection::All),
            "no commits are named: give --range, --commits or --commits-file"
        );
        let mut request = commits::Request {
            folders: self.folders,
            repo: self.repo,
            selection,
            builds: match self.prebuilt {
                Some(folder) => Builds::Prebuilt(folder),
                None => Builds::Command {
                    line: self.build.unwrap_or_default(),
                    profile: self.profile,
                    limit: self.build_timeout,
                    retries_failures: self.retry,
                },
            },
            bisect: self.bisect,
            seen_at: self.seen_at,
            scan: self.scan.into(),
            timeout: self.timeout,
            memory_mb: self.memory,
            command: self.command,
        };
        let mut terminal = Terminal::cancellable()?;
        self.project.apply(&mut terminal.context)?;
        request.complete(&mut terminal.context)?;
        let table = terminal.run(commits::run, &request)?;
        let found = Vec::from_iter(
            table
                .bugs
                .iter()
                .filter_map(|bug| text::for_page(&table, bug)),
        );
        for folder in request.folders.iter().filter(|_| !table.interrupted) {
            if let Err(cause) = triage::note_bisections(folder, &found, &terminal.context) {
                warn(&format!("the bugs' pages lack this bisection: {cause:#}"));
            }
        }
        if self.json {
            print_json(&table, out)?;
        } else if self.csv {
            text::print_csv(&table, self.bisect, out)?;
        } else {
            text::print(&table, out)?;
        }
        let warnings: BTreeSet<&String> = table.bugs.iter().flat_map(|bug| &bug.warning).collect();
        warnings.into_iter().for_each(|warning| warn(warning));
        if table.interrupted {
            warn("interrupted: run the same command to go on, with the finished builds");
            return Ok(INTERRUPTED.into());
        }
        ensure!(
            table.has_run_anything(),
            "no commit gave a program that runs: see the reasons in the table, and check the build and the words after `--`"
        );
        Ok(ExitCode::SUCCESS)
    }
}
