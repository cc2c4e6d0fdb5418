//! `fpctl completions`: a script that completes fpctl's commands in a shell.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use std::io::Write;
use std::process::ExitCode;

/// The command line of `fpctl completions`.
#[derive(clap::Args)]
#[command(after_help = "Example: source <(fpctl completions bash)")]
pub struct Arguments {
    shell: Shell,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        // The generator panics if a write fails, as on a closed pipe.
        let mut script = Vec::new();
        let mut command = crate::Arguments::command();
        clap_complete::generate(self.shell, &mut command, "fpctl", &mut script);
        out.write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
