//! `fpctl build`: runs the user's build command under each profile, in a copy of the tree.

mod copies;
mod job;
mod products;
mod profile;
mod tree;

pub use copies::{Originals, twin};
pub use profile::Profile;

use crate::terminal::{Interrupt, progress_bar, warn};
use crate::{exit, secrets, settings};
use anyhow::{Context, Result, ensure};
use fuzzpilot_base::text::printable;
use job::{Job, NoHarness};
use products::Products;
use serde::Serialize;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use tree::Tree;

/// Marks an output folder as ours, and is locked while it is in use.
const MARKER: &str = ".fpctl-build";
const MAX_NAMED: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "\
The command runs in a copy of the current folder. It must compile with $CC or $CXX, and may link a
libFuzzer-style harness with $LIB_FUZZING_ENGINE.

Examples:
  fpctl build -p afl,cmplog -- make -j4
  fpctl build -- sh -c '$CC harness.c parser.c $LIB_FUZZING_ENGINE -o fuzzer'")]
pub struct Arguments {
    /// The profiles to build [default: all that suit the program]
    #[arg(short, long, value_enum, value_delimiter = ',', ignore_case = true)]
    profile: Vec<Profile>,
    /// Gets a folder and a log for each profile
    #[arg(short, long, value_name = "FOLDER", default_value = "fuzz-builds")]
    output: PathBuf,
    /// Replace earlier builds of these profiles
    #[arg(long)]
    overwrite: bool,
    /// A YAML config file, whose api_key_env is kept from the build
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Your build command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Outcome {
    profile: &'static str,
    error: Option<String>,
    /// Why the profile does not apply.
    skipped: Option<String>,
    programs: Vec<String>,
    not_instrumented: Vec<String>,
    log: String,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let (config, environment) = settings::load(self.config.as_deref())?;
        let are_named = !self.profile.is_empty();
        let profiles: BTreeSet<Profile> = match are_named {
            true => self.profile.into_iter().collect(),
            false => Profile::ALL.into(),
        };
        let root = Path::new(".").canonicalize()?;
        let _lock = claim(&self.output, &root)?;
        let job = Job {
            tree: Tree::list(root)?,
            output: self.output,
            command: self.command,
            environment: secrets::withheld_from(environment, &config),
            interrupt: Interrupt::catch()?,
        };
        for folder in profiles.iter().map(|&profile| job.folder(profile)) {
            ensure!(
                self.overwrite || !folder.exists(),
                "{} exists: replace it with --overwrite, or name another folder with -o",
                folder.display()
            );
        }

        let bar = progress_bar(profiles.len() as u64);
        bar.enable_steady_tick(Duration::from_secs(1));
        let mut outcomes = Vec::new();
        for profile in profiles {
            bar.set_message(profile.name());
            let outcome = Outcome::of(&job, profile, are_named);
            if job.interrupt.has_come() {
                bar.finish_and_clear();
                return Ok(exit::INTERRUPTED.into());
            }
            if !self.json {
                bar.suspend(|| outcome.print(out))?;
            }
            outcomes.push(outcome);
            bar.inc(1);
        }
        bar.finish_and_clear();
        if self.json {
            writeln!(out, "{}", serde_json::to_string_pretty(&outcomes)?)?;
        }
        let has_failed = outcomes.iter().any(|outcome| outcome.error.is_some());
        Ok(u8::from(has_failed).into())
    }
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
        marker.exists() || fs::read_dir(output)?.next().is_none(),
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
    fn of(job: &Job, profile: Profile, is_named: bool) -> Self {
        let (mut error, mut skipped) = (None, None);
        let products = job.build(profile).unwrap_or_else(|cause| {
            match cause.downcast_ref() {
                Some(NoHarness(program)) if !is_named => {
                    let program = program.display();
                    skipped = Some(format!(
                        "{program} is no libFuzzer harness; -p chooses the profiles"
                    ));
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

    fn print(&self, out: &mut impl Write) -> Result<()> {
        let profile = self.profile;
        for program in &self.programs {
            writeln!(out, "{profile:<11} {}", printable(program))?;
        }
        if let Some(reason) = &self.skipped {
            warn(&format!("{profile}: skipped, as {reason}"));
        }
        if let Some(error) = &self.error {
            warn(&format!("{profile}: {error}"));
        }
        let plain = &self.not_instrumented;
        if !plain.is_empty() {
            let named = plain[..plain.len().min(MAX_NAMED)].join(", ");
            let others = match plain.len().saturating_sub(MAX_NAMED) {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            warn(&format!("{profile}: not instrumented: {named}{others}"));
        }
        Ok(())
    }
}
