//! `progress.json`: how far the last launch has come, for those who watch it from another process.

use crate::request::{Request, Selection};
use crate::summary::REPORT;
use anyhow::{Context as _, Result};
use fuzzpilot_base::files;
use fuzzpilot_campaign::built::LAUNCH_MARKER;
use fuzzpilot_campaign::overview::now;
use fuzzpilot_tools::condition::{Condition, Health};
use fuzzpilot_tools::{Context, Event, lock};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;

pub const FILE_NAME: &str = "progress.json";
const MAX_WARNINGS: usize = 100;
const WRITE_INTERVAL_SEC: f64 = 1.0;

/// The steps of the last launch into a folder.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub choices: Choices,
    /// In the order in which they began.
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    pub ending: Option<Ending>,
}

/// What a launch was asked for, and does not remember by itself. Paths are absolute.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub project: PathBuf,
    pub selection: Selection,
    pub functions: Vec<String>,
    pub benchmark: Option<PathBuf>,
    pub harnesses: Vec<PathBuf>,
    pub corpus: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub jobs: Option<usize>,
}

/// One task of a launch. Times are Unix seconds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub task: String,
    pub done: usize,
    pub total: usize,
    pub began_ts: f64,
    pub updated_ts: f64,
}

/// How a launch ended. One that was killed has no ending.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Finished,
    Interrupted,
    Failed(String),
}

impl Progress {
    /// Empty if no launch has begun.
    pub fn read(folder: &Path) -> Result<Self> {
        let Ok(json) = fs::read(folder.join(FILE_NAME)) else {
            return Ok(Self::default());
        };
        serde_json::from_slice(&json).with_context(|| format!("{FILE_NAME} is damaged"))
    }

    pub fn current(&self) -> Option<&Step> {
        (self.steps.iter()).max_by(|one, other| one.updated_ts.total_cmp(&other.updated_ts))
    }

    pub fn condition(&self, folder: &Path) -> Condition {
        let task = self.current().map_or("starting", |it| &it.task);
        match &self.ending {
            Some(Ending::Finished) => Health::Finished.because("All its steps are done."),
            Some(Ending::Interrupted) => {
                Health::Finished.because(format!("It was stopped while {task}."))
            }
            Some(Ending::Failed(cause)) => Health::Dead.because(format!("It failed: {cause}")),
            None if lock::holder(&folder.join(LAUNCH_MARKER)).is_some() => {
                Health::Running.because(format!("It is {task}."))
            }
            None if self.steps.is_empty() && folder.join(REPORT).exists() => {
                Health::Finished.because("Its report is written.")
            }
            None => Health::Dead.because(format!(
                "It has no process here, and recorded no end. It was last {task}."
            )),
        }
    }
}

impl Step {
    /// The name in `logs` that this step writes, or would write if it failed.
    pub fn log(&self) -> Option<String> {
        let words = Vec::from_iter(self.task.split(' '));
        Some(match words[..] {
            ["cloning"] => "clone.log".into(),
            ["building", ..] => "build.log".into(),
            ["compiling", "the", profile, "build"] => format!("{profile}.log"),
            ["compiling", ..] => "table.log".into(),
            ["reading", ..] => "headers.log".into(),
            ["fuzzing", name] => format!("{name}-fuzzing.log"),
            ["triaging", name] => format!("{name}-triage.log"),
            _ => return None,
        })
    }
}

/// Keeps the file up to date. A failure to write it does not stop a launch.
pub struct Recorder {
    file: PathBuf,
    /// With the time at which it was last written.
    progress: Mutex<(Progress, f64)>,
}

impl Recorder {
    pub fn start(folder: &Path, request: &Request) -> Arc<Self> {
        let full = |path: &PathBuf| absolute(path).unwrap_or(path.clone());
        let choices = Choices {
            project: request
                .project
                .canonicalize()
                .unwrap_or(request.project.clone()),
            selection: request.selection,
            functions: request.functions.clone(),
            benchmark: request.benchmark.as_ref().map(full),
            harnesses: request.harnesses.iter().map(full).collect(),
            corpus: request.corpus.as_ref().map(full),
            baseline: request.baseline.as_ref().map(full),
            config: request.config.as_ref().map(full),
            jobs: request.jobs,
        };
        let recorder = Self {
            file: folder.join(FILE_NAME),
            progress: Mutex::default(),
        };
        recorder.change(|progress| {
            progress.choices = choices;
            true
        });
        recorder.into()
    }

    /// A context whose events are recorded, and then passed on.
    pub fn watching(self: &Arc<Self>, context: &Context) -> Context {
        let (recorder, outer) = (self.clone(), context.listener.clone());
        let listener = move |event: Event| {
            recorder.change(|progress| note(progress, &event));
            outer(event);
        };
        Context {
            listener: Arc::new(listener),
            ..context.clone()
        }
    }

    pub fn finish(&self, ending: Ending) {
        self.change(|progress| progress.ending.replace(ending).is_none());
    }

    /// `edit` returns whether the change must be written at once.
    fn change(&self, edit: impl FnOnce(&mut Progress) -> bool) {
        let (progress, written) = &mut *self.progress.lock();
        if (edit(progress) || now() - *written >= WRITE_INTERVAL_SEC)
            && let Ok(json) = serde_json::to_vec(progress)
        {
            *written = now();
            let _ = files::replace(&self.file, json);
        }
    }
}

fn note(progress: &mut Progress, event: &Event) -> bool {
    match *event {
        Event::Warning(message) if progress.warnings.len() < MAX_WARNINGS => {
            progress.warnings.push(message.into());
            true
        }
        Event::Progress { task, done, total } => {
            let is_change = progress.current().is_none_or(|it| it.task != task);
            let mut step = Step {
                task: task.into(),
                done,
                total,
                began_ts: now(),
                updated_ts: now(),
            };
            match progress.steps.iter_mut().find(|it| it.task == task) {
                Some(known) => {
                    step.began_ts = known.began_ts;
                    *known = step;
                }
                None => progress.steps.push(step),
            }
            is_change
        }
        _ => false,
    }
}
