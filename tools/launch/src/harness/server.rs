//! Runs batches of inputs behind the fork server of `server.c`, under AddressSanitizer.

use super::edges::Edges;
use crate::folder::write_if_changed;
use crate::project::{Compiler, Toolchain, Unit};
use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::process::{Capture, Child};
use fuzzpilot_tools::build::Profile;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::path::PathBuf;

const SOURCE: &str = include_str!("server.c");
const ASAN_OPTIONS: &str = "detect_leaks=0:symbolize=0:malloc_context_size=0:quarantine_size_mb=4:\
    handle_segv=0:allocator_may_return_null=1:max_allocation_size_mb=256:detect_odr_violation=0:\
    detect_stack_use_after_return=1";
/// A function in a header may call one that this build lacks, and then only its own step crashes.
const LINK_FLAGS: [&str; 2] = ["-no-pie", "-Wl,--unresolved-symbols=ignore-all"];
/// No library has this many edges, so a server that says so has been damaged.
const MAX_EDGE_BYTES: usize = 1 << 20;

/// How the run of one input ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// The batch ended before it, after too many crashes.
    Untried,
    /// A call failed, so the harness skipped the rest.
    Stopped,
    Completed,
    Leaked,
    /// Or it made the process exit.
    Crashed,
    TimedOut,
}

/// One input's run. A crash leaves no edges.
#[derive(Clone)]
pub struct Run {
    pub outcome: Outcome,
    pub edges: Edges,
}

/// The runs of a batch, in the order of its inputs.
#[derive(Clone, Default)]
pub struct Trial(pub Vec<Run>);

/// A running fork server.
pub struct Server {
    requests: PipeWriter,
    replies: PipeReader,
    edge_bytes: usize,
    cancel: Cancel,
    _child: Child,
}

impl Server {
    /// Links `objects`, which hold a call table or a harness, with the library, and starts them.
    pub fn start(name: &str, mut objects: Vec<PathBuf>, compiler: &Compiler) -> Result<Self> {
        let site = compiler.site;
        let source = site.folder.made("build/search")?.join("server.c");
        write_if_changed(&source, SOURCE)?;
        let failure = |complaint: String| compiler.failure(name, &complaint);
        let object = compiler.compile(&Unit::new(source, Vec::new()), Toolchain::Plain)?;
        objects.push(object.map_err(failure)?);
        let program = site.folder.made("build/servers")?.join(name);
        (compiler.link(&objects, Profile::Asan, &LINK_FLAGS, &program)?).map_err(failure)?;
        // What the library writes must not reach the programs, or the files that we trust.
        let mut command = site
            .sandbox
            .command(&program, &site.folder.made("build/scratch")?);
        let ((their_input, requests), (mut replies, their_output)) = (io::pipe()?, io::pipe()?);
        command
            .env("ASAN_OPTIONS", ASAN_OPTIONS)
            .stdin(their_input)
            .stdout(their_output);
        let child = Child::spawn(&mut command, Capture::Nothing)?;
        let mut edge_bytes = [0; 4];
        (replies.read_exact(&mut edge_bytes))
            .with_context(|| format!("{program:?} fails before it gets any input"))?;
        Ok(Self {
            requests,
            replies,
            edge_bytes: (u32::from_ne_bytes(edge_bytes) as usize).min(MAX_EDGE_BYTES),
            cancel: site.context.cancel.clone(),
            _child: child,
        })
    }

    /// Runs the inputs until `max_crashes` have crashed or timed out. A harness ignores `plan`.
    pub fn run(&mut self, plan: &[u32], inputs: &[Vec<u8>], max_crashes: u32) -> Result<Trial> {
        self.cancel.check()?;
        let numbers = [
            &[max_crashes, plan.len() as u32],
            plan,
            &[inputs.len() as u32],
        ]
        .concat();
        let mut request = Vec::from_iter(numbers.into_iter().flat_map(u32::to_ne_bytes));
        for input in inputs {
            request.extend((input.len() as u32).to_ne_bytes());
            request.extend_from_slice(input);
        }
        let mut reply = vec![0; inputs.len() * (1 + self.edge_bytes)];
        (self.requests.write_all(&request))
            .and_then(|()| self.replies.read_exact(&mut reply))
            .context("the fork server has ended")?;
        let run = |result: &[u8]| Run {
            outcome: match result[0] {
                0 => Outcome::Untried,
                1 => Outcome::Stopped,
                2 => Outcome::Completed,
                3 => Outcome::Leaked,
                4 => Outcome::Crashed,
                _ => Outcome::TimedOut,
            },
            edges: Edges::of_bytes(&result[1..]),
        };
        Ok(Trial(reply.chunks(1 + self.edge_bytes).map(run).collect()))
    }
}

impl Run {
    pub fn is_clean(&self) -> bool {
        matches!(self.outcome, Outcome::Stopped | Outcome::Completed)
    }

    pub fn has_returned(&self) -> bool {
        self.is_clean() || self.outcome == Outcome::Leaked
    }
}

impl Trial {
    pub fn is_clean(&self) -> bool {
        self.0.iter().all(Run::is_clean)
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.0.iter().filter(|run| run.outcome == outcome).count()
    }

    pub fn edges(&self) -> Edges {
        let mut edges = Edges::default();
        self.0.iter().for_each(|run| edges.add(&run.edges));
        edges
    }

    /// How many edges depend on the input: those beyond the run that took the fewest.
    pub fn input_edges(&self) -> u32 {
        let returned = self.0.iter().filter(|run| run.has_returned());
        let fewest = returned.map(|run| run.edges.count()).min();
        self.edges().count() - fewest.unwrap_or(0)
    }

    /// The places of a few runs that together take the most edges, the best first.
    pub fn best(&self, most: usize) -> Vec<usize> {
        let (mut chosen, mut known) = (Vec::new(), Edges::default());
        let mut gains = Vec::from_iter(self.0.iter().map(|run| run.edges.count()));
        // A gain only ever falls, so the highest one wins if it still holds.
        while chosen.len() < most
            && let Some(at) = (0..gains.len()).rev().max_by_key(|&at| gains[at])
            && gains[at] > 0
        {
            let gain = self.0[at].edges.count_beyond(&known);
            if std::mem::replace(&mut gains[at], gain) == gain {
                known.add(&self.0[at].edges);
                chosen.push(at);
            }
        }
        chosen
    }
}
