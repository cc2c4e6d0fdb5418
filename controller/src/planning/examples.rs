//! Chooses the harvested inputs that teach a model most about the format.

use super::board::Sample;
use fuzzpilot_campaign::afl::queue::Entry;
use std::collections::HashSet;

/// In the name of a queue entry that came unchanged from the source tree.
const HARVEST_LABEL: &str = "fp:source:probe";
const MAX_EXAMPLES: usize = 12;
const MAX_CANDIDATES: usize = 256;
/// What a prompt shows of a text. A longer input would be cut, and so seem malformed.
pub(super) const MAX_TEXT_BYTES: usize = 600;
const PIECE_BYTES: usize = 4;

/// Those that add the most unseen content to `shown`, the best first.
pub(super) fn choose(entries: &[Entry], shown: &[Sample]) -> Vec<Sample> {
    let is_harvested = |entry: &&Entry| {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
        name.contains(HARVEST_LABEL) && name.contains("+cov")
    };
    let mut harvested: Vec<&Entry> = entries.iter().filter(is_harvested).collect();
    // Among those that fit whole, the earliest were the most promising and opened the most code.
    harvested.sort_by_key(|entry| entry.len.max(MAX_TEXT_BYTES as u64));
    let candidates = harvested.into_iter().take(MAX_CANDIDATES);
    let mut candidates: Vec<Sample> = candidates.filter_map(Sample::read).collect();
    let mut seen: HashSet<Piece> = shown.iter().flat_map(pieces).collect();
    let mut chosen = Vec::new();
    while chosen.len() < MAX_EXAMPLES {
        let novelty = |sample: &Sample| {
            let unseen = pieces(sample).filter(|piece| !seen.contains(piece));
            let count = unseen.collect::<HashSet<_>>().len();
            (count > 0).then_some((sample.bytes.len() <= MAX_TEXT_BYTES, count))
        };
        let rated = candidates.iter().enumerate();
        let best = rated.filter_map(|(place, sample)| Some((novelty(sample)?, place)));
        let Some((_, place)) = best.max() else {
            break;
        };
        seen.extend(pieces(&candidates[place]));
        chosen.push(candidates.remove(place));
    }
    chosen
}

type Piece = [u8; PIECE_BYTES];

fn pieces(sample: &Sample) -> impl Iterator<Item = Piece> {
    let windows = sample.bytes.windows(PIECE_BYTES).take(MAX_TEXT_BYTES);
    windows.flat_map(Piece::try_from)
}
