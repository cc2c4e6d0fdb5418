//! The instances of a campaign: planning them, and keeping them running.

mod folder;
mod heartbeat;
mod inheritance;
pub(crate) mod leftovers;
mod limits;
mod mix;
pub(crate) mod products;
mod queue;
mod resumption;
mod saved;
mod supervisor;
mod watch;

pub(crate) use folder::Folder;
pub(crate) use heartbeat::Heartbeat;
pub use limits::Ending;
pub use watch::Run;

use crate::engines::afl::{FuzzJob, Instance, TargetOptions};
use crate::engines::binary;
use crate::library::Library;
use crate::{Context, paths, project, settings, slurm};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::overview;
use inheritance::Inheritance;
use limits::Limits;
use mix::Mix;
use saved::Saved;
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What to fuzz, where, and for how long.
pub struct Request {
    pub output: PathBuf,
    pub target: TargetOptions,
    /// The number of instances. If not given, that of the last run, or one for each engine.
    pub jobs: Option<usize>,
    pub time: Option<Duration>,
    pub until_plateau: Option<Duration>,
    pub start: Start,
    pub library: Library,
}

/// What to do with a campaign that is already in the folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Refuse,
    Resume,
    Overwrite,
}

/// All that is decided before anything is written.
pub(crate) struct Plan<'a> {
    pub folder: Folder,
    pub job: FuzzJob,
    pub instances: Vec<Instance>,
    request: &'a Request,
    limits: Limits,
    saved: Saved,
    earlier: Option<Saved>,
}

/// Whether fpctl started the campaign, which can then be resumed with no target named.
pub fn knows_options(output: &Path) -> bool {
    Folder(output.to_owned()).settings_file().exists()
}

impl<'a> Plan<'a> {
    pub fn new(request: &'a Request, context: &Context) -> Result<Self> {
        let mut folder = Folder(request.output.clone());
        let is_resumed = request.start == Start::Resume;
        let (mut earlier, mut fuzzed) = (None, Vec::new());
        if is_resumed {
            earlier = Saved::read(&folder.settings_file())?;
            fuzzed = folder.fuzzed_instances();
        }
        // A Slurm task skips these checks, which would find the folder in use by its own job.
        if slurm::task_index(&context.environment).is_none() {
            folder.check_available(context)?;
            let may_start = request.target.names_target()
                || variable(&context.environment, settings::CONFIG_VARIABLE).is_some()
                || project::file_in(Path::new("")).is_some();
            ensure!(
                !is_resumed || may_start || earlier.is_some() || !fuzzed.is_empty(),
                "there is no campaign to resume in {:?}: correct -o, or name a target after `--` to start one",
                folder.0
            );
            if request.start == Start::Refuse {
                folder.check_no_campaign()?;
            }
            // Another host's locks may not show here.
            if request.start == Start::Overwrite
                && let Some(instance) = Heartbeat::any_alive(&folder)
            {
                bail!(
                    "{:?} is in use, as {instance} ran there within the last minutes: stop it, or wait",
                    folder.0
                );
            }
        }

        let here = env::current_dir()?;
        let inheritance = Inheritance::read(&folder, &fuzzed);
        let mut saved = match &earlier {
            Some(earlier) => earlier.clone(),
            None => inheritance.options(context),
        };
        // A variable that is given now replaces the option that was given earlier.
        if (context.environment).contains_key(OsStr::new(settings::SOURCE_VARIABLE)) {
            saved.target.source = None;
        }
        if (context.environment).contains_key(OsStr::new(settings::SOLVER_VARIABLE)) {
            saved.target.solver = None;
        }
        if earlier.is_some() && !request.target.names_target() {
            saved.amend(&request.target)?;
        } else {
            saved.retarget(&request.target, &here, context);
        }
        saved.jobs = request.jobs.unwrap_or(saved.jobs.max(1));
        let elsewhere = Some(&*saved.working_folder).filter(|&folder| folder != here);
        let start = elsewhere.unwrap_or(Path::new(""));
        if start.is_absolute() {
            ensure!(
                start.is_dir(),
                "name the target again, as the campaign began in {start:?}, which is gone"
            );
            folder.0 = here.join(&folder.0);
        }
        let mut job = saved.target.resolve(start, context)?;
        inheritance.apply(&mut job);
        let job = job.equipped(&request.library, context)?;
        let engines = Vec::from_iter(job.engines());
        ensure!(
            request.jobs.is_none_or(|jobs| jobs >= engines.len()),
            "{0} engines need -j {0} or more, as each has instances of its own",
            engines.len()
        );
        saved.jobs = saved.jobs.max(engines.len());
        let limits = Limits {
            time: request.time.or(job.config.run.budget),
            plateau: request.until_plateau,
        };
        let mix = Mix {
            count: saved.jobs,
            engines: &engines,
            output: &folder.0,
            earlier: &fuzzed,
            library: &request.library.path,
            has_cmplog: job.cmplog_binary.is_some(),
            time: limits.time,
        };
        Ok(Self {
            instances: mix.instances(),
            folder,
            job,
            request,
            limits,
            saved,
            earlier,
        })
    }

