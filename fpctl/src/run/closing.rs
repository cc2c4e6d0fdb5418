//! `--triage`: the steps between the fuzzing and the report.
//!
//! They run in a second fpctl, which has the campaign's environment less its secrets. Ours lacks
//! the config's `base_env` and a resumed campaign's variables, which the target may need.

use super::folder::Folder;
use super::limits::Ending;
use super::products;
use crate::launch::{Launch, find_program};
use crate::terminal::{self, Interrupt};
use crate::{cmin, corpus, cover, triage};
use anyhow::{Context, Result, ensure};
use fuzzpilot_base::process::Supervised;
use fuzzpilot_base::shell;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::io::{BufReader, Seek};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

/// The programs that triage runs, and their Debian packages.
const TRIAGE_TOOLS: [(&str, &str); 3] = [
    ("afl-tmin", "afl++"),
    ("llvm-symbolizer", "llvm"),
    ("gdb", "gdb"),
];
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// For an interrupted triage to save what it has finished.
const GRACE: Duration = Duration::from_secs(30);

/// A step that failed or was skipped leaves `None`.
#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub findings: Option<triage::Findings>,
    pub corpus: Option<cmin::Summary>,
    pub coverage: Option<String>,
    pub failed_steps: Vec<String>,
    pub is_interrupted: bool,
}

/// Refuses before the fuzzing what would fail after it.
pub fn check(launch: &Launch, folder: &Folder) -> Result<()> {
    let is_missing =
        |(name, _): &(&str, &str)| find_program(name.as_ref(), &launch.environment).is_none();
    let (names, packages): (Vec<&str>, Vec<&str>) =
        TRIAGE_TOOLS.into_iter().filter(is_missing).unzip();
    ensure!(
        names.is_empty(),
        "--triage needs {} on PATH: run `apt install {}`",
        names.join(" and "),
        packages.join(" ")
    );
    cmin::check_launch(launch).context("--triage could not minimise the corpus")?;
    products::check_triage_is_writable(folder)?;
    products::check_corpus_is_replaceable(folder, launch.seeds.as_deref())
}

/// The same steps as lines for a shell.
pub fn commands(folder: &Folder) -> [String; 4] {
    let out = shell::quote(&folder.0);
    let corpus = shell::quote(&folder.corpus());
    [
        format!("fpctl triage {out}"),
        format!("fpctl cmin {out} -o {corpus}"),
        format!("fpctl cover {out}"),
        format!("fpctl report {out}"),
    ]
}

/// Tells the Ctrl-C that ends the fuzzing from the signals that skip the steps.
pub struct Closing {
    is_told_to_quit: Arc<AtomicBool>,
    /// Set only by signals that come after the fuzzing's end.
    interrupt: Option<Interrupt>,
}

impl Closing {
    /// Before the fuzzing.
    pub fn prepare() -> Result<Self> {
        let is_told_to_quit = Arc::default();
        for signal in crate::terminal::ending_signals() {
            signal_hook::flag::register(signal, Arc::clone(&is_told_to_quit))?;
        }
        Ok(Self {
            is_told_to_quit,
            interrupt: None,
        })
    }

    /// As soon as the fuzzing is to end. Returns what to tell the user.
    pub fn begin(&mut self, ending: Ending) -> Option<&'static str> {
        self.interrupt = Interrupt::catch().ok();
        (ending == Ending::Interrupt && !self.is_told_to_quit.load(Relaxed))
            .then_some("going on to triage, corpus and coverage; a second Ctrl-C skips them")
    }

    pub fn perform(self, launch: &Launch, folder: &Folder) -> Results {
        let mut results = Results::default();
        if !self.must_stop() && !folder.fuzzed_instances().is_empty() {
            let performed = self.run_child(launch, folder);
            results = (results.keep("triage", performed)).unwrap_or(results);
        }
        if self.must_stop() {
            results.is_interrupted = true;
            let [triage, ..] = commands(folder);
            terminal::warn(&format!(
                "skipped what was left of --triage; `{triage}` goes on"
            ));
        }
        results
    }

    fn must_stop(&self) -> bool {
        self.is_told_to_quit.load(Relaxed) || self.interrupt.iter().any(Interrupt::has_come)
    }

    fn run_child(&self, launch: &Launch, folder: &Folder) -> Result<Results> {
        let mut reply = tempfile::tempfile()?;
        // This is still the same program if an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command
            .args(["run", "--closing-steps"])
            .arg(["--output=".as_ref(), folder.0.as_os_str()].join(OsStr::new("")))
            .env_clear()
            .envs(launch.environment.iter().filter(|(name, _)| {
                !launch
                    .config
                    .secrets()
                    .withheld(&launch.environment)
                    .contains(name)
            }))
            .stdin(Stdio::null())
            .stdout(reply.try_clone()?);
        let mut child = Supervised::spawn(&mut command).context("cannot start fpctl")?;
        while child.try_wait()?.is_none() && !self.must_stop() {
            thread::sleep(POLL_INTERVAL);
        }
        let status = child.end(GRACE)?;
        if !status.success() {
            ensure!(self.must_stop(), "it ended with {status}");
            return Ok(Results::default());
        }
        reply.rewind()?;
        Ok(serde_json::from_reader(BufReader::new(reply))?)
    }
}

impl Results {
    /// The second fpctl's work.
    pub fn of_steps(folder: &Folder) -> Result<Self> {
        let interrupt = Interrupt::catch()?;
        let mut results = Self::default();
        let triage = || triage::Request::new(folder.0.clone()).perform(&interrupt);
        results.findings = results.step("triage", &interrupt, triage);
        results.corpus = results.step("cmin", &interrupt, || minimise(folder, &interrupt));
        let cover = || cover::write_if_built(&folder.0, &interrupt);
        let page = results.step("cover", &interrupt, cover).flatten();
        results.coverage = page.map(|page| page.to_string_lossy().into_owned());
        Ok(results)
    }

    /// Notes and tells a step's failure.
    pub fn keep<T>(&mut self, step: &str, outcome: Result<T>) -> Option<T> {
        let tell = |cause: &anyhow::Error| {
            terminal::warn(&format!("{step} failed: {cause:#}"));
            self.failed_steps.push(step.into());
        };
        outcome.inspect_err(tell).ok()
    }

    fn step<T>(
        &mut self,
        name: &str,
        interrupt: &Interrupt,
        work: impl FnOnce() -> Result<T>,
    ) -> Option<T> {
        match (!interrupt.has_come()).then(work)? {
            Err(_) if interrupt.has_come() => None,
            outcome => self.keep(name, outcome),
        }
    }
}

fn minimise(folder: &Folder, interrupt: &Interrupt) -> Result<cmin::Summary> {
    let target = cmin::Target::of(&folder.0, &[], None)?;
    let files = corpus::files(&folder.0)?;
    let (draft, summary) = cmin::minimise(files, &target, &folder.corpus(), interrupt)?;
    products::replace_corpus(folder, draft).map(|()| summary)
}
