//! Settings: defaults, then the YAML file, then the `FUZZPILOT_*` variables.

mod aliases;
mod choices;
mod draft;
mod file;
mod keys;
mod safeguards;
mod sections;
#[cfg(test)]
mod tests;
mod values;
mod variables;
mod wording;

pub use choices::{Ablation, Learners, PackChoice};
pub use sections::{GhidraSettings, HarnessSettings, ModelSettings, RunSettings, TrialSettings};
pub use variables::HARNESS as HARNESS_VARIABLE;

use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::secrets::Secrets;
use fuzzpilot_base::text::printable;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// All of a campaign's settings, once the file and the variables are applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The file that `FUZZPILOT_CONFIG` names, even if it was refused.
    pub path: Option<PathBuf>,
    pub project: Option<String>,
    pub target_name: Option<String>,
    /// The target can do no harm where it runs, so it may get words that run programs or write files.
    pub is_contained: bool,
    /// The target's source tree, if the user named it.
    pub source: Option<PathBuf>,
    /// The target built with SymCC.
    pub solver: Option<PathBuf>,
    pub dictionary: Option<PathBuf>,
    pub recipe_store: Option<PathBuf>,
    /// An earlier campaign's output folder, or its `agent_memory.jsonl`.
    pub memory: Option<PathBuf>,
    pub mutation_enabled: bool,
    pub static_analysis: bool,
    /// `None` adapts to the target's speed.
    pub plateau_window: Option<Duration>,
    /// `None` grows with the coverage.
    pub plateau_min_new_edges: Option<u32>,
    pub packs: PackChoice,
    pub ablation: Ablation,
    pub learners: Learners,
    pub run: RunSettings,
    pub model: ModelSettings,
    pub trials: TrialSettings,
    /// `Some` if Ghidra is to be run.
    pub ghidra: Option<GhidraSettings>,
    /// Further variables that the file names for the model's key, on lines that have no effect.
    pub withheld_variables: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            path: None,
            project: None,
            target_name: None,
            is_contained: false,
            source: None,
            solver: None,
            dictionary: None,
            recipe_store: None,
            memory: None,
            mutation_enabled: true,
            static_analysis: true,
            plateau_window: None,
            plateau_min_new_edges: None,
            packs: PackChoice::Auto,
            ablation: Ablation::FullAgent,
            learners: Learners::default(),
            run: RunSettings::default(),
            model: ModelSettings::default(),
            trials: TrialSettings::default(),
            ghidra: None,
            withheld_variables: Vec::new(),
        }
    }
}

impl Config {
    /// For the library. Never fails: what cannot be used is named in the one-line warnings.
    pub fn load(environment: &Environment) -> (Config, Vec<String>) {
        let loaded = Loaded::from(environment);
        let mut lines: Vec<String> = (loaded.errors.iter())
            .map(|error| format!("{} {}: {}", error.subject, error.fallback, error.cause))
            .collect();
        // fpctl has shown the warnings. It stops at an error, so any error here is news.
        if variables::get(environment, variables::CONFIG_CHECKED).is_none_or(|flag| flag != "1") {
            lines.extend(loaded.warnings);
            if !loaded.run_keys.is_empty() {
                lines.push(format!(
                    "these config keys have no effect unless fpctl starts afl-fuzz: {}",
                    loaded.run_keys.join(", ")
                ));
            }
        }
        let lines = lines.iter().map(|line| printable(line));
        (loaded.config, lines.collect())
    }

    /// For fpctl, which can still stop: a refused file or a bad variable is an error.
    pub fn load_strictly(environment: &Environment) -> Result<(Config, Vec<String>), String> {
        let loaded = Loaded::from(environment);
        if let Some(Refusal { subject, cause, .. }) = loaded.errors.first() {
            return Err(printable(&format!("{subject} cannot be used: {cause}")));
        }
        let warnings = loaded.warnings.iter().map(|line| printable(line));
        Ok((loaded.config, warnings.collect()))
    }

    pub fn secrets(&self) -> Secrets<'_> {
        Secrets {
            key_variable: self.model.api_key_variable.as_deref(),
        }
    }

    /// The variables that hold a key which is not in use, or a copy of one.
    pub fn unused_keys(&self, environment: &Environment) -> Vec<OsString> {
        let in_use = self.secrets().withheld(environment);
        let holders = self.withheld_variables.iter().flat_map(|name| {
            let key_variable = Some(name.as_str());
            Secrets { key_variable }.credentials(environment)
        });
        holders.filter(|name| !in_use.contains(name)).collect()
    }

    /// Makes one of the project's harnesses the target.
    fn choose_harness(&mut self, name: &str) -> Result<(), String> {
        let Some(harness) = self.run.harnesses.get(name).cloned() else {
            return Err(match self.run.harness_names().as_str() {
                "" => "the config file has no section `harnesses`".into(),
                names => format!("there is no harness {name:?}, only {names}"),
            });
        };
        self.run.binary = Some(harness.binary);
        self.run.input_dir = harness.input_dir.or(self.run.input_dir.take());
        self.dictionary = harness.dictionary.or(self.dictionary.take());
        Ok(())
    }

    /// Turns off what the ablation mode excludes, whatever the other settings say.
    pub fn ablate(&mut self) {
        match self.ablation {
            Ablation::FullAgent | Ablation::NoPlateau => {}
            Ablation::RuleOnly | Ablation::RandomRecipe => self.model.enabled = false,
            Ablation::NoStaticAnalysis => (self.static_analysis, self.ghidra) = (false, None),
            Ablation::NoMutator => self.mutation_enabled = false,
            Ablation::NoMicrocampaign => self.trials.enabled = false,
            Ablation::BaselineAfl => (self.mutation_enabled, self.model.enabled) = (false, false),
        }
    }
}

#[derive(Default)]
struct Loaded {
    config: Config,
    errors: Vec<Refusal>,
    warnings: Vec<String>,
    /// The keys of `config.run`, as the file spells them.
    run_keys: Vec<String>,
}

struct Refusal {
    subject: String,
    /// What the library does about it.
    fallback: &'static str,
    cause: String,
}

impl Loaded {
    fn from(environment: &Environment) -> Self {
        let mut loaded = match variables::get(environment, variables::CONFIG).map(Path::new) {
            None => Self::default(),
            Some(path) => draft::load(path).unwrap_or_else(|cause| Self::refused(path, cause)),
        };
        variables::apply(environment, &mut loaded);
        loaded.config.ablate();
        loaded
    }

    fn refused(path: &Path, cause: String) -> Self {
        let mut loaded = Self::default();
        // The file may have asked for this, and a variable may still name an endpoint.
        loaded.config.model.is_private = true;
        safeguards::keep_from_refused(path, &mut loaded.config);
        loaded.errors.push(Refusal {
            subject: format!("config {path:?}"),
            fallback: "is ignored and defaults apply",
            cause,
        });
        loaded
    }
}
