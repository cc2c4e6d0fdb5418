//! Tries recipes against each other, in the short campaigns that the planner also uses.

use crate::Context;
use crate::engines::afl::TargetOptions;
use crate::library::Library;
use crate::subject::Subject;
use anyhow::{Context as _, Result, anyhow, ensure};
use fuzzpilot_campaign::afl::bitmap;
use fuzzpilot_campaign::afl::folder::{self, FAULTS_FOLDER};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::record::{Outcome, TrialResult};
use fuzzpilot_controller::inbox;
use fuzzpilot_controller::planning::{Sample, pin_to_content, promoted};
use fuzzpilot_controller::trials::{self, Contest, Launcher, snapshot};
use fuzzpilot_engine::arena::{self, Reader};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use serde::Serialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_BUDGET: Duration = Duration::from_secs(10);
const MAX_RECIPES: usize = 64;

/// Which recipes to try, and on what.
pub struct Request {
    /// An output folder, unless `target` names a target; then recipe files, or folders of them.
    pub paths: Vec<PathBuf>,
    pub target: TargetOptions,
    /// The fuzzing time of each trial.
    pub time: Option<Duration>,
    pub jobs: Option<usize>,
    /// Hands the winners, and all that the trials found, to the campaign.
    pub promote: bool,
    pub library: Library,
}

/// How the trials went.
#[derive(Serialize)]
pub struct Results {
    pub trials: Vec<TrialResult>,
    /// The files of the recipes that the campaign was given.
    pub promoted: Vec<PathBuf>,
    /// The folder with the trials' crashes and hangs, if there are any.
    pub faults: Option<PathBuf>,
}

pub fn run(request: &Request, context: &Context) -> Result<Results> {
    let first = request.paths.first().context("no recipe is given")?;
    let has_folder = !request.target.names_target() || folder::instances(first).is_ok();
    let mut subject = Subject::open(has_folder.then_some(first), &request.target, context)?;
    let candidates = load(&request.paths[usize::from(has_folder)..], &subject)?;
    let campaigns_home = subject.home();
    ensure!(
        campaigns_home.is_some() || !request.promote,
        "--promote needs the output folder of a campaign that runs with FuzzPilot"
    );
    subject.campaign.library = Some(request.library.unpack()?.to_owned());
    let mut scratch = tempfile::Builder::new().prefix("fpctl-trial-").tempdir()?;
    let home = campaigns_home.clone().unwrap_or(scratch.path().to_owned());
    let config = &subject.campaign.config;
    let budget = request.time.or(config.trials.budget);

    let at_start = subject.coverage(context)?.reached;
    // A running campaign goes on reaching more.
    let reached = || (subject.instance.as_deref()).map_or_else(|| at_start.clone(), bitmap::read);
    let stats = subject.instance.as_deref().and_then(FuzzerStats::read);
    let speed = stats.map(|stats| stats.execs_per_sec);
    let speed = speed.filter(|&speed| speed > 0.0);
    let wanted = aimed_at(&candidates, &subject);
    let contest = Contest {
        launcher: &Launcher::new(&subject.campaign)?,
        home: &home,
        snapshot: &snapshot::choose(subject.entries.clone(), &HashMap::new(), &wanted, speed),
        live_playbook: &live_recipes(&home),
        candidates: &candidates,
        budget: budget.unwrap_or(DEFAULT_BUDGET),
        parallel: request.jobs.unwrap_or(config.trials.parallel),
        uses_dictionaries: !config.mutation_enabled,
        reached: &reached,
    };
    let verdict = contest.run(&context.cancel, &mut |recipe, arms_done| {
        context.progress(recipe, arms_done, candidates.len() + 1)
    });
    let outcome = verdict.map_err(anyhow::Error::from).and_then(|verdict| {
        let promoted = match &subject.instance {
            Some(instance) if request.promote => {
                hand_over(instance, &verdict.results, &candidates, context)?
            }
            _ => Vec::new(),
        };
        Ok((verdict.results, promoted))
    });
    // By now the trials' folder is cleared, and their crashes and hangs are set aside.
    let faults = Some(home.join(FAULTS_FOLDER)).filter(|folder| folder.is_dir());
    scratch.disable_cleanup(faults.is_some() && campaigns_home.is_none());
    if let Some(folder) = &faults {
        let folder = folder.display();
        context.warn(&format!("the crashes and hangs of trials are in {folder}"));
    }
    outcome.map(|(trials, promoted)| Results {
        trials,
        promoted,
        faults,
    })
}

fn load(paths: &[PathBuf], subject: &Subject) -> Result<Vec<Recipe>> {
    let mut files = Vec::new();
    for path in paths {
        match path.is_dir() {
            true => files.extend(recipe_files(path).with_context(|| path.display().to_string())?),
            false => files.push(path.clone()),
        }
    }
    ensure!(
        !files.is_empty(),
        "no recipe is given: name some *.json files"
    );
    ensure!(
        files.len() <= MAX_RECIPES,
        "{} recipes are past the limit of {MAX_RECIPES}",
        files.len()
    );
    let mut recipes: Vec<Recipe> = Vec::new();
    for file in files {
        let recipe =
            Recipe::load(&file).and_then(|recipe| CompiledRecipe::new(&recipe).map(|_| recipe));
        let mut recipe = recipe.map_err(|cause| anyhow!("{}: {cause}", file.display()))?;
        let tag = recipe.tag();
        ensure!(
            tag != trials::CONTROL && recipes.iter().all(|other| other.tag() != tag),
            "{}: the name {tag} is taken: give the recipe another `name`",
            file.display()
        );
        let mut entries = subject.entries.iter();
        let aimed =
            entries.find(|entry| entry.id.is_some() && entry.id == recipe.applies_to.seed_id);
        pin_to_content(&mut recipe, aimed.and_then(Sample::read).as_slice());
        recipes.push(recipe);
    }
    Ok(recipes)
}

/// The entries that a recipe names by their hash, which the snapshot must hold.
fn aimed_at(recipes: &[Recipe], subject: &Subject) -> Vec<u32> {
    let selectors = recipes.iter().map(|recipe| &recipe.applies_to);
    let by_hash: Vec<_> = selectors.filter(|one| one.seed_hash.is_some()).collect();
    if by_hash.is_empty() {
        return Vec::new();
    }
    let samples = subject.entries.iter().filter_map(Sample::read);
    let wanted = samples.filter(|sample| by_hash.iter().any(|one| one.admits_bytes(&sample.bytes)));
    wanted.filter_map(|sample| sample.id).collect()
}

/// The playbook in the campaign's arena; empty if there is none.
fn live_recipes(home: &Path) -> Vec<u32> {
    let mut playbook = Vec::new();
    // A poll fails while the campaign is publishing.
    let is_whole = Reader::attach(&home.join(arena::FILE_NAME)).is_ok_and(|mut arena| {
        (0..20).any(|_| {
            std::thread::sleep(Duration::from_millis(5));
            arena.poll(&mut playbook)
        })
    });
    if is_whole { playbook } else { Vec::new() }
}

fn hand_over(
    instance: &Path,
    results: &[TrialResult],
    candidates: &[Recipe],
    context: &Context,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for result in results {
        inbox::deliver(instance, result).context("cannot hand the finds over")?;
        if let Some(place) = result.candidate.filter(|_| result.outcome == Outcome::Won) {
            files
                .push(promoted::hand_over(instance, &candidates[place]).context("cannot promote")?);
        }
    }
    if files.is_empty() {
        context.warn("no recipe won, so none is promoted");
    }
    Ok(files)
}
