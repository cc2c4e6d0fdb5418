//! A run's present state: whether it runs, its figures, and what to do next.

use super::{Views, in_words};
use crate::cache::version_of;
use crate::catalog::{Kind, Run, is_real_folder};
use crate::confined;
use anyhow::{Result, ensure};
use fuzzpilot_campaign::afl::faults;
use fuzzpilot_campaign::afl::folder::instances;
use fuzzpilot_campaign::overview::{Instance, Overview, Totals};
use fuzzpilot_campaign::target::Target;
use fuzzpilot_controller::report::{Figure, figures, headline};
use fuzzpilot_launch::progress::{self, Progress};
use fuzzpilot_tools::compare::Stored;
use fuzzpilot_tools::condition::{Condition, Health, NextStep, settled};
use fuzzpilot_tools::lock;
use fuzzpilot_tools::triage::SavedFaults;
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What the readers of an instance open, none of which may lead out of the campaign.
const INSTANCE_FILES: [&str; 10] = [
    "fuzzer_stats",
    "fuzzer_setup",
    "plot_data",
    "fuzz_bitmap",
    "fuzzpilot/summary.json",
    "fuzzpilot/target.json",
    "fuzzpilot/events.jsonl",
    "fuzzpilot/coverage.csv",
    "fuzzpilot/run_metadata.json",
    "fuzzpilot/agent_decisions.jsonl",
];

/// One line of the overview, and one entry of `/api/status`.
#[derive(Clone, Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub run: Run,
    #[serde(flatten)]
    pub condition: Condition,
    pub next_step: NextStep,
    pub headline: String,
    /// Only a campaign has these.
    pub totals: Option<Totals>,
    pub instances: Vec<String>,
    #[serde(skip)]
    pub figures: Vec<Figure>,
    /// `None` before any triage.
    pub bugs: Option<usize>,
    pub new_bugs: usize,
    pub untriaged: usize,
    /// Files that cannot be read, though the run itself can.
    pub troubles: Vec<String>,
}

impl Views {
    /// `epoch` changes when a job has begun or ended.
    pub fn standing(self: &Arc<Self>, run: &Run, epoch: i64) -> Arc<Standing> {
        let (views, subject) = (self.clone(), run.clone());
        let mut version = version_of(
            ["triage/bugs.json", fuzzpilot_launch::FILE_NAME]
                .map(|it| run.folder.join(it))
                .iter()
                .map(|it| it.as_path()),
        );
        version.extend([epoch, run.folder.exists().into()]);
        self.standings.timed(&run.id, version, move || {
            let mut standing = Standing::new(&subject);
            if !is_real_folder(&subject.folder) {
                return standing;
            }
            let read = match subject.kind {
                Kind::Campaign => views.read_campaign(&mut standing),
                Kind::Launch => views.read_launch(&mut standing, epoch),
                Kind::Comparison => {
                    comparison(&subject.folder).map(|it| standing.condition = it.condition)
                }
            };
            if let Err(cause) = read {
                standing.condition = Health::Damaged.because(in_words(cause));
            }
            standing
        })
    }

    fn read_campaign(&self, standing: &mut Standing) -> Result<()> {
        let run = &standing.run.clone();
        if instances(&run.folder).is_err() {
            standing.condition = match lock::holder(&run.folder) {
                Some(_) => Health::Starting.because("No instance has started yet."),
                None => Health::Dead
                    .because("It holds no instance: none started, or they were deleted."),
            };
            standing.next_step = NextStep::ReadLogs;
            return Ok(());
        }
        let overview = overview(&run.folder)?;
        let (list, saved) = (
            self.bugs(run),
            SavedFaults::list(&run.folder).unwrap_or_default(),
        );
        standing
            .troubles
            .extend(Result::as_ref(&list).err().cloned());
        let list = Result::as_ref(&list).ok().and_then(Option::as_ref);
        standing.bugs = list.map(|it| it.present().count());
        standing.new_bugs = list.map_or(0, |it| it.present().filter(|bug| bug.is_new()).count());
        standing.untriaged =
            saved.count_untriaged(list.iter().flat_map(|it| &it.triaged).map(String::as_str));
        standing.condition = Condition::of(&overview);
        let has_coverage = super::coverage::lcov_of(run).exists();
        let (health, has_fuzzed) = (standing.condition.health, overview.totals.execs > 0);
        standing.next_step = NextStep::of(
            health,
            has_fuzzed,
            standing.untriaged,
            standing.new_bugs,
            has_coverage,
        );
        (standing.headline, standing.figures) = (headline(&overview), figures(&overview));
        standing.instances = overview
            .instances
            .iter()
            .map(|it| it.name.clone())
            .collect();
        standing.totals = Some(overview.totals);
        Ok(())
    }

