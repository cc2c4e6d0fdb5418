//! What a campaign would learn from a target and its seeds.

mod evidence;

use crate::Context;
use crate::engines::afl::TargetOptions;
use anyhow::{Result, anyhow};
use evidence::Evidence;
use fuzzpilot_analysis::mining::{self, FrontierFunction};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::layout::{self, LayoutSpec};
use fuzzpilot_engine::packs;
use serde::Serialize;
use std::path::PathBuf;

/// What to analyse.
pub struct Request {
    /// A campaign's output folder, which gives the target, the seeds and the coverage.
    pub campaign: Option<PathBuf>,
    /// Beside a campaign, only the config and the program count.
    pub target: TargetOptions,
}

/// What was learned. Every list is ordered best first.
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

/// A function that was reached only in part.
#[derive(Serialize)]
pub struct Function {
    pub name: String,
    pub reached_edges: u32,
    pub unreached_edges: u32,
    pub unreached_callees: Vec<String>,
    pub words: Vec<Blob>,
}

pub fn run(request: &Request, context: &Context) -> Result<Analysis> {
    let evidence = match &request.campaign {
        Some(out) => Evidence::of_campaign(out, &request.target, context)?,
        None => Evidence::of_target(&request.target, context)?,
    };
    let library_path = evidence.target.library_path(&context.environment);
    let knowledge = mining::mine(&evidence.program, &library_path, &context.cancel)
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
    Ok(Analysis {
        target: evidence.program.display().to_string(),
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
