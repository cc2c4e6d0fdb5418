//! `fpctl recipe import`: converts files of the C++ FuzzPilot's recipes.

mod cpp_recipe;

use super::files::{checked_json, expand_folders, save};
use crate::terminal::warn;
use anyhow::{Result, anyhow, ensure};
use fuzzpilot_base::text::printable;
use fuzzpilot_engine::recipe::Recipe;
use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The old recipes, or folders of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The folder for the new recipes, which keep their file names
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Replace files of those names
    #[arg(long)]
    overwrite: bool,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let mut code = ExitCode::SUCCESS;
        let mut written = HashSet::new();
        for file in expand_folders(&self.files)? {
            let mut name = file.file_stem().unwrap_or_default().to_owned();
            name.push(".json");
            let destination = self.output.join(name);
            match self.import(&file, &destination, &written) {
                Ok(losses) => {
                    let line = format!("{} -> {}", file.display(), destination.display());
                    writeln!(out, "{}", printable(&line))?;
                    for loss in losses {
                        writeln!(out, "  not carried over: {}", printable(&loss))?;
                    }
                    written.insert(destination);
                }
                Err(cause) => {
                    warn(&format!("{}: {cause:#}", file.display()));
                    code = ExitCode::FAILURE;
                }
            }
        }
        Ok(code)
    }

    /// Returns what was not carried over.
    fn import(
        &self,
        file: &Path,
        destination: &Path,
        written: &HashSet<PathBuf>,
    ) -> Result<Vec<String>> {
        ensure!(
            !written.contains(destination),
            "another file of this name became {}; rename one",
            destination.display()
        );
        let fields = Recipe::load_fields(file).map_err(|cause| anyhow!("{cause}"))?;
        let (recipe, losses) = cpp_recipe::convert(fields)?;
        save(destination, &checked_json(&recipe)?, self.overwrite)?;
        Ok(losses)
    }
}
