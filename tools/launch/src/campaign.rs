//! One harness's campaign. fpctl's own commands work on it, each within the sandbox.

use crate::folder::{files_below, text_of};
use crate::harness::{Author, Harness};
use crate::project::Compiler;
use crate::site::Site;
use anyhow::{Context as _, Error, Result, bail, ensure};
use fuzzpilot_base::environment::variable;
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::{faults, folder::instances};
use fuzzpilot_controller::mutator_list;
use fuzzpilot_tools::build::Profile;
use fuzzpilot_tools::report;
use fuzzpilot_tools::triage::{Bug, Findings};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// A run that takes longer is a hang. AFL++'s own guess is too short once inputs grow.
const TIME_LIMIT_MS: u32 = 250;
/// The user's settings that mean something where there is no network.
const PASSED_ON: [&str; 3] = ["FUZZPILOT_ABLATION", "FUZZPILOT_LEARN", "FUZZPILOT_PACKS"];

/// The fpctl that runs within the sandbox, and its mutator.
pub struct Programs {
    pub fpctl: PathBuf,
    pub library: PathBuf,
}

/// Where a harness's programs come from.
pub enum Build<'a> {
    /// One for each profile, which AFL++ fuzzes.
    Compiled(&'a Compiler<'a>),
    /// The one program of a cargo-fuzz target, which libFuzzer fuzzes.
    Cargo(PathBuf),
}

/// A harness with the folder in which it is fuzzed.
pub struct Campaign<'a> {
    pub harness: Harness,
    pub folder: PathBuf,
    pub build: Build<'a>,
    pub site: &'a Site,
    programs: &'a Programs,
}

impl<'a> Campaign<'a> {
    pub fn new(
        harness: Harness,
        build: Build<'a>,
        site: &'a Site,
        programs: &'a Programs,
    ) -> Result<Self> {
        let folder = site.folder.made(format!("campaigns/{}", harness.name))?;
        Ok(Self {
            harness,
            folder,
            build,
            site,
            programs,
        })
    }

    fn program(&self, profile: Profile) -> Result<PathBuf> {
        match &self.build {
            Build::Compiled(compiler) => self.harness.program(profile, compiler),
            Build::Cargo(program) => Ok(program.clone()),
        }
    }

    fn fpctl(&self, command: &str) -> Command {
        let site = self.site;
        let mut fpctl = site.sandbox.command(&self.programs.fpctl, &self.folder);
        for name in PASSED_ON {
            fpctl.envs(variable(&site.context.environment, name).map(|value| (name, value)));
        }
        // In a sandbox, each afl-fuzz would find the first core free.
        fpctl
            .env("AFL_NO_AFFINITY", "1")
            .env("FUZZPILOT_LIBRARY", &self.programs.library)
            .env("XDG_CACHE_HOME", self.folder.join(".cache"));
        fpctl.arg(command);
        fpctl
    }

