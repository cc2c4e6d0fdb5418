//! `fpctl init`: writes a commented starter config.

use crate::output::print_line;
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_base::shell;
use fuzzpilot_tools::init;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The arguments of `fpctl init`.
#[derive(clap::Args)]
#[command(after_help = "Example: fpctl init -i seeds -- ./target @@")]
pub struct Arguments {
    /// The folder of seeds
    #[arg(short, long, value_name = "FOLDER")]
    input: Option<String>,
    /// The file to create
    #[arg(short, long, value_name = "FILE", default_value = "fuzzpilot.yaml")]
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
        };
        Terminal::plain().run(init::run, &request)?;
        let step = match request.command.is_empty() || request.input.is_none() {
            true => "Fill in target.binary and target.input_dir, then run",
            false => "To fuzz, run",
        };
        let (file, word) = (request.output.display(), shell::quote(&request.output));
        let advice = format!("Wrote {file}. {step}: fpctl run --config {word} -o out");
        print_line(&advice, out)?;
        Ok(ExitCode::SUCCESS)
    }
}
