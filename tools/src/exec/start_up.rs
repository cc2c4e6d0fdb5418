//! The time that a target takes before it reads its input.
//!
//! afl-fuzz pays it once, outside its time limit, while each of our runs starts from scratch.

use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue;
use fuzzpilot_campaign::target::Target;
use std::fs;
use std::time::Duration;

/// afl-fuzz waits this many times its time limit for a target to start.
const START_FACTOR: u32 = 10;
const USUAL_TIMEOUT: Duration = Duration::from_secs(1);

/// Twice what the campaign allowed, as another build or a busier machine may be slower.
pub fn longest_start(target: &Target) -> Duration {
    let given = variable(&target.afl_variables, "AFL_FORKSRV_INIT_TMOUT");
    let given = given.and_then(|millis| millis.parse::<u32>().ok());
    let usual = target.timeout.unwrap_or_default().max(USUAL_TIMEOUT) * START_FACTOR;
    2 * usual.max(Duration::from_millis(given.unwrap_or(0).into()))
}

/// The campaign's first and last queue entry. The first may be a seed that hangs.
pub fn finishing_inputs(target: &Target) -> Vec<Vec<u8>> {
    let folders = target.queue.iter();
    let mut entries: Vec<_> = folders
        .flat_map(|it| queue::list(it, Kind::Corpus))
        .collect();
    entries.sort_by_key(|entry| entry.id);
    let ends = entries
        .first()
        .into_iter()
        .chain(entries.iter().skip(1).last());
    ends.flat_map(|entry| fs::read(&entry.path)).collect()
}
