//! What the instances' `events.jsonl` files say of plateaus, trials and recipes.

use super::curve::{Plateau, Sample};
use super::lines::Lines;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

/// Of each list, only this many of the latest events are kept.
const MAX_KEPT_EVENTS: usize = 500;

/// An event's time and the details that reports show. Each kind has only some of them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Event {
    #[serde(skip)]
    pub ts: f64,
    #[serde(skip)]
    pub kind: String,
    pub elapsed_sec: f64,
    pub recipe: String,
    pub why: String,
    pub message: String,
    pub round: u64,
    pub outcome: String,
    pub error: Option<String>,
    pub new_edges: u64,
    pub execs: u64,
    pub seconds: f64,
    pub finds: u64,
    pub crashes: u64,
    pub hangs: u64,
    edges: u32,
    window_sec: f64,
}

#[derive(Deserialize)]
struct Line {
    ts: f64,
    kind: String,
    detail: Event,
}

/// What the logs of all instances say. Lists are in order of time.
#[derive(Clone, Debug, Default)]
pub struct Events {
    pub rounds: u64,
    /// How many trials had each outcome.
    pub outcomes: BTreeMap<String, u64>,
    pub trials: Vec<Event>,
    pub promotions: Vec<Event>,
    /// Probations, promotions and retirements.
    pub recipe_changes: Vec<Event>,
    pub notices: Vec<Event>,
}

impl Events {
    /// Adds one instance's log. Given that instance's `curve`, returns its plateaus too.
    pub(super) fn read(&mut self, path: &Path, curve: Option<&[Sample]>) -> Vec<Plateau> {
        let mut plateaus = Vec::new();
        let Some(mut lines) = Lines::open(path) else {
            return plateaus;
        };
        while let Some(text) = lines.next() {
            // Most of a long log is of no interest, and parsing costs far more than this search.
            let holds =
                |kind: &str| memchr::memmem::find(text.as_bytes(), kind.as_bytes()).is_some();
            if holds(r#""kind":"recipe_live""#) || curve.is_none() && holds(r#""kind":"plateau_"#) {
                continue;
            }
            if let Ok(Line { ts, kind, detail }) = serde_json::from_str(text) {
                let event = Event { ts, kind, ..detail };
                if let Some(curve) = curve {
                    follow_plateaus(&mut plateaus, &event, curve);
                }
                self.add(event);
            }
        }
        self.lists().into_iter().for_each(keep_latest);
        plateaus
    }

    fn lists(&mut self) -> [&mut Vec<Event>; 4] {
        [
            &mut self.trials,
            &mut self.promotions,
            &mut self.recipe_changes,
            &mut self.notices,
        ]
    }

    fn add(&mut self, event: Event) {
        match event.kind.as_str() {
            "planning_began" => self.rounds += 1,
            "trial" => {
                *self.outcomes.entry(event.outcome.clone()).or_default() += 1;
                self.trials.push(event);
            }
            "recipe_promoted" => {
                self.promotions.push(event.clone());
                self.recipe_changes.push(event);
            }
            "recipe_on_probation" | "recipe_retired" => self.recipe_changes.push(event),
            "notice" if self.notices.iter().any(|old| old.message == event.message) => {}
            "notice" => self.notices.push(event),
            _ => {}
        }
        let lists = self.lists().into_iter();
        lists
            .filter(|list| list.len() > 2 * MAX_KEPT_EVENTS)
            .for_each(keep_latest);
    }
}

fn keep_latest(list: &mut Vec<Event>) {
    list.sort_by(|one, other| one.ts.total_cmp(&other.ts));
    list.drain(..list.len().saturating_sub(MAX_KEPT_EVENTS));
}

fn follow_plateaus(plateaus: &mut Vec<Plateau>, event: &Event, curve: &[Sample]) {
    let open = plateaus.last_mut().filter(|last| last.to_sec.is_none());
    match (event.kind.as_str(), open) {
        ("plateau_began", None) => plateaus.push(Plateau {
            from_sec: (event.elapsed_sec - event.window_sec).max(0.0),
            noticed_sec: event.elapsed_sec,
            to_sec: None,
            edges: event.edges,
        }),
        ("plateau_ended", Some(open)) => open.to_sec = Some(event.elapsed_sec),
        // A resumed run looks for plateaus afresh, so nothing else would end this one.
        ("run_started", Some(open)) => {
            let last_before = curve.iter().rfind(|sample| sample.ts <= event.ts);
            let end = last_before.map_or(0.0, |sample| sample.elapsed_sec);
            open.to_sec = Some(end.max(open.noticed_sec));
        }
        _ => {}
    }
}
