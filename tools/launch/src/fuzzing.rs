//! Fuzzes all harnesses in turns, and triages each after its turn.

use crate::campaign::{Build, Campaign};
use crate::misuse;
use crate::schedule::Schedule;
use crate::site::Site;
use crate::summary::Summary;
use anyhow::Result;
use fuzzpilot_tools::build::Profile;
use parking_lot::Mutex;
use std::thread;
use std::time::Duration;

struct Lanes<'a> {
    campaigns: &'a [Campaign<'a>],
    site: &'a Site,
    schedule: Mutex<Schedule>,
    /// Its harnesses are in the order of the campaigns.
    summary: Mutex<&'a mut Summary>,
    turns: usize,
}

/// Keeps `summary` and its file up to date. A harness that fails does not stop the others.
pub fn run<'a>(
    campaigns: &'a [Campaign<'a>],
    time: Duration,
    summary: &'a mut Summary,
    site: &'a Site,
) {
    let schedule = Schedule::new(campaigns.len(), site.jobs, time);
    let (count, turns) = (schedule.lanes, schedule.turns_left());
    let lanes = Lanes {
        campaigns,
        site,
        schedule: Mutex::new(schedule),
        summary: Mutex::new(summary),
        turns,
    };
    thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(|| lanes.work());
        }
    });
}

impl Lanes<'_> {
    fn work(&self) {
        let context = &self.site.context;
        let next = || self.schedule.lock().begin_turn();
        while let Some(number) = next().filter(|_| !context.is_cancelled()) {
            let gain = self.take_turn(number);
            if let Err(cause) = &gain
                && !context.is_cancelled()
            {
                let failure = self.campaigns[number].warn_of(cause);
                self.summary.lock().failures.push(failure);
            }
            self.schedule.lock().end_turn(number, gain.ok());
        }
    }

    /// Returns how many edges the turn added.
    fn take_turn(&self, number: usize) -> Result<u32> {
        let (campaign, schedule) = (&self.campaigns[number], self.schedule.lock());
        let (instances, time) = (schedule.instances_per_lane, schedule.turn);
        let name = &campaign.harness.name;
        let done = self.turns.saturating_sub(schedule.turns_left() + 1);
        // A corpus grows fastest without a sanitizer, but most memory errors show only with one.
        let profile = if schedule.is_divided && !campaign.has_begun() {
            Profile::Afl
        } else {
            Profile::Asan
        };
        drop(schedule);
        self.site
            .context
            .progress(&format!("fuzzing {name}"), done, self.turns);
        let before = campaign.edges();
        let fuzzed = campaign.fuzz(profile, instances, time);
        // A campaign that has failed may still hold crashes.
        if !campaign.has_begun() {
            return fuzzed.map(|()| 0);
        }
        (self.site.context).progress(&format!("triaging {name}"), done, self.turns);
        let mut entry = self.summary.lock().harnesses[number].clone();
        let bugs = misuse::triage(campaign, instances, &mut entry);
        let mut summary = self.summary.lock();
        if fuzzed.is_ok() {
            entry.seconds += time.as_secs_f64() * instances as f64;
        }
        // A cargo-fuzz target is not judged beforehand, so this is the first sight of its speed.
        if let Build::Cargo(_) = campaign.build {
            entry.verdict.runs_per_second = campaign.runs_per_second();
        }
        entry.unexamined_hangs = campaign.unexamined_hangs();
        summary.harnesses[number] = entry;
        summary.replace_bugs(name, bugs?);
        summary.write(&self.site.folder.root)?;
        fuzzed.map(|()| campaign.edges().saturating_sub(before))
    }
}
