//! `fpctl commits`: which commits have which bug, and which brought it in and fixed it.

mod builder;
mod doubt;
mod git;
mod history;
mod inputs;
mod logged;
mod output;
mod prebuilt;
mod rows;
mod search;
mod source;
mod survey;
mod table;

use crate::exit;
use crate::fault::Limits;
use crate::program::Program;
use crate::run::parse_duration;
use crate::terminal::{Interrupt, progress_bar, warn};
use anyhow::{Result, ensure};
use clap::{ArgGroup, value_parser};
use fuzzpilot_base::text::{printable, printable_json};
use source::Source;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use survey::Survey;
use table::Table;

#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("programs").required(true),
    group = ArgGroup::new("selection"),
    after_help = "Examples:
  fpctl commits out --repo ../lib --range v1.0..main --build 'make fuzz' --bisect -- ./fuzz @@
  fpctl commits crashes --commits v1.0,v1.1,HEAD --build 'make fuzz' --csv -- ./fuzz @@
  fpctl commits crashes --prebuilt builds --json -- ./bin/parse @@

Your checkout is only read. Builds are kept in ~/.cache/fuzzpilot/commits, which you may delete."
)]
pub struct Arguments {
    /// A campaign's output, a triage's output, or a folder of inputs
    folder: PathBuf,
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
    /// A shell command that builds the program, run in a private checkout of each commit
    #[arg(
        long,
        value_name = "COMMAND",
        group = "programs",
        requires = "selection"
    )]
    build: Option<String>,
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
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The program, relative to each commit's folder, and its arguments; @@ is the input's file
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let program = Path::new(&self.command[0]);
        ensure!(
            (program.components()).all(|c| matches!(c, Component::Normal(_) | Component::CurDir)),
            "{program:?} is outside the commits' folders: name the program within one, as in ./build/target"
        );
        let mut source = Source::open(&self)?;
        let first = source.positions(&self.seen_at)?;
        let interrupt = Interrupt::catch()?;
        let (inputs, triaged, usual) = inputs::gather(&self.folder, &interrupt)?;
        let template = Program {
            path: program.to_owned(),
            args: self.command[1..].to_vec(),
            ..triaged
        };
        let limits = Limits {
            time: self.timeout.unwrap_or(usual.time),
            memory_mb: self.memory.unwrap_or(usual.memory_mb),
        };
        let mut survey = Survey::new(inputs, template, limits);
        self.explore(&mut source, &mut survey, &first, &interrupt)?;

        let table = Table::new(&source, &survey, self.bisect, interrupt.has_come());
        if self.json {
            let json = serde_json::to_string_pretty(&table)?;
            writeln!(out, "{}", printable_json(&json))?;
        } else if self.csv {
            output::print_csv(&table, self.bisect, out)?;
        } else {
            output::print(&table, out)?;
        }
        let doubts: BTreeSet<&String> = table.bugs.iter().flat_map(|bug| &bug.doubt).collect();
        doubts.into_iter().for_each(|doubt| warn(doubt));
        if table.interrupted {
            warn("interrupted: run the same command to go on, with the finished builds");
            return Ok(exit::INTERRUPTED.into());
        }
        ensure!(
            table.has_run_anything(),
            "no commit gave a program that runs: see the reasons in the table, and check the build and the words after `--`"
        );
        Ok(ExitCode::SUCCESS)
    }

    /// Every input runs at every commit that is tried, so that bugs share the builds.
    fn explore(
        &self,
        source: &mut Source,
        survey: &mut Survey,
        first: &[usize],
        interrupt: &Interrupt,
    ) -> Result<()> {
        let length = source.commits.len();
        let next = |survey: &Survey| {
            let is_untried = |at: &usize| !survey.columns.contains_key(at);
            if !self.bisect {
                return (0..length).find(is_untried);
            }
            first.iter().copied().find(is_untried).or_else(|| {
                let rows = rows::of(survey);
                let mut searches = rows.iter().map(|row| row.search(survey, length));
                searches.find_map(|search| search.next(self.scan.into()))
            })
        };
        let likely = 2 + 2 * length.ilog2() as usize;
        let steps = if self.bisect { likely } else { length };
        let bar = progress_bar(steps.min(length) as u64);
        while let Some(at) = next(survey).filter(|_| !interrupt.has_come()) {
            // A bisection's length is not known beforehand.
            bar.set_length(bar.length().unwrap_or(0).max(bar.position() + 1));
            bar.set_message(printable(&source.commits[at].id));
            if let Some(build) = source.build(at, interrupt)? {
                survey.visit(at, build, interrupt)?;
            }
            bar.inc(1);
        }
        bar.finish_and_clear();
        Ok(())
    }
}
