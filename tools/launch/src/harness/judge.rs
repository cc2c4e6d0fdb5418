//! Judges a harness by a short run, before any time is spent on fuzzing it.

use super::server::{Outcome, Server};
use super::{Harness, own, samples};
use crate::folder::files_below;
use crate::project::{Compiler, Toolchain};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::time::Instant;

const MAX_JUDGED_SEEDS: usize = 100;
const MAX_PICKED_SEEDS: usize = 16;
const MAX_CRASHES: u32 = 32;
const MIN_STABILITY_PERCENT: u32 = 90;
const MIN_RUNS_PER_SECOND: u32 = 50;

/// How a harness did on its seeds and on samples of other formats. Edges are the library's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    pub inputs: usize,
    /// Those too that passed the time limit.
    pub crashing: usize,
    pub leaking: usize,
    pub edges: u32,
    /// The edges that only some inputs take.
    pub input_edges: u32,
    /// The share of inputs that take the same edges when they run again, in another order.
    pub stability_percent: u32,
    /// Under AddressSanitizer.
    pub runs_per_second: u32,
}

impl Verdict {
    /// Adds to the harness's seeds those of `pool` that reach the most.
    pub fn of(harness: &Harness, pool: &[Vec<u8>], compiler: &Compiler) -> Result<Self> {
        let failure = |complaint: String| compiler.failure(&harness.name, &complaint);
        let objects = harness
            .objects(Toolchain::Sanitized, compiler)?
            .map_err(failure)?;
        let mut server = Server::start(&harness.name, objects, compiler)?;
        let seeds = own::contents(files_below(&harness.seeds_folder(compiler.site)?).collect());
        let has_seeds = !seeds.is_empty();
        let mut inputs = samples::spread(seeds, MAX_JUDGED_SEEDS);
        inputs.extend_from_slice(pool);
        let began = Instant::now();
        let first = server.run(&[], &inputs, MAX_CRASHES)?;
        let tried = inputs.len() - first.count(Outcome::Untried);
        let runs_per_second = (tried as f64 / began.elapsed().as_secs_f64()) as u32;
        let returned = (0..inputs.len())
            .rev()
            .filter(|&at| first.0[at].has_returned());
        let returned = Vec::from_iter(returned);
        let again = Vec::from_iter(returned.iter().map(|&at| inputs[at].clone()));
        let second = server.run(&[], &again, MAX_CRASHES)?;
        let pairs = returned.iter().zip(&second.0);
        let stable = pairs
            .filter(|&(&at, run)| first.0[at].edges == run.edges)
            .count();
        let mut picked = first.best(MAX_PICKED_SEEDS);
        picked.extend(returned.last().filter(|_| !has_seeds));
        harness.add_seeds(
            picked.into_iter().map(|at| inputs[at].clone()),
            compiler.site,
        )?;
        Ok(Self {
            inputs: tried,
            crashing: tried - returned.len(),
            leaking: first.count(Outcome::Leaked),
            edges: first.edges().count(),
            input_edges: first.input_edges(),
            stability_percent: (100 * stable / returned.len().max(1)) as u32,
            runs_per_second,
        })
    }

    /// What makes fuzzing the harness pointless.
    pub fn refusal(&self) -> Option<&'static str> {
        (2 * self.crashing > self.inputs).then_some("it crashes on most inputs")
    }

    /// What will make fuzzing it less useful, or its findings less sure.
    pub fn flaws(&self) -> Vec<&'static str> {
        let flaws = [
            (
                self.input_edges == 0,
                "no sample changes what the library does",
            ),
            (
                2 * self.leaking > self.inputs,
                "it leaks memory on most inputs",
            ),
            (
                self.stability_percent < MIN_STABILITY_PERCENT,
                "the same input does not always take the same path",
            ),
            (self.runs_per_second < MIN_RUNS_PER_SECOND, "it is slow"),
        ];
        flaws
            .into_iter()
            .filter_map(|(has_it, flaw)| has_it.then_some(flaw))
            .collect()
    }
}
