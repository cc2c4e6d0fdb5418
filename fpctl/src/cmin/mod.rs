//! `fpctl cmin`: a smaller corpus with the same coverage, chosen by afl-cmin.

mod output;
mod stage;
mod target;
mod tools;

use crate::run::parse_duration;
use crate::terminal::{self, Interrupt};
use crate::{corpus, exit};
use anyhow::{Result, ensure};
use fuzzpilot_base::text::{count, counted, printable, printable_json};
pub use output::Draft;
use serde::{Deserialize, Serialize};
use stage::{Input, Stage};
use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
pub use target::{Target, check_launch};
use tools::Tools;

/// Fewer inputs may well take one path by chance.
const MIN_ALIKE_INPUTS: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl cmin out -o corpus
  fpctl cmin downloads -o seeds -- ./target @@")]
pub struct Arguments {
    /// A campaign's output folder, or any folder of inputs
    folder: PathBuf,
    /// The folder for the result; it must be new or empty
    #[arg(short, long, value_name = "NEW")]
    output: PathBuf,
    /// An input that takes longer is a hang [default: twice the campaign's -t, or 2s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// The instrumented target and its arguments, with @@ for the input file [default: the campaign's]
    #[arg(last = true, value_name = "TARGET", value_hint = clap::ValueHint::FilePath)]
    command: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub output: String,
    pub inputs: usize,
    pub distinct: usize,
    pub crashes: usize,
    pub hangs: usize,
    pub kept: usize,
    pub edges: usize,
    /// Several inputs ran, and nothing told them apart.
    #[serde(skip)]
    are_all_alike: bool,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let interrupt = Interrupt::catch()?;
        output::check_free(&self.output)?;
        let files = corpus::files(&self.folder)?;
        let target = Target::of(&self.folder, &self.command, self.timeout)?;
        ensure!(
            !files.is_empty(),
            "{:?} holds no input (empty and hidden files do not count)",
            self.folder
        );
        let outcome = minimise(files, &target, &self.output, &interrupt);
        if interrupt.has_come() {
            terminal::warn("interrupted, so nothing was written");
            return Ok(exit::INTERRUPTED.into());
        }
        let (draft, summary) = outcome?;
        draft.publish()?;
        if self.json {
            let json = serde_json::to_string_pretty(&summary)?;
            writeln!(out, "{}", printable_json(&json))?;
        } else {
            writeln!(out, "{}", summary.line())?;
        }
        if summary.are_all_alike {
            terminal::warn(
                "all inputs reach the same edges, so the target seems not to read its input: check its arguments, and give @@ only if it reads a file",
            );
        }
        Ok(ExitCode::SUCCESS)
    }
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
        format!(
            "{} and {}",
            counted(self.crashes as u64, "crash", "crashes"),
            counted(self.hangs as u64, "hang", "hangs")
        )
    }
}

/// The result is complete, and not yet at `output`.
pub fn minimise(
    files: Vec<PathBuf>,
    target: &Target,
    output: &Path,
    interrupt: &Interrupt,
) -> Result<(Draft, Summary)> {
    let file_count = files.len();
    ensure!(file_count > 0, "there is no input to minimise");
    let stage = Stage::new()?;
    let inputs = stage.copy_in(corpus::without_copies(files)?, interrupt)?;
    let tools = Tools::new(target, &stage, interrupt)?;

    // afl-cmin does not count faults, and gives up if its last input is one.
    let maps = tools.maps_of_sound_inputs(inputs.len())?;
    let distinct = inputs.len();
    let (sound, faulty): (Vec<Input>, _) = inputs.into_iter().partition(|input| maps.has(input));
    stage.set_aside(&faulty)?;
    let crashes = tools.count_crashes(&faulty)?;
    let mut summary = Summary {
        output: output.to_string_lossy().into_owned(),
        inputs: file_count,
        distinct,
        crashes,
        hangs: faulty.len() - crashes,
        kept: 0,
        edges: 0,
        are_all_alike: false,
    };
    ensure!(
        !sound.is_empty(),
        "no input runs to its end ({}): check the target's arguments, or raise --timeout",
        summary.faults()
    );

    // Older afl-cmin is blind to an edge that is hit 5 to 7 times, or 9 to 15 and so on, so the
    // smallest input with each edge that its choice lacks is added.
    let chosen = tools.choose(sound.len())?;
    let (mut kept, others): (Vec<Input>, _) =
        (sound.into_iter()).partition(|input| chosen.join(&input.name).exists());
    let mut edges = HashSet::new();
    for input in &kept {
        edges.extend(maps.edges(input)?);
    }
    let mut fewest_edges = edges.len();
    for input in others {
        let (known, own) = (edges.len(), maps.edges(&input)?);
        fewest_edges = fewest_edges.min(own.len());
        edges.extend(own);
        kept.extend((edges.len() > known).then_some(input));
    }
    (summary.kept, summary.edges) = (kept.len(), edges.len());
    summary.are_all_alike = distinct >= MIN_ALIKE_INPUTS
        && faulty.is_empty()
        && kept.len() == 1
        && fewest_edges == edges.len();

    let mut draft = Draft::new(output)?;
    for input in &kept {
        draft.add(&stage.inputs().join(&input.name), &input.original)?;
    }
    Ok((draft, summary))
}
