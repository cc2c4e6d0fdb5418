//! One module for each command: its arguments, what it prints and its exit code.

mod analyze;
mod build;
mod cmin;
mod commits;
mod compare;
mod completions;
mod cover;
mod dashboard;
mod doctor;
mod init;
mod instance;
mod launch;
mod library;
mod plan;
mod recipe;
mod replay;
mod report;
mod run;
mod status;
mod triage;
mod trial;

use anyhow::Result;
use clap::Subcommand;
use std::io::Write;
use std::process::ExitCode;

/// fpctl's subcommands.
#[derive(Subcommand)]
pub enum Command {
    /// Build a C or C++ project, write harnesses for it, fuzz them and rank its bugs
    Launch(launch::Arguments),
    /// Fuzz a target, on one core or many
    Run(run::Arguments),
    /// Write a project file, so that the build, target and seeds are typed once
    Init(init::Arguments),
    /// Run your build command with each kind of instrumentation, and keep the results apart
    Build(build::Arguments),
    /// Show what is learned from a target and its seeds: format, words, layout and frontier
    Analyze(analyze::Arguments),
    /// Show a campaign's present state on one screen
    Status(status::Arguments),
    /// Serve pages that show campaigns, launches and their bugs, and that can act on them
    Dashboard(dashboard::Arguments),
    /// Write a campaign's report, as Markdown and as one HTML page
    Report(report::Arguments),
    /// Turn crashes into ranked, minimised bugs, each with a report
    Triage(triage::Arguments),
    /// Show which commits have each bug, and find those that brought it in and fixed it
    Commits(commits::Arguments),
    /// Measure source coverage of a corpus, with advice on what holds it back
    Cover(cover::Arguments),
    /// Write a smaller corpus with the same coverage to a new folder
    Cmin(cmin::Arguments),
    /// Feed saved fuzzer_stats files through plateau detection, the rules and the report
    Replay(replay::Arguments),
    /// Do one round of planning and print the proposals; also tests a model's endpoint
    Plan(plan::Arguments),
    /// Try recipes against each other in short campaigns
    Trial(trial::Arguments),
    /// Compare the edges and bugs of ablation modes or engines by repeated runs, with statistics and plots
    Compare(compare::Arguments),
    /// Check, list, show and sample recipes and packs
    #[command(subcommand)]
    Recipe(recipe::Command),
    /// Check the machine and a campaign's set-up, and give each problem's fix
    Doctor(doctor::Arguments),
    /// Print the path of libfuzzpilot.so, for use with afl-fuzz itself
    Lib(library::Arguments),
    /// Print a script that completes fpctl's commands in a shell
    Completions(completions::Arguments),
    /// Stand in for afl-fuzz, as one instance of another engine; `run` starts this
    #[command(hide = true)]
    Instance(instance::Arguments),
}

impl Command {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        match self {
            Self::Launch(command) => command.run(out),
            Self::Run(command) => command.run(out),
            Self::Init(command) => command.run(out),
            Self::Build(command) => command.run(out),
            Self::Analyze(command) => command.run(out),
            Self::Status(command) => command.run(out),
            Self::Dashboard(command) => command.run(out),
            Self::Report(command) => command.run(out),
            Self::Triage(command) => command.run(out),
            Self::Commits(command) => command.run(out),
            Self::Cover(command) => command.run(out),
            Self::Cmin(command) => command.run(out),
            Self::Replay(command) => command.run(out),
            Self::Plan(command) => command.run(out),
            Self::Trial(command) => command.run(out),
            Self::Compare(command) => command.run(out),
            Self::Recipe(command) => command.run(out),
            Self::Doctor(command) => command.run(out),
            Self::Lib(command) => command.run(out),
            Self::Completions(command) => command.run(out),
            Self::Instance(command) => command.run(),
        }
    }
}
