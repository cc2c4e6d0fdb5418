//! Runs each crash of a traced program on the untouched one, and sets aside those that are none.

use crate::Context;
use crate::engines::afl::{FuzzJob, Instance};
use crate::exec::{self, Ending, Limits, Runner};
use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::files;
use fuzzpilot_base::text::counted;
use fuzzpilot_campaign::afl::faults;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::target::Target;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

/// A crash may depend on where memory happens to lie, which differs from run to run.
const TRIES: usize = 10;
/// afl-fuzz saw the crash within this time or its `-t`, and the untouched program is faster. Each
/// input that hangs there costs the whole limit, so triage's longer one would delay the run's end.
const MIN_TIME_LIMIT: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(1);
/// After an interruption, the last crashes get this long.
const GRACE: Duration = Duration::from_secs(5);

/// Confirms the crashes while `fuzz` runs, and the last ones after it.
pub fn confirm_beside<T>(
    job: &FuzzJob,
    instances: &[Instance],
    context: &Context,
    fuzz: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if !job.is_binary_only() {
        return fuzz();
    }
    let traced = instances.iter().filter(|one| one.engine == Engine::Afl);
    let mut confirmer = Confirmer {
        target: exec::standalone(job.target())?,
        instances: traced.map(Instance::folder).collect(),
        context: job.context(context),
        seen: HashSet::new(),
        set_aside: Vec::new(),
    };
    let ended = context.cancel.child();
    let (outcome, checked) = thread::scope(|scope| {
        let checker = scope.spawn(|| {
            // With `-f`, the target reads a file that is afl-fuzz's until the end.
            while confirmer.target.input_file.is_none() && ended.sleep(INTERVAL).is_ok() {
                confirmer.check_new(INTERVAL, &ended)?;
            }
            Ok(())
        });
        let outcome = fuzz();
        ended.cancel();
        (outcome, checker.join().expect("the check does not panic"))
    });
    let outcome = outcome?;
    let last_chance = match context.is_cancelled() {
        true => Cancel::default().within(GRACE),
        false => context.cancel.clone(),
    };
    if let Err(cause) = checked.and_then(|()| confirmer.check_new(Duration::ZERO, &last_chance)) {
        context.warn(&format!(
            "some crashes are not confirmed, which triage will do: {cause:#}"
        ));
    }
    if let Some(first) = confirmer.set_aside.first() {
        let count = counted(confirmer.set_aside.len() as u64, "crash", "crashes");
        context.warn(&format!(
            "{count} did not happen again in the untouched program; such inputs are kept in {:?}",
            first.with_file_name("")
        ));
    }
    Ok(outcome)
}

struct Confirmer {
    target: Target,
    instances: Vec<PathBuf>,
    context: Context,
    seen: HashSet<PathBuf>,
    set_aside: Vec<PathBuf>,
}

impl Confirmer {
    /// A file younger than `age` may still be being written.
    fn check_new(&mut self, age: Duration, cancel: &Cancel) -> Result<()> {
        let mut runner = None;
        let limits = Limits {
            time: MIN_TIME_LIMIT.max(self.target.timeout.unwrap_or_default()),
            ..Limits::of(&self.target)
        };
        for instance in self.instances.clone() {
            let is_whole = |file: &PathBuf| {
                let modified = file.metadata().and_then(|status| status.modified());
                modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age)
            };
            let folders = [
                instance.join("crashes"),
                faults::own_folder(&instance, "crashes"),
            ];
            // The second folder also has what only a sanitizer's build shows.
            let own = usize::from(self.target.sanitizers.is_empty());
            let files = folders[..=own]
                .iter()
                .flat_map(|it| inputs::readable(it, Kind::Saved));
            for file in Vec::from_iter(files.filter(|it| !self.seen.contains(it)).filter(is_whole))
            {
                let runner = match &mut runner {
                    Some(runner) => runner,
                    none => none.insert(Runner::new(&self.target, limits, &self.context)?),
                };
                // A restart of afl-fuzz moves the files to a dated folder.
                let Ok(input) = fs::read(&file) else { continue };
                let is_harmless = always_passes(runner, &input, cancel)?;
                if cancel.is_cancelled() {
                    return Ok(());
                } else if is_harmless {
                    self.set_aside.push(set_aside(&instance, &file, &input)?);
                }
                self.seen.insert(file);
            }
        }
        Ok(())
    }
}

fn always_passes(runner: &mut Runner, input: &[u8], cancel: &Cancel) -> Result<bool> {
    for _ in 0..TRIES {
        match runner.run(input, false, cancel)? {
            Ending::Exited(code) if !runner.target.is_crash_code(code) && runner.log.is_empty() => {
            }
            _ => return Ok(false),
        }
    }
    Ok(true)
}

fn set_aside(instance: &Path, file: &Path, input: &[u8]) -> Result<PathBuf> {
    let folder = faults::unconfirmed_folder(instance);
    // After a resume, AFL++ may give another input the same name.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let start: String = name.chars().take(200).collect();
    let place = folder.join(format!("{start},{:08x}", crc32fast::hash(input)));
    let moved = fs::create_dir_all(&folder).and_then(|()| files::replace(&place, input));
    (moved.and_then(|()| fs::remove_file(file)))
        .with_context(|| format!("cannot move {file:?}"))?;
    Ok(place)
}
