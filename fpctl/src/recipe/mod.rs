//! `fpctl recipe`: looks at recipes and packs, and converts them, with no fuzzer.

mod changes;
mod check;
mod dictionaries;
mod files;
mod import;
mod preview;
mod sample;

pub use files::load;

use anyhow::Result;
use clap::Subcommand;
use fuzzpilot_base::text::printable_json;
use fuzzpilot_engine::packs::PACKS;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Subcommand)]
pub enum Command {
    /// Check recipe files, or folders of them, as a campaign would
    #[command(after_help = "Example: fpctl recipe check recipes")]
    Check(check::Arguments),
    /// List the built-in format packs
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a pack, a recipe or a Grammar-Mutator grammar as a recipe
    #[command(after_help = "Example: fpctl recipe show sql > recipes/sql.json")]
    Show {
        /// A file, or the name of a pack
        recipe: PathBuf,
    },
    /// Show how a recipe mutates a file
    #[command(after_help = "Example: fpctl recipe preview sql seeds/select.sql --count 5")]
    Preview(preview::Arguments),
    /// Write inputs that a recipe makes, one to a file
    #[command(
        after_help = "Example: fpctl recipe sample json --what generated --count 20 -o samples"
    )]
    Sample {
        /// A file, or the name of a pack
        recipe: PathBuf,
        #[arg(long, value_enum)]
        what: sample::Samples,
        /// How many to generate or mutate
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        count: u32,
        /// The same seed gives the same samples
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// A new or empty folder
        #[arg(short, long)]
        output: PathBuf,
    },
    /// Turn an AFL++ dictionary into a recipe
    #[command(after_help = "Example: fpctl recipe from-dict sql.dict -o recipes/words.json")]
    FromDict {
        /// A file, FILE@LEVEL, or a folder with one token per file
        dictionary: PathBuf,
        #[command(flatten)]
        destination: Destination,
    },
    /// Turn a recipe's words into an AFL++ dictionary
    #[command(after_help = "Example: fpctl recipe to-dict sql -o sql.dict")]
    ToDict {
        /// A file, or the name of a pack
        recipe: PathBuf,
        #[command(flatten)]
        destination: Destination,
    },
    /// Convert recipes of the C++ FuzzPilot, and say what is not carried over
    #[command(after_help = "Example: fpctl recipe import old-recipes -o recipes")]
    Import(import::Arguments),
}

#[derive(clap::Args)]
pub struct Destination {
    /// The file to write, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    overwrite: bool,
}

impl Destination {
    fn write(&self, text: &str, out: &mut impl Write) -> Result<()> {
        match &self.output {
            Some(path) => files::save(path, text, self.overwrite),
            None => Ok(out.write_all(text.as_bytes())?),
        }
    }
}

impl Command {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        match self {
            Self::Check(arguments) => return arguments.run(out),
            Self::Import(arguments) => return arguments.run(out),
            Self::Preview(arguments) => arguments.run(out)?,
            Self::List { json } => list(json, out)?,
            Self::Show { recipe } => {
                let (recipe, _) = files::load(&recipe)?;
                let json = serde_json::to_string_pretty(&recipe)?;
                writeln!(out, "{}", printable_json(&json))?
            }
            Self::Sample {
                recipe,
                what,
                count,
                seed,
                output,
            } => {
                let written = sample::sample(&recipe, what, count as usize, seed, &output)?;
                writeln!(out, "{written} samples in {}", output.display())?;
            }
            Self::FromDict {
                dictionary,
                destination,
            } => destination.write(&dictionaries::to_recipe(&dictionary)?, out)?,
            Self::ToDict {
                recipe,
                destination,
            } => destination.write(&dictionaries::from_recipe(&recipe)?, out)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list(as_json: bool, out: &mut impl Write) -> Result<()> {
    let mut rows = Vec::new();
    for pack in PACKS {
        let description = pack.recipe()?.description;
        if as_json {
            rows.push(json!({"name": pack.name, "description": description}));
        } else {
            writeln!(out, "{:<11} {description}", pack.name)?;
        }
    }
    if as_json {
        writeln!(out, "{:#}", json!(rows))?;
    }
    Ok(())
}
