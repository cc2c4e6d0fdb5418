//! Writes the inputs that a recipe makes.

use super::files::load;
use super::preview::mutator_of;
use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::files;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use std::fs;
use std::path::PathBuf;

/// Which of a recipe's inputs to write.
#[derive(Clone, Copy)]
pub enum Samples {
    Fragments,
    /// Inputs from the grammar.
    Generated,
    /// Fragments after the layout's record operators.
    Mutated,
}

/// Which inputs to write, and where.
pub struct Request {
    /// A file, or the name of a pack.
    pub recipe: PathBuf,
    pub what: Samples,
    pub count: usize,
    pub seed: u64,
    /// A new or empty folder.
    pub output: PathBuf,
}

/// Returns the number of files.
pub fn run(request: &Request, context: &Context) -> Result<usize> {
    let (source, count, folder) = (&request.recipe, request.count, &request.output);
    let (recipe, compiled) = load(source)?;
    let mut rng = Rng::new(request.seed);
    let inputs: Box<dyn Iterator<Item = Vec<u8>>> = match request.what {
        Samples::Generated if recipe.grammar.is_empty() => {
            bail!("{} has no grammar", source.display())
        }
        Samples::Generated => Box::new((0..count).filter_map(move |_| compiled.generate(&mut rng))),
        _ if recipe.fragments.is_empty() => bail!("{} has no fragments", source.display()),
        Samples::Fragments => Box::new(recipe.fragments.into_iter().map(|fragment| fragment.0)),
        Samples::Mutated if recipe.layout.is_none() => bail!("{} has no layout", source.display()),
        Samples::Mutated => Box::new(record_edits(recipe, count, rng)?),
    };
    let name = folder.display();
    fs::create_dir_all(folder).with_context(|| format!("cannot create {name}"))?;
    ensure!(
        files::is_empty(folder),
        "{name} is not empty; name a new folder"
    );
    let mut written = 0;
    for input in inputs {
        context.cancel.check()?;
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
    let fragments = recipe.fragments.clone();
    let operators = Operator::ALL
        .iter()
        .filter(|op| op.edits_records() && !op.breaks_input());
    recipe.operators = operators.map(|&op| (op, 1.0)).collect();
    let mut mutator = mutator_of(recipe, rng.bits())?;
    let edits = (0..count * 10).filter_map(move |_| {
        let (input, partner) = (rng.pick(&fragments)?, rng.pick(&fragments)?);
        Some(mutator.mutate(input, partner, MAX_INPUT)?.to_vec())
    });
    Ok(edits.take(count))
}
