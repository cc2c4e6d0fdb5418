//! Runs the learner that finds a text format's syntax by probing, and publishes what it finds.

use super::prober::{Lesson, Prober};
use fuzzpilot_grammars::syntax::{Learner, Mined, RECIPE};
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The learner must find the keywords and sweep the seeds before it can find anything, so this
/// much of the target's time goes to it ahead of mutations.
const ADVANCE_SECONDS: f32 = 1.0;
const MIN_PUBLISHING_INTERVAL: Duration = Duration::from_millis(500);
/// After this many probes with no new edge the learner rests, twice as long each time.
const BARREN_PROBES: u32 = 4096;
const MIN_REST: Duration = Duration::from_secs(1);
const MAX_REST: Duration = Duration::from_secs(300);

pub(super) fn learn(prober: &mut Prober) -> Option<()> {
    let evidence = Arc::clone(&prober.evidence);
    let mined = evidence.binary.as_ref().map(|binary| Mined {
        words: &binary.words,
        tables: &binary.tables,
        phrases: &binary.phrases,
    });
    prober.take_advance(ADVANCE_SECONDS);
    let prober = RefCell::new(prober);
    let (barren, rest) = (Cell::new(0), Cell::new(MIN_REST));
    let mut run = |inputs: &[Vec<u8>]| {
        let outcomes = prober.borrow_mut().run(RECIPE, inputs)?;
        for outcome in &outcomes {
            barren.set(barren.get() + 1);
            if outcome.new_edges > 0 {
                barren.set(0);
                rest.set(MIN_REST);
            }
        }
        Some(outcomes)
    };
    let mut learner = Learner::start(&evidence.seeds, mined.unwrap_or_default(), &mut run)?;
    let began = Instant::now();
    let (mut published, mut next_publishing) = (None, began + MIN_PUBLISHING_INTERVAL);
    loop {
        let is_idle = !learner.step()? || barren.get() > BARREN_PROBES;
        if is_idle || Instant::now() >= next_publishing {
            let summary = learner.summary();
            let has_material = summary.statements + summary.spans > 0;
            if has_material && published.replace(summary) != Some(summary) {
                prober.borrow().publish(learner.recipe());
                prober
                    .borrow()
                    .teach(Lesson::Event("syntax_learned", json!(summary)));
            }
            // Each publishing costs, and less is new as time goes on.
            next_publishing = Instant::now() + MIN_PUBLISHING_INTERVAL + began.elapsed() / 3;
            let samples = prober.borrow().samples();
            learner.adopt(&samples)?;
        }
        if is_idle {
            barren.set(0);
            prober
                .borrow_mut()
                .rest(rest.replace(MAX_REST.min(rest.get() * 2)))?;
        }
    }
}
