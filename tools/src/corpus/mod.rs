//! A smaller corpus with the same coverage, chosen by afl-cmin.

mod cmin;
pub(crate) mod files;
mod output;
mod processed;

pub(crate) use cmin::check_target;
pub(crate) use output::Draft;
pub(crate) use processed::Processed;

use crate::{Context, exec, settings};
use anyhow::{Result, ensure};
use cmin::{Cmin, Input};
use fuzzpilot_base::text::{count, counted, printable};
use fuzzpilot_campaign::afl::folder;
use serde::Serialize;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Fewer inputs may well take one path by chance.
const MIN_ALIKE_INPUTS: usize = 3;

/// Which inputs to minimise, and where the result goes.
#[derive(Default)]
pub struct Request {
    /// A campaign's output folder, or any folder of inputs.
    pub folder: PathBuf,
    /// A new or empty folder.
    pub output: PathBuf,
    pub timeout: Option<Duration>,
    /// If empty, the campaign's target.
    pub command: Vec<OsString>,
}

/// What became of the inputs.
#[derive(Default, Serialize)]
pub struct Summary {
    pub output: String,
    pub inputs: usize,
    pub distinct: usize,
    pub crashes: usize,
    pub hangs: usize,
    pub kept: usize,
    pub edges: usize,
}

impl Summary {
    pub fn line(&self) -> String {
        let mut line = format!(
            "Kept {} of {} ({} distinct), with all {}, in {}",
            count(self.kept as u64),
            counted(self.inputs as u64, "input", "inputs"),
            count(self.distinct as u64),
            counted(self.edges as u64, "edge", "edges"),
            printable(&self.output)
        );
        if self.crashes + self.hangs > 0 {
            line += &format!("; left out {}", self.faults());
        }
        line
    }

    fn faults(&self) -> String {
        let crashes = counted(self.crashes as u64, "crash", "crashes");
        let hangs = counted(self.hangs as u64, "hang", "hangs");
        format!("{crashes} and {hangs}")
    }
}

/// The folder appears only once it is complete.
pub fn run(request: &Request, context: &Context) -> Result<Summary> {
    output::check_free(&request.output)?;
    let (draft, summary) = minimise(request, context)?;
    context.cancel.check()?;
    draft.publish().map(|()| summary)
}

/// Minimises into a draft, which the caller then moves into place.
pub(crate) fn minimise(request: &Request, context: &Context) -> Result<(Draft, Summary)> {
    let (folder, command) = (&request.folder, &request.command);
    let files = files::list(folder)?;
    let instances = folder::instances(folder).unwrap_or_default();
    ensure!(
        !instances.is_empty() || !command.is_empty(),
        "{folder:?} is not a campaign, so name the target: -- ./target @@"
    );
    let mut target = exec::find_target(instances.first().map(PathBuf::as_path), command, context)?;
    if instances.is_empty() {
        let (config, _) = settings::load(None, context)?;
        target.afl.program = config.run.afl_fuzz.unwrap_or_default();
        target.extension = files::common_extension(&files);
    }
    exec::check_file_is_free(&target, &instances)?;
    let mut cmin = Cmin::new(&target, request.timeout, context)?;
    ensure!(
        !files.is_empty(),
        "{folder:?} holds no input (empty and hidden files do not count)"
    );
    let mut summary = Summary {
        output: request.output.to_string_lossy().into_owned(),
        inputs: files.len(),
        ..Summary::default()
    };
    let inputs = cmin.copy_in(files::without_copies(files)?)?;
    summary.distinct = inputs.len();

    // afl-cmin does not count faults, and gives up if its last input is one.
    let (passing, faulty) = cmin.set_faulty_aside(inputs)?;
    summary.crashes = cmin.count_crashes(&faulty)?;
    summary.hangs = faulty.len() - summary.crashes;
    ensure!(
        !passing.is_empty(),
        "no input runs to its end ({}): check the target's arguments, or raise --timeout",
        summary.faults()
    );

    // Older afl-cmin is blind to an edge that is hit 5 to 7 times, or 9 to 15 and so on, so the
    // smallest input with each edge that its choice lacks is added.
    let (mut kept, others): (Vec<Input>, _) = cmin.choose(passing)?;
    let mut edges = HashSet::new();
    for input in &kept {
        edges.extend(cmin.edges(input)?);
    }
    let mut fewest_edges = edges.len();
    for input in others {
        let (known, own) = (edges.len(), cmin.edges(&input)?);
        fewest_edges = fewest_edges.min(own.len());
        edges.extend(own);
        kept.extend((edges.len() > known).then_some(input));
    }
    (summary.kept, summary.edges) = (kept.len(), edges.len());
    if summary.distinct >= MIN_ALIKE_INPUTS
        && faulty.is_empty()
        && kept.len() == 1
        && fewest_edges == edges.len()
    {
        context.warn("all inputs reach the same edges, so the target seems not to read its input: check its arguments, and give @@ only if it reads a file");
    }
    let mut draft = Draft::new(&request.output)?;
    for input in &kept {
        draft.add(&cmin.copy_of(input), &input.original)?;
    }
    Ok((draft, summary))
}
