//! Settings that choose among names.

use super::wording::{quoted, shortened, suggestion};
use std::str::FromStr;

/// Which built-in packs of recipes a campaign uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PackChoice {
    Auto,
    Off,
    /// Lower-case names, not yet checked against the built-in packs.
    Named(Vec<String>),
}

impl FromStr for PackChoice {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut names: Vec<String> = items(list).collect();
        names.sort();
        names.dedup();
        match names.as_slice() {
            [] => Err("expected auto, off or a list of packs".into()),
            [only] if only == "auto" => Ok(Self::Auto),
            [only] if only == "off" => Ok(Self::Off),
            _ if names.iter().any(|name| name == "auto" || name == "off") => {
                Err("auto and off cannot be part of a list".into())
            }
            _ => Ok(Self::Named(names)),
        }
    }
}

/// A mode that turns parts of FuzzPilot off, to measure what they are worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ablation {
    FullAgent,
    RuleOnly,
    NoStaticAnalysis,
    NoMutator,
    NoMicrocampaign,
    NoPlateau,
    RandomRecipe,
    BaselineAfl,
}

impl Ablation {
    pub const ALL: [Self; 8] = [
        Self::FullAgent,
        Self::RuleOnly,
        Self::NoStaticAnalysis,
        Self::NoMutator,
        Self::NoMicrocampaign,
        Self::NoPlateau,
        Self::RandomRecipe,
        Self::BaselineAfl,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::FullAgent => "full-agent",
            Self::RuleOnly => "rule-only",
            Self::NoStaticAnalysis => "no-static-analysis",
            Self::NoMutator => "no-mutator",
            Self::NoMicrocampaign => "no-microcampaign",
            Self::NoPlateau => "no-plateau",
            Self::RandomRecipe => "random-recipe",
            Self::BaselineAfl => "baseline-afl",
        }
    }
}

impl FromStr for Ablation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = shortened(text).to_lowercase().replace('_', "-");
        let mode = Self::ALL.into_iter().find(|mode| mode.name() == name);
        mode.ok_or_else(|| {
            let modes = Self::ALL.map(Self::name).join(", ");
            format!("expected one of {modes}; found {}", quoted(text))
        })
    }
}

/// What is learned from the queue while fuzzing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Learners {
    pub splicing: bool,
    pub layouts: bool,
    pub delimiters: bool,
    pub markov: bool,
    pub byte_values: bool,
    pub frontier: bool,
    pub follow_finds: bool,
    pub source: bool,
    pub syntax: bool,
    pub stress: bool,
    pub follow_crashes: bool,
}

impl Default for Learners {
    fn default() -> Self {
        Self {
            splicing: true,
            layouts: true,
            delimiters: false,
            markov: false,
            byte_values: false,
            frontier: true,
            follow_finds: true,
            source: true,
            syntax: true,
            stress: true,
            follow_crashes: true,
        }
    }
}

impl Learners {
    pub(super) fn switches(&mut self) -> [(&'static str, &mut bool); 11] {
        [
            ("splicing", &mut self.splicing),
            ("layouts", &mut self.layouts),
            ("delimiters", &mut self.delimiters),
            ("markov", &mut self.markov),
            ("byte_values", &mut self.byte_values),
            ("frontier", &mut self.frontier),
            ("follow_finds", &mut self.follow_finds),
            ("source", &mut self.source),
            ("syntax", &mut self.syntax),
            ("stress", &mut self.stress),
            ("follow_crashes", &mut self.follow_crashes),
        ]
    }

    pub(super) fn set(&mut self, name: &str, on: bool) -> Result<(), String> {
        let mut switches = self.switches();
        let Some((_, switch)) = switches.iter_mut().find(|(known, _)| *known == name) else {
            let hint = suggestion(name, switches.map(|(known, _)| known));
            return Err(format!("unknown learner {}{hint}", quoted(name)));
        };
        **switch = on;
        Ok(())
    }

    /// Applies a list such as `-markov,+delimiters`; a bare name turns its learner on.
    pub(super) fn changed_by(mut self, list: &str) -> Result<Self, String> {
        for item in items(list) {
            let name = item.trim_start_matches(['+', '-']).replace('-', "_");
            self.set(&name, !item.starts_with('-'))?;
        }
        Ok(self)
    }
}

fn items(list: &str) -> impl Iterator<Item = String> {
    list.split(',')
        .map(|item| shortened(item.trim()).to_lowercase())
        .filter(|item| !item.is_empty())
}
