//! What a launch is asked to do.

use anyhow::{Context as _, Result, anyhow, ensure};
use fuzzpilot_base::files;
use fuzzpilot_tools::library::Library;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

pub const DEFAULT_SEARCH_TIME: Duration = Duration::from_secs(40);
const MAX_BENCHMARK_KIB: u64 = 1024;

/// Whose harnesses to fuzz.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Selection {
    Own,
    Generated,
    #[default]
    All,
}

/// Which project to fuzz, with which harnesses, and for how long.
pub struct Request {
    /// A folder, or the URL of a git repository.
    pub project: PathBuf,
    pub output: PathBuf,
    /// Of all harnesses together. `None` stops once they are written and judged.
    pub time: Option<Duration>,
    pub search_time: Duration,
    pub jobs: Option<usize>,
    pub selection: Selection,
    /// Names or signatures. If there are any, only their harnesses are written.
    pub functions: Vec<String>,
    /// A benchmark file of OSS-Fuzz-Gen, with more such functions.
    pub benchmark: Option<PathBuf>,
    /// The user's harnesses, from outside the project.
    pub harnesses: Vec<PathBuf>,
    /// Folders or zip archives of valid inputs.
    pub seeds: Vec<PathBuf>,
    /// A folder that keeps the inputs from one launch to the next.
    pub corpus: Option<PathBuf>,
    /// An earlier `launch.json` or `bugs.json`, to compare with.
    pub baseline: Option<PathBuf>,
    pub build_command: Option<String>,
    pub fetch_command: Option<String>,
    /// The user agrees that the project's code runs uncontained.
    pub is_trusted: bool,
    pub config: Option<PathBuf>,
    /// The fpctl that is to fuzz within the sandbox.
    pub fpctl: PathBuf,
    pub library: Library,
}

impl Request {
    /// The functions that were asked for, directly or in the benchmark file.
    pub(crate) fn signatures(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Benchmark {
            functions: Vec<Function>,
        }
        #[derive(Deserialize)]
        struct Function {
            signature: String,
        }
        let mut signatures = self.functions.clone();
        if let Some(file) = &self.benchmark {
            let read = || {
                let text =
                    files::read_text(file, MAX_BENCHMARK_KIB).map_err(|cause| anyhow!(cause))?;
                let benchmark: Benchmark = serde_norway::from_str(&text)?;
                ensure!(!benchmark.functions.is_empty(), "it lists no function");
                Ok(benchmark.functions.into_iter().map(|it| it.signature))
            };
            signatures
                .extend(read().with_context(|| format!("cannot use the benchmark {file:?}"))?);
        }
        ensure!(
            signatures.is_empty() || self.selection != Selection::Own,
            "a harness for a function must be generated: leave out `--harnesses own`"
        );
        Ok(signatures)
    }
}
