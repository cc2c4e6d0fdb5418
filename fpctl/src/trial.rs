//! `fpctl trial`: the campaign's micro-campaigns, by hand.

use crate::launch::TargetOptions;
use crate::run::parse_duration;
use crate::subject::Subject;
use crate::terminal::{self, Interrupt};
use crate::{exit, library};
use anyhow::{Context, Result, anyhow, bail, ensure};
use fuzzpilot_base::text::printable;
use fuzzpilot_campaign::afl::bitmap;
use fuzzpilot_campaign::afl::folder::{self, FAULTS_FOLDER};
use fuzzpilot_campaign::afl::stats::FuzzerStats;
use fuzzpilot_campaign::record::{Outcome, TrialResult};
use fuzzpilot_controller::inbox;
use fuzzpilot_controller::planning::{Sample, pin_to_content, promoted};
use fuzzpilot_controller::trials::{self, Contest, Launcher, TrialError, snapshot};
use fuzzpilot_engine::arena::{self, Reader};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::{Recipe, recipe_files};
use serde_json::json;
use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

const DEFAULT_BUDGET: Duration = Duration::from_secs(10);
const MAX_RECIPES: usize = 64;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  fpctl trial out a.json b.json --promote
  fpctl trial -i seeds recipes/ -- ./target @@")]
pub struct Arguments {
    /// An output folder, unless a target is given; then recipe files, or folders of them
    #[arg(required = true, value_name = "[OUT] RECIPE")]
    paths: Vec<PathBuf>,
    /// The fuzzing time of each trial, such as 30s [default: the config's, or 10s]
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,
    /// Trials to run at once [default: the config's, or 1]
    #[arg(short, long, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// Hand the winners, and all that the trials found, to the campaign
    #[arg(long)]
    promote: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetOptions,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let has_target = !self.target.command.is_empty() || self.target.config.is_some();
        let has_folder = !has_target || folder::instances(&self.paths[0]).is_ok();
        let (folder, recipes) = self.paths.split_at(usize::from(has_folder));
        let mut subject = Subject::open(folder.first().map(PathBuf::as_path), &self.target)?;
        let candidates = load(recipes, &subject)?;
        let campaigns_home = subject.home();
        ensure!(
            campaigns_home.is_some() || !self.promote,
            "--promote needs the output folder of a campaign that runs with FuzzPilot"
        );
        subject.campaign.library = Some(library::path()?);
        let mut scratch = tempfile::Builder::new().prefix("fpctl-trial-").tempdir()?;
        let home = campaigns_home.clone().unwrap_or(scratch.path().to_owned());
        let config = &subject.campaign.config;
        let budget = self.time.or(config.trials.budget).unwrap_or(DEFAULT_BUDGET);
        let interrupt = Interrupt::catch()?;
        let at_start = subject.coverage(&interrupt)?.reached;
        // A running campaign goes on reaching more.
        let reached =
            || (subject.instance.as_deref()).map_or_else(|| at_start.clone(), bitmap::read);
        let stats = subject.instance.as_deref().and_then(FuzzerStats::read);
        let contest = Contest {
            launcher: &Launcher::new(&subject.campaign)?,
            home: &home,
            snapshot: &snapshot::choose(
                subject.entries.clone(),
                &HashMap::new(),
                &aimed_at(&candidates, &subject),
                stats
                    .map(|stats| stats.execs_per_sec)
                    .filter(|&speed| speed > 0.0),
            ),
            today: &live_recipes(&home),
            candidates: &candidates,
            budget,
            parallel: self.jobs.map_or(config.trials.parallel, usize::from),
            uses_dictionaries: !config.mutation_enabled,
            reached: &reached,
        };
        let bar = terminal::progress_bar(candidates.len() as u64 + 1);
        let verdict = contest.run(interrupt.flag(), &mut |progress| {
            bar.set_position(progress.arms_done as u64);
            bar.set_message(progress.recipe.to_owned());
        });
        bar.finish_and_clear();
        let (mut results, mut files) = (Vec::new(), Vec::new());
        let is_interrupted = matches!(verdict, Err(TrialError::Stopped));
        if !is_interrupted {
            let verdict = verdict?;
            if let Some(instance) = subject.instance.as_ref().filter(|_| self.promote) {
                files = hand_over(instance, &verdict.results, &candidates)?;
            }
            results = verdict.results.clone();
        }
        let faults = Some(home.join(FAULTS_FOLDER)).filter(|folder| folder.is_dir());
        scratch.disable_cleanup(faults.is_some() && campaigns_home.is_none());
        if let Some(folder) = &faults {
            terminal::warn(&format!(
                "the crashes and hangs of trials are in {}",
                folder.display()
            ));
        }
        if is_interrupted {
            return Ok(exit::INTERRUPTED.into());
        }
        if self.json {
            writeln!(
                out,
                "{:#}",
                json!({"trials": results, "promoted": files, "faults": faults})
            )?;
        } else {
            print_table(&results, &files, out)?;
        }
        match results
            .iter()
            .all(|result| result.outcome == Outcome::Failed)
        {
            true => bail!("every trial failed"),
            false => Ok(ExitCode::SUCCESS),
        }
    }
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
        let aimed = subject
            .entries
            .iter()
            .find(|entry| entry.id.is_some() && entry.id == recipe.applies_to.seed_id);
        pin_to_content(&mut recipe, aimed.and_then(Sample::read).as_slice());
        recipes.push(recipe);
    }
    Ok(recipes)
}

/// The entries that a recipe names by their hash, which the snapshot must hold.
fn aimed_at(recipes: &[Recipe], subject: &Subject) -> Vec<u32> {
    let aimed: Vec<&Recipe> = recipes
        .iter()
        .filter(|recipe| recipe.applies_to.seed_hash.is_some())
        .collect();
    let samples = subject
        .entries
        .iter()
        .filter(|_| !aimed.is_empty())
        .filter_map(Sample::read);
    let wanted = samples.filter(|sample| {
        aimed
            .iter()
            .any(|recipe| recipe.applies_to.admits_bytes(&sample.bytes))
    });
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
        terminal::warn("no recipe won, so none is promoted");
    }
    Ok(files)
}

fn print_table(results: &[TrialResult], promoted: &[PathBuf], out: &mut impl Write) -> Result<()> {
    let width = results
        .iter()
        .map(|result| result.recipe.len())
        .max()
        .unwrap_or(0);
    writeln!(
        out,
        "{:width$}  outcome  new edges  executions  finds  crashes  hangs",
        "recipe"
    )?;
    for TrialResult {
        recipe,
        outcome,
        new_edges,
        execs,
        finds,
        crashes,
        hangs,
        error,
        ..
    } in results
    {
        let (outcome, error) = (
            outcome.name(),
            printable(error.as_deref().unwrap_or_default()),
        );
        let row = format!(
            "{recipe:width$}  {outcome:7}  {new_edges:9}  {execs:10}  {finds:5}  {crashes:7}  {hangs:5}  {error}"
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    for file in promoted {
        writeln!(out, "promoted: {}", printable(&file.to_string_lossy()))?;
    }
    Ok(())
}
