//! `run.json`: how a campaign was started, so that resuming it needs no options.

use crate::launch::{TargetOptions, is_secret};
use anyhow::{Context, Result};
use fuzzpilot_campaign::config::Config;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf, absolute};
use std::{env, fs};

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
        saved.with_context(|| {
            format!("delete {file:?} and name the target again, as it is unusable")
        })
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        let draft = file.with_extension("draft");
        let write = || -> io::Result<()> {
            let json = serde_json::to_vec_pretty(self)?;
            fs::create_dir_all(file.parent().ok_or(ErrorKind::InvalidInput)?)?;
            fs::write(&draft, json)?;
            fs::rename(&draft, file)
        };
        write().with_context(|| format!("cannot write {file:?}"))
    }

    /// Each option that is given now replaces the saved one.
    pub fn amend(&mut self, given: &TargetOptions) -> Result<()> {
        let target = &mut self.target;
        if let Some(seeds) = &given.input {
            target.input = Some(absolute(seeds)?);
        }
        if let Some(binary) = &given.cmplog {
            target.cmplog = Some(if binary.exists() {
                absolute(binary)?
            } else {
                binary.clone()
            });
        }
        if !given.dictionaries.is_empty() {
            target.dictionaries = given
                .dictionaries
                .iter()
                .map(absolute)
                .collect::<Result<_, _>>()?;
        }
        if !given.afl.is_empty() {
            target.afl = given.afl.clone();
        }
        Ok(())
    }

    /// Notes FuzzPilot's and AFL++'s variables, except secrets.
    pub fn remember_variables(&mut self, config: &Config) {
        let variables = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        self.target.variables.extend(variables.filter(|(name, _)| {
            (name.starts_with("FUZZPILOT_") || name.starts_with("AFL_"))
                && name != "FUZZPILOT_LIBRARY"
                && !is_secret(name, config)
        }));
    }
}
