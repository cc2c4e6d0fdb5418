//! What a resume takes from the instances' own records, beyond the options in `run.json`.

use super::folder::Folder;
use super::saved::Saved;
use crate::Context;
use crate::engines::afl::{FuzzJob, TargetOptions};
use fuzzpilot_base::environment::{remove_prefixed, variable};
use fuzzpilot_base::secrets::{REDACTED, Secrets};
use fuzzpilot_campaign::afl::setup::{self, Setup};
use fuzzpilot_campaign::target::Target;
use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::PathBuf;

/// Prefixes of variables that belong to one start of afl-fuzz, or to one of several instances.
const PASSING_VARIABLES: [&str; 8] = [
    "AFL_AUTORESUME",
    "AFL_BENCH_",
    "AFL_CUSTOM_INFO_",
    "AFL_EXIT_",
    "AFL_NO_AFFINITY",
    "AFL_TMPDIR",
    "AFL_TRY_AFFINITY",
    "FUZZPILOT_CONFIG",
];

/// How the instances that have fuzzed were last started, the latest first.
pub struct Inheritance(Vec<(PathBuf, Setup)>);

impl Inheritance {
    pub fn read(campaign: &Folder, fuzzed: &[String]) -> Self {
        let mut folders: Vec<PathBuf> = fuzzed.iter().map(|name| campaign.0.join(name)).collect();
        folders.sort_by_cached_key(|folder| {
            let file = folder.join(setup::FILE_NAME).metadata();
            Reverse(file.and_then(|file| file.modified()).ok())
        });
        let with_setup = |folder: PathBuf| Setup::read(&folder).ok().map(|setup| (folder, setup));
        Self(folders.into_iter().filter_map(with_setup).collect())
    }

    /// Stands in for `run.json` where afl-fuzz was started by hand.
    pub fn options(&self, context: &Context) -> Saved {
        let Some((_, setup)) = self.0.first() else {
            return Saved::default();
        };
        let mut variables = setup.variables.clone();
        // AFL++'s own file may have only the first of several mutators.
        let recorded = setup.recorded_variables.clone().into_iter();
        variables.extend(recorded.filter(|(_, value)| !value.to_string_lossy().contains(REDACTED)));
        remove_prefixed(&mut variables, &PASSING_VARIABLES);
        variables.retain(|name, _| !context.environment.contains_key(name));
        let mut saved = Saved {
            working_folder: setup.working_folder.clone(),
            target: TargetOptions {
                config: setup.config_file.clone(),
                ..TargetOptions::default()
            },
            ..Saved::default()
        };
        saved.remember_variables(Secrets::default().shareable(&variables));
        saved
    }

    /// Gives the job the campaign's libraries, sanitizer options and other variables.
    pub fn apply(&self, job: &mut FuzzJob) {
        let target =
            |(folder, _): &(PathBuf, Setup)| Target::of_instance(folder, &job.environment).ok();
        if let Some(mut target) = self.0.iter().find_map(target) {
            // These come from today's config and options.
            target.variables.clear();
            // What the user gives now comes first, so that a resume can move to a new library.
            target.follows_campaign = false;
            // A value that has been joined to the campaign's once must not lengthen it each time.
            let mut given = job.environment.clone();
            for (name, kept) in &target.inherited {
                let is_joined = |own: &String| match name.ends_with("SAN_OPTIONS") {
                    true => kept.ends_with(&format!(":{own}")),
                    false => name == "LD_LIBRARY_PATH" && kept.starts_with(&format!("{own}:")),
                };
                if variable(&given, name).as_ref().is_some_and(is_joined) {
                    given.remove(OsStr::new(name));
                }
            }
            let mut combined = target.environment(&given);
            combined.retain(|name, _| {
                name.to_str()
                    .is_some_and(|name| target.inherited.contains_key(name))
            });
            job.environment.extend(combined);
        }
    }
}
