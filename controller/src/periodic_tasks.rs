//! What the control thread does in each tick: learn, plan, publish and observe.

use crate::arena_file::ArenaFile;
use crate::campaign::Campaign;
use crate::learning::Learning;
use crate::link::{Report, Shared};
use crate::live::Live;
use crate::observer::Observer;
use crate::planning::Planner;
use crate::solver::HandOver;
use crate::statsd::Statsd;
use crate::store::Store;
use crate::{inbox, report};
use fuzzpilot_analysis::mining::FrontierFunction;
use fuzzpilot_campaign::afl::command::find_target;
use fuzzpilot_campaign::config::Ablation;
use fuzzpilot_campaign::credit::Credit;
use fuzzpilot_campaign::effect::Experiment;
use fuzzpilot_campaign::record::RunMetadata;
use fuzzpilot_campaign::record::summary::{FrontierRow, Summary};
use serde_json::json;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

const SHOWN_FUNCTIONS: usize = 20;
const SHOWN_WORDS: usize = 12;
const OBSERVATION_INTERVAL: Duration = Duration::from_secs(1);
/// Learned recipes are saved this soon, and then half as often each time, down to the limit.
const FIRST_SAVING_DELAY: Duration = Duration::from_secs(10);
const MAX_SAVING_DELAY: Duration = Duration::from_secs(300);

pub(crate) struct PeriodicTasks<'a> {
    campaign: &'a Campaign,
    shared: &'a Shared,
    live: Live,
    arena_file: Option<ArenaFile>,
    store: Option<Store>,
    learning: Option<Learning>,
    planner: Option<Planner>,
    solver: Option<HandOver>,
    observer: Option<Observer>,
    statsd: Option<Statsd>,
    experiment: Experiment,
    next_observation: Instant,
    last_saving: Instant,
    saving_delay: Duration,
}

impl<'a> PeriodicTasks<'a> {
    pub fn new(
        campaign: &'a Arc<Campaign>,
        mut live: Live,
        arena_file: Option<ArenaFile>,
        shared: &'a Shared,
    ) -> Self {
        let config = &campaign.config;
        let resumed = campaign.instance.as_deref().filter(|_| campaign.is_resumed);
        live.credits = resumed.and_then(Summary::read).unwrap_or_default().credits;
        let store = config.recipe_store.clone().map(Store::new);
        let statsd = Statsd::from_environment(&campaign.environment);
        let statsd =
            statsd.inspect_err(|cause| live.say(&format!("nothing is sent to StatsD: {cause}")));
        Self {
            campaign,
            shared,
            store: store.filter(|_| config.mutation_enabled),
            learning: (config.ablation != Ablation::BaselineAfl)
                .then(|| Learning::start(campaign, &mut live)),
            planner: Planner::new(campaign, &live),
            solver: HandOver::new(campaign, &live),
            live,
            arena_file,
            observer: None,
            statsd: statsd.ok().flatten(),
            experiment: Experiment::default(),
            next_observation: Instant::now(),
            last_saving: Instant::now(),
            saving_delay: FIRST_SAVING_DELAY,
        }
    }

    pub fn is_mining(&self) -> bool {
        self.learning.as_ref().is_some_and(Learning::is_mining)
    }

    pub fn take(&mut self, report: Report) {
        match report {
            Report::Find(find) => {
                if let Some(learning) = &mut self.learning {
                    learning.take(find);
                }
            }
            Report::Visit(visit) => self.experiment.add(visit),
            Report::Yields(rows) => {
                if let (Some(observer), Some(record)) = (&mut self.observer, &mut self.live.record)
                {
                    observer.add_yields(&rows, record);
                    if let Some(planner) = &mut self.planner {
                        planner.count(&rows, observer.situation.age);
                    }
                }
            }
        }
    }

    pub fn update(&mut self) {
        if let Some(store) = &mut self.store {
            store.poll(&mut self.live);
        }
        let mut has_news = false;
        if let Some(learning) = &mut self.learning {
            learning.update(self.campaign, &self.shared.coverage, &mut self.live);
            if let Some((planner, observer)) = self.planner.as_mut().zip(self.observer.as_ref()) {
                has_news = planner.update(&observer.situation, learning, &mut self.live);
                if let Some(solver) = &mut self.solver {
                    solver.poll(&mut self.live);
                    // One instance solves for all, as their queues are much alike.
                    if planner.is_planning() && solver.is_due(&observer.situation) {
                        solver.start(&learning.frontier(&self.shared.coverage), &self.live);
                    }
                }
            }
        }
        self.live.publish();
        if let Some(Err(cause)) = self.arena_file.as_mut().map(ArenaFile::update) {
            self.live
                .say(&format!("attached programs get no new recipes: {cause}"));
        }
        if self.observe(false) || has_news {
            self.summarise(false);
        }
        if self.last_saving.elapsed() >= self.saving_delay {
            self.live.save_learned();
            self.last_saving = Instant::now();
            self.saving_delay = MAX_SAVING_DELAY.min(self.saving_delay * 2);
        }
    }

