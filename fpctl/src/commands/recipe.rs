//! `fpctl recipe`: looks at recipes and packs, and converts them, with no fuzzer.

use crate::output::{failure_if, print_json, print_line, warn};
use crate::terminal::Terminal;
use anyhow::Result;
use clap::{Subcommand, ValueEnum};
use fuzzpilot_base::text::printable_json;
use fuzzpilot_engine::packs::PACKS;
use fuzzpilot_tools::Context;
use fuzzpilot_tools::recipes::{self, check, dictionaries, export, import, preview, sample};
use serde_json::json;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// The subcommands of `fpctl recipe`.
#[derive(Subcommand)]
pub enum Command {
    /// Check recipe files, or folders of them, as a campaign would
    #[command(after_help = "Example: fpctl recipe check recipes")]
    Check(Check),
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
    Preview(Preview),
    /// Write inputs that a recipe makes, one to a file
    #[command(
        after_help = "Example: fpctl recipe sample json --what generated --count 20 -o samples"
    )]
    Sample(Sample),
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
    /// Convert grammars, Kaitai Struct specifications, or recipes of the C++ FuzzPilot
    #[command(after_help = "Examples:
  fpctl recipe import src/parse.y Lua.g4 src/grammar.json gif.ksy -o recipes
  fpctl recipe import old-recipes -o recipes")]
    Import(Import),
    /// Write what a campaign has learned as recipes, from which another can start
    #[command(after_help = "Examples:
  fpctl recipe export out -o recipes
  FUZZPILOT_RECIPE_STORE=recipes fpctl run -i seeds -o next -- ./target @@")]
    Export(Export),
}

