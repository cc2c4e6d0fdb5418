//! Has the target run the inputs in its source tree, and publishes the best as a recipe.

use super::prober::{Lesson, Prober};
use fuzzpilot_campaign::seeds;
use fuzzpilot_harvest::Tree;
use fuzzpilot_harvest::samples::{self, Clues, Harvester, KindReport, Progress};
use serde_json::json;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const RECIPE: &str = "source";
const DICTIONARY_RECIPE: &str = "source-dictionary";
const MAX_REPORTED_KINDS: usize = 24;
/// Publishing costs time, so the interval doubles from the first to the second.
const MIN_INTERVAL: Duration = Duration::from_millis(250);
const MAX_INTERVAL: Duration = Duration::from_secs(60);
/// After this many steps without a find, each further one is followed by a longer rest.
const PATIENT_STEPS: u32 = 8;
const REST_STEP: Duration = Duration::from_millis(50);
const MAX_REST: Duration = Duration::from_secs(10);

pub(super) fn learn(prober: &mut Prober, tree: &Tree, instance: &Path) -> Option<()> {
    let evidence = Arc::clone(&prober.evidence);
    let clues = Clues {
        seeds: &evidence.seeds,
        extensions: &seeds::extensions(instance),
        words: evidence.binary.as_ref().map_or(&[], |binary| &binary.words),
    };
    if let Some(recipe) = samples::dictionaries(tree, &clues, DICTIONARY_RECIPE) {
        prober.publish(recipe);
    }
    let mut run = |inputs: &[Vec<u8>]| prober.run_at_once(RECIPE, inputs);
    let mut harvester = Harvester::start(tree, &clues, &mut run)?;
    let (mut interval, mut published) = (MIN_INTERVAL, Instant::now());
    let (mut barren_steps, mut has_news) = (0_u32, false);
    loop {
        let progress = harvester.step(&mut |inputs| prober.run(RECIPE, inputs))?;
        has_news |= progress == Progress::Found;
        let is_finished = progress == Progress::Finished;
        if is_finished || (has_news && published.elapsed() >= interval) {
            if let Some(recipe) = harvester.recipe(RECIPE) {
                prober.publish(recipe);
            }
            prober.teach(event(tree, &harvester.report(), is_finished));
            (interval, published) = (MAX_INTERVAL.min(2 * interval), Instant::now());
            has_news = false;
        }
        barren_steps = match progress {
            Progress::Finished => return Some(()),
            Progress::Found => 0,
            Progress::Barren => barren_steps + 1,
        };
        // A step that only reads waits for no probe, so nothing else would hold it back.
        prober.rest(MAX_REST.min(REST_STEP * barren_steps.saturating_sub(PATIENT_STEPS)))?;
    }
}

fn event(tree: &Tree, kinds: &[&KindReport], is_finished: bool) -> Lesson {
    let sum = |count: fn(&KindReport) -> u32| kinds.iter().map(|kind| count(kind)).sum::<u32>();
    let best = kinds.iter().take(MAX_REPORTED_KINDS).map(|kind| {
        json!({
            "folder": kind.folder.to_string_lossy(),
            "extension": kind.extension,
            "method": kind.method,
            "runs": kind.runs,
            "accepted": kind.accepted,
            "finds": kind.finds,
            "new_edges": kind.new_edges,
        })
    });
    let detail = json!({
        "tree": tree.root().to_string_lossy(),
        "files": tree.files().len(),
        "finished": is_finished,
        "runs": sum(|kind| kind.runs),
        "finds": sum(|kind| kind.finds),
        "new_edges": sum(|kind| kind.new_edges),
        "kinds": Vec::from_iter(best),
    });
    Lesson::Event("source_harvested", detail)
}
