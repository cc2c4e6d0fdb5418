//! `fpctl lib`, and the libfuzzpilot.so that belongs to this fpctl.

use crate::output::print_line;
use crate::terminal::Terminal;
use anyhow::{Context as _, Result};
use fuzzpilot_tools::Context;
use fuzzpilot_tools::library::Library;
use std::io::Write;
use std::process::ExitCode;
use std::{env, fs};

/// Empty if the build put the library beside fpctl instead.
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libfuzzpilot.so"));

/// The command line of `fpctl lib`.
#[derive(clap::Args)]
#[command(
    after_help = "Example: AFL_CUSTOM_MUTATOR_LIBRARY=$(fpctl lib) afl-fuzz -i seeds -o out -- ./target"
)]
pub struct Arguments {}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        print_line(
            &find(&Terminal::plain().context)?
                .unpack()?
                .to_string_lossy(),
            out,
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn find(context: &Context) -> Result<Library> {
    let mut library = Library::find(&context.environment, || {
        if !EMBEDDED.is_empty() {
            return Ok(EMBEDDED.into());
        }
        let beside = env::current_exe()?.with_file_name("libfuzzpilot.so");
        let content = fs::read(&beside).with_context(|| {
            format!("copy libfuzzpilot.so along with fpctl, or install fpctl with `cargo install`, as {beside:?} cannot be read")
        })?;
        Ok(content.into())
    })?;
    library.fpctl = env::current_exe().ok();
    Ok(library)
}
