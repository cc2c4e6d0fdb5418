//! What every step gets from its caller: an environment, cancellation, and a listener.

use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// The caller's side of a step.
#[derive(Clone)]
pub struct Context {
    /// Steps read their settings from this, and hand it on to the programs that they start.
    pub environment: Environment,
    pub cancel: Cancel,
    /// Called on any of the step's threads.
    pub listener: Arc<dyn Fn(Event) + Send + Sync>,
}

/// News from a step that is under way.
pub enum Event<'a> {
    /// Something that the user should know, though the step goes on.
    Warning(&'a str),
    Progress {
        task: &'a str,
        done: usize,
        total: usize,
    },
    Fuzzing(Fuzzing<'a>),
    /// A line that an engine has printed.
    Log(&'a str),
}

/// How far a running campaign has come. Its figures are in its folder.
pub struct Fuzzing<'a> {
    pub folder: &'a Path,
    pub elapsed: Duration,
    pub time_limit: Option<Duration>,
    /// The instances that are past their seeds.
    pub fuzzing: usize,
    pub instances: usize,
}

impl Context {
    /// A context that is not cancelled, and whose listener ignores every event.
    pub fn new(environment: Environment) -> Self {
        Self {
            environment,
            cancel: Cancel::default(),
            listener: Arc::new(|_| ()),
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    pub fn warn(&self, message: &str) {
        (self.listener)(Event::Warning(message));
    }

    pub fn progress(&self, task: &str, done: usize, total: usize) {
        (self.listener)(Event::Progress { task, done, total });
    }

    /// For a step within another: it can be cancelled alone, and only its warnings are passed on.
    pub(crate) fn in_background(&self) -> Self {
        let outer = self.clone();
        Self {
            environment: self.environment.clone(),
            cancel: self.cancel.child(),
            listener: Arc::new(move |event| {
                if let Event::Warning(message) = event {
                    outer.warn(message);
                }
            }),
        }
    }
}
