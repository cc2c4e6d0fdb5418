//! Gathers the harnesses that a launch is asked for, and lets through those that are fit to fuzz.

use crate::api::Api;
use crate::authoring::Authoring;
use crate::campaign::{Build, Campaign, Programs};
use crate::corpus::Corpus;
use crate::harness::judge::Verdict;
use crate::harness::{Harness, own, samples};
use crate::model::Writer;
use crate::names;
use crate::project::{self, Compiler, Headers};
use crate::request::{Request, Selection};
use crate::summary::{HarnessSummary, Refusal, Summary, Unreached};
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_campaign::config::Config;
use fuzzpilot_harvest::Tree;
use fuzzpilot_tools::build::Profile;
use std::path::PathBuf;

/// The search tries so many of the user's seeds.
const MAX_POOLED_SEEDS: usize = 100;

/// The user's files for a launch, with canonical paths, and the functions that were asked for.
pub struct Given {
    pub harnesses: Vec<PathBuf>,
    pub seeds: Vec<PathBuf>,
    pub signatures: Vec<String>,
}

impl Given {
    /// Checks the user's files before anything is built.
    pub fn read(request: &Request, config: &Config) -> Result<Self> {
        let canonical = |path: &PathBuf| {
            path.canonicalize()
                .with_context(|| format!("cannot read {path:?}"))
        };
        for file in &request.harnesses {
            ensure!(
                names::is_source(file),
                "the harness {file:?} must be a file that ends in .c, .cc or .cpp"
            );
        }
        let seeds = request.seeds.iter().chain(&config.run.input_dir);
        Ok(Self {
            harnesses: request
                .harnesses
                .iter()
                .map(canonical)
                .collect::<Result<_>>()?,
            seeds: seeds.map(canonical).collect::<Result<_>>()?,
            signatures: request.signatures()?,
        })
    }

    /// What the sandbox must be able to read for these.
    pub fn places(&self) -> impl Iterator<Item = PathBuf> {
        let beside = |file: &PathBuf| [file.with_file_name(""), file.clone()];
        self.harnesses
            .iter()
            .flat_map(beside)
            .chain(self.seeds.clone())
    }
}

/// The harnesses of one launch, before they are judged.
#[derive(Default)]
pub struct Candidates {
    harnesses: Vec<Harness>,
    pool: Vec<Vec<u8>>,
    /// Each public function, with why it may never run.
    pub reasons: Vec<Unreached>,
}

impl Candidates {
    pub fn gather(
        request: &Request,
        given: &Given,
        tree: &Tree,
        writer: Option<&mut Writer>,
        compiler: &Compiler,
        summary: &mut Summary,
    ) -> Result<Self> {
        let (project, site) = (compiler.project, compiler.site);
        let files = given
            .seeds
            .iter()
            .map(|corpus| own::seed_files(corpus, site));
        let seeds = own::contents(files.collect::<Result<Vec<_>>>()?.concat());
        let mut pool = samples::pool(tree);
        pool.extend(samples::spread(seeds.clone(), MAX_POOLED_SEEDS));
        let mut sources = Vec::from_iter(given.harnesses.iter().map(|it| project.copy_of(it)));
        summary.refused.clear();
        if request.selection != Selection::Generated && given.signatures.is_empty() {
            sources.extend(project.sources_with(project::is_harness));
            let properties = project.sources_with(|code| code.contains("\nFUZZ_TEST"));
            summary
                .refused
                .extend(properties.iter().map(|file| Refusal {
                    name: file.file_name().unwrap_or_default().display().to_string(),
                    source: project.original(file).display().to_string(),
                    reason: "FuzzTest's properties are not supported".into(),
                }));
        }
        sources.sort();
        sources.dedup();
        compiler.archive(Profile::Asan)?;
        let mut found = Self::default();
        let headers = Headers::find(compiler);
        if !sources.is_empty() {
            let flags = headers
                .as_ref()
                .map_or(project.caller_flags(), |it| it.unit.flags.clone());
            found.harnesses = own::gather(&sources, &flags, compiler)?;
        }
        if request.selection != Selection::Own {
            let generated = headers
                .and_then(|it| Api::read(it, compiler, tree))
                .and_then(|api| {
                    let authoring = Authoring {
                        api: &api,
                        compiler,
                        pool: &pool,
                        writer,
                        search_time: request.search_time,
                    };
                    found.add_generated(authoring, &given.signatures, summary)
                });
            site.context.cancel.check()?;
            match generated {
                Err(cause) if !found.harnesses.is_empty() => {
                    summary.failures.push(format!("{cause:#}"))
                }
                outcome => outcome?,
            }
        }
        for harness in &found.harnesses {
            harness.add_seeds(seeds.iter().cloned(), site)?;
        }
        Ok(Self { pool, ..found })
    }

