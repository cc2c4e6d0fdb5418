//! Which commits have which bug, and which brought it in and fixed it.

mod builder;
mod defaults;
mod finders;
mod git;
mod history;
mod inputs;
mod prebuilt;
mod rows;
mod search;
mod source;
mod survey;
mod table;
mod warnings;

pub use table::{Bug, Change, Finder, Table, Tried, Verdict};

use crate::Context;
use crate::build::Profile;
use crate::exec::Limits;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::target::Target;
use source::Source;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use survey::Survey;

/// Which inputs to run at which commits.
pub struct Request {
    /// At least one. Each is a campaign's output, a triage's output, or a folder of inputs.
    pub folders: Vec<PathBuf>,
    pub repo: Option<PathBuf>,
    pub selection: Selection,
    pub builds: Builds,
    /// Tries only as many commits as it takes to find those that brought each bug in and fixed it.
    pub bisect: bool,
    /// Commits for a bisection to try first.
    pub seen_at: Vec<String>,
    /// A bisection looks for an unseen bug in this many equal parts of the commits.
    pub scan: usize,
    pub timeout: Option<Duration>,
    pub memory_mb: Option<u64>,
    /// The program, relative to each commit's folder, and its arguments.
    pub command: Vec<String>,
}

/// How the commits are named.
pub enum Selection {
    Range(String),
    Revisions(Vec<String>),
    File(PathBuf),
    /// Those that have a prebuilt folder.
    All,
}

/// Where each commit's program comes from.
pub enum Builds {
    Command {
        /// If empty, [`Request::complete`] takes the project file's.
        line: String,
        /// The build gets this profile's compilers, as under `fpctl build`.
        profile: Option<Profile>,
        limit: Duration,
        retries_failures: bool,
    },
    Prebuilt(PathBuf),
}

/// Once cancelled, gives the commits that were tried.
pub fn run(request: &Request, context: &Context) -> Result<Table> {
    let (program, args) = (request.command.split_first()).context("no program is named")?;
    let program = Path::new(program);
    ensure!(
        (program.components()).all(|c| matches!(c, Component::Normal(_) | Component::CurDir)),
        "{program:?} is outside the commits' folders: name the program within one, as in ./build/target"
    );
    let mut source = Source::open(request, context)?;
    let first = source.positions(&request.seen_at)?;
    let (inputs, mut triaged, usual) = inputs::gather(&request.folders, context)?;
    // The libraries that the campaign inherited are those of one commit, and would hide the others'.
    triaged.inherited.retain(|name, _| !name.starts_with("LD_"));
    let template = Target {
        path: program.to_owned(),
        args: args.to_vec(),
        ..triaged
    };
    let limits = Limits {
        time: request.timeout.unwrap_or(usual.time),
        memory_mb: request.memory_mb.unwrap_or(usual.memory_mb),
    };
    let mut survey = Survey::new(inputs, template, limits);
    explore(request, &mut source, &mut survey, &first, context)?;
    let interrupted = context.is_cancelled();
    let engines = finders::engines_of(&request.folders);
    Ok(Table::new(
        &source,
        &survey,
        engines,
        request.bisect,
        interrupted,
    ))
}

/// Every input runs at every commit that is tried, so that bugs share the builds.
fn explore(
    request: &Request,
    source: &mut Source,
    survey: &mut Survey,
    first: &[usize],
    context: &Context,
) -> Result<()> {
    let length = source.commits.len();
    let next = |survey: &Survey| {
        let is_untried = |at: &usize| !survey.columns.contains_key(at);
        if !request.bisect {
            return (0..length).find(is_untried);
        }
        first.iter().copied().find(is_untried).or_else(|| {
            let rows = rows::of(survey);
            let mut searches = rows.iter().map(|row| row.search(survey, length));
            searches.find_map(|search| search.next(request.scan))
        })
    };
    let likely = 2 + 2 * length.ilog2() as usize;
    let steps = if request.bisect { likely } else { length };

    while let Some(at) = next(survey).filter(|_| !context.is_cancelled()) {
        // A bisection's length is not known beforehand.
        let done = survey.columns.len();
        let total = steps.min(length).max(done + 1);
        context.progress(&source.commits[at].id, done, total);
        if let Some(build) = source.build(at, context)? {
            survey.visit(at, build, context)?;
        }
    }

    Ok(())
}
