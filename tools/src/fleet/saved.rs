//! `run.json`: how a campaign was started, so that resuming it needs no options.

use crate::engines::afl::TargetOptions;
use crate::{Context, paths, settings};
use anyhow::{Context as _, Result};
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::files;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf, absolute};

/// JSON holds only UTF-8. Any other path is saved as this, which no path holds, and then in hex.
const HEX_MARK: &str = "\0";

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
        let mut saved: Self = saved.with_context(advice)?;
        for path in saved.paths() {
            let digits = path.to_str().and_then(|text| text.strip_prefix(HEX_MARK));
            if let Some(bytes) = digits.map(hex::decode) {
                *path = OsString::from_vec(bytes.with_context(advice)?).into();
            }
        }
        Ok(Some(saved))
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        fs::create_dir_all(file.with_file_name(""))
            .with_context(|| format!("cannot write {file:?}"))?;
        let mut saved = self.clone();
        for path in saved.paths().filter(|path| path.to_str().is_none()) {
            *path = format!("{HEX_MARK}{}", hex::encode(path.as_os_str().as_bytes())).into();
        }
        Ok(files::replace(file, serde_json::to_vec_pretty(&saved)?)?)
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        paths_of(&mut self.target).chain([&mut self.working_folder])
    }

    /// For a resume that names its target or config, as a CI job does, in the folder `here`.
    ///
    /// The config and the variables are the campaign's settings, and stay. Seeds, dictionaries,
    /// flags and companion builds are the program's, and stay only if it is named again.
    pub fn retarget(&mut self, given: &TargetOptions, here: &Path, context: &Context) {
        let before = std::mem::replace(&mut self.working_folder, here.to_owned());
        let mut old = std::mem::replace(&mut self.target, given.clone());
        let named = old.variables.remove(settings::CONFIG_VARIABLE);
        old.config = old
            .config
            .or(named.filter(|name| !name.is_empty()).map(PathBuf::from));
        // A CI job may have its files in a new folder each time, under the same relative paths.
        if before != here {
            for path in paths_of(&mut old).filter(|path| !path.exists()) {
                *path = Some(before.join(&path))
                    .filter(|there| there.exists())
                    .unwrap_or(path.clone());
            }
        }
        let is_same_program = match (old.command.first(), given.command.first()) {
            (Some(old), Some(new)) => old == new || paths::is_same(&before.join(old), new.as_ref()),
            (None, None) => old.config == given.config,
            _ => false,
        };
        let new = &mut self.target;
        if variable(&context.environment, settings::CONFIG_VARIABLE).is_none() {
            new.config = new.config.take().or(old.config);
        }
        old.variables.extend(given.variables.clone());
        new.variables = old.variables;
        if is_same_program {
            new.input = new.input.take().or(old.input);
            new.cmplog = new.cmplog.take().or(old.cmplog);
            new.source = new.source.take().or(old.source);
            new.solver = new.solver.take().or(old.solver);
            new.function = new.function.take().or(old.function);
            new.binary_only = new.binary_only.or(old.binary_only);
            keep_unless_given(&mut new.engines, old.engines);
            keep_unless_given(&mut new.dictionaries, old.dictionaries);
            keep_unless_given(&mut new.afl, old.afl);
            keep_unless_given(&mut new.sanitizers, old.sanitizers);
            new.has_companions &= old.has_companions;
        }
    }

    /// Each option that is given now replaces the saved one.
    pub fn amend(&mut self, given: &TargetOptions) -> Result<()> {
        let target = &mut self.target;
        if let Some(seeds) = &given.input {
            target.input = Some(absolute(seeds)?);
        }
        if let Some(tree) = &given.source {
            target.source = Some(absolute(tree)?);
        }
        if let Some(program) = &given.solver {
            target.solver = Some(absolute(program)?);
        }
        if !given.engines.is_empty() {
            target.engines = given.engines.clone();
            for program in target.engines.iter_mut().flat_map(|it| &mut it.program) {
                *program = absolute(&program)?;
            }
        }
        target.function = given.function.clone().or(target.function.take());
        target.binary_only = given.binary_only.or(target.binary_only);
        if let Some(binary) = &given.cmplog {
            let path = binary.exists().then(|| absolute(binary)).transpose()?;
            target.cmplog = path.or(Some(binary.clone()));
        }
        if !given.dictionaries.is_empty() {
            let paths = given.dictionaries.iter().map(absolute);
            target.dictionaries = paths.collect::<Result<_, _>>()?;
        }
        if !given.sanitizers.is_empty() {
            let paths = given.sanitizers.iter().map(absolute);
            target.sanitizers = paths.collect::<Result<_, _>>()?;
        }
        target.has_companions &= given.has_companions;
        if !given.afl.is_empty() {
            target.afl = given.afl.clone();
        }
        Ok(())
    }

    /// Notes FuzzPilot's and AFL++'s variables among those that may be saved. AFL++ finds a
    /// mutator that is written in Python through `PYTHONPATH`.
    pub fn remember_variables(&mut self, shareable: Environment) {
        for (name, value) in shareable {
            if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string())
                && (name.starts_with("FUZZPILOT_")
                    || name.starts_with("AFL_")
                    || name == "PYTHONPATH")
                && name != "FUZZPILOT_LIBRARY"
            {
                self.target.variables.insert(name, value);
            }
        }
    }
}

fn paths_of(options: &mut TargetOptions) -> impl Iterator<Item = &mut PathBuf> {
    let single = [
        &mut options.input,
        &mut options.config,
        &mut options.cmplog,
        &mut options.source,
        &mut options.solver,
    ];
    single
        .into_iter()
        .flatten()
        .chain(&mut options.dictionaries)
        .chain(&mut options.sanitizers)
        .chain(options.engines.iter_mut().flat_map(|it| &mut it.program))
}

fn keep_unless_given<T>(given: &mut Vec<T>, earlier: Vec<T>) {
    if given.is_empty() {
        *given = earlier;
    }
}
