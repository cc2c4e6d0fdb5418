//! A campaign's output folder: what it holds, who may use it, and what erasing it takes away.

use super::products::{self, Product};
use crate::{Context, paths, slurm};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::inputs::{self, Kind};
use fuzzpilot_campaign::afl::{folder, queue, stats};
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// For logs and settings. It has no `queue`, so AFL++ and its tools pass over it.
const OWN_FOLDER: &str = "fpctl";
const REPORTS: [&str; 2] = ["report.md", "report.html"];
/// afl-fuzz writes these once it is past its seeds, or when it is stopped among them.
const FUZZING_MARKS: [&str; 2] = [stats::FILE_NAME, "fuzz_bitmap"];
/// Left behind by a killed afl-fuzz, it would make the next one wait for ever.
const AFFINITY_LOCK: &str = ".affinity_lock";

/// A campaign's output folder, which need not exist yet.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn own(&self) -> PathBuf {
        self.0.join(OWN_FOLDER)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.own().join("run.json")
    }

    pub fn log(&self, instance: &str) -> PathBuf {
        self.own().join(format!("{instance}.log"))
    }

    /// What `--triage` minimises the queues into.
    pub fn corpus(&self) -> PathBuf {
        self.0.join("corpus")
    }

    pub fn corpus_list(&self) -> PathBuf {
        self.own().join("corpus.sha256")
    }

    pub fn slurm_logs(&self) -> PathBuf {
        self.own().join("slurm")
    }

    /// The names of the instances that got past their seeds, and so may have finds.
    pub fn fuzzed_instances(&self) -> Vec<String> {
        let names = files::children(&self.0)
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        names.filter(|name| self.has_fuzzed(name)).collect()
    }

    /// A fresh start erases an instance, so no single file decides this.
    pub fn has_fuzzed(&self, instance: &str) -> bool {
        let path = self.0.join(instance);
        let mut marks = FUZZING_MARKS.iter().chain(&[queue::RESUME_FOLDER]);
        let is_find = |file: PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            // A resume may put the whole of a find's name after `orig:`.
            name.contains(",src:") && (!name.contains("orig:") || name.contains("orig:id:"))
        };
        let has_finds = |kind: &&str| inputs::readable(&path.join(kind), Kind::Saved).any(is_find);
        folder::is_instance(&path)
            && (marks.any(|name| path.join(name).exists())
                || [queue::FOLDER_NAME, "crashes", "hangs"]
                    .iter()
                    .any(has_finds))
    }

    /// For an instance that was stopped among its seeds. They may have the names of finds.
    pub fn mark_as_unfuzzed(&self, instance: &str) -> Result<()> {
        let path = self.0.join(instance);
        // The start may have failed because another afl-fuzz came first.
        if folder::is_in_use(&path) {
            return Ok(());
        }
        let mut parts = FUZZING_MARKS.iter().chain(&[queue::FOLDER_NAME]);
        // Without the queue, this is what shows that the folder is an instance's.
        let state = path.join(queue::FOLDER_NAME).join(".state");
        parts.try_for_each(|name| remove(&path.join(name)))?;
        fs::create_dir_all(&state).with_context(|| format!("cannot create {state:?}"))
    }

    /// The crashes of all runs, the earliest first.
    pub fn crash_files(&self) -> Vec<PathBuf> {
        fuzzpilot_campaign::afl::faults::crash_files(&self.instances())
    }

    /// Includes the instances that failed to start.
    pub fn instances(&self) -> Vec<PathBuf> {
        let paths = files::children(&self.0);
        paths.filter(|path| folder::is_instance(path)).collect()
    }

    /// Accepts a folder that is missing, empty or a campaign's, unless something runs in it.
    pub fn check_available(&self, context: &Context) -> Result<()> {
        let path = &self.0;
        ensure!(
            path.is_dir() || !path.exists(),
            "{path:?} is a file: give -o a folder"
        );
        let instances = self.instances();
        // A start that could not write its settings leaves our own folder without them.
        let is_bare =
            |own: &Path| own.is_dir() && files::children(own).all(|one| files::is_hidden(&one));
        let is_ignored = |entry: PathBuf| {
            files::is_hidden(&entry)
                || entry.ends_with("lost+found")
                || entry.ends_with(OWN_FOLDER) && is_bare(&entry)
        };
        let is_campaign = self.settings_file().exists() || !instances.is_empty();
        ensure!(
            is_campaign || files::children(path).all(is_ignored),
            "{path:?} holds other files and no campaign: give -o a new or empty folder"
        );
        if let Some(job) = slurm::queued_job(&self.slurm_logs(), context)? {
            bail!("{path:?} is in use by Slurm job {job}: choose another -o, or `scancel {job}`");
        }
        // We lock the whole folder, and afl-fuzz locks its instance's.
        let mut folders = instances.iter().chain([path]);
        ensure!(!folders.any(|one| folder::is_in_use(one)), self.in_use());
        Ok(())
    }

    pub fn check_no_campaign(&self) -> Result<()> {
        ensure!(
            self.fuzzed_instances().is_empty(),
            "{:?} holds a campaign: run with --resume to go on with it, or --overwrite to erase it",
            self.0
        );
        Ok(())
    }

    /// Creates the folder. No other fpctl gets it while the returned file is open.
    pub fn claim(&self) -> Result<File> {
        let path = &self.0;
        let folder = fs::create_dir_all(path).and_then(|()| File::open(path));
        let folder =
            folder.with_context(|| format!("-o must be a writable folder, not {path:?}"))?;
        // A network file system may have no locks for folders.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            bail!(self.in_use());
        }
        remove(&path.join(AFFINITY_LOCK))?;
        slurm::forget_job(&self.slurm_logs())?;
        Ok(folder)
    }

    fn in_use(&self) -> String {
        let path = &self.0;
        format!("{path:?} is in use by a running campaign: stop it, or choose another -o")
    }

    /// Refuses if erasing would take away `needed`.
    pub fn check_spares(&self, needed: &Path) -> Result<()> {
        let Ok(real) = needed.canonicalize() else {
            return Ok(());
        };
        let products = products::all(self).into_iter().map(|one| one.folder);
        let mut parts = products.chain(self.parts()).flat_map(fs::canonicalize);
        ensure!(
            !parts.any(|part| real.starts_with(part)),
            "--overwrite would erase {needed:?}: copy it out of {:?} first",
            self.0
        );
        Ok(())
    }

    /// Refuses if a fresh start of the instance would take away `needed`.
    pub fn check_start_spares(&self, instance: &str, needed: &Path) -> Result<()> {
        let instance = self.0.join(instance);
        let parts = [queue::FOLDER_NAME, "crashes", "hangs"].map(|name| instance.join(name));
        ensure!(
            !parts.iter().any(|part| paths::is_inside(needed, part)),
            "starting {instance:?} would erase {needed:?}: copy it out of that folder first"
        );
        Ok(())
    }

    /// Files that the user put beside the campaign stay.
    pub fn erase(&self) -> Result<()> {
        products::all(self).iter().try_for_each(Product::erase)?;
        self.parts().iter().try_for_each(|part| remove(part))
    }

    fn parts(&self) -> Vec<PathBuf> {
        let reports = REPORTS.map(|name| self.0.join(name));
        [self.instances(), reports.into(), vec![self.own()]].concat()
    }
}

pub(super) fn remove(path: &Path) -> Result<()> {
    let outcome = match path.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    };
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot erase {path:?}")),
    }
}
