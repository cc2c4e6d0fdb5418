//! The control thread's part of planning: starts rounds when they are due, and acts on their news.

use super::board::Board;
use super::roster::Roster;
use super::schedule::Schedule;
use super::worker::{News, Occasion, TrialSetup, Worker};
use crate::campaign::Campaign;
use crate::learning::Learning;
use crate::live::Live;
use crate::observer::Situation;
use crate::trials::Launcher;
use fuzzpilot_campaign::config::Ablation;
use fuzzpilot_campaign::credit::Credit;
use fuzzpilot_campaign::record::memory::{Memo, MemoKind};
use fuzzpilot_campaign::record::summary::{ModelUse, Summary};
use fuzzpilot_campaign::record::{Decision, Outcome, Record, Source, YieldRow};
use serde_json::json;
use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// In the sync folder. Whoever holds it plans for the whole campaign, until it ends or dies.
const LOCK_FILE: &str = ".fuzzpilot-planner";
const LOCK_INTERVAL: Duration = Duration::from_secs(5);
/// By then the seeds' coverage, and so the frontier, is known.
const START_UP_AGE: Duration = Duration::from_secs(1);
const CHILDREN_DEADLINE: Duration = Duration::from_millis(700);

pub(crate) struct Planner {
    campaign: Arc<Campaign>,
    instance: PathBuf,
    roster: Roster,
    schedule: Schedule,
    /// `Some` in the instance that plans, with the lock if the file system has locks.
    worker: Option<(Worker, Option<File>)>,
    next_lock_attempt: Duration,
    owes_start_up_round: bool,
    is_in_round: bool,
    told_errors: HashSet<&'static str>,
    pub rounds: u32,
    pub model_use: ModelUse,
}

impl Planner {
    /// `None` if nothing is to be planned.
    pub fn new(campaign: &Arc<Campaign>, live: &Live) -> Option<Self> {
        let config = &campaign.config;
        let instance = campaign.instance.clone();
        let instance = instance.filter(|_| config.ablation != Ablation::BaselineAfl)?;
        let earlier = Summary::read(&instance)
            .filter(|_| campaign.is_resumed)
            .unwrap_or_default();
        let target = Board::about(campaign).target;
        Some(Self {
            campaign: Arc::clone(campaign),
            roster: Roster::new(&instance, target, config.memory.as_deref(), live),
            instance,
            schedule: Schedule::new(),
            worker: None,
            next_lock_attempt: Duration::ZERO,
            // With our stage off there is no probation.
            owes_start_up_round: config.mutation_enabled,
            is_in_round: false,
            told_errors: HashSet::new(),
            rounds: earlier.rounds,
            model_use: earlier.model,
        })
    }

    pub fn is_planning(&self) -> bool {
        self.worker.is_some()
    }

    pub fn count(&mut self, rows: &[YieldRow], age: Duration) {
        self.roster.count(rows, age);
    }

    /// Returns whether there was news.
    pub fn update(&mut self, now: &Situation, learning: &Learning, live: &mut Live) -> bool {
        let has_news = self.take_news(now, live);
        self.roster.adopt_promoted(now, live);
        if self.roster.review(now, live) {
            self.schedule.note_promotion();
        }
        if self.worker.is_none() && now.age >= self.next_lock_attempt {
            self.next_lock_attempt = now.age + LOCK_INTERVAL;
            self.try_to_become_planner(live);
        }
        if self.worker.is_some()
            && !self.is_in_round
            && !learning.is_mining()
            && let Some((occasion, reason)) = self.due_round(now, live)
        {
            self.begin_round(occasion, reason, now, learning, live);
        }
        has_news
    }

    /// Waits a moment for the children to go, and records what the round had got to.
    pub fn finish(&mut self, now: &Situation, live: &mut Live) {
        if let Some((worker, _)) = &self.worker {
            worker.wait_for_children(CHILDREN_DEADLINE);
        }
        self.take_news(now, live);
    }

    fn try_to_become_planner(&mut self, live: &Live) {
        let lock = match lock(&self.instance.join("..").join(LOCK_FILE)) {
            Err(TryLockError::WouldBlock) => return self.owes_start_up_round = false,
            // If locking fails, plan anyway: two planners only waste some time.
            lock => lock.ok(),
        };
        let (campaign, shared) = (Arc::clone(&self.campaign), Arc::clone(&live.shared));
        match Worker::start(campaign, self.instance.clone(), shared) {
            Ok(worker) => self.worker = Some((worker, lock)),
            Err(cause) => live.say(&format!("nothing is planned: {cause}")),
        }
    }

