//! FuzzPilot as AFL++'s main thread sees it: one method for each hook.
//!
//! [`Session::fuzz`] neither allocates, locks nor makes a system call, so the clock is read in
//! [`Session::before_execution`] and reports leave in [`Session::queue_get`].

use crate::campaign::Campaign;
use crate::control::Controller;
use crate::imports::Imports;
use crate::link::{Find, Report, Shared};
use crate::queue::{self, EntryName};
use crate::record::YieldRow;
use crate::stats::FuzzerStats;
use crate::trials::log;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::arena::{self, Reader};
use fuzzpilot_engine::mutator::{Mutator, Receipt};
use fuzzpilot_engine::scheduler::Stage;
use std::any::Any;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const YIELD_INTERVAL: Duration = Duration::from_secs(2);
/// After this many panics our stage stops, as it would only slow the campaign down.
const MOST_PANICS: u32 = 100;
/// With `AFL_CUSTOM_MUTATOR_ONLY` there is no other stage to share the time with.
const COUNT_WHEN_ALONE: u32 = 1024;
/// A trial is short, and should still visit many entries.
const COUNT_IN_TRIAL: u32 = 128;
/// In a debug build, `hook` or `control` here makes that part panic, for the tests.
#[cfg(debug_assertions)]
pub(crate) const PANIC_VARIABLE: &str = "FUZZPILOT_TEST_PANIC";

pub struct Session {
    mutator: Mutator,
    stage: Stage,
    shared: Arc<Shared>,
    controller: Option<Controller>,
    instance: Option<PathBuf>,
    is_mutating: bool,
    /// Our executions in each visit, if ours is the only stage.
    count_when_alone: Option<u32>,
    imports: Imports,
    /// In a trial's child: the arm's folder, and once fuzzing has begun its log.
    arm: Option<PathBuf>,
    trial_log: Option<log::Writer>,
    has_status_screen: bool,
    has_started: bool,
    panics: u32,
    #[cfg(debug_assertions)]
    panics_on_request: bool,
    visit: Visit,
    output: Output,
    /// Our execution that is under way, and when it began.
    running: Option<(Receipt, Instant)>,
    next_yields: Instant,
}

struct Visit {
    began: Instant,
    seed_id: Option<u32>,
    has_entry: bool,
}

/// What has become of the last output of `fuzz`.
#[derive(Clone, Copy, PartialEq)]
enum Output {
    /// There is none, or AFL++ has gone on to other inputs.
    None,
    Returned,
    Executed,
    /// AFL++ asked for its name. Unless a queue entry follows, it was a crash or a hang.
    Named,
}

impl Session {
    /// With no campaign, the session mutates with the base recipe and touches nothing else.
    pub fn new(seed: u64, campaign: Option<Campaign>) -> Self {
        let now = Instant::now();
        let mut session = Self {
            mutator: Mutator::new(seed),
            stage: Stage::new(!seed),
            shared: Arc::default(),
            controller: None,
            instance: None,
            is_mutating: true,
            count_when_alone: None,
            imports: Imports::default(),
            arm: None,
            trial_log: None,
            has_status_screen: false,
            has_started: false,
            panics: 0,
            #[cfg(debug_assertions)]
            panics_on_request: false,
            visit: Visit {
                began: now,
                seed_id: None,
                has_entry: false,
            },
            output: Output::None,
            running: None,
            next_yields: now + YIELD_INTERVAL,
        };
        if let Some(campaign) = campaign {
            session.join(campaign);
        }
        session
    }

