//! Keeps a campaign's instances running.

use super::folder::Folder;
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
    Running {
        fuzzer: Fuzzer,
        since: Instant,
    },
    /// afl-fuzz chose to end, as with `-E`.
    Finished,
    GivenUp,
}

struct Member {
    instance: Instance,
    state: State,
    restarts: u32,
    restarts_in_a_row: u32,
}

pub struct Fleet<'a> {
    job: &'a FuzzJob,
    folder: &'a Folder,
    members: Vec<Member>,
    /// Instances mostly have the same things to say.
    told: HashSet<String>,
}

impl<'a> Fleet<'a> {
    /// The first [`Self::poll`] starts them.
    pub fn new(job: &'a FuzzJob, folder: &'a Folder, instances: Vec<Instance>) -> Self {
        let members = instances.into_iter().map(|instance| Member {
            instance,
            state: State::Due(Instant::now()),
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
    pub fn poll(&mut self, tell: &impl Fn(&str)) -> Result<()> {
        for member in &mut self.members {
            let name = &member.instance.name;
            match &mut member.state {
                State::Due(time) if *time <= Instant::now() => {
                    member.instance.is_resumed = self.folder.has_fuzzed(name);
                    self.folder.mend_stats(name)?;
                    let fuzzer = Fuzzer::start(self.job, &member.instance, &self.folder.log(name))?;
                    member.state = State::Running {
                        fuzzer,
                        since: Instant::now(),
                    };
                }
                State::Running { fuzzer, since } => {
                    let failure = fuzzer.has_ended()?.then(|| fuzzer.end()).transpose()?;
                    // Until then, a notice may be the first half of an error.
                    if fuzzer.has_begun() {
                        tell_once(fuzzer, &mut self.told, tell);
                    }
                    let (has_begun, age) = (fuzzer.has_begun(), since.elapsed());
                    match failure {
                        None => {}
                        Some(None) => member.state = State::Finished,
                        Some(Some(cause)) if !has_begun && member.restarts == 0 => bail!(cause),
                        Some(Some(cause)) => tell(&member.recover(&cause, age)),
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Ends all instances at once.
    pub fn stop(&mut self, tell: &impl Fn(&str)) -> Result<()> {
        let mut fuzzers: Vec<&mut Fuzzer> = (self.members.iter_mut())
            .filter_map(|member| match &mut member.state {
                State::Running { fuzzer, .. } => Some(fuzzer),
                _ => None,
            })
            .collect();
        fuzzers.iter_mut().for_each(|fuzzer| fuzzer.interrupt());
        for fuzzer in fuzzers {
            fuzzer.end()?;
            if fuzzer.has_begun() {
                tell_once(fuzzer, &mut self.told, tell);
            }
        }
        Ok(())
    }

    /// After a failed start and [`Self::stop`]: lets the same command work once the cause is gone.
    pub fn forget_false_starts(&self) -> Result<()> {
        for Member {
            instance, state, ..
        } in &self.members
        {
            if matches!(state, State::Running { fuzzer, .. } if !fuzzer.has_begun())
                && !instance.is_resumed
            {
                self.folder.mark_as_unfuzzed(&instance.name)?;
            }
        }
        Ok(())
    }

    /// How many instances are past their seeds.
    pub fn fuzzing(&self) -> usize {
        self.count(|state| matches!(state, State::Running { fuzzer, .. } if fuzzer.has_begun()))
    }

    pub fn has_ended(&self) -> bool {
        self.count(|state| matches!(state, State::Due(_) | State::Running { .. })) == 0
    }

    pub fn given_up(&self) -> usize {
        self.count(|state| matches!(state, State::GivenUp))
    }

    pub fn restarts(&self) -> u32 {
        self.members.iter().map(|member| member.restarts).sum()
    }

    fn count(&self, test: impl Fn(&State) -> bool) -> usize {
        self.members
            .iter()
            .filter(|member| test(&member.state))
            .count()
    }
}

impl Member {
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

fn tell_once(fuzzer: &Fuzzer, told: &mut HashSet<String>, tell: &impl Fn(&str)) {
    for notice in fuzzer.take_notices() {
        if told.insert(notice.clone()) {
            tell(&notice);
        }
    }
}
