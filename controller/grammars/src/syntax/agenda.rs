//! Orders the learner's tasks, so that what has been tried least comes first.

use super::context::Context;
use super::tokens::{Class, Role};
use std::collections::{BTreeMap, HashMap, HashSet};

const MAX_TASKS: usize = 4096;
const MAX_TOPICS: usize = 1 << 16;

/// A topic says what a task would find out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    /// Which tokens may follow in this context.
    Followers(Context),
    /// Where the followers lead that are known for this context.
    Branches(Context),
    /// How to finish what this token starts in this context.
    Completion(Context, Class),
    /// Which words have a meaning between this context and this token.
    Words(Context, Class),
    /// What an earlier task left open, which repeats no other.
    FollowUp,
}

impl Topic {
    /// The topic at three levels of detail, each with what a repetition of it costs.
    fn levels(self) -> [(Self, u32); 3] {
        let any = Context::default();
        match self {
            Self::Followers(context) => {
                // What follows a value depends on the clause. Operators mostly take the same.
                let (last, cost) = match context.last_role {
                    Role::Operator => (any, 2),
                    role if role.ends_value() => (context.last_token(), 0),
                    _ => (context.last_token(), 2),
                };
                [
                    (self, 0),
                    (Self::Followers(context.clause()), 4),
                    (Self::Followers(last), cost),
                ]
            }
            Self::Branches(_) | Self::FollowUp => [(self, 0); 3],
            Self::Completion(context, token) => {
                [(context.clause(), 3), (context.last_token(), 2), (any, 1)]
                    .map(|(context, cost)| (Self::Completion(context, token), cost))
            }
            Self::Words(context, next) => {
                [(context.clause(), 4), (context.last_token(), 2), (any, 1)]
                    .map(|(context, cost)| (Self::Words(context, next), cost))
            }
        }
    }
}

/// An agenda holds tasks by rank: a task's own cost, and more for each like it that has been done.
pub(super) struct Agenda<T> {
    /// By rank and then by age, with the topic and the task's own cost.
    tasks: BTreeMap<(u32, u64), (Topic, u32, T)>,
    added: u64,
    offered: HashSet<Topic>,
    done: HashMap<Topic, u32>,
}

impl<T> Agenda<T> {
    pub fn new() -> Self {
        Self {
            tasks: BTreeMap::new(),
            added: 0,
            offered: HashSet::new(),
            done: HashMap::new(),
        }
    }

    /// Adds a task, unless one with this topic was offered before.
    pub fn offer(&mut self, topic: Topic, cost: u32, task: impl FnOnce() -> T) {
        if self.offered.len() < MAX_TOPICS && self.offered.insert(topic) {
            self.add(topic, cost, task());
        }
    }

    pub fn add(&mut self, topic: Topic, cost: u32, task: T) {
        self.added += 1;
        let rank = cost + self.staleness(topic);
        self.tasks.insert((rank, self.added), (topic, cost, task));
        if self.tasks.len() > MAX_TASKS {
            self.tasks.pop_last();
        }
    }

    pub fn note_done(&mut self, topic: Topic) {
        for (level, cost) in topic.levels() {
            if cost > 0 && self.done.len() < MAX_TOPICS {
                *self.done.entry(level).or_default() += 1;
            }
        }
    }

    fn staleness(&self, topic: Topic) -> u32 {
        let times = |level: &Topic| {
            self.done
                .get(level)
                .map_or(0, |times| (times + 1).ilog2().min(3))
        };
        let levels = topic.levels();
        levels.iter().map(|(level, cost)| times(level) * cost).sum()
    }

    pub fn take(&mut self) -> Option<(Topic, T)> {
        loop {
            let ((rank, age), (topic, cost, task)) = self.tasks.pop_first()?;
            // Ranks only rise, so each need be brought up to date only when it comes first.
            let current = cost + self.staleness(topic);
            if current <= rank {
                return Some((topic, task));
            }
            self.tasks.insert((current, age), (topic, cost, task));
        }
    }
}
