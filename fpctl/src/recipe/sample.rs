//! `fpctl recipe sample`: writes the inputs that a recipe makes.

use super::files::load;
use super::preview::mutator_of;
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use std::fs;
use std::path::Path;

#[derive(Clone, Copy, ValueEnum)]
pub enum Samples {
    /// Every fragment
    Fragments,
    /// Inputs from the grammar
    Generated,
    /// Fragments after the layout's record operators
    Mutated,
}

pub fn sample(
    source: &Path,
    what: Samples,
    count: usize,
    seed: u64,
    folder: &Path,
) -> Result<usize> {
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
    let fragments = recipe.fragments.clone();
    recipe.operators = Operator::ALL
        .iter()
        .filter(|op| op.edits_records())
        .map(|&op| (op, 1.0))
        .collect();
    let mut mutator = mutator_of(recipe, rng.bits())?;
    let edits = (0..count * 10).filter_map(move |_| {
        let (input, partner) = (rng.pick(&fragments)?, rng.pick(&fragments)?);
        mutator
            .mutate(input, partner, MAX_INPUT)
            .map(<[u8]>::to_vec)
    });
    Ok(edits.take(count))
}
