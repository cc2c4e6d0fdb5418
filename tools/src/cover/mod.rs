//! Source coverage of a corpus, and advice on what holds it back.

mod advice;
mod build;
mod callable;
mod folder;
mod gates;
mod graph;
pub mod lcov;
mod leads;
mod literals;
mod machine;
mod mapping;
mod module;
mod nearest;
mod runs;
mod sources;
mod text;
mod tools;

pub use advice::Advice;
pub(crate) use folder::{MANIFEST, own_files};
pub use nearest::FOLDER_NAME as NEAREST_FOLDER;

use crate::build::{Profile, project_command};
use crate::{Context, corpus, exec};
use anyhow::{Result, ensure};
use build::Build;
use folder::Folder;
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::blockers;
use fuzzpilot_campaign::target::Target;
use mapping::Mapping;
use std::ffi::OsString;
use std::fs;
use std::path::{PathBuf, absolute};
use std::time::Instant;
use tools::Tools;

pub(crate) const PAGE: &str = "html/index.html";
pub const LCOV: &str = "coverage.lcov";
pub const ADVICE: &str = "advice.json";

/// Whose coverage to measure, and where the results go.
#[derive(Default)]
pub struct Request {
    /// A campaign's output folder, or a folder of inputs.
    pub folder: PathBuf,
    pub output: Option<PathBuf>,
    pub jobs: Option<usize>,
    /// If empty, the `coverage` build of the campaign's target.
    pub command: Vec<OsString>,
}

/// `None` if no coverage build is known. Earlier results stay as they are unless this succeeds.
pub fn run(request: &Request, context: &Context) -> Result<Option<Advice>> {
    let (folder, command) = (&request.folder, &request.command);
    let inputs = corpus::files::list(folder)?;
    let instances = instances(folder).unwrap_or_default();
    let first = instances.first().map(PathBuf::as_path);
    let named = || exec::standalone(exec::find_target(first, command, context)?);
    let target = match command[..] {
        [] => build::twin_of(&instances, context)?,
        _ => Some(named()?),
    };
    let Some(mut target) = target else {
        return Ok(None);
    };
    if instances.is_empty() {
        target.extension = corpus::files::common_extension(&inputs);
    }
    let output = request.output_folder(!instances.is_empty())?;
    folder::check(&output)?;
    let build = Build::of(&target, context)?;
    let tools = Tools::find(&build, context)?;
    let inputs = corpus::files::without_copies(inputs)?;
    ensure!(
        !inputs.is_empty(),
        "{folder:?} holds no inputs: give a campaign's output folder, or a folder of inputs"
    );
    let (scratch, jobs) = (tempfile::tempdir()?, exec::jobs_for(&target, request.jobs));
    let began = Instant::now();
    let (runs, raw) = runs::run(&target, &inputs, jobs, scratch.path(), context)?;
    let profile = scratch.path().join("merged.profdata");
    tools.merge(&raw, &profile)?;

    let results = Folder::claim(&output, context)?;
    let draft = results.draft();
    let [lcov, export] = [LCOV, "export.json"].map(|name| scratch.path().join(name));
    tools.export(&profile, &export, &lcov)?;
    lcov::publish(&lcov, &draft.join(LCOV))?;
    let mut advice = Advice::new(&Mapping::read(&export, &lcov)?, &build, &tools, runs)?;
    advice.page = output.join(PAGE).display().to_string();
    tools.write_pages(&profile, &draft.join("html"))?;
    let search = nearest::Search {
        target: &target,
        tools: &tools,
        jobs,
        blockers: &mut advice.blockers,
    };
    search.run(inputs, began, &draft)?;
    fs::write(draft.join("advice.txt"), advice.to_text(usize::MAX))?;
    fs::write(draft.join(ADVICE), serde_json::to_vec(&advice)?)?;
    let target_of = |instance: &PathBuf| Target::of_instance(instance, &context.environment).ok();
    if let Some(fuzzed) = instances.iter().find_map(target_of) {
        let json = serde_json::to_vec(&advice.for_planner(&fuzzed.path))?;
        fs::write(draft.join(blockers::FILE_NAME), json)?;
    }
    context.cancel.check()?;
    results.publish().map(|()| Some(advice))
}

impl Request {
    /// For a folder of inputs with no program named, takes the project file's.
    pub fn complete(&mut self, context: &mut Context) -> Result<()> {
        if self.command.is_empty() && instances(&self.folder).is_err() {
            self.command = project_command(&self.folder, Profile::Coverage, context)?;
        }
        Ok(())
    }

    fn output_folder(&self, is_campaign: bool) -> Result<PathBuf> {
        let inputs = self.folder.canonicalize()?;
        let output = match &self.output {
            Some(named) => absolute(named)?,
            None if is_campaign => inputs.join(blockers::FOLDER_NAME),
            None => OsString::from_iter([inputs.as_os_str(), "-coverage".as_ref()]).into(),
        };
        let existing = output.ancestors().find_map(|path| path.canonicalize().ok());
        ensure!(
            is_campaign || !existing.is_some_and(|path| path.starts_with(&inputs)),
            "{output:?} is among the inputs: name another folder with -o"
        );
        Ok(output)
    }
}
