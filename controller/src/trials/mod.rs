//! Micro-campaigns: short child afl-fuzz runs that show which recipes reach new code.

mod arm;
mod contest;
mod finds;
mod launch;
pub(crate) mod log;
mod score;
mod shared_files;
pub mod snapshot;
mod trial_dir;

pub use contest::{Contest, Verdict};
pub(crate) use finds::{inputs_of, read_each};
pub use launch::Launcher;
pub(crate) use trial_dir::write_each;

use fuzzpilot_campaign::engine::Engine;
use std::path::PathBuf;

/// Names the arm's folder in a child, and so tells the library that it runs a trial.
pub(crate) const ARM_VARIABLE: &str = "FUZZPILOT_TRIAL";
pub const CONTROL: &str = "control";

/// Why a round of trials has no results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrialError {
    #[error(
        "the target reads the one file that -f names, which trials cannot share; give it @@ instead"
    )]
    FixedInputFile,
    #[error("the target writes {0}, which trials cannot share; give it a relative name instead")]
    SharedFile(PathBuf),
    #[error("trials need afl-fuzz, and the engine is {0}")]
    OtherEngine(Engine),
    #[error("the path of {0} is unknown")]
    Unknown(&'static str),
    #[error("there is no input to start from")]
    NoInputs,
    #[error("cannot write to {0}: {1}")]
    Folder(PathBuf, std::io::Error),
    #[error("the trials were interrupted")]
    Stopped,
}