    fn join(&mut self, campaign: Campaign) {
        campaign
            .config_warnings
            .iter()
            .for_each(|warning| self.shared.notices.say(warning));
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
            self.panics_on_request = campaign
                .variable(PANIC_VARIABLE)
                .is_some_and(|part| part == "hook");
        }
        if campaign.is_in_afl_fuzz() && campaign.config.learners.follow_finds {
            self.mutator.follow_finds();
        }
        if let Some(arm) = campaign.variable(crate::trials::ARM_VARIABLE) {
            return self.join_trial(arm.into());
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

    /// AFL++ has picked a queue entry, which it may still skip.
    pub fn queue_get(&mut self, path: &Path) {
        self.start();
        let now = Instant::now();
        self.settle_output();
        self.stop_clock(now);
        if self.stage.is_visiting() {
            self.stage.end_visit(now - self.visit.began);
            self.visit.began = now;
        }
        self.visit.seed_id = EntryName::parse(path).map(|name| name.id);
        self.visit.has_entry = true;
        if now >= self.next_yields {
            self.next_yields = now + YIELD_INTERVAL;
            self.report_yields();
        }
    }

    /// How many times to call [`Self::fuzz`] on `input`.
    pub fn fuzz_count(&mut self, input: &[u8]) -> u32 {
        self.start();
        // AFL++'s splice rounds enter the stage again, but the visit has had its share.
        let is_splice_round = self.visit.has_entry && self.stage.is_visiting();
        if is_splice_round || input.len() > MAX_INPUT {
            return 0;
        }
        self.settle_output();
        let imports = self.imports.collect(&self.shared.imports) as u32;
        if !self.is_mutating {
            return imports;
        }
        let owed = imports + self.mutator.begin_visit(input, self.visit.seed_id) as u32;
        let count = self.stage.count(owed);
        self.shared
            .stage_permille
            .store((self.stage.share() * 1000.0) as u32, Relaxed);
        self.count_when_alone.map_or(count, |alone| owed + alone)
    }

    #[inline]
    pub fn fuzz(&mut self, input: &[u8], partner: &[u8], max_len: usize) -> Option<&[u8]> {
        #[cfg(debug_assertions)]
        assert!(
            !std::mem::take(&mut self.panics_on_request),
            "asked for by a test"
        );
        self.settle_output();
        self.shared.started.store(true, Relaxed);
        if self.imports.advance() {
            self.output = Output::Returned;
            return self.imports.input();
        }
        if !self.is_mutating {
            return None;
        }
        let output = self.mutator.mutate(input, partner, max_len)?;
        self.output = Output::Returned;
        Some(output)
    }

    /// An input of any stage is about to run; `is_in_our_buffer` says where it lies. If it is the
    /// first run of our last output, returns that output as it left us.
    pub fn before_execution(&mut self, is_in_our_buffer: bool) -> Option<&[u8]> {
        // Only this thread writes, which spares the locked instruction.
        if self.has_started {
            self.shared
                .execs
                .store(self.shared.execs.load(Relaxed) + 1, Relaxed);
        }
        if is_in_our_buffer && self.output != Output::Returned {
            return None;
        }
        if self.output != Output::Returned {
            self.settle_output();
            if self.running.is_some() {
                self.stop_clock(Instant::now());
            }
            return None;
        }
        let now = Instant::now();
        self.stop_clock(now);
        let receipt = self
            .mutator
            .receipt()
            .filter(|_| !self.imports.is_current());
        self.running = receipt.map(|receipt| (receipt, now));
        self.output = Output::Executed;
        is_in_our_buffer.then(|| self.imports.input().unwrap_or(self.mutator.output()))
    }

    /// The tag, with a NUL, for a find that AFL++ is naming, if the find is ours.
    pub fn describe(&mut self) -> Option<&[u8]> {
        if self.output == Output::None {
            return None;
        }
        self.output = Output::Named;
        self.imports.label().or(self.mutator.label())
    }

    /// AFL++ has added a seed or a find of any stage. `trace` is its coverage map, if known.
    pub fn queue_new_entry(&mut self, path: &Path, parent: Option<&Path>, trace: Option<&[u8]>) {
        self.shared.queue_len.fetch_add(1, Relaxed);
        if !self.has_started {
            return;
        }
        let name = EntryName::parse(path);
        let trace = trace.unwrap_or_default();
        let unseen = self.shared.coverage.add(trace);
        let unseen_edges = unseen.len() as u32;
        // Our own count is too high until the seeds' edges are known, so AFL++'s mark decides.
        let new_edges = match &name {
            Some(name) if name.has_new_edges => unseen_edges.max(1),
            Some(_) => 0,
            None => unseen_edges,
        };
        if let Some(name) = name.as_ref().filter(|_| new_edges > 0) {
            self.shared.coverage.hold(trace, name.id);
        }
        let is_ours = self.output != Output::None && name.is_none_or(|name| name.is_ours);
        if let Some(log) = self.trial_log.as_mut().filter(|_| !unseen.is_empty()) {
            let recipe = self.mutator.recipe_tag().filter(|_| is_ours);
            let recipe = recipe.map(|tag| String::from_utf8_lossy(tag).into_owned());
            // On a full disk the arm merely scores less.
            let _ = log.add(&log::Line {
                recipe,
                edges: unseen,
            });
        }
        self.credit_find(path, new_edges, is_ours);
        if let Some(controller) = &self.controller {
            let (path, parent) = (path.to_owned(), parent.map(Path::to_owned));
            controller.report(Report::Find(Find {
                path,
                parent,
                has_new_edges: new_edges > 0,
            }));
        }
    }

    /// A hook has panicked, and AFL++ got a harmless answer in its place.
    pub fn survive(&mut self, panic: &(dyn Any + Send)) {
        self.panics += 1;
        self.is_mutating &= self.panics < MOST_PANICS;
        (self.output, self.running) = (Output::None, None);
        if self.panics == 1 {
            self.shared
                .notices
                .say_panicked("a hook", panic, "fuzzing goes on");
        }
    }

    /// Ends the run: writes the record, and prints what the status screen held back.
    pub fn finish(mut self) {
        self.settle_output();
        self.report_yields();
        if let Some(controller) = self.controller.take() {
            controller.stop();
        }
        self.shared.notices.release();
    }

    fn credit_find(&mut self, path: &Path, new_edges: u32, is_ours: bool) {
        if is_ours {
            self.output = Output::None;
        }
        // An import was paid for by a trial, so it speaks for neither stage.
        match self.imports.tally().filter(|_| is_ours) {
            Some(tally) => {
                tally.finds += 1;
                tally.edge_finds += u64::from(new_edges > 0);
            }
            None => self.stage.found(new_edges, is_ours),
        }
        if is_ours && !self.imports.is_current() {
            self.mutator.report_find(new_edges);
        } else if new_edges > 0
            && let Some(entry) = queue::read_head(path, queue::LONGEST_ENTRY)
        {
            self.mutator.follow(&entry, new_edges);
        }
    }

    fn start(&mut self) {
        if std::mem::replace(&mut self.has_started, true) {
            return;
        }
        if self.has_status_screen {
            self.shared.notices.hold();
        }
        if let Some(stats) = self.instance.as_deref().and_then(FuzzerStats::read) {
            self.shared.coverage.set_map_len(stats.total_edges as usize);
        }
        self.trial_log = self
            .arm
            .as_deref()
            .and_then(|arm| log::Writer::create(arm).ok());
        self.visit.began = Instant::now();
        self.shared.started.store(true, Relaxed);
        if let Some(controller) = &self.controller {
            controller.wake();
        }
    }

    fn settle_output(&mut self) {
        if std::mem::replace(&mut self.output, Output::None) == Output::Named {
            match self.imports.tally() {
                Some(tally) => tally.faults += 1,
                None => self.mutator.report_fault(),
            }
        }
    }

    fn stop_clock(&mut self, now: Instant) {
        if let Some((receipt, began)) = self.running.take() {
            self.mutator
                .report_cost(receipt, self.stage.spent(now - began));
        }
    }

    fn report_yields(&mut self) {
        let Some(controller) = &self.controller else {
            return;
        };
        let mut rows = self.imports.drain_yields();
        self.mutator.drain_yields(|recipe, operator, tally| {
            rows.push(YieldRow {
                recipe: String::from_utf8_lossy(recipe).into_owned(),
                operator: operator.name().to_owned(),
                execs: tally.execs.into(),
                finds: tally.finds.into(),
                edge_finds: tally.edge_finds.into(),
                faults: tally.faults.into(),
            });
        });
        controller.report(Report::Yields(rows));
    }
}
