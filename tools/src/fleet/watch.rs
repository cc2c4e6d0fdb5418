//! Runs a plan's instances until the campaign ends.

use super::limits::{Clock, Ending};
use super::supervisor::Fleet;
use super::{Heartbeat, Plan};
use crate::{Context, Event, Fuzzing};
use anyhow::Result;
use serde::Serialize;
use std::thread;
use std::time::Duration;

const TICK: Duration = Duration::from_millis(100);

/// How one run of a campaign went.
#[derive(Serialize)]
pub struct Run {
    pub ended_by: Ending,
    pub seconds: f64,
    pub instances: usize,
    pub restarts: u32,
    pub given_up: usize,
}

pub(super) fn watch(plan: &Plan, context: &Context) -> Result<Run> {
    let (job, folder, instances) = (&plan.job, &plan.folder, &plan.instances);
    if instances.iter().any(|instance| !instance.is_resumed)
        && let Some(warning) = job.unread_input_warning(context)
    {
        context.warn(&warning);
    }
    let mut heartbeat = Heartbeat::start(folder, &instances[0].name)?;
    let mut fleet = Fleet::new(job, folder, instances.clone());
    let mut clock: Option<Clock> = None;
    let ending = loop {
        heartbeat.keep_fresh();
        if context.is_cancelled() {
            break Ok(Ending::Interrupt);
        } else if let Err(error) = fleet.poll(context) {
            break Err(error);
        } else if fleet.has_ended() {
            break Ok(Ending::Instances);
        }
        if clock.is_none() && fleet.fuzzing() > 0 {
            clock = Some(Clock::start(plan.limits, folder));
        }
        if let Some(clock) = &mut clock {
            if let Some(ending) = clock.ending(folder) {
                break Ok(ending);
            }
            (context.listener)(Event::Fuzzing(Fuzzing {
                folder: &folder.0,
                elapsed: clock.elapsed(),
                time_limit: plan.limits.time,
                fuzzing: fleet.fuzzing(),
                instances: instances.len(),
            }));
        }
        thread::sleep(TICK);
    };
    context.cancel.cancel();
    let elapsed = clock.map_or(Duration::ZERO, |clock| clock.elapsed());
    let stopped = fleet.stop(context).and(heartbeat.remove());
    if ending.is_err() {
        fleet.forget_false_starts()?;
    }
    Ok(Run {
        ended_by: ending.and_then(|ending| stopped.map(|()| ending))?,
        seconds: elapsed.as_secs_f64(),
        instances: instances.len(),
        restarts: fleet.restarts(),
        given_up: fleet.given_up(),
    })
}
