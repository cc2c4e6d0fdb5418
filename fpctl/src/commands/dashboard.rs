//! `fpctl dashboard`: serves the pages until it is interrupted.

use crate::commands::library;
use crate::output::{INTERRUPTED, print_line};
use crate::terminal::Terminal;
use anyhow::{Context as _, Result};
use fuzzpilot_dashboard::{Request, Server};
use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// The command line of `fpctl dashboard`.
#[derive(clap::Args)]
#[command(after_help = "\
Open the address that it prints, which holds a random token. To choose the token yourself, set
FUZZPILOT_DASHBOARD_TOKEN; programs send it as `Authorization: Bearer`.

Examples:
  fpctl dashboard out
  fpctl dashboard ~/fuzzing --port 9000")]
pub struct Arguments {
    /// Campaigns, launches and comparisons, or folders that hold some
    #[arg(value_name = "FOLDER", default_value = ".")]
    folders: Vec<PathBuf>,
    /// The address or name to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 8088)]
    port: u16,
    /// A source tree that the campaigns do not record, whose files may be shown; may be repeated
    #[arg(long = "source", value_name = "FOLDER")]
    sources: Vec<PathBuf>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let terminal = Terminal::cancellable()?;
        let request = Request {
            folders: self.folders,
            sources: self.sources,
            host: self.host,
            port: self.port,
            fpctl: env::current_exe().context("cannot find fpctl's own path")?,
            library: library::find(&terminal.context).map_err(|cause| format!("{cause:#}")),
        };
        let server = Server::bind(request, &terminal.context)?;
        print_line(&format!("The dashboard is at {}", server.address()), out)?;
        out.flush()?;
        server.serve()?;
        Ok(INTERRUPTED.into())
    }
}
