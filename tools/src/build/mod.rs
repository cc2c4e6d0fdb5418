//! Runs the user's build command under each profile, in a copy of the tree.

pub(crate) mod compilers;
mod copies;
mod job;
mod macros;
mod products;
mod profile;
mod tree;

pub(crate) use copies::Originals;
pub use copies::{
    Companion, LAUNCH_COPY, as_twin, command_of, companion, origin_of, place_of, twin,
};
pub use profile::Profile;
pub(crate) use profile::is_harness;
pub use tree::Tree;

use crate::{Context, project, settings};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::files;
use fuzzpilot_campaign::built::{LAUNCH_MARKER, MARKER};
use job::{Job, NoHarness};
use products::Products;
use serde::Serialize;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf, absolute};

const NO_HARNESS: &str = "is no libFuzzer harness; -p chooses the profiles";

/// What to build, and where.
pub struct Request {
    /// If empty, all that suit the program.
    pub profiles: Vec<Profile>,
    pub output: PathBuf,
    /// Replaces earlier builds of these profiles.
    pub overwrite: bool,
    pub config: Option<PathBuf>,
    /// It runs in a copy of the working folder. If empty, the project file's command runs in a copy
    /// of its source tree.
    pub command: Vec<OsString>,
}

/// What one profile's build made.
#[derive(Serialize)]
pub struct Outcome {
    pub profile: &'static str,
    pub error: Option<String>,
    /// Why the profile does not apply.
    pub skipped: Option<String>,
    pub programs: Vec<String>,
    pub not_instrumented: Vec<String>,
    pub log: String,
}

/// A profile that fails does not stop the others.
pub fn run(request: &Request, context: &Context) -> Result<Vec<Outcome>> {
    let mut context = context.clone();
    if request.command.is_empty() && request.config.is_none() {
        project::load(Path::new("."), &mut context)?;
    }
    let (config, environment) = settings::load(request.config.as_deref(), &context)?;
    let (command, root) = match (&request.command[..], &config.run.build_command) {
        ([], Some(line)) => (
            ["sh", "-c", line].map(OsString::from).into(),
            config.source.as_deref(),
        ),
        ([], None) => bail!(
            "no build command is given: name it after `--`, or as build.command in {}",
            project::FILE_NAME
        ),
        (command, _) => (command.to_vec(), None),
    };
    let root = root.unwrap_or(Path::new("."));
    let root = root
        .canonicalize()
        .with_context(|| format!("cannot read {root:?}"))?;
    let are_named = !request.profiles.is_empty();
    let mut profiles = BTreeSet::from_iter(request.profiles.iter().copied());
    if !are_named {
        profiles.extend(Profile::ALL.into_iter().filter(|one| one.is_default()));
    }
    let _lock = claim(&request.output, &root)?;
    let redactor = config.secrets().redactor(&environment);
    let shown = |word: &OsString| redactor.hide_in_setting(&word.to_string_lossy());
    let job = Job {
        tree: Tree::list(root)?,
        output: request.output.clone(),
        shown_command: command.iter().map(shown).collect(),
        command,
        environment: config.secrets().for_child(&environment),
        context: context.clone(),
    };
    for folder in profiles.iter().map(|&profile| job.folder(profile)) {
        ensure!(
            request.overwrite || !folder.exists(),
            "{} exists: replace it with --overwrite, or name another folder with -o",
            folder.display()
        );
    }
    let mut outcomes = Vec::new();
    for &profile in &profiles {
        context.progress(profile.name(), outcomes.len(), profiles.len());
        let mut outcome = Outcome::of(&job, profile, are_named);
        if profile == Profile::Libfuzzer && !are_named {
            outcome.excuse_unless_harness(&outcomes[0]);
        }
        outcomes.push(outcome);
        context.cancel.check()?;
    }
    Ok(outcomes)
}

/// The project's program and its arguments, in the build of `profile` if that has been made.
/// Empty if there is no project file, or if it names no program.
pub fn project_command(
    subject: &Path,
    profile: Profile,
    context: &mut Context,
) -> Result<Vec<OsString>> {
    let Some(config) = project::load(subject, context)? else {
        return Ok(Vec::new());
    };
    let Some(program) = project::program(&config)? else {
        return Ok(Vec::new());
    };
    let program = absolute(program)?;
    let program = twin(&program, profile).unwrap_or(program);
    let arguments = config.run.args.iter().map(OsString::from);
    Ok([program.into()].into_iter().chain(arguments).collect())
}

/// Folders in `output` may be removed later, so it must hold nothing of the user's.
fn claim(output: &Path, root: &Path) -> Result<File> {
    let name = output.display();
    fs::create_dir_all(output).with_context(|| format!("cannot create {name}"))?;
    ensure!(
        !root.starts_with(output.canonicalize()?),
        "{name} holds the source tree: name another folder with -o"
    );
    let marker = output.join(MARKER);
    ensure!(
        marker.exists() || files::is_empty(output),
        "{name} holds files that `fpctl build` did not make: name a new folder with -o"
    );
    let lock = File::create(marker).with_context(|| format!("cannot write in {name}"))?;
    lock.try_lock().with_context(|| {
        format!(
            "cannot lock {name}: wait for the other `fpctl build`, or name another folder with -o"
        )
    })?;
    Ok(lock)
}

impl Outcome {
    /// A program with AFL++'s macros does not even compile for libFuzzer, which is no failure.
    fn excuse_unless_harness(&mut self, afl: &Self) {
        let is_harness = |path: &String| fs::read(path).is_ok_and(|file| is_harness(&file));
        if let Some(program) = afl.programs.first()
            && !afl.programs.iter().any(is_harness)
            && self.error.take().is_some()
        {
            self.skipped = Some(format!("{program} {NO_HARNESS}"));
        }
    }

    fn of(job: &Job, profile: Profile, is_named: bool) -> Self {
        let (mut error, mut skipped) = (None, None);
        let products = job.build(profile).unwrap_or_else(|cause| {
            match cause.downcast_ref() {
                Some(NoHarness(program)) if !is_named => {
                    skipped = Some(format!("{} {NO_HARNESS}", program.display()));
                }
                _ => error = Some(format!("{cause:#}")),
            }
            Products::default()
        });
        let in_full = |path: &PathBuf| job.folder(profile).join(path).display().to_string();
        let plain = products.plain_programs.iter().chain(&products.plain_parts);
        Self {
            profile: profile.name(),
            error,
            skipped,
            programs: products.programs.iter().map(in_full).collect(),
            not_instrumented: plain.map(in_full).collect(),
            log: job.log(profile).display().to_string(),
        }
    }
}
