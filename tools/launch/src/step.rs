//! One launch, from the project's place to its report.

use crate::baseline::Baseline;
use crate::campaign::{Campaign, Programs};
use crate::cargo_fuzz::{self, Seeding};
use crate::corpus::Corpus;
use crate::folder::Folder;
use crate::model::Writer;
use crate::progress::{Ending, Recorder};
use crate::project::{Commands, Compiler, Origin, Project};
use crate::request::{Request, Selection};
use crate::sandbox::Sandbox;
use crate::selection::{Candidates, Given};
use crate::site::Site;
use crate::summary::{REPORT, Summary};
use crate::{coverage, export, fuzzing};
use anyhow::{Result, bail, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::files;
use fuzzpilot_base::secrets::Secrets;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_harvest::Tree;
use fuzzpilot_tools::build::Profile;
use fuzzpilot_tools::{Context, exec, paths, settings};
use std::path::Path;
use std::slice;
use std::time::Duration;

/// A launch of this length pauses after a third, to write harnesses for what has not been reached.
const MIN_TIME_FOR_TWO_ROUNDS: Duration = Duration::from_secs(600);

/// What can be read and checked before anything is written.
struct Checked {
    config: Config,
    environment: Environment,
    origin: Origin,
    given: Given,
    baseline: Option<Baseline>,
    writer: Option<Writer>,
    programs: Programs,
}

/// Once there are harnesses, the summary and the report are written however the launch ends.
pub fn run(request: &Request, context: &Context) -> Result<Summary> {
    let checked = check(request, context)?;
    let folder = Folder::claim(&request.output)?;
    let summary = Summary::read(&folder.root)?;
    let earlier = &summary.project;
    let tree = checked.origin.place(&folder.root);
    ensure!(
        Path::new(earlier) == tree || !Path::new(earlier).exists(),
        "{:?} holds a launch of {earlier:?}: name another folder with -o",
        request.output
    );
    let recorder = Recorder::start(&folder.root, request);
    let outcome = launch(
        request,
        checked,
        folder.clone(),
        summary,
        &recorder.watching(context),
    );
    recorder.finish(match &outcome {
        Ok(_) => Ending::Finished,
        Err(_) if context.is_cancelled() => Ending::Interrupted,
        Err(cause) => Ending::Failed(format!("{cause:#}")),
    });
    outcome
}

fn check(request: &Request, context: &Context) -> Result<Checked> {
    let (config, environment) = settings::load(request.config.as_deref(), context)?;
    let (origin, output) = (Origin::of(&request.project)?, &request.output);
    ensure!(
        !matches!(&origin, Origin::Folder(tree) if paths::is_inside(tree, output)),
        "{output:?} holds the project: name another folder with -o"
    );
    Ok(Checked {
        given: Given::read(request, &config)?,
        baseline: request
            .baseline
            .as_deref()
            .map(Baseline::read)
            .transpose()?,
        writer: Writer::new(&config, &environment)?,
        programs: Programs {
            fpctl: request.fpctl.clone(),
            library: request.library.unpack()?.canonicalize()?,
        },
        config,
        environment,
        origin,
    })
}

fn launch(
    request: &Request,
    checked: Checked,
    folder: Folder,
    mut summary: Summary,
    context: &Context,
) -> Result<Summary> {
    let Checked {
        config,
        environment,
        origin,
        given,
        baseline,
        mut writer,
        programs,
    } = checked;
    let corpus = (request.corpus.as_deref())
        .map(|it| Corpus::open(it, &folder.root))
        .transpose()?;
    let harnesses = folder.made("harnesses")?;
    // Only then is it the search that chooses what is fuzzed.
    let is_searching = request.selection != Selection::Own && given.signatures.is_empty();
    let keeper = corpus.as_ref().filter(|_| is_searching);
    if let Some(corpus) = keeper.filter(|_| summary.project.is_empty()) {
        corpus.restore_harnesses(&harnesses)?;
    }
    let mut sandbox = Sandbox::new(config.secrets(), &environment, &context.cancel);
    sandbox.allow_reading([&folder.root, &programs.fpctl, &programs.library].map(Clone::clone));
    if !request.is_trusted
        && let Err(cause) = sandbox.contain(&folder.root)
    {
        ensure!(
            matches!(origin, Origin::Folder(_)),
            "{cause}, so the repository's code would run with all your rights: mend that, or agree with --no-sandbox"
        );
        context.warn(&format!("{cause}, so the project's code runs uncontained"));
    }
    let tree = origin.tree(&folder, context)?;
    let name = tree.display().to_string();
    sandbox.allow_reading(given.places().chain([tree.clone()]));
    let site = Site {
        folder,
        tree: tree.clone(),
        sandbox,
        context: context.clone(),
        jobs: request.jobs.unwrap_or_else(exec::usable_cores),
    };
    let commands = Commands {
        fetch: request.fetch_command.clone(),
        build: (request.build_command.clone()).or(config.run.build_command.clone()),
    };
    (summary.project, summary.is_contained) = (name, site.sandbox.is_contained());
    (summary.functions, summary.failures, summary.baseline) = Default::default();
    let files = open_tree(&tree, config.secrets(), &environment, &site)?;
    if commands.build.is_none()
        && let manifests @ [_, ..] = &cargo_fuzz::manifests(&tree)[..]
    {
        summary.build_system = cargo_fuzz::BUILD_SYSTEM.into();
        let seeding = Seeding {
            given: &given,
            corpus: corpus.as_ref(),
            files: &files,
        };
        let campaigns =
            cargo_fuzz::campaigns(manifests, request, &seeding, &programs, &site, &mut summary)?;
        summary.write(&site.folder.root)?;
        let outcome = request.time.map_or(Ok(()), |time| {
            fuzzing::run(&campaigns, time, &mut summary, &site);
            context.cancel.check()?;
            corpus.map_or(Ok(()), |it| update(&it, &campaigns, &mut summary))
        });
        return conclude(outcome, baseline, summary, &site);
    }

    let project = Project::build(&tree, &commands, &site)?;
    summary.build_system = project.system.clone();
    let compiler = Compiler::new(&project, &site)?;
    let (out, redactor) = (&site.folder.root, config.secrets().redactor(&environment));
    let mut campaigns = Vec::new();
    let mut outcome = rounds(request.time, is_searching)
        .into_iter()
        .try_for_each(|time| {
            let candidates = Candidates::gather(
                request,
                &given,
                &files,
                writer.as_mut(),
                &compiler,
                &mut summary,
            )?;
            campaigns = candidates.admit(corpus.as_ref(), &compiler, &programs, &mut summary)?;
            summary.write(out)?;
            let Some(time) = time.filter(|_| !campaigns.is_empty()) else {
                return Ok(());
            };
            compiler.archive(Profile::Cmplog)?;
            fuzzing::run(&campaigns, time, &mut summary, &site);
            context.cancel.check()?;
            coverage::measure(&campaigns, candidates.reasons, &project, &mut summary, out)
        });
    if campaigns.is_empty() && outcome.is_err() {
        return outcome.map(|()| summary);
    } else if !campaigns.is_empty() {
        let corpus = corpus.as_ref().filter(|_| request.time.is_some());
        outcome = outcome
            .and_then(|()| corpus.map_or(Ok(()), |it| update(it, &campaigns, &mut summary)))
            .and_then(|()| keeper.map_or(Ok(()), |it| it.keep_harnesses(&harnesses)))
            .and_then(|()| export::write(&campaigns, &origin, &compiler, &redactor));
    }
    let summary = conclude(outcome, baseline, summary, &site)?;
    if campaigns.is_empty() {
        bail!(
            "there is no harness to fuzz, as {}",
            why_none(request, &summary)
        );
    }
    Ok(summary)
}

/// Writes the summary and the report, also of a launch that has ended early.
fn conclude(
    outcome: Result<()>,
    baseline: Option<Baseline>,
    mut summary: Summary,
    site: &Site,
) -> Result<Summary> {
    let out = &site.folder.root;
    if let Err(cause) = &outcome {
        let failure = format!("the launch ended early, so its results are incomplete: {cause:#}");
        summary.failures.push(failure);
    }
    summary.baseline = baseline.map(|it| it.compare(&summary.bugs));
    summary.write(out)?;
    files::replace(&out.join(REPORT), summary.to_markdown())?;
    outcome.map(|()| summary)
}

/// The time for fuzzing that follows each search for harnesses.
fn rounds(time: Option<Duration>, can_grow: bool) -> Vec<Option<Duration>> {
    match time {
        Some(time) if can_grow && time >= MIN_TIME_FOR_TWO_ROUNDS => {
            vec![Some(time / 3), Some(time - time / 3)]
        }
        time => vec![time],
    }
}

fn update(corpus: &Corpus, campaigns: &[Campaign], summary: &mut Summary) -> Result<()> {
    for (done, campaign) in campaigns
        .iter()
        .enumerate()
        .filter(|(_, it)| it.has_begun())
    {
        let context = &campaign.site.context;
        context.progress("minimising the corpus", done, campaigns.len());
        let bugs = summary.bugs.iter().map(|it| it.bug.input.clone());
        if let Err(cause) = corpus.update(campaign, bugs.collect()) {
            context.cancel.check()?;
            summary.failures.push(campaign.warn_of(&cause));
        }
    }
    Ok(())
}

/// The project's files that may be read, without those that hold one of the user's secrets.
fn open_tree(
    root: &Path,
    secrets: Secrets,
    environment: &Environment,
    site: &Site,
) -> Result<Tree> {
    let mut tree = Tree::open(
        root,
        slice::from_ref(&site.folder.root),
        &site.context.cancel,
    )?;
    for secret in secrets.values(environment) {
        tree.withhold(&secret);
    }
    Ok(tree)
}

fn why_none(request: &Request, summary: &Summary) -> String {
    let aim = summary
        .functions
        .first()
        .map(|it| (&it.function, it.reason.clone().unwrap_or_default()));
    let refusal = summary
        .refused
        .first()
        .map(|it| (&it.name, it.reason.clone()));
    match refusal.or(aim) {
        Some((name, reason)) => format!("for {name}, {reason}"),
        None if request.selection == Selection::Own => {
            "the project defines no LLVMFuzzerTestOneInput".into()
        }
        None => {
            "no public function takes bytes, a string or a file: name one with --function".into()
        }
    }
}
