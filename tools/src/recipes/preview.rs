//! Mutates a file with one recipe and shows what changed.

use super::changes::{self, Change};
use super::files::load;
use crate::Context;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::lexer::looks_like_text;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, Selector, limits};
use serde::Serialize;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Calls for each mutation asked for: one may find nothing to work on.
const ATTEMPTS: usize = 10;
const CONTEXT_BYTES: usize = 24;
const SHOWN_TEXT_BYTES: usize = 96;
const SHOWN_BINARY_BYTES: usize = 24;

/// Which recipe mutates which file.
pub struct Request {
    /// A file, or the name of a pack.
    pub recipe: PathBuf,
    pub input: PathBuf,
    pub count: usize,
    pub seed: u64,
}

/// One mutation, as the places where it differs from the input.
pub struct Mutation {
    pub operator: String,
    pub edits: Vec<Edit>,
}

/// One place where a mutation differs from the input.
#[derive(Serialize)]
pub struct Edit {
    pub at: usize,
    pub removed: Blob,
    pub inserted: Blob,
    /// The same in its surroundings, for people.
    #[serde(skip)]
    pub line: String,
}

/// The mutations are made as they are taken, since each may be as large as the input.
pub fn run(request: &Request, _: &Context) -> Result<impl Iterator<Item = Mutation> + use<>> {
    let ((recipe, _), input) = (load(&request.recipe)?, read_input(&request.input)?);
    let selector = recipe.applies_to.clone();
    let mut mutator = mutator_of(recipe, request.seed)?;
    // A file has no number in a queue, so that condition is taken as met.
    mutator.begin_visit(&input, selector.seed_id);
    let mutate = move |_| {
        let output = mutator.mutate(&input, &input, MAX_INPUT);
        output.filter(|&output| output != input)?;
        let (operator, output) = (last_operator(&mut mutator), mutator.output());
        let edit = |change: Change| Edit {
            at: change.old.start,
            line: to_line(&change, &input, output),
            removed: input[change.old].into(),
            inserted: output[change.new].into(),
        };
        let changes = changes::between(&input, output);
        let edits = changes.into_iter().map(edit).collect();
        Some(Mutation { operator, edits })
    };
    let attempts = 0..request.count * ATTEMPTS;
    let mut mutations = attempts.filter_map(mutate).take(request.count).peekable();
    let other_cause = match selector == Selector::default() {
        true => "",
        false => "the file does not meet its applies_to, or ",
    };
    ensure!(
        mutations.peek().is_some(),
        "{} cannot mutate {}: {other_cause}its operators find nothing to work on in the recipe and the file, outside any protected range",
        request.recipe.display(),
        request.input.display()
    );
    Ok(mutations)
}

/// A mutator in which `recipe` alone is live.
pub(super) fn mutator_of(mut recipe: Recipe, seed: u64) -> Result<Mutator> {
    // Fragments would first run unchanged, which is no mutation. Samples do not.
    recipe.samples.splice(..0, recipe.fragments.drain(..));
    recipe.samples.truncate(limits::MAX_FRAGMENTS);
    // A recipe with the base recipe's name replaces that one.
    recipe.name = Recipe::base().name;
    let (mut portfolio, compiled) = (Portfolio::default(), CompiledRecipe::new(&recipe)?);
    portfolio.set(Origin::User, &recipe.name, compiled, None);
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
    let (head, tail) = (&input[..change.old.start], &input[change.old.end..]);
    let before = escaped(&head[head.len() - context_length(head.iter().rev())..]);
    let after = escaped(&tail[..context_length(tail.iter())]);
    format!("{before}{removed}{inserted}{after}")
}

/// How many of the bytes beside a change are shown, given from the change outwards.
fn context_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let in_line = bytes.take_while(|&&byte| byte != b'\n');
    in_line.take(CONTEXT_BYTES).count()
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
