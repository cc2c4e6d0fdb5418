//! Keeps the harvested inputs that did something new, and makes a recipe of the best.

use super::format::{Format, is_plain_text};
use super::novelty::lex;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::lexer::Kind;
use fuzzpilot_engine::recipe::{Recipe, limits};
use fuzzpilot_engine::rng::Rng;
use std::cmp::Reverse;
use std::collections::HashMap;

const MAX_KEPT_BYTES: usize = 4 << 20;
/// About as much text as a recipe takes pieces from.
const RECIPE_BYTES: usize = 256 << 10;
const MAX_WORDS: usize = 2048;
const MAX_WORD_BYTES: usize = 32;
/// A word that the binary lacks becomes a token if this many samples have it.
const MIN_SAMPLES_PER_NAME: usize = 3;

struct Donor {
    input: Vec<u8>,
    /// Reward for each byte.
    worth: f32,
}

#[derive(Default)]
pub(super) struct Donors {
    kept: Vec<Donor>,
    bytes: usize,
    rng: Rng,
}

impl Donors {
    pub fn offer(&mut self, input: Vec<u8>, reward: f32) {
        if input.len() > limits::MAX_FRAGMENT_BYTES {
            return;
        }
        self.bytes += input.len();
        let worth = reward / (input.len() + 128) as f32;
        self.kept.push(Donor { input, worth });
        if self.bytes > MAX_KEPT_BYTES {
            self.kept.sort_by(|a, b| b.worth.total_cmp(&a.worth));
            while self.bytes > MAX_KEPT_BYTES / 2
                && let Some(worst) = self.kept.pop()
            {
                self.bytes -= worst.input.len();
            }
        }
    }

    pub fn recipe(&mut self, name: &str, format: &Format) -> Option<Recipe> {
        // Sorting by these keys draws without replacement, in proportion to worth.
        let draw = |donor: &Donor| -self.rng.unit().max(f32::MIN_POSITIVE).ln() / donor.worth;
        let mut drawn = Vec::from_iter(self.kept.iter().map(draw).zip(&self.kept));
        drawn.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut recipe, mut room) = (Recipe::named(name), RECIPE_BYTES);
        for (_, donor) in drawn {
            if donor.input.len() <= room && recipe.samples.len() < limits::MAX_FRAGMENTS {
                room -= donor.input.len();
                recipe.samples.push(donor.input[..].into());
            }
        }
        if format.is_text {
            recipe.tokens = words_of(&recipe.samples, format);
        }
        (!recipe.samples.is_empty()).then_some(recipe)
    }
}

/// The most widespread first.
fn words_of(samples: &[Blob], format: &Format) -> Vec<Blob> {
    // For each word, its score and the last sample that had it.
    let mut scores: HashMap<&[u8], (usize, usize)> = HashMap::new();
    for (number, sample) in samples.iter().filter(|s| is_plain_text(s)).enumerate() {
        for token in lex(sample).iter().filter(|token| token.is(Kind::Word)) {
            let head_start = MIN_SAMPLES_PER_NAME * usize::from(!format.is_name(token));
            let entry = scores.entry(&sample[token.range()]);
            let (score, last) = entry.or_insert((head_start + 1, number));
            *score += usize::from(std::mem::replace(last, number) != number);
        }
    }
    let mut words = Vec::from_iter(scores);
    words.retain(|(word, (score, _))| {
        *score >= MIN_SAMPLES_PER_NAME && word.len() <= MAX_WORD_BYTES
    });
    words.sort_unstable_by_key(|&(word, (score, _))| (Reverse(score), word));
    words.truncate(MAX_WORDS);
    words.into_iter().map(|(word, _)| word.into()).collect()
}
