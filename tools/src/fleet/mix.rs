//! The instances of a campaign, varied as AFL++'s `fuzzing_in_depth.md` advises.
//!
//! Left out: MOpt, which AFL++ refuses beside a mutator, and `-P` and `-a`, which 4.04c lacks.

use crate::engines::afl::{Instance, Role};
use fuzzpilot_campaign::afl::command::Flag;
use fuzzpilot_campaign::engine::Engine;
use std::path::Path;
use std::time::Duration;

const SCHEDULES: [&str; 7] = ["explore", "fast", "coe", "lin", "quad", "exploit", "rare"];
/// AFL++'s own interval is this or longer, so short campaigns would share no finds.
const MAX_SYNC_MINUTES: u64 = 20;

/// What decides the names, roles and flags of a campaign's instances.
pub struct Mix<'a> {
    pub count: usize,
    /// They take the instances in turn. AFL++ is first if it is among them.
    pub engines: &'a [Engine],
    pub output: &'a Path,
    /// The instances that have run in `output` before.
    pub earlier: &'a [String],
    pub library: &'a Path,
    pub has_cmplog: bool,
    pub time: Option<Duration>,
}

impl Mix<'_> {
    pub fn instances(&self) -> Vec<Instance> {
        let kinds = self.engines.len();
        let further = (1..self.count).map(|at| match self.engines[at % kinds] {
            Engine::Afl => self.secondary(at / kinds),
            engine => Instance {
                name: format!("{engine}-{}", (at - 1) / kinds + 1),
                role: Role::Secondary,
                ..Instance::alone(self.output)
            },
        });
        let mut instances: Vec<Instance> = [self.first()].into_iter().chain(further).collect();
        for (instance, &engine) in instances.iter_mut().zip(self.engines.iter().cycle()) {
            instance.engine = engine;
            instance.library = Some(self.library.to_owned());
            instance.is_resumed = self.earlier.contains(&instance.name);
            if self.count > 1 {
                instance.variables.push(("AFL_IMPORT_FIRST", "1".into()));
                instance.variables.extend(self.sync_interval());
            }
        }
        instances
    }

    /// It keeps its name, and so its queue, when a campaign resumes with another `-j`.
    fn first(&self) -> Instance {
        let is_alone = self.count == 1;
        let [usual, other] = match is_alone {
            true => ["default", "main"],
            false => ["main", "default"],
        };
        let has_run = |name: &&str| self.earlier.iter().any(|old| old == name);
        let name = [usual, other].into_iter().find(has_run).unwrap_or(usual);
        Instance {
            name: name.into(),
            role: match name {
                "default" if is_alone => Role::Alone,
                _ => Role::Main,
            },
            // It leaves cmplog to the secondaries of its engine, if there are any.
            has_cmplog: self.count <= self.engines.len(),
            ..Instance::alone(self.output)
        }
    }

    fn secondary(&self, number: usize) -> Instance {
        let mut instance = Instance {
            name: format!("secondary-{number}"),
            role: Role::Secondary,
            has_cmplog: number <= 2,
            flags: vec![Flag::new(b'p', SCHEDULES[(number - 1) % SCHEDULES.len()])],
            ..Instance::alone(self.output)
        };
        if number == 1 && self.has_cmplog {
            instance.flags.push(Flag::new(b'l', "2AT"));
        }
        if number % 10 == 6 {
            instance.flags.push(Flag::switch(b'Z'));
        }
        // The main instance does not trim, so the first secondary does.
        if matches!(number % 5, 0 | 2 | 3) {
            instance.variables.push(("AFL_DISABLE_TRIM", "1".into()));
        }
        instance
    }

    /// Has the instances share their finds about ten times in a short campaign.
    fn sync_interval(&self) -> Option<(&'static str, String)> {
        // Other engines find other things than AFL++, so their finds are worth fetching soon.
        let minutes = match self.engines.len() {
            1 => self.time?.as_secs() / 60 / 10,
            _ => 1,
        };
        (minutes < MAX_SYNC_MINUTES).then(|| ("AFL_SYNC_TIME", minutes.max(1).to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn mix(count: usize, earlier: &[String]) -> Vec<Instance> {
        let (output, library) = (Path::new("out"), Path::new("lib.so"));
        Mix {
            count,
            engines: &[Engine::Afl],
            output,
            earlier,
            library,
            has_cmplog: true,
            time: None,
        }
        .instances()
    }

    #[test]
    fn every_size_has_one_main_instance_and_some_cmplog() {
        for count in 2..=128 {
            let instances = mix(count, &[]);
            let names: BTreeSet<&str> = instances.iter().map(|one| &*one.name).collect();
            let number = |test: fn(&&Instance) -> bool| instances.iter().filter(test).count();
            assert_eq!(names.len(), count);
            assert_eq!(number(|one| one.role == Role::Main), 1);
            assert_eq!(number(|one| one.has_cmplog), (count - 1).min(2));
            assert_eq!(number(|one| one.flags.contains(&Flag::new(b'l', "2AT"))), 1);
        }
    }

    #[test]
    fn the_shares_are_those_of_the_manual() {
        let secondaries = &mix(101, &[])[1..];
        let flags = secondaries.iter().flat_map(|one| &one.flags);
        assert_eq!(flags.filter(|flag| flag.letter == b'Z').count(), 10);
        let variables = secondaries.iter().flat_map(|one| &one.variables);
        assert_eq!(
            variables
                .filter(|(name, _)| *name == "AFL_DISABLE_TRIM")
                .count(),
            60
        );
    }

    #[test]
    fn the_first_instance_survives_a_change_of_size() {
        for (count, name) in [(3, "default"), (1, "main")] {
            let first = &mix(count, &[name.into()])[0];
            assert_eq!(
                (&*first.name, first.role, first.is_resumed),
                (name, Role::Main, true)
            );
        }
    }
}
