//! One instance of an engine other than AFL++, which `fpctl run` starts in place of afl-fuzz.
//!
//! It takes afl-fuzz's command line, and leaves the folder that afl-fuzz would have left. So
//! whatever supervises, resumes or reads a campaign treats all engines alike. The learning runs in
//! this process, where no crash of the target can end it and the target cannot see the model's key.

mod black_box;
mod engine_process;
mod folder;
mod honggfuzz;
mod libfuzzer;
mod siblings;
mod statistics;
mod work_folder;

use crate::engines::afl::Seeds;
use crate::{Context, Event, Fuzzing};
use anyhow::{Context as _, Result, bail};
use folder::InstanceFolder;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::target::Target;
use fuzzpilot_controller::campaign::{Campaign, INSTANCE_VARIABLE};
use fuzzpilot_controller::session::Session;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::rng::Rng;
use siblings::Siblings;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};

/// After this long a run is a hang, unless `-t` says otherwise. It is afl-fuzz's limit too.
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(1);
/// Without `-t`, a short limit is this many times the slowest seed's time, and at least the time below.
const SLOW_FACTOR: u32 = 5;
const MIN_TIME_LIMIT: Duration = Duration::from_millis(100);

/// What the engines of one run work with.
struct Run {
    campaign: Campaign,
    folder: InstanceFolder,
    siblings: Siblings,
    rng: Rng,
    /// afl-fuzz's `-G`.
    max_len: Option<usize>,
    /// `-V`, which counts from [`Self::begin`].
    duration: Option<Duration>,
    has_begun: bool,
    context: Context,
}

/// Fuzzes until it is cancelled or `-V` has passed. `argv` is `fpctl instance ENGINE` and the rest.
///
/// Unlike other steps, this one is the whole work of its process: the learning prints its notices.
pub fn run(argv: &[OsString], context: &Context) -> Result<()> {
    let command = AflCommand::parse(argv);
    let output = command.values(b'o').last().context("-o is missing")?;
    let name = command.value(b'M').or(command.value(b'S'));
    let path = Path::new(output).join(name.unwrap_or("default"));
    let seeds = match command.values(b'i').last().context("-i is missing")? {
        folder if folder == "-" => None,
        folder => Some(Seeds::list(folder.as_ref()).files),
    };
    let mut environment = context.environment.clone();
    let mut folder = InstanceFolder::open(&path, argv, &environment)?;
    environment.insert(INSTANCE_VARIABLE.into(), path.clone().into());
    let campaign = Campaign::discover(environment, argv.to_vec(), None).context("-o is missing")?;
    folder.take_in(seeds.as_deref())?;
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let mut run = Run {
        campaign,
        folder,
        siblings: Siblings::of(&path),
        rng: Rng::new(number(&command, b's')?.unwrap_or(now)),
        max_len: number(&command, b'G')?.map(|bytes: usize| bytes.clamp(1, MAX_INPUT)),
        duration: number(&command, b'V')?.map(Duration::from_secs),
        has_begun: false,
        context: context.clone(),
    };
    let outcome = match command.engine {
        Engine::Afl => bail!("afl-fuzz needs no stand-in: start it with `fpctl run`"),
        Engine::LibFuzzer => libfuzzer::fuzz(&mut run),
        Engine::Honggfuzz => run.observed(honggfuzz::fuzz),
        Engine::Zzuf | Engine::Radamsa => run.observed(black_box::fuzz),
    };
    // Whatever failed as the instance was being stopped, the stop is the cause.
    outcome.or_else(|cause| run.is_over().then_some(()).ok_or(cause))?;
    run.folder.close()
}

fn number<T: FromStr>(command: &AflCommand, letter: u8) -> Result<Option<T>> {
    let parse = |text: &str| {
        let letter = char::from(letter);
        (text.parse().ok()).with_context(|| format!("-{letter} takes a number, not {text:?}"))
    };
    command.value(letter).map(parse).transpose()
}

impl Run {
    fn target(&self) -> &Target {
        &self.campaign.target
    }

    /// For the engine and the target.
    fn environment(&self) -> Environment {
        self.target().environment(&self.context.environment)
    }

    fn time_limit(&self) -> Duration {
        self.target().timeout.unwrap_or(DEFAULT_TIME_LIMIT)
    }

    /// For mutants whose hanging would tell nothing new, so that they don't take all of the time.
    fn short_time_limit(&self, slowest_seed: Duration) -> Duration {
        let guess = (slowest_seed * SLOW_FACTOR).clamp(MIN_TIME_LIMIT, DEFAULT_TIME_LIMIT);
        self.target().timeout.unwrap_or(guess)
    }

    fn cancel(&self) -> &Cancel {
        &self.context.cancel
    }

    fn is_over(&self) -> bool {
        self.context.is_cancelled()
    }

    /// Tells that the seeds have run, the first time that it is called.
    fn begin(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            return Ok(());
        }
        self.folder.statistics.start()?;
        if let Some(duration) = self.duration {
            self.context.cancel = self.context.cancel.within(duration);
        }
        (self.context.listener)(Event::Fuzzing(Fuzzing {
            folder: &self.folder.path,
            elapsed: Duration::ZERO,
            time_limit: self.duration,
            fuzzing: 1,
            instances: 1,
        }));
        Ok(())
    }

    /// Runs an engine in which our stage has no part. FuzzPilot then only keeps its record, from
    /// the moment that the engine calls the function that it is given.
    fn observed(&mut self, fuzz: impl FnOnce(&mut Self, Begin) -> Result<()>) -> Result<()> {
        let mut session = Session::new(0, Some(self.campaign.only_observed()));
        let outcome = fuzz(self, &mut |run| {
            if !run.has_begun {
                run.begin()?;
                session.queue_get(&PathBuf::new(), &[]);
            }
            Ok(())
        });
        self.end(session, outcome)
    }

    /// The record takes its last figures from the statistics.
    fn end(&mut self, session: Session, outcome: Result<()>) -> Result<()> {
        let written = self.folder.statistics.stop();
        match outcome.is_ok() || self.is_over() {
            true => session.finish(),
            false => session.fail(),
        }
        outcome.and(written)
    }
}

/// An engine calls this once it is past the seeds.
type Begin<'a> = &'a mut dyn FnMut(&mut Run) -> Result<()>;
