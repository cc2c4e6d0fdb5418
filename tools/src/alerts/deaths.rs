//! Tells an instance that died from one that ended in order, was restarted or runs elsewhere.

use super::ledger::{Alert, Kind, Raised};
use crate::fleet::{Folder, Heartbeat};
use fuzzpilot_base::text::duration;
use fuzzpilot_campaign::overview::{Instance, Overview, State};
use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

/// Time for `fpctl run` to restart an instance.
const GRACE: Duration = Duration::from_secs(5);

/// An instance's process, when it was last seen on this host.
struct Sighting {
    pid: u32,
    time: Instant,
    had_input_file: bool,
}

/// The instances seen running on this host, by name, so that their end is noticed.
#[derive(Default)]
pub struct Deaths(HashMap<String, Sighting>);

impl Deaths {
    pub fn check(&mut self, overview: &Overview, raised: &mut Raised) -> Vec<Alert> {
        let mut alerts = Vec::new();
        for instance in &overview.instances {
            let (name, last_sign) = (&instance.name, instance.summary.ts as u64);
            // A later end has a later last sign, so a resumed instance can alert again.
            if !self.is_gone(instance) || raised.ends.get(name) == Some(&last_sign) {
                continue;
            }
            raised.ends.insert(name.clone(), last_sign);
            let sighting = self.0.remove(name);
            if !instance.has_fuzzpilot && shows_orderly_end(instance, sighting) {
                continue;
            }
            // What it fuzzed since its last figures is unknown, and may be all.
            let time = match instance.summary.telemetry.elapsed.as_secs() {
                0 => String::new(),
                seconds => format!(" after at least {} of fuzzing,", duration(seconds as f64)),
            };
            let text = format!(
                "Instance {name} is dead: it stopped{time} with no sign of an orderly end."
            );
            alerts.push(Alert::new(Kind::DeadInstance, name, &text));
        }
        alerts
    }

    fn is_gone(&mut self, instance: &Instance) -> bool {
        let pid = instance.stats.as_ref().map(|stats| stats.pid);
        // A new process id means a new run, perhaps on another host.
        if instance.state == State::Finished
            || (self.0.get(&instance.name).zip(pid)).is_some_and(|(seen, pid)| seen.pid != pid)
        {
            self.0.remove(&instance.name);
        }
        let earlier = self.0.get(&instance.name);
        match (instance.state, pid) {
            (State::Running, Some(pid)) => {
                let sighting = Sighting {
                    pid,
                    time: Instant::now(),
                    had_input_file: earlier.is_some_and(|seen| seen.had_input_file)
                        || instance.has_input_file(),
                };
                self.0.insert(instance.name.clone(), sighting);
                false
            }
            (State::Running | State::Finished, _) => false,
            (state, _) => {
                earlier.map_or(state == State::Stopped, |seen| seen.time.elapsed() >= GRACE)
            }
        }
    }
}

/// Alerts for each `fpctl run` that was itself killed.
pub fn check_runs(campaign: &Path, raised: &mut Raised) -> Vec<Alert> {
    let mut runs = Heartbeat::abandoned(&Folder(campaign.to_owned()));
    runs.retain(|(name, time)| raised.runs.insert(name.clone(), *time) != Some(*time));
    let alert = |(name, _): &(String, u64)| {
        let text = format!(
            "The campaign was cut short: the fpctl run that started instance {name} is gone, with no orderly end. Go on with fpctl run --resume."
        );
        Alert::new(Kind::CutShort, name, &text)
    };
    runs.iter().map(alert).collect()
}

/// Plain AFL++ leaves no word of its end. But it removes its input file then, unless it was resumed.
fn shows_orderly_end(instance: &Instance, sighting: Option<Sighting>) -> bool {
    (sighting.is_some_and(|seen| seen.had_input_file) && !instance.has_input_file())
        || instance.has_reached_limit()
}
