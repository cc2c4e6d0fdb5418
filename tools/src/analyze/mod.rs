//! What a campaign would learn from a target and its seeds.

mod evidence;

use crate::engines::afl::TargetOptions;
use crate::{Context, settings};
use anyhow::{Result, anyhow};
use evidence::Evidence;
use fuzzpilot_analysis::mining;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_controller::campaign::Campaign;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::harm::HarmFilter;
use fuzzpilot_engine::layout::{self, LayoutSpec};
use fuzzpilot_engine::packs;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::{PathBuf, absolute};

/// What to analyse.
pub struct Request {
    /// A campaign's output folder, which gives the target, the seeds and the coverage.
    pub campaign: Option<PathBuf>,
    /// Beside a campaign, only the config, the source tree and the program count.
    pub target: TargetOptions,
}

/// What was learned. Every list is ordered best first.
#[derive(Serialize)]
pub struct Analysis {
    pub target: String,
    /// The source tree from which a campaign would learn.
    pub source: Option<String>,
    pub seeds_read: usize,
    pub formats: Vec<&'static str>,
    pub layout: Option<LayoutSpec>,
    pub words: Vec<Blob>,
    pub word_groups: Vec<Vec<Blob>>,
    pub constants: Vec<Blob>,
    pub phrases: Vec<Blob>,
    /// Words that could make the target do harm. The other lists leave out whatever holds one.
    pub withheld: BTreeSet<Blob>,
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
    let environment = settings::with_config(request.target.config.as_deref(), context);
    let (mut config, _) = Config::load(&environment);
    config.source = (request.target.source.clone())
        .or(config.source)
        .or(evidence.source);
    let target = evidence.target.with_build(&absolute(&evidence.program)?);
    let source = Campaign::of_target(target, config.clone(), environment).source_tree();
    if let Some(tree) = source.as_ref().filter(|tree| !tree.is_dir()) {
        notes.push(format!("the source tree {tree:?} is not a folder"));
    }
    let mut filter = HarmFilter::new(config.is_contained);
    filter.learn(&knowledge.hazards);
    seeds.iter().for_each(|seed| filter.allow(seed));
    let mut withheld = BTreeSet::new();
    let mut harmless = |mut words: Vec<Vec<u8>>| {
        words.retain(|word| {
            let found = Vec::from_iter(filter.withheld_in(word).map(Blob::from));
            withheld.extend(found.iter().cloned());
            found.is_empty()
        });
        Vec::from_iter(words.into_iter().map(Blob))
    };
    let frontier = frontier.into_iter().map(|function| Function {
        name: function.name,
        reached_edges: function.reached_edges,
        unreached_edges: function.unreached_edges,
        unreached_callees: function.unreached_callees,
        words: harmless(function.words),
    });
    let frontier = frontier.collect();
    let groups = knowledge.tables.into_iter().map(&mut harmless);
    let word_groups = groups.filter(|group| group.len() >= 2).collect();
    Ok(Analysis {
        target: evidence.program.display().to_string(),
        source: source.map(|tree| tree.display().to_string()),
        seeds_read: seeds.len(),
        formats: formats.iter().map(|pack| pack.name).collect(),
        layout: layout::infer(&seeds),
        words: harmless(knowledge.words),
        word_groups,
        constants: harmless(knowledge.constants),
        phrases: harmless(knowledge.phrases),
        withheld,
        reached_edges: coverage
            .map(|coverage| coverage.reached.iter().filter(|&&hit| hit != 0).count()),
        frontier,
        notes,
    })
}
