//! `run.json`: how a campaign was started, so that resuming it needs no options.

use crate::engines::afl::TargetOptions;
use anyhow::{Context as _, Result};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::files;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf, absolute};

/// The options of a campaign's last start.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    /// Where relative paths start, those in the config file too.
    pub working_folder: PathBuf,
    pub jobs: usize,
    pub target: TargetOptions,
    /// Each instance's seconds of fuzzing at the last submission to Slurm.
    /// A requeued task tells from it how much of its time is spent.
    pub seconds_before_job: BTreeMap<String, u64>,
}

impl Saved {
    pub fn read(file: &Path) -> Result<Option<Self>> {
        let saved = match fs::read(file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let advice = || format!("delete {file:?} and name the target again, as it is unusable");
        saved.with_context(advice)
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        fs::create_dir_all(file.with_file_name(""))
            .with_context(|| format!("cannot write {file:?}"))?;
        Ok(files::replace(file, serde_json::to_vec_pretty(self)?)?)
    }

    /// Each option that is given now replaces the saved one.
    pub fn amend(&mut self, given: &TargetOptions) -> Result<()> {
        let target = &mut self.target;
        if let Some(seeds) = &given.input {
            target.input = Some(absolute(seeds)?);
        }
        if let Some(binary) = &given.cmplog {
            let path = binary.exists().then(|| absolute(binary)).transpose()?;
            target.cmplog = path.or(Some(binary.clone()));
        }
        if !given.dictionaries.is_empty() {
            let paths = given.dictionaries.iter().map(absolute);
            target.dictionaries = paths.collect::<Result<_, _>>()?;
        }
        if !given.afl.is_empty() {
            target.afl = given.afl.clone();
        }
        Ok(())
    }

    /// Notes FuzzPilot's and AFL++'s variables among those that may be saved.
    pub fn remember_variables(&mut self, shareable: Environment) {
        for (name, value) in shareable {
            if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string())
                && (name.starts_with("FUZZPILOT_") || name.starts_with("AFL_"))
                && name != "FUZZPILOT_LIBRARY"
            {
                self.target.variables.insert(name, value);
            }
        }
    }
}
