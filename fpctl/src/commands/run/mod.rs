//! `fpctl run`: a campaign of one or more instances, of afl-fuzz or of other engines.

mod summary;

use crate::arguments::{CampaignArguments, SlurmArguments, announce, parse_duration};
use crate::commands::library;
use crate::output::{CRASHES_FOUND, INTERRUPTED, warn};
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_tools::engines::afl::TargetOptions;
use fuzzpilot_tools::fleet::{self, Start};
use fuzzpilot_tools::pipeline::{self, Outcome};
use fuzzpilot_tools::project;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{PathBuf, absolute};
use std::process::ExitCode;
use std::time::Duration;

/// The command line of `fpctl run`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl run -i seeds -o out -- ./target @@
  fpctl run --config fuzzpilot.yaml -o out -j 8 --time 2h --triage
  fpctl run --binary-only -i seeds -o out -- /usr/bin/xmllint @@
  fpctl run --function parse -i seeds -o out -- ./libparser.so
  fpctl run --engine libfuzzer -i seeds -o out -- ./harness
  fpctl run --resume -o out --until-plateau 30m --fail-on-crash")]
pub struct Arguments {
    /// The campaign's folder
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    #[command(flatten)]
    target: CampaignArguments,
    /// Which of the project file's harnesses to fuzz
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    harness: Option<String>,
    /// How many instances to run [default: one for each engine]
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
    slurm: SlurmArguments,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let terminal = Terminal::new(true);
        let end_fuzzing = terminal.context.cancel.child();
        let mut terminal =
            terminal.catch_signals(first_ctrl_c(self.triage, end_fuzzing.clone()))?;
        let task = self.task_arguments()?;
        let target = TargetOptions::from(self.target);
        if self.harness.is_some() {
            let (config, harness) = (target.config.clone(), self.harness);
            project::Choice { config, harness }.apply(&mut terminal.context)?;
        }
        let request = pipeline::Request {
            slurm: self.slurm.options(task, &terminal.context)?,
            fleet: fleet::Request {
                output: self.output,
                target,
                jobs: self.jobs.map(usize::from),
                time: self.time,
                until_plateau: self.until_plateau,
                start: match (self.resume, self.overwrite) {
                    (true, _) => Start::Resume,
                    (_, true) => Start::Overwrite,
                    _ => Start::Refuse,
                },
                library: library::find(&terminal.context)?,
            },
            has_triage: self.triage,
            end_fuzzing,
            is_dry_run: self.dry_run,
        };
        let summary = match terminal.run(pipeline::run, &request)? {
            Outcome::Planned { commands, check } => {
                writeln!(out, "{}", commands.join("\n"))?;
                return check.map(|()| ExitCode::SUCCESS);
            }
            Outcome::Submitted(job) => return announce(&job, out),
            Outcome::Finished(summary) => summary,
        };
        let printed = if self.json {
            summary::print_as_json(&summary, out)
        } else {
            summary::print(&summary, out)
        };
        let results = summary.results.as_ref();
        let has_failed_step = results.is_some_and(|results| !results.failed_steps.is_empty());
        let sanitizer_error = (summary.sanitizers.as_ref()).and_then(|one| one.error.as_ref());
        if let Some(error) = sanitizer_error {
            warn(error);
        }
        let is_cut_short = self.triage && terminal.context.is_cancelled();
        // A closed pipe must not hide a crash from the caller.
        if self.fail_on_crash && !summary.crash_files.is_empty() {
            Ok(CRASHES_FOUND.into())
        } else if summary.run.given_up > 0 || has_failed_step || sanitizer_error.is_some() {
            Ok(ExitCode::FAILURE)
        } else if is_cut_short || summary.run.ended_by == fleet::Ending::Interrupt {
            Ok(INTERRUPTED.into())
        } else {
            Ok(printed.map(|()| ExitCode::SUCCESS)?)
        }
    }

    /// A Slurm task takes up one instance of the campaign that the submission has prepared.
    fn task_arguments(&self) -> io::Result<Vec<OsString>> {
        let mut arguments = Vec::from(["run", "--resume", "-o"].map(OsString::from));
        arguments.push(absolute(&self.output)?.into());
        for (option, limit) in [("time", self.time), ("until-plateau", self.until_plateau)] {
            let limit = limit.map(humantime::format_duration);
            arguments.extend(limit.map(|limit| format!("--{option}={limit}").into()));
        }
        arguments.extend(self.fail_on_crash.then(|| "--fail-on-crash".into()));
        Ok(arguments)
    }
}

/// With `--triage`, a Ctrl-C during the fuzzing ends only the fuzzing.
fn first_ctrl_c(has_triage: bool, end_fuzzing: Cancel) -> impl Fn() -> bool {
    move || {
        let is_taken = has_triage && !end_fuzzing.is_cancelled();
        if is_taken {
            end_fuzzing.cancel();
            warn("going on to triage, corpus and coverage; a second Ctrl-C skips them");
        }
        is_taken
    }
}
