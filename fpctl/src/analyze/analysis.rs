//! Puts the evidence through the same learners as a campaign.

use super::evidence::Evidence;
use anyhow::{Result, anyhow};
use fuzzpilot_analysis::mining::{self, FrontierFunction};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::layout::{self, LayoutSpec};
use fuzzpilot_engine::packs;
use serde::Serialize;
use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

/// Every list is ordered best first.
#[derive(Serialize)]
pub struct Analysis {
    pub target: String,
    pub seeds_read: usize,
    pub formats: Vec<&'static str>,
    pub layout: Option<LayoutSpec>,
    pub words: Vec<Blob>,
    pub word_groups: Vec<Vec<Blob>>,
    pub constants: Vec<Blob>,
    pub phrases: Vec<Blob>,
    pub reached_edges: Option<usize>,
    pub frontier: Vec<Function>,
    /// What could not be learned, and why.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Function {
    pub name: String,
    pub reached_edges: u32,
    pub unreached_edges: u32,
    pub unreached_callees: Vec<String>,
    pub words: Vec<Blob>,
}

impl Analysis {
    pub fn of(evidence: Evidence, cancel: &Cancel) -> Result<Self> {
        let search_path = evidence.environment.get(OsStr::new("LD_LIBRARY_PATH"));
        let library_path: Vec<PathBuf> =
            search_path.into_iter().flat_map(env::split_paths).collect();
        let knowledge = mining::mine(&evidence.target, &library_path, cancel)
            .map_err(|cause| anyhow!("{cause}"))?;
        let seeds: Vec<&[u8]> = evidence.seeds.iter().map(Vec::as_slice).collect();
        let formats = packs::recognise(&seeds, &|string| knowledge.has_string(string));

        let mut notes = Vec::from_iter(knowledge.note.clone());
        let coverage = (evidence.coverage)
            .map_err(|cause| notes.push(format!("no frontier: {cause:#}")))
            .ok();
        let frontier = (coverage.as_ref())
            .map(|coverage| knowledge.frontier(&coverage.reached, coverage.total_edges))
            .unwrap_or_default();
        if frontier.is_empty() && notes.is_empty() {
            notes.push("no frontier: every function that ran is exhausted, or the coverage is from another build of the target".into());
        }
        Ok(Self {
            target: evidence.target.display().to_string(),
            seeds_read: seeds.len(),
            formats: formats.iter().map(|pack| pack.name).collect(),
            layout: layout::infer(&seeds),
            words: blobs(knowledge.words),
            word_groups: knowledge.tables.into_iter().map(blobs).collect(),
            constants: blobs(knowledge.constants),
            phrases: blobs(knowledge.phrases),
            reached_edges: coverage
                .map(|coverage| coverage.reached.iter().filter(|&&hit| hit != 0).count()),
            frontier: frontier.into_iter().map(Function::from).collect(),
            notes,
        })
    }
}

impl From<FrontierFunction> for Function {
    fn from(function: FrontierFunction) -> Self {
        Self {
            name: function.name,
            reached_edges: function.reached_edges,
            unreached_edges: function.unreached_edges,
            unreached_callees: function.unreached_callees,
            words: blobs(function.words),
        }
    }
}

fn blobs(words: Vec<Vec<u8>>) -> Vec<Blob> {
    words.into_iter().map(Blob).collect()
}
