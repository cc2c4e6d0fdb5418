//! `fpctl cover`: source coverage of a corpus, and advice on what holds it back.

mod advice;
mod build;
mod callable;
mod folder;
mod gates;
mod graph;
mod lcov;
mod leads;
mod literals;
mod machine;
mod mapping;
mod module;
mod runs;
mod sources;
mod text;
mod tools;

pub use folder::{MANIFEST, own_files};

use crate::program::Program;
use crate::terminal::{Interrupt, warn};
use crate::{corpus, exit};
use advice::Advice;
use anyhow::{Context, Result, ensure};
use build::Build;
use folder::Folder;
use fuzzpilot_base::text::printable_json;
use fuzzpilot_campaign::blockers;
use mapping::Mapping;
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, thread};
use tools::Tools;

const PAGE: &str = "html/index.html";
const LCOV: &str = "coverage.lcov";

#[derive(clap::Args)]
#[command(after_help = "\
A campaign whose target is from `fpctl build` needs no command: its `coverage` build is used.

Examples:
  fpctl cover out
  fpctl cover corpus -- fuzz-builds/coverage/parser @@")]
pub struct Arguments {
    /// A campaign's output folder, or a folder of inputs
    folder: PathBuf,
    /// Where the results go [default: CAMPAIGN/coverage, or INPUTS-coverage]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// How many inputs run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// A program built for coverage, and its arguments; @@ is the input's file
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let interrupt = Interrupt::catch()?;
        let program = self.program()?.context(
            "no coverage build is known for these inputs: make one with `fpctl build -p coverage`, and name its program after `--`",
        )?;
        let advice = match self.measure(&program, &interrupt) {
            Err(_) if interrupt.has_come() => {
                warn("interrupted, so nothing was written");
                return Ok(exit::INTERRUPTED.into());
            }
            outcome => outcome?,
        };
        if self.json {
            let json = serde_json::to_string_pretty(&advice)?;
            writeln!(out, "{}", printable_json(&json))?;
        } else {
            text::write(&advice, text::ON_SCREEN, out)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn program(&self) -> Result<Option<Program>> {
        let folder = &self.folder;
        ensure!(
            folder.is_dir(),
            "{folder:?} is not a folder: give a campaign's output folder, or a folder of inputs"
        );
        match (&self.instances()[..], &self.command[..]) {
            (instances, []) => build::twin_of(instances),
            ([], words) => Program::of_command(words).map(Some),
            ([first, ..], words) => Program::of_instance(first, words).map(Some),
        }
    }

    /// Empty for a folder of plain inputs.
    fn instances(&self) -> Vec<PathBuf> {
        fuzzpilot_campaign::afl::folder::instances(&self.folder).unwrap_or_default()
    }

    fn output(&self) -> Result<PathBuf> {
        let is_campaign = !self.instances().is_empty();
        let inputs = self.folder.canonicalize()?;
        let output = match &self.output {
            Some(named) => std::path::absolute(named)?,
            None if is_campaign => inputs.join(blockers::FOLDER_NAME),
            None => {
                let mut beside = inputs.clone().into_os_string();
                beside.push("-coverage");
                beside.into()
            }
        };
        let existing = output.ancestors().find_map(|path| path.canonicalize().ok());
        ensure!(
            is_campaign || !existing.is_some_and(|path| path.starts_with(&inputs)),
            "{output:?} is among the inputs: name another folder with -o"
        );
        Ok(output)
    }

    /// Fails after an interrupt, and then leaves earlier results as they are.
    fn measure(&self, program: &Program, interrupt: &Interrupt) -> Result<Advice> {
        let output = self.output()?;
        folder::check(&output)?;
        let build = Build::of(program, interrupt)?;
        let tools = Tools::find(&build, interrupt)?;
        let inputs = corpus::distinct(&self.folder)?;
        ensure!(
            !inputs.is_empty(),
            "{:?} holds no inputs: give a campaign's output folder, or a folder of inputs",
            self.folder
        );
        let jobs = (self.jobs).map_or_else(thread::available_parallelism, Ok)?;
        let scratch = tempfile::tempdir()?;
        let (runs, raw) = runs::run(program, &inputs, jobs.get(), scratch.path(), interrupt)?;
        let profile = scratch.path().join("merged.profdata");
        tools.merge(&raw, &profile)?;

        let folder = Folder::claim(&output)?;
        let draft = folder.draft();
        let lcov = scratch.path().join(LCOV);
        let export = scratch.path().join("export.json");
        tools.export(&profile, &export, &lcov)?;
        lcov::publish(&lcov, &draft.join(LCOV))?;
        let mapping = Mapping::read(&export, &lcov)?;
        let mut advice = Advice::new(&mapping, &build, &tools, runs)?;
        advice.page = output.join(PAGE).display().to_string();
        tools.write_pages(&profile, &draft.join("html"))?;

        let mut text = Vec::new();
        text::write(&advice, usize::MAX, &mut text)?;
        fs::write(draft.join("advice.txt"), text)?;
        fs::write(draft.join("advice.json"), serde_json::to_vec(&advice)?)?;
        if let Some(target) = (self.instances().iter()).find_map(|one| build::target_of(one)) {
            let json = serde_json::to_vec(&advice.for_planner(&target))?;
            fs::write(draft.join(blockers::FILE_NAME), json)?;
        }
        ensure!(!interrupt.has_come(), "interrupted");
        folder.publish()?;
        Ok(advice)
    }
}

/// Writes `<campaign>/coverage/` and returns its page. `None` if there is no coverage build, or
/// after an interrupt.
pub fn write_if_built(campaign: &Path, interrupt: &Interrupt) -> Result<Option<PathBuf>> {
    let arguments = Arguments {
        folder: campaign.to_owned(),
        output: None,
        jobs: None,
        json: false,
        command: Vec::new(),
    };
    let Some(program) = arguments.program()? else {
        return Ok(None);
    };
    match arguments.measure(&program, interrupt) {
        Err(_) if interrupt.has_come() => Ok(None),
        outcome => outcome.map(|_| Some(campaign.join(blockers::FOLDER_NAME).join(PAGE))),
    }
}