    fn add_generated(
        &mut self,
        mut authoring: Authoring,
        signatures: &[String],
        summary: &mut Summary,
    ) -> Result<()> {
        if !signatures.is_empty() {
            summary.functions = authoring.aim(signatures)?;
        } else if authoring.saved()?.is_empty() {
            summary.functions = authoring.cover(&self.harnesses)?;
        } else {
            summary
                .functions
                .extend(authoring.extend(&summary.unreached)?);
        }
        let is_aimed_at = |it: &Harness| {
            summary
                .functions
                .iter()
                .any(|aim| aim.harness.as_ref() == Some(&it.name))
        };
        let mut saved = authoring.saved()?;
        saved.retain(|it| signatures.is_empty() || is_aimed_at(it));
        // One that the project has taken over is now its own.
        saved.retain(|it| self.harnesses.iter().all(|own| own.name != it.name));
        self.harnesses.extend(saved);
        self.reasons = authoring.reasons();
        Ok(())
    }

    /// The campaigns of the harnesses that pass. `summary` gets them in the same order.
    pub fn admit<'a>(
        &self,
        corpus: Option<&Corpus>,
        compiler: &'a Compiler<'a>,
        programs: &'a Programs,
        summary: &mut Summary,
    ) -> Result<Vec<Campaign<'a>>> {
        let context = &compiler.site.context;
        let earlier = summary.take_harnesses();
        let mut campaigns = Vec::new();
        for (done, harness) in self.harnesses.iter().enumerate() {
            context.progress("judging harnesses", done, self.harnesses.len());
            let (name, source) = (
                harness.name.clone(),
                compiler.project.original(&harness.unit.source),
            );
            let source = source.display().to_string();
            let judged = harness
                .program(Profile::Asan, compiler)
                .and_then(|_| Verdict::of(harness, &self.pool, compiler));
            context.cancel.check()?;
            let verdict = match judged.map(|verdict| (verdict.refusal(), verdict)) {
                Ok((None, verdict)) => verdict,
                refused => {
                    let reason = refused.map_or_else(
                        |cause| format!("{cause:#}"),
                        |it| it.0.unwrap_or_default().into(),
                    );
                    // A change that breaks a harness must not let a gate pass for lack of its bugs.
                    let was_fuzzed = earlier.iter().any(|it| it.name == name && it.seconds > 0.0);
                    if was_fuzzed || corpus.is_some_and(|it| it.has(harness)) {
                        summary
                            .failures
                            .push(format!("{name} was fuzzed before, but now {reason}"));
                    }
                    summary.refused.push(Refusal {
                        name,
                        source,
                        reason,
                    });
                    continue;
                }
            };
            corpus
                .map(|it| it.seed(harness, compiler.site))
                .transpose()?;
            let campaign = Campaign::new(
                harness.clone(),
                Build::Compiled(compiler),
                compiler.site,
                programs,
            )?;
            summary.harnesses.push(HarnessSummary {
                flaws: verdict.flaws().into_iter().map(String::from).collect(),
                ..HarnessSummary::of(&campaign, source, verdict, &earlier)
            });
            campaigns.push(campaign);
        }
        summary.set_aside(earlier);
        Ok(campaigns)
    }
}
