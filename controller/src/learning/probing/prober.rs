//! What a probing learner has: what is known so far, a way to run inputs, and one to report.

use crate::batches::Batch;
use crate::link::Shared;
use crossbeam_channel::Sender;
use fuzzpilot_analysis::mining::Knowledge;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_engine::probe::Outcome;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::scheduler::{Rate, reward};
use fuzzpilot_grammars::ImportError;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A probe's find is usually a whole new input, which later mutations make more of than of a mutant.
const PROMISE_FACTOR: f32 = 1.5;
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A lesson is what a probing learner hands to the control thread.
pub(in crate::learning) enum Lesson {
    /// Goes live, in place of a built-in recipe of the same name.
    Recipe(Box<Recipe>),
    /// The built-in recipe of this name does not fit the target.
    Mistake(String),
    /// Is shown to the user.
    Notice(String),
    Event(&'static str, Value),
}

/// This is what all probing learners of a campaign know.
pub(in crate::learning) struct Evidence {
    pub seeds: Vec<Vec<u8>>,
    pub binary: Option<Arc<Knowledge>>,
    pub harm_filter: HarmFilter,
    /// A sample of the queue that the control thread keeps fresh, with the seeds first.
    pub samples: Mutex<Arc<[Blob]>>,
}

/// A prober serves one learner, on that learner's own thread.
pub(in crate::learning) struct Prober {
    pub evidence: Arc<Evidence>,
    pub shared: Arc<Shared>,
    lessons: Sender<Lesson>,
    rate: Rate,
    /// The target's time that this learner may still have ahead of mutations.
    advance_seconds: f32,
    /// When the last outcomes came, and so since when the learner has been computing.
    resumed: Instant,
}

impl Prober {
    pub fn new(evidence: Arc<Evidence>, shared: Arc<Shared>, lessons: Sender<Lesson>) -> Self {
        Self {
            evidence,
            shared,
            lessons,
            rate: Rate::default(),
            advance_seconds: 0.0,
            resumed: Instant::now(),
        }
    }

    /// A prober for another learner of the same campaign.
    pub fn sibling(&self) -> Self {
        Self::new(
            Arc::clone(&self.evidence),
            Arc::clone(&self.shared),
            self.lessons.clone(),
        )
    }

    pub fn cancel(&self) -> &Cancel {
        &self.shared.cancel
    }

    pub fn samples(&self) -> Arc<[Blob]> {
        Arc::clone(&self.evidence.samples.lock())
    }

    /// Has the target run the inputs, as fast as this learner's earlier finds deserve. Finds are
    /// named after `recipe`. An input with a withheld word is not run. `None` ends the learner.
    pub fn run(&mut self, recipe: &str, inputs: &[Vec<u8>]) -> Option<Vec<Outcome>> {
        match self.advance_seconds > 0.0 {
            true => self.run_at_once(recipe, inputs),
            false => self.run_at(self.rate.per_second() * PROMISE_FACTOR, recipe, inputs),
        }
    }

    /// Lets this much of the target's time go to the next probes, whatever they find.
    pub fn take_advance(&mut self, seconds: f32) {
        self.advance_seconds = seconds;
    }

    /// Like [`Self::run`], but ahead of mutations. This is for a few probes that much depends on.
    pub fn run_at_once(&mut self, recipe: &str, inputs: &[Vec<u8>]) -> Option<Vec<Outcome>> {
        self.run_at(f32::INFINITY, recipe, inputs)
    }

    fn run_at(&mut self, promise: f32, recipe: &str, inputs: &[Vec<u8>]) -> Option<Vec<Outcome>> {
        let filter = &self.evidence.harm_filter;
        let may_run = |input: &Vec<u8>| !input.is_empty() && filter.is_harmless(input);
        let allowed: Vec<bool> = inputs.iter().map(may_run).collect();
        let kept = inputs.iter().zip(&allowed).filter(|(_, allowed)| **allowed);
        let kept = kept.map(|(input, _)| input.clone()).collect();
        let (reply, answer) = crossbeam_channel::bounded(1);
        let batch = Batch::probes(&Recipe::named(recipe).tag(), kept, promise, reply);
        self.shared.batches.lock().push(batch);
        // The learner's own work takes the fuzzer's time too, if they share a core.
        self.rate.charge(self.resumed.elapsed().as_secs_f32() / 2.0);
        let mut outcomes = loop {
            match answer.recv_timeout(CANCEL_CHECK_INTERVAL) {
                Ok(outcomes) => break outcomes.into_iter(),
                Err(cause) if cause.is_timeout() && !self.cancel().is_cancelled() => {}
                Err(_) => return None,
            }
        };
        self.resumed = Instant::now();
        for outcome in outcomes.as_slice() {
            self.rate.charge(outcome.seconds);
            self.advance_seconds -= outcome.seconds;
            if outcome.new_edges > 0 {
                self.rate.credit(reward(outcome.new_edges));
            }
        }
        let outcome_of = |allowed: bool| allowed.then(|| outcomes.next()).flatten();
        Some(Vec::from_iter(
            (allowed.into_iter().map(outcome_of)).map(Option::unwrap_or_default),
        ))
    }

    /// Waits, and returns `None` if the campaign ends meanwhile.
    pub fn rest(&mut self, time: Duration) -> Option<()> {
        let end = Instant::now() + time;
        while Instant::now() < end && !self.cancel().is_cancelled() {
            std::thread::sleep(CANCEL_CHECK_INTERVAL.min(time));
        }
        self.resumed = Instant::now();
        (!self.cancel().is_cancelled()).then_some(())
    }

    pub fn publish(&self, recipe: Recipe) {
        self.teach(Lesson::Recipe(Box::new(recipe)));
    }

    /// Logs a grammar or specification that could not be imported, as an event of this kind.
    pub fn log_refusal(&self, kind: &'static str, error: &ImportError) {
        let file = error.path.to_string_lossy();
        let detail = json!({"file": file, "line": error.line, "cause": error.cause});
        self.teach(Lesson::Event(kind, detail));
    }

    pub fn teach(&self, lesson: Lesson) {
        // The control thread is gone only when the campaign has ended.
        let _ = self.lessons.send(lesson);
    }
}
