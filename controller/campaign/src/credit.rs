//! Which source of knowledge gets the credit for a recipe's finds.

use fuzzpilot_engine::packs::Pack;
use serde::{Deserialize, Serialize};

/// The names of exported recipes start with this, so that none hides the learner that made it.
pub const EXPORT_PREFIX: &str = "learned-";

/// The source of a recipe's knowledge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credit {
    Packs,
    SourceTree,
    Binary,
    /// The campaign's own inputs, and how the target responds to probes.
    Queue,
    /// A proposal that has not been promoted, like [`Self::Rules`].
    Model,
    Rules,
    Promoted,
    User,
    /// A recipe in the user's store that `fpctl recipe export` wrote.
    Exported,
    Solver,
    /// The operators that need no knowledge. A later release's sources are read as this, too.
    #[serde(other)]
    Generic,
}

impl Credit {
    /// For a pack, or for the name under which a learner publishes or probes.
    pub fn of_built_in(tag: &str) -> Self {
        let family = tag.split('-').next().unwrap_or_default();
        match family {
            _ if Pack::named(tag).is_some() => Self::Packs,
            "source" | "grammar" | "spec" => Self::SourceTree,
            "binary" | "constants" | "embedded" | "frontier" | "nearby" => Self::Binary,
            "solver" => Self::Solver,
            "dictionary" => Self::User,
            "base" | "control" => Self::Generic,
            _ => Self::Queue,
        }
    }

    /// For a recipe in the user's store.
    pub fn of_stored(tag: &str) -> Self {
        match tag.starts_with(EXPORT_PREFIX) {
            true => Self::Exported,
            false => Self::User,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Packs => "packs",
            Self::SourceTree => "source tree",
            Self::Binary => "binary",
            Self::Queue => "queue",
            Self::Model => "model",
            Self::Rules => "rules",
            Self::Promoted => "promoted",
            Self::User => "user",
            Self::Exported => "exported",
            Self::Solver => "solver",
            Self::Generic => "generic",
        }
    }
}
