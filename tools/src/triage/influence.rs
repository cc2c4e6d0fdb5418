//! Measures what an input controls, by changing one byte at a time.

use super::Influence;
use crate::fault::Fault;
use anyhow::Result;
use std::time::{Duration, Instant};

const MAX_BYTES: usize = 128;
const BUDGET: Duration = Duration::from_secs(10);
/// The first keeps a digit a digit; the second makes a small number large.
const FLIPS: [u8; 2] = [0x01, 0x40];
/// A figure that varies over this many runs of the unchanged input proves nothing.
const CONTROL_RUNS: usize = 5;
/// How often a changed input must give a new figure again before the change is credited with it.
const CONFIRMING_RUNS: usize = 2;
/// ASLR moves whole pages.
const PAGE: u64 = 4096;

/// The offset in a heap block or else in a page, the access's size, the block's, and the address.
type Figures = [Option<u64>; 5];

fn figures(fault: &Fault) -> Figures {
    let in_page = fault.address.filter(|_| fault.block.is_none());
    [
        fault.block.map(|block| block.offset as u64),
        in_page.map(|address| address % PAGE),
        fault.size,
        fault.block.map(|block| block.size),
        in_page,
    ]
}

fn has_moved(before: &Figures, now: &Figures, which: usize) -> bool {
    (before[which].zip(now[which])).is_some_and(|(before, now)| before != now)
}

fn keep_steady(figures: &mut Figures, again: Figures) {
    for (figure, again) in figures.iter_mut().zip(again) {
        figure.take_if(|figure| Some(*figure) != again);
    }
}

/// `run` gives the fault if it has the bug's cause. `None` if the bug is too unsteady to measure.
pub fn measure(
    input: &[u8],
    fault: &Fault,
    mut run: impl FnMut(&[u8]) -> Result<Option<Fault>>,
) -> Result<Option<Influence>> {
    let (began, mut steady) = (Instant::now(), figures(fault));
    for _ in 0..CONTROL_RUNS {
        let Some(again) = run(input)? else {
            return Ok(None);
        };
        keep_steady(&mut steady, figures(&again));
    }
    let (mut influence, mut changed) = (Influence::default(), input.to_vec());
    for at in (0..input.len().min(MAX_BYTES)).take_while(|_| began.elapsed() < BUDGET) {
        let mut seen: Vec<Option<Figures>> = Vec::new();
        for flip in FLIPS {
            changed[at] = input[at] ^ flip;
            // A copy that now fails in its source tells nothing of its destination.
            let comparable = |now: Fault| (now.access == fault.access).then(|| figures(&now));
            let mut first = run(&changed)?.map(comparable);
            if let Some(Some(first)) = &mut first {
                for _ in 0..CONFIRMING_RUNS {
                    if (0..steady.len()).any(|which| has_moved(&steady, first, which)) {
                        let again = run(&changed)?.and_then(comparable);
                        keep_steady(first, again.unwrap_or_default());
                    }
                }
            }
            seen.extend(first);
        }
        changed[at] = input[at];
        let moved = |which| (seen.iter().flatten()).any(|now| has_moved(&steady, now, which));
        for (ranges, applies) in [
            (&mut influence.required, seen.is_empty()),
            (&mut influence.address, moved(0) || moved(1) || moved(4)),
            (&mut influence.size, moved(2)),
            (&mut influence.block_size, moved(3)),
        ] {
            match ranges.last_mut() {
                _ if !applies => {}
                Some([_, end]) if *end == at => *end += 1,
                _ => ranges.push([at, at + 1]),
            }
        }
        influence.measured_bytes += 1;
    }
    Ok(Some(influence))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_that_only_makes_the_address_random_does_not_move_it() {
        let at = |address| Fault {
            address: Some(address),
            ..Fault::default()
        };
        let mut random = 0x7000_0000;
        let run = |input: &[u8]| {
            random += 0x1010;
            Ok(Some(at(match input {
                [b'a', high] => u64::from(*high) << 16,
                _ => random,
            })))
        };
        let influence = measure(b"a\x01", &at(1 << 16), run).unwrap().unwrap();
        assert_eq!(influence.address, [[1, 2]]);
    }
}
