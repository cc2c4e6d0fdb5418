//! `fpctl recipe`: looks at recipes and packs with no fuzzer.

use crate::printable;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Subcommand, ValueEnum};
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::packs::{PACKS, Pack};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use fuzzpilot_engine::rng::Rng;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Subcommand)]
pub enum Command {
    /// Check recipe files, or folders of them, as a campaign would
    #[command(after_help = "Example: fpctl recipe check recipes")]
    Check {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// List the built-in format packs
    List,
    /// Print a pack, a recipe or a Grammar-Mutator grammar as a recipe
    #[command(after_help = "Example: fpctl recipe show sql > recipes/sql.json")]
    Show {
        /// A file, or the name of a pack
        recipe: PathBuf,
    },
    /// Write inputs that a recipe makes, one to a file
    #[command(
        after_help = "Example: fpctl recipe sample json --what generated --count 20 -o samples"
    )]
    Sample {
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
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Samples {
    /// Every fragment
    Fragments,
    /// Inputs from the grammar
    Generated,
    /// Fragments after the layout's record operators
    Mutated,
}

impl Command {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        match self {
            Self::Check { files } => return check(&files, out),
            Self::List => {
                for pack in PACKS {
                    writeln!(out, "{:<11} {}", pack.name, pack.recipe()?.description)?;
                }
            }
            Self::Show { recipe } => {
                writeln!(out, "{}", serde_json::to_string_pretty(&load(&recipe)?.0)?)?
            }
            Self::Sample {
                recipe,
                what,
                count,
                seed,
                output,
            } => {
                let written = sample(&recipe, what, count as usize, seed, &output)?;
                writeln!(out, "{written} samples in {}", output.display())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn load(source: &Path) -> Result<(Recipe, CompiledRecipe)> {
    let pack = source
        .to_str()
        .and_then(Pack::named)
        .filter(|_| !source.is_file());
    let recipe = pack.map_or_else(|| Recipe::load(source), Pack::recipe);
    let loaded =
        recipe.and_then(|recipe| CompiledRecipe::new(&recipe).map(|compiled| (recipe, compiled)));
    let is_like_a_pack = pack.is_none() && source.extension().is_none() && !source.exists();
    let hint = if is_like_a_pack {
        "; `fpctl recipe list` names the packs"
    } else {
        ""
    };
    loaded.map_err(|cause| anyhow!("{}: {cause}{hint}", source.display()))
}

fn expand_folders(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let found =
                recipe_files(path).with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(!found.is_empty(), "{} has no *.json file", path.display());
            files.extend(found);
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

fn check(files: &[PathBuf], out: &mut impl Write) -> Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for file in &expand_folders(files)? {
        let name = printable(&file.to_string_lossy());
        match load(file) {
            Ok((recipe, _)) => match recipe.warning() {
                Some(warning) => writeln!(out, "{name}: ok, but {warning}")?,
                None => writeln!(out, "{name}: ok")?,
            },
            Err(error) => {
                eprintln!("{}", printable(&error.to_string()));
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

fn sample(source: &Path, what: Samples, count: usize, seed: u64, folder: &Path) -> Result<usize> {
    let (recipe, compiled) = load(source)?;
    let mut rng = Rng::new(seed);
    let inputs: Box<dyn Iterator<Item = Vec<u8>>> = match what {
        Samples::Generated if recipe.grammar.is_empty() => {
            bail!("{} has no grammar", source.display())
        }
        Samples::Generated => Box::new((0..count).filter_map(move |_| compiled.generate(&mut rng))),
        _ if recipe.fragments.is_empty() => bail!("{} has no fragments", source.display()),
        Samples::Fragments => Box::new(recipe.fragments.into_iter().map(|fragment| fragment.0)),
        Samples::Mutated if recipe.layout.is_none() => bail!("{} has no layout", source.display()),
        Samples::Mutated => Box::new(record_edits(recipe, count, rng)?),
    };
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    ensure!(
        fs::read_dir(folder)?.next().is_none(),
        "{} is not empty; name a new folder",
        folder.display()
    );
    let mut written = 0;
    for input in inputs {
        let path = folder.join(format!("{written:06}"));
        fs::write(&path, input).with_context(|| format!("cannot write {}", path.display()))?;
        written += 1;
    }
    Ok(written)
}

fn record_edits(
    mut recipe: Recipe,
    count: usize,
    mut rng: Rng,
) -> Result<impl Iterator<Item = Vec<u8>>> {
    // As samples they don't run unchanged, and under this name they hide the base recipe.
    let fragments = std::mem::take(&mut recipe.fragments);
    recipe.samples = fragments.clone();
    recipe.name = Recipe::base().name;
    recipe.operators = Operator::ALL
        .iter()
        .filter(|op| op.edits_records())
        .map(|&op| (op, 1.0))
        .collect();
    let mut portfolio = Portfolio::default();
    portfolio.set(
        Origin::User,
        &recipe.name,
        CompiledRecipe::new(&recipe)?,
        None,
    );
    let mut mutator = Mutator::new(rng.bits());
    mutator.load(&portfolio.assemble().playbook);
    let edits = (0..count * 10).filter_map(move |_| {
        let (input, partner) = (rng.pick(&fragments)?, rng.pick(&fragments)?);
        mutator
            .mutate(input, partner, MAX_INPUT)
            .map(<[u8]>::to_vec)
    });
    Ok(edits.take(count))
}
