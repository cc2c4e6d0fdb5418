//! Keeps a campaign's instances running.

use super::folder::Folder;
use super::leftovers;
use super::resumption::Resumption;
use crate::Context;
use crate::engines::afl::{FuzzJob, Fuzzer, Instance};
use anyhow::{Result, bail};
use std::collections::HashSet;
use std::time::{Duration, Instant};

const MAX_RESTARTS_IN_A_ROW: u32 = 3;
/// A run this long ends a row of restarts.
const HEALTHY_RUN: Duration = Duration::from_secs(600);
/// Time for the dead instance's target to go too.
const RESTART_DELAY: Duration = Duration::from_millis(500);

enum State {
    Due(Instant),
    /// With the time of its start.
    Running(Box<Fuzzer>, Instant),
    /// afl-fuzz chose to end, as with `-E`.
    Finished,
    GivenUp,
}

struct Member {
    instance: Instance,
    state: State,
    resumption: Option<Resumption>,
    restarts: u32,
    restarts_in_a_row: u32,
}

/// A campaign's afl-fuzz processes, which it starts, restarts and stops.
pub struct Fleet<'a> {
    job: &'a FuzzJob,
    folder: &'a Folder,
    members: Vec<Member>,
    /// The notices already passed on, as most instances give the same ones.
    told: HashSet<String>,
}

impl<'a> Fleet<'a> {
    /// The first [`Self::poll`] starts them.
    pub fn new(job: &'a FuzzJob, folder: &'a Folder, instances: Vec<Instance>) -> Self {
        let members = instances.into_iter().map(|instance| Member {
            instance,
            state: State::Due(Instant::now()),
            resumption: None,
            restarts: 0,
            restarts_in_a_row: 0,
        });
        Self {
            job,
            folder,
            members: members.collect(),
            told: HashSet::new(),
        }
    }

    /// Starts and restarts instances. Fails if one cannot begin at its first attempt.
    pub fn poll(&mut self, context: &Context) -> Result<()> {
        for member in &mut self.members {
            let name = &member.instance.name;
            match &mut member.state {
                State::Due(time) if *time <= Instant::now() => {
                    member.instance.is_resumed = self.folder.has_fuzzed(name);
                    leftovers::unlock(&member.instance.folder());
                    if member.instance.is_resumed {
                        member.resumption = Some(Resumption::begin(self.folder, name)?);
                    }
                    let fuzzer = Fuzzer::start(self.job, &member.instance, &self.folder.log(name))?;
                    member.state = State::Running(Box::new(fuzzer), Instant::now());
                }
                State::Running(fuzzer, since) => {
                    let failure = fuzzer.has_ended()?.then(|| fuzzer.end()).transpose()?;
                    pass_on_notices(fuzzer, &mut self.told, context);
                    let (has_begun, age) = (fuzzer.has_begun(), since.elapsed());
                    let may_be_snapshot = !has_begun
                        && (member.resumption.as_ref()).is_some_and(Resumption::has_used_snapshot);
                    if failure.is_some() {
                        member.clear_up(has_begun)?;
                    } else if let Some(resumption) = member.resumption.take_if(|_| has_begun) {
                        resumption.confirm()?;
                    }
                    match failure {
                        None => {}
                        Some(None) => member.state = State::Finished,
                        // The snapshot is gone now, so this happens only once.
                        Some(Some(_)) if may_be_snapshot => {
                            member.state = State::Due(Instant::now());
                        }
                        Some(Some(cause)) if !has_begun && member.restarts == 0 => bail!(cause),
                        Some(Some(cause)) => context.warn(&member.recover(&cause, age)),
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Ends all instances at once.
    pub fn stop(&mut self, context: &Context) -> Result<()> {
        self.running().for_each(|(_, fuzzer)| fuzzer.interrupt());
        let mut outcome = Ok(());
        for member in &mut self.members {
            let mut has_begun = false;
            if let State::Running(fuzzer, _) = &mut member.state {
                outcome = outcome.and(fuzzer.end().map(drop));
                pass_on_notices(fuzzer, &mut self.told, context);
                has_begun = fuzzer.has_begun();
            }
            outcome = outcome.and(member.clear_up(has_begun));
        }
        outcome
    }

    /// After a failed start and [`Self::stop`]: lets the same command work once the cause is gone.
    pub fn forget_false_starts(&self) -> Result<()> {
        for (instance, fuzzer) in self.running() {
            if !fuzzer.has_begun() && !instance.is_resumed {
                self.folder.mark_as_unfuzzed(&instance.name)?;
            }
        }
        Ok(())
    }

    /// How many instances are past their seeds.
    pub fn fuzzing(&self) -> usize {
        self.running().filter(|(_, one)| one.has_begun()).count()
    }

    pub fn has_ended(&self) -> bool {
        let has_ended = |member: &Member| matches!(member.state, State::Finished | State::GivenUp);
        self.members.iter().all(has_ended)
    }

    pub fn given_up(&self) -> usize {
        let is_given_up = |member: &&Member| matches!(member.state, State::GivenUp);
        self.members.iter().filter(is_given_up).count()
    }

    pub fn restarts(&self) -> u32 {
        self.members.iter().map(|member| member.restarts).sum()
    }

    fn running(&self) -> impl Iterator<Item = (&Instance, &Fuzzer)> {
        (self.members.iter()).filter_map(|member| match &member.state {
            State::Running(fuzzer, _) => Some((&member.instance, &**fuzzer)),
            _ => None,
        })
    }
}

impl Member {
    /// Once its afl-fuzz has ended.
    fn clear_up(&mut self, has_begun: bool) -> Result<()> {
        if matches!(self.state, State::Running(..)) {
            leftovers::unlock(&self.instance.folder());
        }
        match self.resumption.take() {
            Some(resumption) if has_begun => resumption.confirm(),
            Some(resumption) => resumption.undo(),
            None => Ok(()),
        }
    }

    /// Returns what to tell the user.
    fn recover(&mut self, cause: &str, age: Duration) -> String {
        let name = &self.instance.name;
        if age >= HEALTHY_RUN {
            self.restarts_in_a_row = 0;
        }
        if self.restarts_in_a_row == MAX_RESTARTS_IN_A_ROW {
            self.state = State::GivenUp;
            return format!("giving up on {name} after {MAX_RESTARTS_IN_A_ROW} restarts: {cause}");
        }
        self.restarts += 1;
        self.restarts_in_a_row += 1;
        self.state = State::Due(Instant::now() + RESTART_DELAY);
        format!("restarting {name}: {cause}")
    }
}

/// Holds notices back until the seeds are done: before that, one may be half of an error.
fn pass_on_notices(fuzzer: &Fuzzer, told: &mut HashSet<String>, context: &Context) {
    if fuzzer.has_begun() {
        let mut notices = fuzzer.take_notices();
        notices.retain(|notice| told.insert(notice.clone()));
        notices.iter().for_each(|notice| context.warn(notice));
    }
}