    pub fn finish(mut self) {
        if let Some((planner, observer)) = self.planner.as_mut().zip(self.observer.as_ref()) {
            planner.finish(&observer.situation, &mut self.live);
        }
        self.solver.take().into_iter().for_each(HandOver::finish);
        self.observe(true);
        self.summarise(!self.shared.has_failed.load(SeqCst));
        self.live.save_learned();
        if let (Some(record), Some(instance)) = (self.live.record.take(), &self.campaign.instance) {
            record.finish();
            // If the folder cannot be written to, the record has warned of that already.
            let _ = report::write_for_instance(instance);
        }
    }

    /// Returns whether a sample was recorded.
    fn observe(&mut self, is_last: bool) -> bool {
        let (Some(record), Some(instance)) = (&mut self.live.record, &self.campaign.instance)
        else {
            return false;
        };
        // Describing the run hashes the target, so it waits until the first recipes are published.
        let observer = self.observer.get_or_insert_with(|| {
            let campaign = self.campaign;
            let (config, environment) = (&campaign.config, &campaign.environment);
            let observer = Observer::new(instance.clone(), config, record);
            let target = find_target(&campaign.target.afl.target, environment);
            // If the folder cannot be written to, the record says so.
            let _ = campaign
                .target
                .with_surroundings(environment)
                .save(instance);
            let run = RunMetadata::gather(&campaign.argv, environment, target.as_deref(), config);
            record.start_run(&run);
            observer
        });
        for message in self.shared.notices.take_unrecorded() {
            record.event("notice", json!({"message": message}));
        }
        if !is_last && Instant::now() < self.next_observation {
            return false;
        }
        self.next_observation = Instant::now() + OBSERVATION_INTERVAL;
        if !is_last {
            let delivered = inbox::collect(instance);
            self.shared.batches.lock().extend(delivered);
        }
        observer.observe(self.shared, record, is_last)
    }

    fn summarise(&mut self, is_finished: bool) {
        let live_recipes = self.live.recipe_tags();
        let (Some(observer), Some(record)) = (&self.observer, &mut self.live.record) else {
            return;
        };
        let (now, planner) = (&observer.situation, self.planner.as_ref());
        let learning = self.learning.iter();
        let frontier = learning.flat_map(|learning| learning.frontier(&self.shared.coverage));
        let yields = record.yields();
        let credit = |tag: &String| {
            let known = self.live.credits.get(tag).copied();
            (
                tag.clone(),
                known.unwrap_or_else(|| Credit::of_built_in(tag)),
            )
        };
        let tags = BTreeSet::from_iter(yields.iter().map(|row| &row.recipe).chain(&live_recipes));
        let mut summary = Summary {
            is_finished,
            is_planner: planner.is_some_and(Planner::is_planning),
            rounds: planner.map_or(0, |planner| planner.rounds),
            telemetry: now.telemetry.clone(),
            plateau_sec: now.plateau.map(|plateau| plateau.lasted.as_secs_f64()),
            outlook: now.outlook,
            effect: self.experiment.effect(),
            credits: tags.into_iter().map(credit).collect(),
            live_recipes,
            yields,
            model: planner.map(|planner| planner.model_use).unwrap_or_default(),
            frontier: frontier.take(SHOWN_FUNCTIONS).map(frontier_row).collect(),
            ..Summary::default()
        };
        record.summarise(&mut summary);
        if let (Some(statsd), Some(instance)) = (&self.statsd, &self.campaign.instance) {
            let name = instance.file_name().unwrap_or_default();
            statsd.send(&name.to_string_lossy(), &summary);
        }
    }
}

fn frontier_row(function: FrontierFunction) -> FrontierRow {
    let words = function.words.iter().take(SHOWN_WORDS);
    FrontierRow {
        function: function.name,
        reached_edges: function.reached_edges,
        unreached_edges: function.unreached_edges,
        unreached_callees: function.unreached_callees,
        words: words.map(|word| word.escape_ascii().to_string()).collect(),
    }
}
