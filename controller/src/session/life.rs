//! How a session joins a campaign or a trial, begins to fuzz, and ends.

use super::dropped_crashes::DroppedCrashes;
use super::{FaultWatch, Output, Pace, Session, Verdict, Visit, YIELD_INTERVAL};
use crate::batches::Batches;
use crate::campaign::Campaign;
use crate::control::Controller;
use crate::mutator_list;
use crate::trials::log;
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_engine::arena::{self, Reader};
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::scheduler::{HitCountRation, Stage};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

/// With `AFL_CUSTOM_MUTATOR_ONLY` there is no other stage to share the time with.
const COUNT_WHEN_ALONE: u32 = 1024;
/// A trial is short, and should still visit many entries.
const COUNT_IN_TRIAL: u32 = 128;

impl Session {
    /// With no campaign, the session mutates with the base recipe and touches nothing else.
    pub fn new(seed: u64, campaign: Option<Campaign>) -> Self {
        let now = Instant::now();
        let mut session = Self {
            mutator: Mutator::new(seed),
            stage: Stage::new(!seed),
            hit_counts: HitCountRation::new(0),
            faults: FaultWatch::new(0, Duration::MAX),
            uses_stress: false,
            crash_folder: None,
            pace: Pace::new(now),
            verdict: Verdict::Run,
            shared: Arc::default(),
            controller: None,
            instance: None,
            is_mutating: true,
            count_when_alone: None,
            batches: Batches::default(),
            synced_ids: Default::default(),
            arm: None,
            trial_log: None,
            has_status_screen: false,
            has_started: false,
            followed_seeds: 0,
            panics: 0,
            #[cfg(debug_assertions)]
            panics_on_request: false,
            visit: Visit {
                began: now,
                seed_id: None,
                has_entry: false,
            },
            output: Output::None,
            is_rationed: false,
            running: None,
            next_yields: now + YIELD_INTERVAL,
        };
        if let Some(campaign) = campaign {
            session.join(campaign);
        }
        session
    }

    fn join(&mut self, campaign: Campaign) {
        for warning in &campaign.config_warnings {
            self.shared.notices.say(warning);
        }
        self.instance = campaign.instance.clone();
        self.is_mutating = campaign.config.mutation_enabled;
        self.count_when_alone = campaign
            .has_switch("AFL_CUSTOM_MUTATOR_ONLY")
            .then_some(COUNT_WHEN_ALONE);
        self.has_status_screen = campaign.is_in_afl_fuzz()
            && io::stderr().is_terminal()
            && (campaign.has_switch("AFL_FORCE_UI")
                || io::stdout().is_terminal() && !campaign.has_switch("AFL_NO_UI"));
        #[cfg(debug_assertions)]
        {
            self.panics_on_request = campaign.asks_for_panic("hook");
        }
        if campaign.is_in_afl_fuzz() {
            let learners = campaign.config.learners;
            self.uses_stress = learners.stress;
            if learners.follow_finds {
                self.mutator.follow_finds();
            }
            if learners.follow_crashes {
                self.mutator.follow_crashes();
            }
        }
        if let Some(arm) = campaign.variable(crate::trials::ARM_VARIABLE) {
            return self.join_trial(arm.into());
        }
        // Another mutator, or a limit on length, may change an input after we have seen it.
        let is_limited = campaign.target.afl.has(b'G') || campaign.has_switch("AFL_INPUT_LEN_MAX");
        let is_only_mutator = mutator_list::paths(&campaign.environment).len() == 1
            && campaign.variable("AFL_PYTHON_MODULE").is_none();
        if self.is_mutating && is_only_mutator && !is_limited {
            self.crash_folder = self.instance.as_ref().map(|it| it.join("crashes"));
        }
        match Controller::start(campaign, Arc::clone(&self.shared)) {
            Ok((controller, arena)) => {
                self.controller = Some(controller);
                self.mutator.attach(arena);
            }
            Err(cause) => self.shared.notices.say(&format!(
                "no control thread: {cause}; only the base recipe is live"
            )),
        }
    }

    /// A trial's child has no control thread. With no recipes from its parent, it only keeps the log.
    fn join_trial(&mut self, arm: PathBuf) {
        match Reader::attach(&arm.join(arena::FILE_NAME)) {
            Ok(arena) => self.mutator.attach(arena),
            Err(_) => self.is_mutating = false,
        }
        self.count_when_alone = Some(COUNT_IN_TRIAL);
        self.arm = Some(arm);
    }

    pub(super) fn start(&mut self) {
        if std::mem::replace(&mut self.has_started, true) {
            return;
        }
        if self.has_status_screen {
            self.shared.notices.hold();
        }
        if let Some(stats) = self.instance.as_deref().and_then(FuzzerStats::read) {
            let map_len = stats.total_edges as usize;
            self.shared.coverage.set_map_len(map_len);
            self.hit_counts = HitCountRation::new(map_len);
            if !stats.exec_timeout.is_zero() {
                self.faults = FaultWatch::new(map_len, stats.exec_timeout);
            }
            let folder = self.crash_folder.take();
            self.faults.dropped = folder.map(|folder| DroppedCrashes::new(map_len, folder));
        }
        if let Some(arm) = &self.arm {
            self.trial_log = log::Writer::create(arm).ok();
        }
        self.visit.began = Instant::now();
        self.shared.started.store(true, Relaxed);
        if let Some(controller) = &self.controller {
            controller.wake();
        }
    }

    /// Ends the run: writes the record, and prints what the status screen held back.
    pub fn finish(mut self) {
        self.settle_output();
        self.batches.exchange(&self.shared.batches);
        self.write_dropped_crashes();
        self.report_yields();
        if let Some(controller) = self.controller.take() {
            controller.stop();
        }
        self.shared.notices.release();
    }

    /// Like [`Self::finish`], but the summary claims no orderly end, so the instance counts as dead.
    pub fn fail(self) {
        self.shared.has_failed.store(true, SeqCst);
        self.finish();
    }
}
