//! `fpctl init`: writes a commented project file.

use crate::output::print_line;
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_base::shell;
use fuzzpilot_tools::{init, project};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The arguments of `fpctl init`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl init -i seeds -- ./target @@
  fpctl init --build 'make fuzzer' -i seeds -- fuzz-builds/afl/fuzzer")]
pub struct Arguments {
    /// The folder of seeds
    #[arg(short, long, value_name = "FOLDER")]
    input: Option<String>,
    /// A shell command that builds the target with $CC and $CXX
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// The source tree, if it is not the current folder
    #[arg(long, value_name = "FOLDER")]
    source: Option<String>,
    /// The file to create
    #[arg(short, long, value_name = "FILE", default_value = project::FILE_NAME)]
    output: PathBuf,
    /// The target and its arguments; @@ stands for the input file
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let request = init::Request {
            output: self.output,
            input: self.input,
            command: self.command,
            build: self.build,
            source: self.source,
        };
        Terminal::plain().run(init::run, &request)?;
        let step = match request.command.is_empty() || request.input.is_none() {
            true => "Fill in target.binary and target.input_dir, then run",
            false => "To fuzz, run",
        };
        let config = match request.output == Path::new(project::FILE_NAME) {
            true => String::new(),
            false => format!(" --config {}", shell::quote(&request.output)),
        };
        let build =
            (request.build.as_ref()).map_or(String::new(), |_| format!("fpctl build{config} && "));
        let file = request.output.display();
        let advice = format!("Wrote {file}. {step}: {build}fpctl run{config} -o out");
        print_line(&advice, out)?;
        Ok(ExitCode::SUCCESS)
    }
}
