//! One arm of a trial while it runs: a child afl-fuzz and what it has reached.

use super::score::Reach;
use super::{finds, log};
use fuzzpilot_base::process::{Capture, Child, ScratchFolder, Signal};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::record::{Outcome, TrialResult, check_room};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

/// For loading the snapshot, which doesn't count against the budget.
pub(super) const START_LIMIT: Duration = Duration::from_secs(60);
const GRACE: Duration = Duration::from_secs(3);
/// When the campaign itself is ending.
const HURRIED_GRACE: Duration = Duration::from_millis(400);
/// An arm ends early once its finds take this much disk.
const MAX_FIND_BYTES: u64 = 32 << 20;
const DISK_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const LOG: &str = "afl-fuzz.log";

pub(super) fn instance_of(arm: &Path) -> PathBuf {
    arm.join("out/default")
}

pub(super) struct Arm {
    pub result: TrialResult,
    pub reach: Reach,
    /// Whether any find counts as the candidate's own, as when it is tried as a dictionary.
    owns_every_find: bool,
    folder: PathBuf,
    child: Option<Child>,
    scratch: Option<ScratchFolder>,
    spawned: Instant,
    /// When the child began to fuzz, and its log.
    fuzzing: Option<(Instant, log::Reader)>,
    next_disk_check: Instant,
}

impl Arm {
    /// If the child cannot start, the arm has failed.
    pub fn start(
        recipe: &str,
        candidate: Option<usize>,
        folder: PathBuf,
        owns_every_find: bool,
        command: io::Result<(Command, ScratchFolder)>,
    ) -> Self {
        let spawned = Instant::now();
        let mut scratch = None;
        let child = command.and_then(|(mut command, folder_of_target)| {
            scratch = Some(folder_of_target);
            let log = File::create(folder.join(LOG))?;
            command.stderr(log.try_clone()?).stdout(log);
            Child::spawn(&mut command, Capture::Nothing)
        });
        let error = child.as_ref().err();
        Self {
            result: TrialResult {
                recipe: recipe.to_owned(),
                outcome: error.map_or(Outcome::Lost, |_| Outcome::Failed),
                new_edges: 0,
                execs: 0,
                seconds: 0.0,
                finds: 0,
                crashes: 0,
                hangs: 0,
                error: error.map(|cause| format!("cannot start afl-fuzz: {cause}")),
                candidate,
                start_up_sec: 0.0,
                instance: instance_of(&folder),
            },
            reach: Reach::default(),
            owns_every_find,
            folder,
            child: child.ok(),
            scratch,
            spawned,
            fuzzing: None,
            next_disk_check: spawned,
        }
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some()
    }

    pub fn fuzzed_for(&self) -> Duration {
        (self.fuzzing.as_ref()).map_or(Duration::ZERO, |(began, _)| began.elapsed())
    }

    /// Reads the child's news, and ends the arm if it is over.
    pub fn poll(&mut self, budget: Duration) {
        let Some(child) = &mut self.child else { return };
        let status = child.try_wait().ok().flatten();
        self.read_log();
        if let Some(status) = status {
            let log = fs::read(self.folder.join(LOG)).unwrap_or_default();
            let cause = fuzzpilot_campaign::afl::abort::reason(&String::from_utf8_lossy(&log));
            self.fail(cause.unwrap_or_else(|| format!("afl-fuzz ended early, with {status}")));
        } else if self.fuzzing.is_none() && self.spawned.elapsed() > START_LIMIT {
            let seconds = START_LIMIT.as_secs();
            self.fail(format!("afl-fuzz had not begun to fuzz after {seconds} s"));
        } else if self.fuzzed_for() >= budget || self.has_filled_its_disk() {
            self.end(Outcome::Lost);
        }
    }

    pub fn end(&mut self, outcome: Outcome) {
        self.result.outcome = outcome;
        if !self.end_child(GRACE) && outcome != Outcome::Failed {
            self.result.outcome = Outcome::Failed;
            self.result.error = Some("afl-fuzz hung, and was killed".to_owned());
        }
        drop(self.scratch.take());
        self.read_log();
        let (result, instance) = (&mut self.result, instance_of(&self.folder));
        result.seconds = self.spawned.elapsed().as_secs_f64();
        result.execs = FuzzerStats::read(&instance).map_or(0, |stats| stats.execs_done);
        [result.finds, result.crashes, result.hangs] =
            ["queue", "crashes", "hangs"].map(|kind| finds::list(&instance, kind).len() as u32);
    }

    pub fn interrupt(&mut self) {
        self.child
            .iter()
            .for_each(|child| child.signal(Signal::TERM));
    }

    fn fail(&mut self, cause: String) {
        self.result.error = Some(cause);
        self.end(Outcome::Failed);
    }

    /// Whether the child ended in order.
    fn end_child(&mut self, grace: Duration) -> bool {
        (self.child.take())
            .is_none_or(|mut child| child.end(grace).is_ok_and(|status| status.success()))
    }

    fn read_log(&mut self) {
        if self.fuzzing.is_none() {
            self.fuzzing = log::Reader::open(&self.folder).map(|log| (Instant::now(), log));
            self.result.start_up_sec = self.spawned.elapsed().as_secs_f64();
        }
        while let Some(line) = self.fuzzing.as_mut().and_then(|(_, log)| log.next_line()) {
            if self.owns_every_find || line.recipe.as_ref() == Some(&self.result.recipe) {
                self.reach.own_edges.extend(&line.edges);
            }
            self.reach.edges.extend(line.edges);
        }
    }

    fn has_filled_its_disk(&mut self) -> bool {
        if Instant::now() < self.next_disk_check {
            return false;
        }
        self.next_disk_check = Instant::now() + DISK_CHECK_INTERVAL;
        let list = |kind| finds::list(&self.result.instance, kind);
        let found = ["queue", "crashes", "hangs"].into_iter().flat_map(list);
        found.map(|entry| entry.len).sum::<u64>() > MAX_FIND_BYTES
            || check_room(&self.folder, 0).is_err()
    }
}

impl Drop for Arm {
    fn drop(&mut self) {
        self.end_child(HURRIED_GRACE);
    }
}
