//! What the control thread does in each tick: learn, plan, publish and observe.

use crate::campaign::Campaign;
use crate::learning::Learning;
use crate::link::{Report, Shared};
use crate::live::Live;
use crate::observer::Observer;
use crate::planning::Planner;
use crate::statsd::Statsd;
use crate::store::Store;
use crate::{inbox, report};
use fuzzpilot_analysis::mining::FrontierFunction;
use fuzzpilot_campaign::afl::command::find_target;
use fuzzpilot_campaign::config::Ablation;
use fuzzpilot_campaign::record::RunMetadata;
use fuzzpilot_campaign::record::summary::{FrontierRow, Summary};
use serde_json::json;
use std::sync::Arc;
use std::time::{Duration, Instant};

const SHOWN_FUNCTIONS: usize = 20;
const SHOWN_WORDS: usize = 12;
const OBSERVATION_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct PeriodicTasks<'a> {
    campaign: &'a Campaign,
    shared: &'a Shared,
    live: Live,
    store: Option<Store>,
    learning: Option<Learning>,
    planner: Option<Planner>,
    observer: Option<Observer>,
    statsd: Option<Statsd>,
    next_observation: Instant,
}

impl<'a> PeriodicTasks<'a> {
    pub fn new(campaign: &'a Arc<Campaign>, mut live: Live, shared: &'a Arc<Shared>) -> Self {
        let config = &campaign.config;
        let store = config
            .recipe_store
            .clone()
            .filter(|_| config.mutation_enabled);
        let statsd = Statsd::from_environment(&campaign.environment);
        let statsd =
            statsd.inspect_err(|cause| live.say(&format!("nothing is sent to StatsD: {cause}")));
        Self {
            campaign,
            shared,
            store: store.map(Store::new),
            learning: (config.ablation != Ablation::BaselineAfl)
                .then(|| Learning::start(campaign, shared, &mut live)),
            planner: Planner::new(campaign, shared, &live),
            live,
            observer: None,
            statsd: statsd.ok().flatten(),
            next_observation: Instant::now(),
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
            Report::Yields(rows) => {
                if let Some((observer, record)) =
                    self.observer.as_mut().zip(self.live.record.as_mut())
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
            learning.update(&self.shared.coverage, &mut self.live);
            if let Some((planner, observer)) = self.planner.as_mut().zip(self.observer.as_ref()) {
                has_news = planner.update(&observer.situation, learning, &mut self.live);
            }
        }
        self.live.publish();
        if self.observe(false) || has_news {
            self.summarise(false);
        }
    }

    pub fn finish(mut self) {
        if let Some((planner, observer)) = self.planner.as_mut().zip(self.observer.as_ref()) {
            planner.finish(&observer.situation, &mut self.live);
        }
        self.observe(true);
        self.summarise(true);
        if let Some((record, instance)) =
            self.live.record.take().zip(self.campaign.instance.as_ref())
        {
            record.finish();
            // The record has told of a folder that cannot be written to.
            let _ = report::write_for_instance(instance);
        }
    }

    /// Returns whether a sample was recorded.
    fn observe(&mut self, is_last: bool) -> bool {
        let (Some(record), Some(instance)) = (&mut self.live.record, &self.campaign.instance)
        else {
            return false;
        };
        // Only now that the first recipes are out: describing the run hashes the target.
        let observer = self.observer.get_or_insert_with(|| {
            let Campaign {
                argv,
                environment,
                config,
                ..
            } = self.campaign;
            let observer = Observer::new(instance.clone(), config, record);
            let target = find_target(&self.campaign.target.afl.target, environment);
            // If the folder cannot be written to, the record says so.
            let _ = self.campaign.target.save(instance);
            record.start_run(&RunMetadata::gather(
                argv,
                environment,
                target.as_deref(),
                config,
            ));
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
            self.shared.imports.lock().extend(delivered);
        }
        observer.observe(self.shared, record, is_last)
    }

    fn summarise(&mut self, is_finished: bool) {
        let live_recipes = self.live.recipe_tags();
        let (Some(observer), Some(record), Some(instance)) = (
            &self.observer,
            &mut self.live.record,
            &self.campaign.instance,
        ) else {
            return;
        };
        let (now, planner) = (&observer.situation, self.planner.as_ref());
        let frontier = self
            .learning
            .as_ref()
            .map(|learning| learning.frontier(&self.shared.coverage));
        let mut summary = Summary {
            is_finished,
            is_planner: planner.is_some_and(Planner::is_planning),
            rounds: planner.map_or(0, |planner| planner.rounds),
            telemetry: now.telemetry.clone(),
            plateau_sec: now.plateau.map(|plateau| plateau.lasted.as_secs_f64()),
            outlook: now.outlook,
            live_recipes,
            yields: record.yields(),
            model: planner.map(|planner| planner.model_use).unwrap_or_default(),
            frontier: frontier
                .iter()
                .flatten()
                .take(SHOWN_FUNCTIONS)
                .map(frontier_row)
                .collect(),
            ..Summary::default()
        };
        record.summarise(&mut summary);
        if let Some(statsd) = &self.statsd {
            statsd.send(
                &instance.file_name().unwrap_or_default().to_string_lossy(),
                &summary,
            );
        }
    }
}

fn frontier_row(function: &FrontierFunction) -> FrontierRow {
    let words = function.words.iter().take(SHOWN_WORDS);
    FrontierRow {
        function: function.name.clone(),
        reached_edges: function.reached_edges,
        unreached_edges: function.unreached_edges,
        unreached_callees: function.unreached_callees.clone(),
        words: words.map(|word| word.escape_ascii().to_string()).collect(),
    }
}