    fn read_launch(self: &Arc<Self>, standing: &mut Standing, epoch: i64) -> Result<()> {
        let run = &standing.run.clone();
        standing.condition = progress(&run.folder)?.condition(&run.folder);
        let launch = self.launch(run);
        let launch = Result::as_ref(&launch).map_err(|cause| anyhow::anyhow!("{cause}"))?;
        let runs = self.catalog.runs(epoch);
        let bugs = self
            .merged_bugs(runs.iter().filter(|it| it.is_part_of(run)))
            .0;
        standing.bugs = Some(launch.bug_ids.len()).filter(|_| launch.has_fuzzed);
        standing.new_bugs = bugs.iter().filter(|it| it.bug.is_new()).count();
        standing.headline = launch.headline.clone();
        let has_coverage = super::coverage::lcov_of(run).exists();
        standing.next_step = match NextStep::of(
            standing.condition.health,
            false,
            0,
            standing.new_bugs,
            has_coverage,
        ) {
            NextStep::MeasureCoverage => NextStep::Resume,
            step => step,
        };
        Ok(())
    }
}

impl Standing {
    fn new(run: &Run) -> Self {
        Self {
            run: run.clone(),
            condition: Health::Missing
                .because("Its folder has been deleted or moved, or does not exist yet."),
            next_step: NextStep::Nothing,
            headline: String::new(),
            totals: None,
            instances: Vec::new(),
            figures: Vec::new(),
            bugs: None,
            new_bugs: 0,
            untriaged: 0,
            troubles: Vec::new(),
        }
    }
}

/// Reads on this thread alone, whose time the cache counts.
pub fn overview(campaign: &Path) -> Result<Overview> {
    let folders = check_instances(campaign)?;
    let instances = folders.iter().map(|it| Instance::read(it)).collect();
    Ok(settled(Overview::with_trend(campaign, instances)))
}

/// The campaign's instances, unless something in one of them leads elsewhere.
pub fn check_instances(campaign: &Path) -> Result<Vec<PathBuf>> {
    let folders = instances(campaign)?;
    for folder in &folders {
        ensure!(
            folder.starts_with(campaign) && is_real_folder(folder),
            "{folder:?} is a link, which is not followed"
        );
        check_files(campaign, folder, &INSTANCE_FILES)?;
        let parts = ["crashes", "hangs", "leaks"]
            .into_iter()
            .flat_map(|kind| faults::folders(folder, kind));
        for part in parts.chain([folder.join("queue")]).filter(|it| it.exists()) {
            ensure!(
                is_real_folder(&part),
                "{part:?} is a link, which is not followed"
            );
        }
    }
    Ok(folders)
}

/// The first instance of a campaign, with its target.
pub fn target(campaign: &Path) -> Option<(PathBuf, Target)> {
    let instance = instances(campaign).ok()?.into_iter().next()?;
    check_files(campaign, &instance, &INSTANCE_FILES).ok()?;
    let target = Target::of_instance(&instance, &Default::default()).ok()?;
    Some((instance, target))
}

pub fn progress(launch: &Path) -> Result<Progress> {
    check_files(launch, launch, &[progress::FILE_NAME])?;
    Progress::read(launch)
}

pub fn comparison(folder: &Path) -> Result<Stored> {
    check_files(folder, folder, &Stored::FILES)?;
    Stored::read(folder)
}

/// Fails if one of the files in `folder` leads out of `root`, or is no regular file.
pub fn check_files(root: &Path, folder: &Path, names: &[&str]) -> Result<()> {
    for file in names.iter().map(|name| folder.join(name)) {
        ensure!(
            confined::is_harmless(root, &file),
            "{file:?} leads out of its folder, is no regular file, or is too large"
        );
    }
    Ok(())
}
