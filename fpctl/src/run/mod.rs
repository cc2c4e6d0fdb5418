//! `fpctl run`: a campaign of one or more afl-fuzz instances with our library.

mod closing;
mod cluster;
mod fleet;
mod folder;
mod limits;
mod mark;
mod mix;
mod outcome;
mod products;
mod saved;
mod watch;

use crate::launch::{Instance, Launch, TargetOptions};
use crate::{library, slurm, terminal};
use anyhow::{Context, Result, ensure};
use closing::{Closing, Results};
pub use folder::Folder;
use limits::Limits;
pub use limits::parse_duration;
pub use mark::Mark;
use mix::Mix;
use outcome::{Outcome, Run};
use saved::Saved;
use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl run -i seeds -o out -- ./target @@
  fpctl run --config fuzzpilot.yaml -o out -j 8 --time 2h --triage
  fpctl run --resume -o out --until-plateau 30m --fail-on-crash")]
pub struct Arguments {
    /// The campaign's folder
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    #[command(flatten)]
    target: TargetOptions,
    /// How many instances to run [default: 1]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
    /// Stop after this long, such as 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Stop once no instance has found a new edge for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    until_plateau: Option<Duration>,
    /// Exit with code 3 if the campaign has a crash
    #[arg(long)]
    fail_on_crash: bool,
    /// At the end, triage the crashes, minimise the corpus, and measure coverage if that build exists
    #[arg(long)]
    triage: bool,
    /// Do only those steps, for the fpctl that has fuzzed
    #[arg(long, hide = true)]
    closing_steps: bool,
    /// Go on with the campaign in the folder, with the options it was started with
    #[arg(long)]
    resume: bool,
    /// Erase the campaign in the folder first
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    /// Print the commands; start and create nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the summary as JSON
    #[arg(long, conflicts_with_all = ["dry_run", "slurm"])]
    json: bool,
    #[command(flatten)]
    slurm: slurm::Options,
}

