//! `fpctl init`: writes a commented starter config.

use crate::output::print_line;
use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_base::shell;
use fuzzpilot_tools::init;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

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
        let Self {
            input,
            output,
            command,
        } = self;
        let step = match command.is_empty() || input.is_none() {
            true => "Fill in target.binary and target.input_dir, then run",
            false => "To fuzz, run",
        };
        let advice = format!(
            "Wrote {}. {step}: fpctl run --config {} -o out",
            output.display(),
            shell::quote(&output)
        );
        Terminal::plain().run(
            init::run,
            &init::Request {
                output,
                input,
                command,
            },
        )?;
        print_line(&advice, out)?;
        Ok(ExitCode::SUCCESS)
    }
}
