//! Settings: defaults, then the YAML file, then the `FUZZPILOT_*` variables.

mod choices;
mod file;
mod keys;
#[cfg(test)]
mod tests;
mod variables;

pub use choices::{Ablation, Learners, PackChoice};

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// A copy of the environment. afl-fuzz changes the real one while our thread runs.
pub type Environment = BTreeMap<OsString, OsString>;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The file that `FUZZPILOT_CONFIG` names, even if it was refused.
    pub path: Option<PathBuf>,
    pub project: Option<String>,
    pub target_name: Option<String>,
    pub dictionary: Option<PathBuf>,
    pub recipe_store: Option<PathBuf>,
    pub mutation_enabled: bool,
    pub static_analysis: bool,
    /// `None` adapts to the target's speed.
    pub plateau_window: Option<Duration>,
    pub plateau_min_new_edges: u32,
    pub packs: PackChoice,
    pub ablation: Ablation,
    pub learners: Learners,
    /// The variable that holds the model's key, which the record must leave out.
    pub(crate) api_key_variable: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            path: None,
            project: None,
            target_name: None,
            dictionary: None,
            recipe_store: None,
            mutation_enabled: true,
            static_analysis: true,
            plateau_window: None,
            plateau_min_new_edges: 1,
            packs: PackChoice::Auto,
            ablation: Ablation::FullAgent,
            learners: Learners::default(),
            api_key_variable: None,
        }
    }
}

impl Config {
    /// Never fails: what cannot be used is named in the one-line warnings.
    pub fn load(environment: &Environment) -> (Config, Vec<String>) {
        let path = variables::get(environment, "FUZZPILOT_CONFIG").map(PathBuf::from);
        let (mut config, mut remarks) = match &path {
            None => Default::default(),
            Some(path) => file::read(path)
                .and_then(keys::apply)
                .unwrap_or_else(|cause| {
                    let mut remarks = Remarks::default();
                    remarks.warn(format!(
                        "config {path:?} is ignored and defaults apply: {cause}"
                    ));
                    (Config::default(), remarks)
                }),
        };
        config.path = path;
        variables::apply(environment, &mut config, &mut remarks);
        (config, remarks.into_lines())
    }
}

#[derive(Default)]
struct Remarks {
    warnings: Vec<String>,
    /// Known keys and variables that the library does not act on; they share one line.
    without_effect: Vec<String>,
}

impl Remarks {
    fn warn(&mut self, warning: String) {
        self.warnings.push(warning.replace(char::is_control, " "));
    }

    fn into_lines(mut self) -> Vec<String> {
        if !self.without_effect.is_empty() {
            let names = self.without_effect.join(", ");
            self.warn(format!(
                "these settings have no effect in the library yet: {names}"
            ));
        }
        self.warnings
    }
}

/// ` (did you mean x?)`, or nothing if no known name is close.
fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let last_part = |name: &str| name.rsplit('.').next().map(str::to_owned);
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(name, candidate), candidate))
        .filter(|&(distance, candidate)| {
            distance <= name.len() / 3 || last_part(name) == last_part(candidate)
        })
        .min()
        .map(|(_, nearest)| format!(" (did you mean {nearest}?)"))
        .unwrap_or_default()
}

/// Cuts user text to a length that suits a one-line message.
fn shortened(text: &str) -> String {
    text.chars().take(80).collect()
}

fn parse_window(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|window| !window.is_zero())
        .ok_or_else(|| format!("expected seconds above 0, found {:?}", shortened(text)))
}
