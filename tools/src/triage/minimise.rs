//! Shrinks an input for as long as it is still the same bug.

use super::{inputs, tmin};
use crate::Context;
use anyhow::Result;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use std::collections::HashMap;
use std::time::Duration;

/// For one bug. The smallest input so far is then kept.
const BUDGET: Duration = Duration::from_secs(30);
const MAX_WORDS: usize = 100;
const MAX_PHRASE_WORDS: usize = 8;

/// Judges candidates, and keeps the last that it accepted.
pub struct Oracle<'a> {
    pub best: Vec<u8>,
    is_same_bug: &'a mut dyn FnMut(&[u8]) -> Result<bool>,
    known: HashMap<String, bool>,
    /// Also cancelled when the time for this bug is up.
    pub cancel: Cancel,
    pub environment: &'a Environment,
}

impl Oracle<'_> {
    pub fn accepts(&mut self, candidate: Vec<u8>) -> Result<bool> {
        let hash = inputs::hash(&candidate);
        let is_same = match self.known.get(&hash) {
            Some(&is_same) => is_same,
            None => (self.is_same_bug)(&candidate)?,
        };
        self.known.insert(hash, is_same);
        if is_same {
            self.best = candidate;
        }
        Ok(is_same)
    }
}

pub fn minimise(
    original: &[u8],
    context: &Context,
    mut is_same_bug: impl FnMut(&[u8]) -> Result<bool>,
) -> Result<Vec<u8>> {
    let mut oracle = Oracle {
        best: original.to_vec(),
        is_same_bug: &mut is_same_bug,
        known: HashMap::from([(inputs::hash(original), true)]),
        cancel: context.cancel.within(BUDGET),
        environment: &context.environment,
    };
    drop_phrases(&mut oracle)?;
    if oracle.best.len() > 1 {
        tmin::run(&mut oracle)?;
    }
    drop_phrases(&mut oracle)?;
    Ok(oracle.best)
}

/// afl-tmin removes only aligned blocks of 1, 2, 4… bytes, which leaves most statements of a
/// language in place.
fn drop_phrases(oracle: &mut Oracle) -> Result<()> {
    let is_one_word = |a: &u8, b: &u8| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric();
    let input = oracle.best.clone();
    let mut words: Vec<&[u8]> = input.chunk_by(is_one_word).take(MAX_WORDS + 1).collect();
    if words.len() > MAX_WORDS {
        return Ok(());
    }
    let mut start = 0;
    'phrases: while start < words.len() {
        // At least one word stays.
        let longest = MAX_PHRASE_WORDS.min(words.len() - start.max(1));
        for end in (start + 1..=start + longest).rev() {
            let rest = [&words[..start], &words[end..]].concat();
            if !oracle.cancel.is_cancelled() && oracle.accepts(rest.concat())? {
                words = rest;
                continue 'phrases;
            }
        }
        start += 1;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn only_what_the_bug_needs_is_left(before in "[a-z(); ]{0,300}", after in "[a-z(); ]{0,30}") {
            let input = format!("{before}BUG(7){after}");
            let has_bug = |input: &[u8]| Ok(memchr::memmem::find(input, b"BUG(7)").is_some());
            let smallest = minimise(input.as_bytes(), &Context::new(std::env::vars_os().collect()), has_bug).unwrap();
            prop_assert_eq!(smallest, b"BUG(7)");
        }
    }
}
