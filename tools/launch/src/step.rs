//! One launch, from the project's place to its report.

use crate::campaign::Programs;
use crate::folder::Folder;
use crate::model::Writer;
use crate::project::{Commands, Compiler, Origin, Project};
use crate::request::{Request, Selection};
use crate::sandbox::Sandbox;
use crate::selection::{Candidates, Given};
use crate::site::Site;
use crate::summary::Summary;
use crate::{coverage, fuzzing, names};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::files;
use fuzzpilot_base::secrets::Secrets;
use fuzzpilot_harvest::Tree;
use fuzzpilot_tools::build::Profile;
use fuzzpilot_tools::{Context, exec, paths, settings};
use std::path::{Path, PathBuf};
use std::slice;

pub const REPORT: &str = "report.md";

/// Once there are harnesses, the summary and the report are written however the launch ends.
pub fn run(request: &Request, context: &Context) -> Result<Summary> {
    let (config, environment) = settings::load(request.config.as_deref(), context)?;
    let (origin, given) = (Origin::of(&request.project)?, read_given(request)?);
    if let Origin::Folder(tree) = &origin {
        let output = &request.output;
        ensure!(
            !paths::is_inside(tree, output),
            "{output:?} holds the project: name another folder with -o"
        );
    }
    let writer = Writer::new(&config, &environment)?;
    let programs = Programs {
        fpctl: request.fpctl.clone(),
        library: request.library.unpack()?.canonicalize()?,
    };
    let folder = Folder::claim(&request.output)?;
    let mut summary = Summary::read(&folder.root)?;
    let mut sandbox = Sandbox::new(config.secrets(), &environment, &context.cancel);
    sandbox.allow_reading([
        folder.root.clone(),
        programs.fpctl.clone(),
        programs.library.clone(),
    ]);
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
    ensure!(
        summary.project.is_empty()
            || summary.project == name
            || !Path::new(&summary.project).exists(),
        "{:?} holds a launch of {:?}: name another folder with -o",
        request.output,
        summary.project
    );
    let beside_harnesses = given
        .harnesses
        .iter()
        .flat_map(|file| [file.with_file_name(""), file.clone()]);
    sandbox.allow_reading(
        beside_harnesses
            .chain(given.seeds.clone())
            .chain([tree.clone()]),
    );
    let site = Site {
        folder,
        sandbox,
        context: context.clone(),
        jobs: request.jobs.unwrap_or_else(exec::usable_cores),
    };
    let commands = Commands {
        fetch: request.fetch_command.clone(),
        build: request.build_command.clone(),
    };
    let project = Project::build(&tree, &commands, &site)?;
    (summary.project, summary.build_system) = (name, project.system.clone());
    summary.is_contained = site.sandbox.is_contained();
    (summary.refused, summary.functions, summary.failures) = Default::default();

    let compiler = Compiler::new(&project, &site)?;
    let files = open_tree(&tree, config.secrets(), &environment, &site)?;
    let candidates = Candidates::gather(request, &given, &files, writer, &compiler, &mut summary)?;
    let campaigns = candidates.admit(&compiler, &programs, &mut summary)?;
    let out = &site.folder.root;
    summary.write(out)?;
    let mut outcome = Ok(());
    if let Some(time) = request.time.filter(|_| !campaigns.is_empty()) {
        outcome = compiler.archive(Profile::Cmplog).and_then(|_| {
            fuzzing::run(&campaigns, time, &mut summary, &site);
            context.cancel.check()?;
            coverage::measure(&campaigns, candidates.reasons, &project, &mut summary, out)
        });
    }
    summary.write(out)?;
    files::replace(&out.join(REPORT), summary.to_markdown())?;
    outcome?;
    if campaigns.is_empty() {
        bail!(
            "there is no harness to fuzz, as {}",
            why_none(request, &summary)
        );
    }
    Ok(summary)
}

/// Checks the user's files before anything is built.
fn read_given(request: &Request) -> Result<Given> {
    let canonical = |paths: &[PathBuf]| {
        let resolve = |path: &PathBuf| {
            path.canonicalize()
                .with_context(|| format!("cannot read {path:?}"))
        };
        paths.iter().map(resolve).collect::<Result<Vec<_>>>()
    };
    for file in &request.harnesses {
        ensure!(
            names::is_source(file),
            "the harness {file:?} must be a file that ends in .c, .cc or .cpp"
        );
    }
    Ok(Given {
        harnesses: canonical(&request.harnesses)?,
        seeds: canonical(&request.seeds)?,
        signatures: request.signatures()?,
    })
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