    fn finish(&self, fpctl: &mut Command, step: &str, program: &Path) -> Result<()> {
        let site = self.site;
        let log = site.folder.log(&format!("{}-{step}", self.harness.name));
        fs::write(&log, "")?;
        if !site
            .sandbox
            .run_logged(fpctl.arg("--").arg(program), &log)?
        {
            let text = text_of(&log);
            let cause = text
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix("fpctl: "));
            bail!(
                "{step} failed ({}): see {log:?}",
                cause.unwrap_or("no cause is known")
            );
        }
        Ok(())
    }

    /// Tells the user of a step's failure, and returns the words for the summary.
    pub fn warn_of(&self, cause: &Error) -> String {
        let failure = format!("{}: {cause:#}", self.harness.name);
        self.site.context.warn(&failure);
        failure
    }

    /// The names of the seeds that the campaign has been given, or has itself put in the corpus.
    pub fn seen_seeds(&self) -> BTreeSet<String> {
        text_of(&self.seen_list())
            .lines()
            .map(String::from)
            .collect()
    }

    pub fn note_seen_seeds(&self, names: &BTreeSet<String>) -> Result<()> {
        let lines = names.iter().map(|name| format!("{name}\n"));
        Ok(files::replace(&self.seen_list(), String::from_iter(lines))?)
    }

    fn seen_list(&self) -> PathBuf {
        self.folder.with_extension("seeds")
    }

    /// A resume reads no seeds, so new ones go straight into a queue.
    fn take_new_seeds(&self) -> Result<()> {
        let (site, instance) = (self.site, instances(&self.folder).unwrap_or_default());
        let instance = instance.first().filter(|_| self.has_begun());
        let mut seen = instance.map_or(BTreeSet::new(), |_| self.seen_seeds());
        let mut seeds = Vec::from_iter(files_below(&self.harness.seeds_folder(site)?));
        seeds.retain(|it| seen.insert(it.file_name().unwrap_or_default().display().to_string()));
        for (instance, seeds) in instance
            .iter()
            .flat_map(|it| seeds.chunks(1000).map(move |some| (it, some)))
        {
            // The harness can plant links in this folder, so we write there only from the sandbox.
            let mut cp = site.sandbox.command("cp", &self.folder);
            let complaint = site
                .sandbox
                .complaint(cp.args(seeds).arg("-t").arg(instance.join("queue")))?;
            ensure!(complaint.is_none(), "cannot add seeds to {instance:?}");
        }
        self.note_seen_seeds(&seen)
    }

    pub fn has_begun(&self) -> bool {
        report::read_overview(&self.folder).is_ok()
    }

    pub fn edges(&self) -> u32 {
        report::read_overview(&self.folder).map_or(0, |overview| overview.totals.edges)
    }

    /// The mean over all of its runs.
    pub fn runs_per_second(&self) -> u32 {
        report::read_overview(&self.folder)
            .map_or(0, |overview| overview.totals.execs_per_sec as u32)
    }

    /// A generated harness limits no image's size and no script's loops, so a slow input is rarely a
    /// bug, and examining one takes minutes.
    pub fn unexamined_hangs(&self) -> u64 {
        if self.harness.author == Author::Own {
            return 0;
        }
        let instances = instances(&self.folder).unwrap_or_default();
        let hangs = |instance: &PathBuf| faults::count_saved(instance, "hangs");
        instances.iter().map(hangs).sum()
    }

    /// Fuzzes the build of `profile`. The fast build has the sanitized one beside it.
    pub fn fuzz(&self, profile: Profile, instances: usize, time: Duration) -> Result<()> {
        let (harness, mut fpctl) = (&self.harness, self.fpctl("run"));
        self.take_new_seeds()?;
        fpctl.args(["--resume", "--no-companions", "-j", &instances.to_string()]);
        fpctl.arg(format!("--time={}", time.as_secs_f64()));
        let mut paths = vec![
            ("-o", self.folder.clone()),
            ("-i", harness.seeds_folder(self.site)?),
            ("--source", self.site.tree.clone()),
        ];
        if let Build::Compiled(compiler) = self.build {
            let mutator = harness.mutator(compiler).unwrap_or_else(|cause| {
                self.warn_of(&cause.context("its LLVMFuzzerCustomMutator is not used"));
                None
            });
            // An empty list also drops the mutator that an earlier launch may have saved.
            fpctl.env(mutator_list::VARIABLE, mutator.unwrap_or_default());
            let limit = harness.max_len.map(|bytes| format!(" -G {bytes}"));
            fpctl.arg(format!(
                "--afl=-t {TIME_LIMIT_MS}{}",
                limit.unwrap_or_default()
            ));
            paths.push(("-c", self.program(Profile::Cmplog)?));
            if profile != Profile::Asan {
                paths.push(("--sanitizer", self.program(Profile::Asan)?));
            }
        } else {
            fpctl.arg("--engine=libfuzzer");
        }
        paths.extend(harness.dictionaries.iter().map(|file| ("-x", file.clone())));
        for (flag, path) in &paths {
            fpctl.args([OsStr::new(flag), path.as_os_str()]);
        }
        self.finish(&mut fpctl, "fuzzing", &self.program(profile)?)
    }

    /// Replays the crashes on a build of the harness's source as it is now.
    pub fn triage(&self, jobs: usize) -> Result<Vec<Bug>> {
        let mut fpctl = self.fpctl("triage");
        fpctl.arg(&self.folder).args(["-j", &jobs.to_string()]);
        fpctl.args((self.harness.author == Author::Generated).then_some("--no-hangs"));
        self.finish(&mut fpctl, "triage", &self.program(Profile::Asan)?)?;
        Ok(Findings::read(&self.folder.join("triage"))?
            .context("triage left no findings")?
            .bugs)
    }

    /// Minimises the queue, and returns the folder with the result.
    pub fn minimise(&self) -> Result<PathBuf> {
        let (mut fpctl, folder) = (self.fpctl("cmin"), self.folder.join("minimised"));
        let _ = fs::remove_dir_all(&folder);
        fpctl.arg(&self.folder).arg("-o").arg(&folder);
        let program = self.program(Profile::Asan)?;
        self.finish(&mut fpctl, "minimising", &program)
            .map(|()| folder)
    }

    /// Measures the coverage of the queue, and returns the folder with the results.
    pub fn cover(&self) -> Result<PathBuf> {
        let (mut fpctl, jobs) = (self.fpctl("cover"), self.site.jobs.to_string());
        let program = self.program(Profile::Coverage)?;
        self.finish(
            fpctl.arg(&self.folder).args(["-j", &jobs]),
            "coverage",
            &program,
        )?;
        Ok(self.folder.join("coverage"))
    }
}
