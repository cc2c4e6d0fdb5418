//! Steps that run on threads of their own, so that they outlast the page that began them.

use crate::catalog::Run;
use anyhow::{Result, anyhow, ensure};
use fuzzpilot_base::cancel::{Cancel, POLL_INTERVAL};
use fuzzpilot_campaign::overview::now;
use fuzzpilot_tools::{Context, Event};
use parking_lot::Mutex;
use serde::Serialize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread;

const MAX_ACTIVE: usize = 32;
const MAX_KEPT: usize = 100;
const MAX_WARNINGS: usize = 20;

/// What a job does.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// A launch, or a resumed campaign.
    Fuzz,
    Stop,
    Triage,
    Cover,
    Minimise,
    Trial,
    Doctor,
}

/// How far a job is.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Working,
    Ending,
    Done,
    Failed,
    Cancelled,
}

/// A job as the pages show it.
#[derive(Clone, Serialize)]
pub struct Job {
    pub id: String,
    pub action: Action,
    pub title: &'static str,
    pub run: Option<Run>,
    pub status: Status,
    pub task: String,
    pub done: usize,
    /// Zero if the end is not known.
    pub total: usize,
    /// Its result or its error.
    pub message: String,
    pub warnings: Vec<String>,
    pub began_ts: f64,
    pub ended_ts: Option<f64>,
    #[serde(skip)]
    cancel: Cancel,
}

/// The jobs of one dashboard, the latest first.
#[derive(Clone)]
pub struct Jobs {
    pub context: Context,
    list: Arc<Mutex<Vec<Job>>>,
    epoch: Arc<AtomicI64>,
}

impl Job {
    pub fn is_active(&self) -> bool {
        self.ended_ts.is_none()
    }

    pub fn is_on(&self, run: &Run) -> bool {
        self.run.as_ref().is_some_and(|it| it.id == run.id)
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Warning(_) if self.warnings.len() >= MAX_WARNINGS => {}
            Event::Warning(message) => self.warnings.push(message.into()),
            Event::Progress { task, done, total } => {
                (self.task, self.done, self.total) = (task.into(), done, total)
            }
            Event::Fuzzing(now) => {
                self.task = "fuzzing".into();
                self.done = now.elapsed.as_secs() as usize;
                self.total = now.time_limit.map_or(0, |it| it.as_secs() as usize);
            }
            Event::Log(_) => {}
        }
    }
}

impl Jobs {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            list: Arc::default(),
            epoch: Arc::default(),
        }
    }

    /// Changes whenever a job begins or ends, after which what was read may be out of date.
    pub fn epoch(&self) -> i64 {
        self.epoch.load(Relaxed)
    }

    pub fn list(&self) -> Vec<Job> {
        self.list.lock().clone()
    }

    pub fn active(&self, action: Action, run: &Run) -> Option<Job> {
        let is_it = |job: &&Job| job.is_active() && job.action == action && job.is_on(run);
        self.list.lock().iter().find(is_it).cloned()
    }

    /// `work` returns the words for its result. A second click on a button starts no second job.
    pub fn start(
        &self,
        action: Action,
        title: &'static str,
        run: Option<&Run>,
        work: impl FnOnce(&Context) -> Result<String> + Send + 'static,
    ) -> Result<()> {
        let mut list = self.list.lock();
        let active = || list.iter().filter(|it| it.is_active());
        if active().any(|it| it.action == action && run.is_none_or(|run| it.is_on(run))) {
            return Ok(());
        }
        ensure!(
            action == Action::Stop || active().count() < MAX_ACTIVE,
            "{MAX_ACTIVE} jobs are at work already: wait for one, or cancel one"
        );
        // With the time in it, a page from before a restart cannot cancel a later job.
        let id = format!("{}-{}", now() as u64, self.epoch.fetch_add(1, Relaxed));
        let cancel = self.context.cancel.child();
        let (jobs, watched) = (self.clone(), id.clone());
        let context = Context {
            environment: self.context.environment.clone(),
            cancel: cancel.clone(),
            listener: Arc::new(move |event: Event| jobs.change(&watched, |job| job.note(event))),
        };
        let (jobs, ended) = (self.clone(), id.clone());
        thread::Builder::new().spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&context)));
            let outcome = outcome
                .unwrap_or_else(|_| Err(anyhow!("fpctl has a fault: its terminal says more")));
            jobs.epoch.fetch_add(1, Relaxed);
            jobs.change(&ended, |job| {
                (job.status, job.message) = match outcome {
                    _ if context.is_cancelled() => (Status::Cancelled, String::new()),
                    Ok(message) => (Status::Done, message),
                    Err(cause) => (Status::Failed, format!("{cause:#}")),
                };
                job.ended_ts = Some(now());
            });
        })?;
        let job = Job {
            id,
            action,
            title,
            run: run.cloned(),
            status: Status::Working,
            task: "starting".into(),
            done: 0,
            total: 0,
            message: String::new(),
            warnings: Vec::new(),
            began_ts: now(),
            ended_ts: None,
            cancel,
        };
        list.insert(0, job);
        if let Some(oldest) = list
            .iter()
            .rposition(|it| !it.is_active())
            .filter(|_| list.len() > MAX_KEPT)
        {
            list.remove(oldest);
        }
        Ok(())
    }

    pub fn cancel(&self, id: &str) {
        self.change(id, |job| {
            if job.is_active() {
                job.cancel.cancel();
                job.status = Status::Ending;
            }
        });
    }

    /// They end with the dashboard's own context, and save their results first.
    pub fn wait_for_all(&self) {
        while self.list.lock().iter().any(Job::is_active) {
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn change(&self, id: &str, edit: impl FnOnce(&mut Job)) {
        self.list.lock().iter_mut().find(|it| it.id == id).map(edit);
    }
}
