//! Learners that test their guesses by having the target run them.
//!
//! Each has a thread of its own, which sleeps while its probes wait for their turn in our stage.
//! So a learner whose probes find nothing also uses hardly any time.

mod error_paths;
mod grammars;
mod harvest;
mod packs;
mod prober;
mod record_types;
mod source;
mod specs;
mod syntax;
mod vocabulary;

pub(super) use prober::Evidence;

use crate::campaign::Campaign;
use crate::live::Live;
use crossbeam_channel::Receiver;
use fuzzpilot_engine::blob::Blob;
use prober::{Lesson, Prober};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;

/// The control thread's handle on the probing learners.
pub(super) struct Probing {
    evidence: Arc<Evidence>,
    lessons: Receiver<Lesson>,
}

impl Probing {
    /// `guessed_packs` are the live packs, unless the user named them.
    pub fn start(
        campaign: &Campaign,
        evidence: Evidence,
        guessed_packs: Option<Vec<&'static str>>,
        live: &Live,
    ) -> Self {
        let (sender, lessons) = crossbeam_channel::unbounded();
        let evidence = Arc::new(evidence);
        let prober = Prober::new(Arc::clone(&evidence), Arc::clone(&live.shared), sender);
        spawn("probing error paths and packs", &prober, |prober| {
            error_paths::learn(prober)?;
            packs::learn(&mut prober.sibling(), &guessed_packs?)
        });
        if campaign.config.learners.layouts {
            spawn("probing types of record", &prober, record_types::learn);
        }
        source::start(campaign, &prober);
        if campaign.config.learners.syntax {
            spawn("learning the syntax", &prober, syntax::learn);
        }
        Self { evidence, lessons }
    }

    pub fn share_samples(&self, samples: &[Blob]) {
        *self.evidence.samples.lock() = samples.into();
    }

    pub fn poll(&self, live: &mut Live) {
        for lesson in self.lessons.try_iter() {
            match lesson {
                Lesson::Recipe(recipe) => live.set_built_in(&recipe),
                Lesson::Mistake(name) => live.remove_built_in(&name),
                Lesson::Notice(message) => live.say(&message),
                Lesson::Event(kind, detail) => live.log(kind, detail),
            }
        }
    }
}

/// Starts a learner. `activity` names it in a message about its failure.
fn spawn(
    activity: &'static str,
    beside: &Prober,
    learner: impl FnOnce(&mut Prober) -> Option<()> + Send + 'static,
) {
    let mut prober = beside.sibling();
    let work = move || {
        if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| learner(&mut prober))) {
            (prober.shared.notices).say_panicked(activity, &*panic, "fuzzing goes on without it");
        }
    };
    let thread = thread::Builder::new().name("fuzzpilot-probe".to_owned());
    if let Err(cause) = thread.spawn(work) {
        beside.teach(Lesson::Notice(format!("no thread for {activity}: {cause}")));
    }
}
