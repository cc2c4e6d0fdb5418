//! The instances of a campaign, varied as AFL++'s `fuzzing_in_depth.md` advises.
//!
//! Left out: MOpt, which AFL++ refuses beside a mutator, and `-P` and `-a`, which 4.04c lacks.

use crate::engines::afl::{Instance, Role};
use fuzzpilot_campaign::afl::command::Flag;
use std::path::Path;
use std::time::Duration;

const SCHEDULES: [&str; 7] = ["explore", "fast", "coe", "lin", "quad", "exploit", "rare"];
/// AFL++'s own interval is this or longer, so short campaigns would share no finds.
const MAX_SYNC_MINUTES: u64 = 20;

pub struct Mix<'a> {
    pub count: usize,
    pub output: &'a Path,
    /// The instances that have run in `output` before.
    pub earlier: &'a [String],
    pub library: &'a Path,
    pub has_cmplog: bool,
    pub time: Option<Duration>,
}

impl Mix<'_> {
    pub fn instances(&self) -> Vec<Instance> {
        let secondaries = (1..self.count).map(|number| self.secondary(number));
        let mut instances: Vec<Instance> = [self.first()].into_iter().chain(secondaries).collect();
        for instance in &mut instances {
            instance.library = Some(self.library.to_owned());
            instance.is_resumed = self.earlier.contains(&instance.name);
            if self.count > 1 {
                instance.variables.push(("AFL_IMPORT_FIRST", "1".into()));
                let minutes = self.sync_minutes().map(|minutes| minutes.to_string());
                instance
                    .variables
                    .extend(minutes.map(|minutes| ("AFL_SYNC_TIME", minutes)));
            }
        }
        instances
    }

    /// It keeps its name, and so its queue, when a campaign resumes with another `-j`.
    fn first(&self) -> Instance {
        let is_alone = self.count == 1;
        let names = if is_alone {
            ["default", "main"]
        } else {
            ["main", "default"]
        };
        let earlier = names
            .into_iter()
            .find(|name| self.earlier.iter().any(|old| old == name));
        let name = earlier.unwrap_or(names[0]);
        Instance {
            name: name.into(),
            role: if is_alone && name == "default" {
                Role::Alone
            } else {
                Role::Main
            },
            has_cmplog: is_alone,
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

    fn sync_minutes(&self) -> Option<u64> {
        let tenth = self.time?.as_secs() / 60 / 10;
        (tenth < MAX_SYNC_MINUTES).then_some(tenth.max(1))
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
