//! `fpctl recipe preview`: mutates a file with one recipe and shows what changed.

use super::changes::{self, Change};
use super::files::load;
use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::lexer::looks_like_text;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, Selector, limits};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// Calls for each mutation asked for: one may find nothing to work on.
const ATTEMPTS: u32 = 10;
const CONTEXT_BYTES: usize = 24;
const SHOWN_TEXT_BYTES: usize = 96;
const SHOWN_BINARY_BYTES: usize = 24;

#[derive(clap::Args)]
pub struct Arguments {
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

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<()> {
        let (recipe, _) = load(&self.recipe)?;
        let input = read_input(&self.input)?;
        let selector = recipe.applies_to.clone();
        let mut mutator = mutator_of(recipe, self.seed)?;
        // A file has no number in a queue, so that condition is taken as met.
        mutator.begin_visit(&input, selector.seed_id);
        let mut shown = 0;
        for _ in 0..self.count * ATTEMPTS {
            if shown == self.count {
                break;
            }
            if (mutator.mutate(&input, &input, MAX_INPUT)).is_none_or(|output| output == input) {
                continue;
            }
            shown += 1;
            let operator = last_operator(&mut mutator);
            let output = mutator.output();
            let changes = changes::between(&input, output);
            if self.json {
                let changes = changes.iter().map(|change| to_json(change, &input, output));
                let changes: Value = changes.collect();
                writeln!(out, "{}", json!({"operator": operator, "changes": changes}))?;
            } else {
                writeln!(out, "{shown}. {operator}")?;
                for change in &changes {
                    let line = to_line(change, &input, output);
                    writeln!(out, "   at {}: {line}", change.old.start)?;
                }
            }
        }
        if shown == 0 {
            let condition = match selector == Selector::default() {
                true => "",
                false => "the file does not meet its applies_to, or ",
            };
            bail!(
                "{} cannot mutate {}: {condition}its operators find nothing unprotected to work on; try another file",
                self.recipe.display(),
                self.input.display()
            );
        }
        Ok(())
    }
}

/// A mutator in which `recipe` alone is live.
pub fn mutator_of(mut recipe: Recipe, seed: u64) -> Result<Mutator> {
    // As samples, fragments don't run unchanged first.
    recipe.samples.splice(..0, recipe.fragments.drain(..));
    recipe.samples.truncate(limits::MAX_FRAGMENTS);
    // Under this name it hides the base recipe.
    recipe.name = Recipe::base().name;
    let mut portfolio = Portfolio::default();
    portfolio.set(
        Origin::User,
        &recipe.name,
        CompiledRecipe::new(&recipe)?,
        None,
    );
    let mut mutator = Mutator::new(seed);
    mutator.load(&portfolio.assemble().playbook);
    Ok(mutator)
}

fn read_input(path: &Path) -> Result<Vec<u8>> {
    let mut input = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_INPUT as u64 + 1).read_to_end(&mut input))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        input.len() <= MAX_INPUT,
        "{} is larger than 1 MiB, the most that AFL++ mutates; name a smaller file",
        path.display()
    );
    Ok(input)
}

fn last_operator(mutator: &mut Mutator) -> String {
    let label = String::from_utf8_lossy(mutator.label().unwrap_or_default());
    let operator = label.rsplit(':').next().unwrap_or_default();
    operator.trim_end_matches('\0').to_owned()
}

fn to_json(change: &Change, input: &[u8], output: &[u8]) -> Value {
    json!({
        "at": change.old.start,
        "removed": Blob::from(&input[change.old.clone()]),
        "inserted": Blob::from(&output[change.new.clone()]),
    })
}

/// The change as `git diff --word-diff` marks it: in its line for text, and in hex otherwise.
fn to_line(change: &Change, input: &[u8], output: &[u8]) -> String {
    let is_text = looks_like_text(input);
    let marked = |open: &str, bytes: &[u8], close: &str| match bytes {
        [] => String::new(),
        _ => format!("{open}{}{close}", abridged(bytes, is_text)),
    };
    let removed = marked("[-", &input[change.old.clone()], "-]");
    let inserted = marked("{+", &output[change.new.clone()], "+}");
    if !is_text {
        return removed + &inserted;
    }
    let is_in_line = |byte: &&u8| **byte != b'\n';
    let (head, tail) = (&input[..change.old.start], &input[change.old.end..]);
    let before = head
        .iter()
        .rev()
        .take(CONTEXT_BYTES)
        .take_while(is_in_line)
        .count();
    let after = tail
        .iter()
        .take(CONTEXT_BYTES)
        .take_while(is_in_line)
        .count();
    let (before, after) = (
        escaped(&head[head.len() - before..]),
        escaped(&tail[..after]),
    );
    format!("{before}{removed}{inserted}{after}")
}

fn abridged(bytes: &[u8], is_text: bool) -> String {
    let (most, spell): (usize, fn(&[u8]) -> String) = match is_text {
        true => (SHOWN_TEXT_BYTES, escaped),
        false => (SHOWN_BINARY_BYTES, in_hex),
    };
    if bytes.len() > most {
        format!("{}... ({} bytes)", spell(&bytes[..most]), bytes.len())
    } else {
        spell(bytes)
    }
}

fn escaped(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b'"' | b'\'' => char::from(byte).to_string(),
        _ => byte.escape_ascii().to_string(),
    };
    bytes.iter().map(spell).collect()
}

fn in_hex(bytes: &[u8]) -> String {
    let pairs: Vec<String> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    pairs.join(" ")
}
