//! The output folder: whose it is, and which runs it holds.

use super::plan::{Cell, Plan};
use super::runs::Outcome;
use crate::engines::afl::FuzzJob;
use crate::{Context, paths, slurm};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::files;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

pub const PLAN: &str = "plan.json";
pub const LOCK: &str = ".lock";
/// In a run's folder: afl-fuzz has had its full time. The edges may not be counted yet.
const FUZZED: &str = "fuzzed";
const OUTCOME: &str = "result.json";

/// Whether a caller needs the folder for itself, or shares it.
pub enum Access {
    Whole,
    /// Beside the other tasks of a Slurm job, for which the plan is already saved.
    OneTask,
}

/// The output folder of a plan, which records how far each run has come.
pub struct Folder<'a> {
    path: &'a Path,
    plan: &'a Plan,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path, plan: &'a Plan) -> Self {
        Self { path, plan }
    }

    /// Fails unless the folder is empty, holds this comparison, or holds one that never began.
    pub fn check(&self, context: &Context) -> Result<()> {
        let path = self.path;
        // A kill while the plan is written leaves its hidden draft beside the lock.
        let is_ours = |entry: PathBuf| path.join(LOCK).exists() && files::is_hidden(&entry);
        let Ok(text) = fs::read(path.join(PLAN)) else {
            ensure!(
                files::children(path).all(is_ours),
                "{path:?} holds something other than a comparison: give -o a new folder"
            );
            return Ok(());
        };
        let old: Plan = serde_json::from_slice(&text).with_context(|| {
            format!("restore {PLAN} in {path:?} or give -o a new folder, as the file is damaged")
        })?;
        if let Some(change) = self.plan.change_since(&old) {
            let old_folder = Folder::new(path, &old);
            let has_begun = old.cells().iter().any(|&cell| old_folder.is_fuzzed(cell))
                || slurm::queued_job(&self.slurm_logs(), context)?.is_some();
            ensure!(
                !has_begun,
                "the comparison in {path:?} began with {change}: go back to that, or give -o a new folder"
            );
        }
        Ok(())
    }

    /// Refuses inputs that the runs would add to, or erase.
    pub fn check_apart_from(&self, job: &FuzzJob) -> Result<()> {
        let seeds = job.seeds.iter().map(|path| ("seeds", path.as_path()));
        let recipes = job
            .config
            .recipe_store
            .iter()
            .map(|path| ("recipes", path.as_path()));
        let tokens = job.afl.values(b'x').map(|path| ("tokens", Path::new(path)));
        for (what, input) in seeds.chain(recipes).chain(tokens) {
            paths::check_outside(self.path, what, input)?;
            ensure!(
                !paths::is_inside(input, &self.path.join("runs")),
                "the runs would erase the {what} in {input:?}: copy them out of {:?} first",
                self.path
            );
        }
        Ok(())
    }

    /// The folder is ours while the returned file is open.
    pub fn claim(&self, purpose: Access, context: &Context) -> Result<File> {
        let path = self.path;
        self.check(context)?;
        let mut options = File::options();
        options.read(true).append(true).create(true);
        let lock = fs::create_dir_all(path)
            .and_then(|()| options.open(path.join(LOCK)))
            .with_context(|| format!("cannot write in {path:?}"))?;
        let attempt = match purpose {
            Access::Whole => lock.try_lock(),
            Access::OneTask => lock.try_lock_shared(),
        };
        // Other errors mean that the file system has no locks, as on some clusters.
        if let Err(TryLockError::WouldBlock) = attempt {
            bail!("{path:?} is in use by another comparison: wait for it, or give -o a new folder");
        }
        if let Access::Whole = purpose {
            files::replace(&path.join(PLAN), &serde_json::to_string_pretty(self.plan)?)?;
        }
        Ok(lock)
    }

    pub fn slurm_logs(&self) -> PathBuf {
        self.path.join("slurm")
    }

    /// Where the replays of the crashes of the target with this index are kept.
    pub fn replays(&self, target: usize) -> PathBuf {
        (self.path.join("replays")).join(&self.plan.targets[target].folder)
    }

    pub fn relative<'p>(&self, file: &'p Path) -> &'p Path {
        file.strip_prefix(self.path).unwrap_or(file)
    }

    pub fn of(&self, cell: Cell) -> PathBuf {
        self.path.join(self.plan.path_of(cell))
    }

    pub fn is_fuzzed(&self, cell: Cell) -> bool {
        self.of(cell).join(FUZZED).exists()
    }

    pub fn mark_fuzzed(&self, cell: Cell) -> Result<()> {
        Ok(files::replace(&self.of(cell).join(FUZZED), "")?)
    }

    /// A damaged result counts as none, so the run's edges are counted again.
    pub fn outcome(&self, cell: Cell) -> Option<Outcome> {
        serde_json::from_str(&files::read_text(&self.of(cell).join(OUTCOME), 64).ok()?).ok()
    }

    pub fn save(&self, cell: Cell, outcome: &Outcome) -> Result<()> {
        let json = serde_json::to_string(outcome)?;
        Ok(files::replace(&self.of(cell).join(OUTCOME), json)?)
    }

    pub fn finished(&self) -> Vec<(Cell, Outcome)> {
        let with_outcome = |cell| Some((cell, self.outcome(cell)?));
        let cells = self.plan.cells();
        cells.into_iter().filter_map(with_outcome).collect()
    }

    pub fn unfinished(&self, mut cells: Vec<Cell>) -> Vec<Cell> {
        cells.retain(|&cell| self.outcome(cell).is_none());
        cells
    }
}
