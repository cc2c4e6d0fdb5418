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
const CONTROL_RUNS: usize = 3;
/// ASLR moves whole pages.
const PAGE: u64 = 4096;

/// The offset in a heap block or else in a page, the access's size and the block's.
type Figures = [Option<u64>; 4];

fn figures(fault: &Fault) -> Figures {
    let in_page = fault.address.filter(|_| fault.block.is_none());
    [
        fault.block.map(|block| block.offset as u64),
        in_page.map(|address| address % PAGE),
        fault.size,
        fault.block.map(|block| block.size),
    ]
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
        for (figure, again) in steady.iter_mut().zip(figures(&again)) {
            figure.take_if(|figure| Some(*figure) != again);
        }
    }
    let (mut influence, mut changed) = (Influence::default(), input.to_vec());
    for at in (0..input.len().min(MAX_BYTES)).take_while(|_| began.elapsed() < BUDGET) {
        let mut seen: Vec<Option<Figures>> = Vec::new();
        for flip in FLIPS {
            changed[at] = input[at] ^ flip;
            // A copy that now fails in its source tells nothing of its destination.
            let comparable = |now: Fault| (now.access == fault.access).then(|| figures(&now));
            seen.extend(run(&changed)?.map(comparable));
        }
        changed[at] = input[at];
        let moved = |which: usize| {
            let mut pairs = (seen.iter().flatten()).filter_map(|now| steady[which].zip(now[which]));
            pairs.any(|(before, now)| before != now)
        };
        for (ranges, applies) in [
            (&mut influence.required, seen.is_empty()),
            (&mut influence.address, moved(0) || moved(1)),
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