    fn due_round(&mut self, now: &Situation, live: &Live) -> Option<(Occasion, String)> {
        if self.owes_start_up_round {
            self.owes_start_up_round = now.age < START_UP_AGE;
            return (!self.owes_start_up_round).then(|| (Occasion::StartUp, "start-up".to_owned()));
        }
        let config = &self.campaign.config;
        let is_on_timer = config.ablation == Ablation::NoPlateau;
        if !self.schedule.has_rested(now.age, now.window, !is_on_timer) {
            return None;
        }
        let reason = match now.plateau {
            _ if is_on_timer => format!("timer: every {} s", now.window.as_secs()),
            Some(plateau) => plateau.reason(),
            None => return None,
        };
        // The rules' proposals seldom win, so they get trials only if the user has budgeted for
        // that, or if our stage is off and there is no probation.
        let includes_rules = config.trials.budget.is_some() || !config.mutation_enabled;
        let model = &config.model;
        let has_model = model.enabled && (model.endpoint.is_some() || model.replay.is_some());
        if !config.trials.enabled || !(includes_rules || has_model) {
            return Some((Occasion::WithoutTrials, reason));
        }
        let budget = self.schedule.budget(now.age, now.window, &config.trials)?;
        let occasion = match Launcher::new(&self.campaign) {
            Ok(launcher) => Occasion::WithTrials(Box::new(TrialSetup {
                launcher,
                budget,
                live_playbook: live.playbook.clone(),
                includes_rules,
            })),
            Err(cause) => {
                live.say(&format!("proposals go live without a trial: {cause}"));
                Occasion::WithoutTrials
            }
        };
        Some((occasion, reason))
    }

    fn begin_round(
        &mut self,
        occasion: Occasion,
        reason: String,
        now: &Situation,
        learning: &Learning,
        live: &mut Live,
    ) {
        let detail =
            json!({"round": self.rounds, "reason": reason, "elapsed_sec": now.elapsed_sec()});
        live.log("planning_began", detail);
        let mut board = Board {
            round: self.rounds,
            reason,
            telemetry: Some(now.telemetry.clone()),
            outlook: now.outlook,
            harm_filter: live.harm_filter().clone(),
            live_recipes: live.recipe_tags(),
            yields: live.record.as_ref().map(Record::yields).unwrap_or_default(),
            memory: self.roster.memory.clone(),
            ..Board::about(&self.campaign)
        };
        if let Some(knowledge) = learning.knowledge() {
            board.add_knowledge(knowledge, learning.frontier(&live.shared.coverage));
        }
        if !matches!(occasion, Occasion::StartUp) {
            self.schedule.begin_round();
        }
        (self.rounds, self.is_in_round) = (self.rounds + 1, true);
        if let Some((worker, _)) = &self.worker {
            worker.hold_round(board, occasion);
        }
    }

    fn take_news(&mut self, now: &Situation, live: &mut Live) -> bool {
        let Some((worker, _)) = &self.worker else {
            return false;
        };
        let all: Vec<News> = worker.news.try_iter().collect();
        let has_news = !all.is_empty();
        for news in all {
            match news {
                News::Decided(decision) => self.note_decision(&decision, live),
                News::Probation(recipe) => self.roster.put_on_probation(*recipe, now, live),
                News::Tried(result, judged) => {
                    let [lifetime, start_up] =
                        [result.seconds, result.start_up_sec].map(Duration::from_secs_f64);
                    self.schedule.charge(lifetime, start_up);
                    if let Some(record) = &mut live.record {
                        record.trial(self.rounds - 1, now.elapsed_sec(), &result);
                    }
                    if let Some(cause) = &result.error
                        && self.told_errors.insert("trial")
                    {
                        live.say(&format!("a trial failed: {cause}; fuzzing goes on"));
                    }
                    match judged.map(|judged| *judged) {
                        Some((recipe, memo)) if result.outcome == Outcome::Won => {
                            self.roster.promote(&recipe, memo, now, live);
                            self.schedule.note_promotion();
                        }
                        Some((_, memo)) => self.roster.remember(memo, live),
                        None => {}
                    }
                }
                News::RoundEnded => {
                    self.is_in_round = false;
                    self.schedule.end_round(now.age);
                }
            }
        }
        has_news
    }

    fn note_decision(&mut self, decision: &Decision, live: &mut Live) {
        if let Some(record) = &mut live.record {
            record.decision(decision);
        }
        if let Some(recipe) = &decision.recipe {
            let credit = match decision.is_by_rule() {
                true => Credit::Rules,
                false => Credit::Model,
            };
            live.credits.entry(recipe.tag()).or_insert(credit);
        }
        if decision.source != Source::Rules {
            self.model_use.usage += decision.usage;
            self.model_use.valid_replies += u64::from(decision.schema_valid);
            self.model_use.failures += u64::from(!decision.schema_valid);
        }
        if let Some((kind, cause)) = decision.error_kind.zip(decision.error.as_ref())
            && self.told_errors.insert(kind)
        {
            live.say(&format!("model: {cause}; the rules stand in"));
        }
        let is_known = (self.roster.memory.iter()).any(|memo| memo.text == decision.memory);
        if !decision.memory.is_empty() && !is_known {
            let note = Memo::new(MemoKind::Note, "", decision.memory.clone());
            self.roster.remember(note, live);
        }
    }
}

fn lock(path: &Path) -> Result<File, TryLockError> {
    let file = File::create(path).map_err(TryLockError::Error)?;
    file.try_lock()?;
    Ok(file)
}
