//! Micro-campaigns: short child afl-fuzz runs that show which recipes reach new code.

mod arm;
mod contest;
mod finds;
mod ground;
mod launch;
pub(crate) mod log;
mod score;
pub mod snapshot;

pub use contest::{Contest, Progress, Verdict};
pub use finds::FAULTS_FOLDER;
pub(crate) use finds::inputs_of;
pub(crate) use ground::write_each;
pub use launch::Launcher;

use serde::Serialize;
use std::path::PathBuf;

/// Names the arm's folder in a child, and so tells the library that it runs a trial.
pub(crate) const ARM_VARIABLE: &str = "FUZZPILOT_TRIAL";
pub const CONTROL: &str = "control";

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrialError {
    #[error(
        "the target reads the one file that -f names, which trials cannot share; give it @@ instead"
    )]
    FixedInputFile,
    #[error("the path of {0} is unknown")]
    Unknown(&'static str),
    #[error("there is no input to start from")]
    NoInputs,
    #[error("cannot write to {0}: {1}")]
    Folder(PathBuf, std::io::Error),
    #[error("the trials were interrupted")]
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Won,
    Lost,
    /// Ended at half time, with nothing new.
    Dropped,
    Failed,
    Control,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Won => "won",
            Self::Lost => "lost",
            Self::Dropped => "dropped",
            Self::Failed => "failed",
            Self::Control => "control",
        }
    }
}

/// How one arm did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrialResult {
    pub recipe: String,
    pub outcome: Outcome,
    /// Edges that neither the campaign nor the control reached; for the control, the campaign alone.
    pub new_edges: u32,
    pub execs: u64,
    /// From the child's start to its end.
    pub seconds: f64,
    pub finds: u32,
    pub crashes: u32,
    pub hangs: u32,
    pub error: Option<String>,
    /// Its place among the candidates; `None` for the control.
    #[serde(skip)]
    pub candidate: Option<usize>,
    #[serde(skip)]
    pub(crate) start_up_sec: f64,
    #[serde(skip)]
    pub(crate) instance: PathBuf,
}
