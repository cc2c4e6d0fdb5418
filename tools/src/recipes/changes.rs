//! Finds where a mutation differs from its input.

use similar::{Algorithm, DiffTag, capture_diff_slices};
use std::ops::Range;

/// Comparing takes quadratic time, so a longer stretch is shown as one change.
const MAX_COMPARED_BYTES: usize = 4096;
/// Fewer equal bytes than this between two changes are a coincidence.
const MIN_GAP: usize = 4;

/// The input's `old` bytes became the output's `new` bytes.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn between(input: &[u8], output: &[u8]) -> Vec<Change> {
    let whole = Change {
        old: 0..input.len(),
        new: 0..output.len(),
    };
    let Change { old, new } = whole.narrowed(input, output);
    if old.len() + new.len() > MAX_COMPARED_BYTES {
        return vec![Change { old, new }];
    }
    let mut changes: Vec<Change> = Vec::new();
    let (mut old_at, mut new_at) = (old.start, new.start);
    for step in capture_diff_slices(Algorithm::Myers, &input[old], &output[new]) {
        let old = old_at..old_at + step.old_range().len();
        let new = new_at..new_at + step.new_range().len();
        (old_at, new_at) = (old.end, new.end);
        match changes.last_mut() {
            _ if step.tag() == DiffTag::Equal => {}
            Some(last) if old.start - last.old.end < MIN_GAP => {
                (last.old.end, last.new.end) = (old.end, new.end)
            }
            _ => changes.push(Change { old, new }),
        }
    }
    let narrow = |change: Change| change.narrowed(input, output);
    changes.into_iter().map(narrow).collect()
}

impl Change {
    /// Without the bytes that both sides start and end with.
    fn narrowed(self, input: &[u8], output: &[u8]) -> Self {
        let (old, new) = (&input[self.old.clone()], &output[self.new.clone()]);
        let is_equal = |(a, b): &(&u8, &u8)| a == b;
        let head = old.iter().zip(new).take_while(is_equal).count();
        let from_the_end = old[head..].iter().rev().zip(new[head..].iter().rev());
        let tail = from_the_end.take_while(is_equal).count();
        Self {
            old: self.old.start + head..self.old.end - tail,
            new: self.new.start + head..self.new.end - tail,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_engine::rng::Rng;

    #[test]
    fn distant_edits_stay_apart() {
        let changes = between(b"let a = 1; print(a);", b"let xyz = 1; print(xyz);");
        let expected = [(4..5, 4..7), (17..18, 19..22)];
        assert_eq!(changes, expected.map(|(old, new)| Change { old, new }));
    }

    #[test]
    fn the_changes_turn_any_input_into_its_output() {
        let mut rng = Rng::new(1);
        for round in 0..300 {
            let mut text = || -> Vec<u8> {
                let length = if round == 0 { 5000 } else { rng.below(40) };
                (0..length).map(|_| rng.below(2) as u8).collect()
            };
            let (input, output) = (text(), text());
            let mut patched = input.clone();
            for Change { old, new } in between(&input, &output).into_iter().rev() {
                patched.splice(old, output[new].iter().copied());
            }
            assert_eq!(patched, output);
        }
    }
}
