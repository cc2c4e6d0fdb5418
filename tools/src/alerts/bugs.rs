//! Keeps the campaign's triage up to date in the background, and makes alerts of its bugs.

use super::ledger::{Alert, Kind, Raised};
use crate::Context;
use crate::triage::{self, Bug, Reliability};
use anyhow::{Result, anyhow};
use fuzzpilot_base::text::shortened;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The target may be missing only while it is rebuilt.
const RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_TITLE_CHARS: usize = 200;

/// The files to triage, with their sizes, as a file may have been seen while it was written.
/// `None` if they cannot be listed, which the triage then explains.
type Inputs = Option<Vec<(PathBuf, Option<u64>)>>;

pub fn check(bugs: &[Bug], campaign: &Path, raised: &mut Raised) -> Vec<Alert> {
    let new_ids: Vec<&Bug> =
        (bugs.iter().filter(|bug| raised.bugs.insert(bug.id.clone()))).collect();
    let is_new = |bug: &&&Bug| !input_keys(bug).any(|key| raised.inputs.contains(&key));
    let triage = triage::default_output(campaign);
    let triage = triage.strip_prefix(campaign).unwrap_or(&triage);
    let alert = |bug: &Bug| {
        let flakiness = match bug.reliability {
            Reliability::Reliable => String::new(),
            Reliability::Flaky => format!(", flaky: {} of {} runs", bug.reproduced, bug.runs),
        };
        let text = format!(
            "New bug: {} ({}, {}{flakiness}). See {}",
            shortened(&bug.headline(), MAX_TITLE_CHARS),
            bug.rank.words(),
            bug.severity.words(),
            triage.join(format!("bugs/{}/report.md", bug.id)).display(),
        );
        Alert::new(Kind::Bug, &bug.id, &text)
    };
    let alerts = new_ids.iter().filter(is_new).copied().map(alert).collect();
    (raised.inputs).extend(new_ids.iter().filter_map(|bug| input_keys(bug).next()));
    alerts
}

/// `instance/file`, which outlasts a moved campaign and the renaming of `crashes` on a resume.
fn input_keys(bug: &Bug) -> impl Iterator<Item = String> {
    bug.inputs.iter().map(|path| {
        let mut parts = path.rsplit('/');
        let file = parts.next().unwrap_or_default();
        format!("{}/{file}", parts.nth(1).unwrap_or_default())
    })
}

/// Triages a campaign on a thread of its own whenever it has new crashes or hangs.
pub struct Triager {
    context: Context,
    running: Option<JoinHandle<Result<()>>>,
    /// The files that the last triage was started for.
    inputs: Inputs,
    failed_at: Option<Instant>,
}

impl Triager {
    /// A campaign with no input needs no triage.
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.in_background(),
            running: None,
            inputs: Some(Vec::new()),
            failed_at: None,
        }
    }

    /// Starts a triage if one is due. Returns the first error of a row of failures.
    pub fn poll(&mut self, campaign: &Path) -> Option<anyhow::Error> {
        if let Some(thread) = self.running.take_if(|thread| thread.is_finished()) {
            let outcome = thread.join().unwrap_or(Err(anyhow!("it panicked")));
            let earlier = self.failed_at.take();
            if let Err(error) = outcome {
                self.failed_at = Some(Instant::now());
                return earlier.is_none().then_some(error);
            }
        }
        if self.running.is_some() {
            return None;
        }
        let inputs = inputs_of(campaign);
        let is_retry_due = (self.failed_at).is_some_and(|time| time.elapsed() >= RETRY_AFTER);
        if inputs != self.inputs || is_retry_due {
            self.inputs = inputs;
            let (mut request, context) = (triage::Request::of(campaign), self.context.clone());
            // The cores are for fuzzing.
            request.jobs = Some(1);
            let work = move || triage::run(&request, &context).map(drop);
            self.running = Some(thread::spawn(work));
        }
        None
    }
}

impl Drop for Triager {
    /// The triage must end its targets before the caller goes on.
    fn drop(&mut self) {
        self.context.cancel.cancel();
        self.running.take().map(JoinHandle::join);
    }
}

fn inputs_of(campaign: &Path) -> Inputs {
    let with_size = |path: PathBuf| {
        let size = path.metadata().ok().map(|file| file.len());
        (path, size)
    };
    let paths = triage::inputs::list(campaign).ok()?;
    Some(paths.into_iter().map(with_size).collect())
}