/// All that is decided before anything is written.
struct Plan {
    folder: Folder,
    saved: Saved,
    launch: Launch,
    instances: Vec<Instance>,
    limits: Limits,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let folder = Folder(self.output.clone());
        if self.closing_steps {
            serde_json::to_writer(out, &Results::of_steps(&folder)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(
            !(self.triage && self.slurm.is_wanted()),
            "--triage cannot follow a Slurm job: leave it out, and when the job has ended run `{}`",
            closing::commands(&folder).join("; ")
        );
        let earlier = self.resume.then(|| Saved::read(&folder.settings_file()));
        let earlier = earlier.transpose()?.flatten();
        if let Some(index) = slurm::task_index() {
            return self.run_task(self.plan(folder, earlier)?, index, out);
        }
        folder.check_available()?;
        if self.resume {
            let may_start = self.names_target() || env::var_os("FUZZPILOT_CONFIG").is_some();
            ensure!(
                may_start || earlier.is_some() || !folder.fuzzed_instances().is_empty(),
                "there is no campaign to resume in {:?}: correct -o, or name a target after `--` to start one",
                folder.0
            );
        } else if !self.overwrite {
            folder.check_no_campaign()?;
        }
        let mut plan = self.plan(folder, earlier.clone())?;
        if self.dry_run {
            return self.show(&plan, out);
        }
        self.check(&plan)?;
        if self.slurm.is_wanted() {
            // Whatever would refuse the job must do so before anything is erased.
            self.submit(&plan, true, &mut io::sink())?;
        }
        library::path()?;
        let _claim = plan.folder.claim()?;
        if self.overwrite {
            plan.folder.erase()?;
        }
        Mark::remove_all(&plan.folder)?;
        let (launch, folder) = (&plan.launch, &plan.folder);
        plan.saved.remember_variables(&launch.config);
        plan.saved.seconds_before_job = (plan.instances.iter())
            .map(|instance| (instance.name.clone(), cluster::seconds_fuzzed(instance)))
            .collect();
        plan.saved.write(&folder.settings_file())?;
        if self.slurm.is_wanted() {
            return self.submit(&plan, false, out);
        }
        for warning in launch.host_warnings(plan.instances.len()) {
            terminal::warn(&warning);
        }
        let mut closing = self.triage.then(Closing::prepare).transpose()?;
        let run = watch::watch(
            launch,
            folder,
            plan.instances,
            plan.limits,
            closing.as_mut(),
        );
        if let (Err(_), Some(earlier)) = (&run, earlier) {
            // Options that do not start must not replace those that did.
            earlier.write(&folder.settings_file())?;
        }
        let run = run?;
        let results = closing.map(|closing| closing.perform(launch, folder));
        self.conclude(run, results, folder, out)
    }

    fn names_target(&self) -> bool {
        !self.target.command.is_empty() || self.target.config.is_some()
    }

    /// With saved options, this moves to the working folder that they were given in.
    fn plan(&self, mut folder: Folder, earlier: Option<Saved>) -> Result<Plan> {
        let here = env::current_dir()?;
        let mut saved = match earlier {
            Some(mut saved) if !self.names_target() => {
                saved.amend(&self.target)?;
                saved
            }
            earlier => Saved {
                working_folder: here.clone(),
                jobs: earlier.map_or(1, |earlier| earlier.jobs),
                target: self.target.clone(),
                ..Saved::default()
            },
        };
        saved.jobs = self.jobs.map_or(saved.jobs.max(1), usize::from);
        if saved.working_folder != here {
            folder.0 = here.join(&folder.0);
            env::set_current_dir(&saved.working_folder).with_context(|| {
                let start = &saved.working_folder;
                format!("name the target again, as the campaign began in {start:?}")
            })?;
        }
        let launch = saved.target.resolve()?;
        let limits = Limits {
            time: self.time.or(launch.config.launch.budget),
            plateau: self.until_plateau,
        };
        let mix = Mix {
            count: saved.jobs,
            output: &folder.0,
            earlier: &if self.resume {
                folder.fuzzed_instances()
            } else {
                Vec::new()
            },
            library: &library::location()?,
            has_cmplog: launch.cmplog_binary.is_some(),
            time: limits.time,
        };
        let instances = mix.instances();
        Ok(Plan {
            folder,
            saved,
            launch,
            instances,
            limits,
        })
    }

    fn check(&self, plan: &Plan) -> Result<()> {
        let launch = &plan.launch;
        if plan.instances.iter().all(|instance| instance.is_resumed) {
            launch.check_without_seeds()?;
        } else {
            launch.check()?;
        }
        if plan.instances.len() > 1 {
            launch.check_side_by_side()?;
        }
        if self.overwrite {
            let config = &launch.config;
            let files = [
                &launch.seeds,
                &config.path,
                &config.recipe_store,
                &config.memory,
            ];
            let flags = launch
                .flags
                .iter()
                .flat_map(|flag| &flag.value)
                .map(Path::new);
            let files = files.into_iter().chain([&config.model.replay]).flatten();
            let mut needed = files.map(PathBuf::as_path).chain(flags);
            needed.try_for_each(|path| plan.folder.check_spares(path))?;
        }
        if self.triage {
            closing::check(launch, &plan.folder)?;
        }
        Ok(())
    }

    fn show(&self, plan: &Plan, out: &mut impl Write) -> Result<ExitCode> {
        if self.slurm.is_wanted() {
            self.submit(plan, true, out)?;
        } else {
            for instance in &plan.instances {
                writeln!(out, "{}", plan.launch.shell_line(instance))?;
            }
            if self.triage {
                writeln!(out, "{}", closing::commands(&plan.folder).join("\n"))?;
            }
        }
        self.check(plan).map(|()| ExitCode::SUCCESS)
    }

    fn conclude(
        &self,
        run: Run,
        results: Option<Results>,
        folder: &Folder,
        out: &mut impl Write,
    ) -> Result<ExitCode> {
        let outcome = Outcome::gather(run, folder, results);
        let printed = if self.json {
            outcome.print_json(out)
        } else {
            outcome.print(out)
        };
        // A closed pipe must not hide a crash from the caller.
        match outcome.exit_code(self.fail_on_crash) {
            0 => Ok(printed.map(|()| ExitCode::SUCCESS)?),
            code => Ok(code.into()),
        }
    }
}
