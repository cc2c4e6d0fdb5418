//! `fpctl instance`: one instance of another engine, which prints what afl-fuzz would for `run`.

use crate::terminal::Terminal;
use anyhow::Result;
use fuzzpilot_base::text::printable;
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_tools::engines::afl::FUZZING_LINE;
use fuzzpilot_tools::{Event, instance};
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

/// The command line of `fpctl instance`.
#[derive(clap::Args)]
#[command(after_help = "Example: fpctl instance libfuzzer -i seeds -o out -- ./harness")]
pub struct Arguments {
    /// libfuzzer, honggfuzz, zzuf or radamsa
    engine: Engine,
    /// afl-fuzz's flags and the target, as `fpctl run --dry-run` prints them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, required = true)]
    words: Vec<OsString>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let mut context = Terminal::cancellable()?.context;
        let engine = self.engine;
        context.listener = Arc::new(move |event| match event {
            Event::Warning(message) => print(&format!("[fuzzpilot] {message}")),
            Event::Fuzzing(_) => print(&format!("{FUZZING_LINE}0")),
            Event::Log(line) => print(&format!("{engine}: {line}")),
            Event::Progress { .. } => {}
        });
        // The whole line is recorded, as afl-fuzz records its own.
        let outcome = instance::run(&Vec::from_iter(env::args_os()), &context);
        if let Err(cause) = &outcome {
            print(&format!("[-] PROGRAM ABORT : {cause:#}"));
        }
        Ok(crate::output::failure_if(outcome.is_err()))
    }
}

/// In one write, so that the learning's notices don't cut into it. The reader may have gone.
fn print(line: &str) {
    let _ = io::stderr().write_all(format!("{}\n", printable(line)).as_bytes());
}
