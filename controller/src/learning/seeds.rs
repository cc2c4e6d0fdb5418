//! Reads the user's seeds when a run begins, from wherever they are still untrimmed.

use crate::campaign::Campaign;
use crate::live::Live;
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::seeds;
use std::path::Path;

/// Returns the first seeds, and lets recipes use the words of them all.
pub(super) fn read(campaign: &Campaign, live: &mut Live) -> Vec<Vec<u8>> {
    let Some(instance) = &campaign.instance else {
        return Vec::new();
    };
    let command = AflCommand::parse(&campaign.argv);
    let given = command.values(b'i').last().filter(|&name| name != "-");
    let folder = given.map(|name| seeds::folder_of(Path::new(name)));
    let kept = campaign.is_resumed.then(|| seeds::kept_by(instance));
    let first = kept.flatten().unwrap_or_else(|| {
        let first = folder.as_deref().map(seeds::first_in);
        let first = first.filter(|first| !first.is_empty());
        let first = first.unwrap_or_else(|| seeds::first_in(&instance.join("queue")));
        // Without the copy, a resumed run makes do with the seeds in its queue.
        let _ = seeds::keep(instance, &first);
        first
    });

    let filter = live.harm_filter_mut();
    first.iter().for_each(|seed| filter.allow(seed));
    let paths: Box<dyn Iterator<Item = _>> = match folder.filter(|folder| folder.exists()) {
        Some(folder) => Box::new(inputs::readable(&folder, Kind::Corpus)),
        None => Box::new(seeds::in_queue(instance)),
    };
    seeds::skim(paths).for_each(|seed| filter.allow(&seed));
    first
}