/// The arguments of `fpctl recipe check`.
#[derive(clap::Args)]
pub struct Check {
    /// Recipes, or folders of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The arguments of `fpctl recipe preview`.
#[derive(clap::Args)]
pub struct Preview {
    /// A file, or the name of a pack
    recipe: PathBuf,
    /// The input to mutate
    input: PathBuf,
    /// How many mutations to show
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    count: u32,
    /// The same seed gives the same mutations
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print a JSON object for each mutation, one to a line
    #[arg(long)]
    json: bool,
}

/// The arguments of `fpctl recipe sample`.
#[derive(clap::Args)]
pub struct Sample {
    /// A file, or the name of a pack
    recipe: PathBuf,
    #[arg(long, value_enum)]
    what: Samples,
    /// How many to generate or mutate
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    count: u32,
    /// The same seed gives the same samples
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A new or empty folder
    #[arg(short, long)]
    output: PathBuf,
}

/// The arguments of `fpctl recipe import`.
#[derive(clap::Args)]
pub struct Import {
    /// ANTLR 4, tree-sitter, yacc, bison, lemon or Kaitai Struct files, or old recipes or their folders
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The folder for the new recipes, which keep their file names
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Replace files of those names
    #[arg(long)]
    overwrite: bool,
}

/// The arguments of `fpctl recipe export`.
#[derive(clap::Args)]
pub struct Export {
    /// A campaign's output folder
    #[arg(value_name = "OUT")]
    campaign: PathBuf,
    /// The folder for the recipes
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Replace the files of an earlier export
    #[arg(long)]
    overwrite: bool,
}

/// The values of `--what`.
#[derive(Clone, ValueEnum)]
pub enum Samples {
    /// Every fragment
    Fragments,
    /// Inputs from the grammar
    Generated,
    /// Fragments after the layout's record operators
    Mutated,
}

/// Where a converter's result goes.
#[derive(clap::Args)]
pub struct Destination {
    /// The file to write, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    overwrite: bool,
}

impl Command {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let context = &Terminal::plain().context;
        match self {
            Self::Check(arguments) => return arguments.run(context, out),
            Self::Import(arguments) => return arguments.run(context, out),
            Self::Export(arguments) => arguments.run(context, out)?,
            Self::Preview(arguments) => arguments.run(context, out)?,
            Self::List { json } => list(json, out)?,
            Self::Show { recipe } => print_json(&recipes::load(&recipe)?.0, out)?,
            Self::Sample(arguments) => arguments.run(context, out)?,
            Self::FromDict {
                dictionary,
                destination,
            } => destination.write(&dictionaries::to_recipe(&dictionary, context)?, out)?,
            Self::ToDict {
                recipe,
                destination,
            } => destination.write(&dictionaries::from_recipe(&recipe, context)?, out)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Check {
    fn run(self, context: &Context, out: &mut impl Write) -> Result<ExitCode> {
        let verdicts = check::run(&self.files, context)?;
        if self.json {
            print_json(&verdicts, out)?;
        }
        for verdict in verdicts.iter().filter(|_| !self.json) {
            let file = &verdict.file;
            match (&verdict.error, &verdict.warning) {
                (Some(error), _) => print_line(error, &mut io::stderr())?,
                (None, Some(warning)) => print_line(&format!("{file}: ok, but {warning}"), out)?,
                (None, None) => print_line(&format!("{file}: ok"), out)?,
            }
        }
        let has_failed = verdicts.iter().any(|verdict| verdict.error.is_some());
        Ok(failure_if(has_failed))
    }
}

impl Import {
    fn run(self, context: &Context, out: &mut impl Write) -> Result<ExitCode> {
        let request = import::Request {
            files: self.files,
            output: self.output,
            overwrite: self.overwrite,
        };
        let conversions = import::run(&request, context)?;
        for conversion in &conversions {
            let (file, destination) = (conversion.file.display(), conversion.destination.display());
            match &conversion.losses {
                Ok(losses) => {
                    print_line(&format!("{file} -> {destination}"), out)?;
                    for loss in losses {
                        print_line(&format!("  not carried over: {loss}"), out)?;
                    }
                }
                Err(cause) => warn(&format!("{file}: {cause:#}")),
            }
        }
        let has_failed = conversions.iter().any(|one| one.losses.is_err());
        Ok(failure_if(has_failed))
    }
}

impl Export {
    fn run(self, context: &Context, out: &mut impl Write) -> Result<()> {
        let request = export::Request {
            campaign: self.campaign,
            output: self.output,
            overwrite: self.overwrite,
        };
        for export::Exported { file, outline } in export::run(&request, context)? {
            print_line(&format!("{}: {outline}", file.display()), out)?;
        }
        Ok(())
    }
}

impl Sample {
    fn run(self, context: &Context, out: &mut impl Write) -> Result<()> {
        let request = sample::Request {
            recipe: self.recipe,
            what: match self.what {
                Samples::Fragments => sample::Samples::Fragments,
                Samples::Generated => sample::Samples::Generated,
                Samples::Mutated => sample::Samples::Mutated,
            },
            count: self.count as usize,
            seed: self.seed,
            output: self.output,
        };
        let written = sample::run(&request, context)?;
        Ok(writeln!(
            out,
            "{written} samples in {}",
            request.output.display()
        )?)
    }
}

impl Preview {
    fn run(self, context: &Context, out: &mut impl Write) -> Result<()> {
        let request = preview::Request {
            recipe: self.recipe,
            input: self.input,
            count: self.count as usize,
            seed: self.seed,
        };
        let mutations = preview::run(&request, context)?;
        for (number, preview::Mutation { operator, edits }) in (1..).zip(mutations) {
            if self.json {
                let line = json!({"operator": operator, "changes": edits}).to_string();
                writeln!(out, "{}", printable_json(&line))?;
            } else {
                writeln!(out, "{number}. {operator}")?;
                for edit in edits {
                    writeln!(out, "   at {}: {}", edit.at, edit.line)?;
                }
            }
        }
        Ok(())
    }
}

impl Destination {
    fn write(&self, text: &str, out: &mut impl Write) -> Result<()> {
        match &self.output {
            Some(path) => recipes::save(path, text, self.overwrite),
            None => Ok(out.write_all(text.as_bytes())?),
        }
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
        print_json(&rows, out)?;
    }
    Ok(())
}