    pub fn check(&self) -> Result<()> {
        let (job, config) = (&self.job, &self.job.config);
        job.check_without_seeds()?;
        let fresh = self.instances.iter().filter(|one| !one.is_resumed);
        if fresh.clone().next().is_some() {
            job.check_seeds()?;
            if let Some(seeds) = &job.seeds {
                paths::check_outside(&self.folder.0, "seeds", seeds)?;
            }
        }
        ensure!(
            self.limits.plateau.is_none() || !job.engines().all(Engine::is_black_box),
            "--until-plateau needs an engine that measures coverage: use --time"
        );
        if self.instances.len() > 1 {
            job.check_side_by_side()?;
        }
        let files = [
            &job.seeds,
            &job.cmplog_binary,
            &config.path,
            &config.recipe_store,
            &config.source,
            &config.solver,
            &config.memory,
            &config.model.replay,
        ];
        let files = files
            .into_iter()
            .flatten()
            .chain(job.by_engine().map(|job| &job.afl.target))
            .chain(&job.sanitizers);
        let values = job.afl.flags.iter().flat_map(|flag| &flag.value);
        for needed in files.map(PathBuf::as_path).chain(values.map(Path::new)) {
            if self.request.start == Start::Overwrite {
                self.folder.check_spares(needed)?;
            }
            for instance in fresh.clone() {
                self.folder.check_start_spares(&instance.name, needed)?;
            }
        }
        Ok(())
    }

    /// Makes the folder ready, and saves the options. It is ours while the returned file is open.
    pub fn claim(&mut self, context: &Context) -> Result<File> {
        self.request.library.unpack()?;
        let claim = self.folder.claim()?;
        for instance in self.folder.instances() {
            leftovers::unlock(&instance);
        }
        if self.request.start == Start::Overwrite {
            self.folder.erase()?;
        }
        Heartbeat::remove_all(&self.folder)?;
        let shareable = self.job.config.secrets().shareable(&context.environment);
        self.saved.remember_variables(shareable);
        let seconds = |instance: &Instance| (instance.name.clone(), seconds_fuzzed(instance));
        self.saved.seconds_before_job = self.instances.iter().map(seconds).collect();
        self.saved.write(&self.folder.settings_file())?;
        Ok(claim)
    }

    /// Keeps one instance of a campaign that was checked and prepared when it was submitted to Slurm.
    pub fn narrow_to_task(&mut self, index: usize) -> Result<()> {
        let instance = self.instances.get(index).cloned();
        let instance = instance.with_context(|| format!("the campaign has no instance {index}"))?;
        let before = self.saved.seconds_before_job.get(&instance.name).copied();
        let spent =
            Duration::from_secs(seconds_fuzzed(&instance).saturating_sub(before.unwrap_or(0)));
        self.limits.time = self.limits.time.map(|time| time.saturating_sub(spent));
        (self.instances, self.earlier) = (vec![instance], None);
        self.job.check_without_seeds()?;
        self.request.library.unpack().map(drop)
    }

    /// Fuzzes until a limit is reached or `end` is cancelled, which this does itself as it stops.
    pub fn fuzz(&self, end: &Cancel, caller: &Context) -> Result<Run> {
        for warning in self.job.host_warnings(self.instances.len()) {
            caller.warn(&warning);
        }
        let mut context = caller.clone();
        context.cancel = end.clone();
        let run = binary::confirm_beside(&self.job, &self.instances, caller, || {
            watch::watch(self, &context)
        });
        if let (Err(_), Some(earlier)) = (&run, &self.earlier) {
            // Options that do not start must not replace those that did.
            earlier.write(&self.folder.settings_file())?;
        }
        run
    }
}

fn seconds_fuzzed(instance: &Instance) -> u64 {
    let figures = overview::Instance::read(&instance.folder())
        .summary
        .telemetry;
    let stats = FuzzerStats::read(&instance.folder());
    stats
        .map_or(figures.elapsed, |stats| stats.run_time)
        .as_secs()
}
