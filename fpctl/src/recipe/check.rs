//! `fpctl recipe check`: loads recipes as a campaign would.

use super::files::{expand_folders, load};
use anyhow::Result;
use fuzzpilot_base::text::printable;
use serde::Serialize;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Recipes, or folders of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Verdict {
    file: String,
    error: Option<String>,
    warning: Option<String>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let files = expand_folders(&self.files)?;
        let verdicts: Vec<Verdict> = files.iter().map(|file| Verdict::on(file)).collect();
        if self.json {
            writeln!(out, "{}", serde_json::to_string_pretty(&verdicts)?)?;
        } else {
            verdicts.iter().try_for_each(|verdict| verdict.print(out))?;
        }
        let has_failed = verdicts.iter().any(|verdict| verdict.error.is_some());
        Ok(u8::from(has_failed).into())
    }
}

impl Verdict {
    fn on(file: &Path) -> Self {
        let loaded = load(file);
        Self {
            file: file.display().to_string(),
            warning: (loaded.as_ref().ok()).and_then(|(recipe, _)| recipe.warning()),
            error: loaded.err().map(|error| error.to_string()),
        }
    }

    fn print(&self, out: &mut impl Write) -> Result<()> {
        let name = printable(&self.file);
        match (&self.error, &self.warning) {
            (Some(error), _) => eprintln!("{}", printable(error)),
            (None, Some(warning)) => writeln!(out, "{name}: ok, but {warning}")?,
            (None, None) => writeln!(out, "{name}: ok")?,
        }
        Ok(())
    }
}
