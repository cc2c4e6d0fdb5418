//! The steps between the fuzzing and the report: triage, a minimised corpus and source coverage.

use crate::engines::afl::{FuzzJob, find_tool};
use crate::fleet::{Folder, products};
use crate::{Context, corpus, cover, triage};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::process::find_program;
use fuzzpilot_base::shell;
use fuzzpilot_campaign::blockers;
use std::path::Path;

/// The programs that triage runs, and their Debian packages.
const TRIAGE_TOOLS: [(&str, &str); 3] = [
    ("afl-tmin", "afl++"),
    ("llvm-symbolizer", "llvm"),
    ("gdb", "gdb"),
];

/// What the steps of `--triage` gave. A step that failed or was skipped leaves `None`.
#[derive(Default)]
pub struct Results {
    pub findings: Option<triage::Findings>,
    pub corpus: Option<corpus::Summary>,
    /// The path of its page.
    pub coverage: Option<String>,
    pub failed_steps: Vec<&'static str>,
}

/// Refuses before the fuzzing what would fail after it.
pub fn check(job: &FuzzJob, folder: &Folder) -> Result<()> {
    let is_missing = |(name, _): &(&str, &str)| find_program(name, &job.environment).is_none();
    let (names, packages): (Vec<&str>, Vec<&str>) =
        TRIAGE_TOOLS.into_iter().filter(is_missing).unzip();
    ensure!(
        names.is_empty(),
        "--triage needs {} on PATH: run `apt install {}`",
        names.join(" and "),
        packages.join(" ")
    );
    find_tool("afl-cmin", &job.afl.program, &job.environment)
        .and_then(|_| corpus::check_target(&job.target()))
        .context("--triage could not minimise the corpus")?;
    products::check_triage_is_writable(folder)?;
    products::check_corpus_is_replaceable(folder, job.seeds.as_deref())
}

/// The same steps as lines for a shell.
pub fn commands(folder: &Folder) -> [String; 4] {
    let out = shell::quote(&folder.0);
    let corpus = shell::quote(folder.corpus());
    [
        format!("fpctl triage {out}"),
        format!("fpctl cmin {out} -o {corpus}"),
        format!("fpctl cover {out}"),
        format!("fpctl report {out}"),
    ]
}

/// Minimises a campaign's queues into its folder `corpus`, which it replaces.
pub fn minimise(campaign: &Path, context: &Context) -> Result<corpus::Summary> {
    let folder = Folder(campaign.to_owned());
    let request = corpus::Request {
        folder: folder.0.clone(),
        output: folder.corpus(),
        ..Default::default()
    };
    let (draft, summary) = corpus::minimise(&request, context)?;
    products::replace_corpus(&folder, draft).map(|()| summary)
}

impl Results {
    /// A step that fails does not stop the others.
    pub(super) fn gather(folder: &Folder, context: &Context) -> Self {
        let mut results = Self::default();
        results.findings = results.step("triage", context, || {
            triage::run(&triage::Request::of(&folder.0), context)
        });
        results.corpus = results.step("cmin", context, || minimise(&folder.0, context));
        let request = cover::Request {
            folder: folder.0.clone(),
            ..Default::default()
        };
        let advice = results.step("cover", context, || cover::run(&request, context));
        let page = folder.0.join(blockers::FOLDER_NAME).join(cover::PAGE);
        results.coverage = advice.flatten().map(|_| page.display().to_string());
        if context.is_cancelled() {
            let [triage, ..] = commands(folder);
            let notice = format!("skipped what was left of --triage; `{triage}` goes on");
            context.warn(&notice);
        }
        results
    }

    /// Notes and tells a step's failure.
    pub(super) fn keep<T>(
        &mut self,
        step: &'static str,
        outcome: Result<T>,
        context: &Context,
    ) -> Option<T> {
        let tell = |cause: &anyhow::Error| {
            context.warn(&format!("{step} failed: {cause:#}"));
            self.failed_steps.push(step);
        };
        outcome.inspect_err(tell).ok()
    }

    fn step<T>(
        &mut self,
        name: &'static str,
        context: &Context,
        work: impl FnOnce() -> Result<T>,
    ) -> Option<T> {
        match (!context.is_cancelled()).then(work)? {
            Err(_) if context.is_cancelled() => None,
            outcome => self.keep(name, outcome, context),
        }
    }
}
