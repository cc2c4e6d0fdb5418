//! Runs the candidates of the most promising kinds, one batch at a time.

use super::catalog::{Catalog, KindReport, Part};
use super::document::{Candidate, Document, Experience};
use super::donors::Donors;
use super::extract::{Method, Reading};
use super::format::{Clues, Format};
use super::novelty::Novelty;
use super::scope::Forms;
use crate::Tree;
use fuzzpilot_engine::probe::{Outcome, RunProbes};
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::scheduler::reward;
use std::collections::BTreeMap;

/// A batch takes about this long to run, within the limits on its length.
const BATCH_SECONDS: f32 = 0.02;
const MIN_BATCH: usize = 16;
const MAX_BATCH: usize = 96;
const MAX_BYTES_PER_BATCH: usize = 2 << 20;
const MAX_TURNS_PER_BATCH: usize = 256;
/// A kind's turn grows from the first to the second as it finds edges.
const MIN_TURN: u32 = 4;
const MAX_TURN: u32 = 24;
/// Each pass reads four times as far into a file as the one before.
const FIRST_PASS_BYTES: u64 = 128 << 10;
const MAX_OPEN_BYTES: usize = 48 << 20;
/// What reading is taken to cost. A clock would also count the time that the target had the core.
const SECONDS_PER_FILE: f32 = 2e-5;
const SECONDS_PER_BYTE: f32 = 2e-8;
/// AFL++ trims and mutates a large entry at length, so this many bytes count as one more run.
const BYTES_PER_RUN: f32 = 2048.0;
/// A run that takes longer than both of these has stalled.
const MIN_STALL_SECONDS: f32 = 0.02;
const MIN_STALL_RUNS: f32 = 4.0;
/// AFL++ runs an input that timed out once more, for about this long.
const HANG_SECONDS: f32 = 1.0;
/// The edges of an error path are soon found by mutation too.
const REJECTED_WEIGHT: f32 = 0.25;

/// Progress says what one step of a harvest did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// An input reached new edges.
    Found,
    Barren,
    /// No candidate is left.
    Finished,
}

struct OpenDocument {
    document: Document,
    part: Part,
    serial: usize,
}

/// A probe is a candidate with its origin.
struct Probe {
    candidate: Candidate,
    kind: usize,
    serial: usize,
}

/// A harvester has the target run what a tree holds, and keeps the inputs that open code.
pub struct Harvester<'a> {
    tree: &'a Tree,
    known: Experience,
    catalog: Catalog,
    /// By the number of their kind.
    open: BTreeMap<usize, OpenDocument>,
    opened: usize,
    retries: Vec<Probe>,
    donors: Donors,
}

impl<'a> Harvester<'a> {
    /// Probes the format, and ranks the files. `None` means that the campaign has ended.
    pub fn start(tree: &'a Tree, clues: &Clues, run: RunProbes) -> Option<Self> {
        let mut format = Format::new(clues);
        format.probe(clues.seeds, run)?;
        let mut novelty = Novelty::new();
        for seed in clues.seeds {
            novelty.claim_input(seed);
        }
        Some(Self {
            tree,
            catalog: Catalog::new(tree, &format),
            known: Experience {
                format,
                novelty,
                forms: Forms::default(),
            },
            open: BTreeMap::new(),
            opened: 0,
            retries: Vec::new(),
            donors: Donors::default(),
        })
    }

    /// Reads a bounded amount, and runs one batch. `None` means that the campaign has ended.
    pub fn step(&mut self, run: RunProbes) -> Option<Progress> {
        let mut probes = self.gather();
        if probes.is_empty() {
            return Some((self.catalog.best()).map_or(Progress::Finished, |_| Progress::Barren));
        }
        let take_input = |probe: &mut Probe| std::mem::take(&mut probe.candidate.input);
        let inputs = Vec::from_iter(probes.iter_mut().map(take_input));
        let outcomes = run(&inputs)?;
        for ((probe, input), outcome) in probes.into_iter().zip(inputs).zip(&outcomes) {
            self.learn(probe, input, outcome);
        }
        Some(match outcomes.iter().any(|outcome| outcome.new_edges > 0) {
            true => Progress::Found,
            false => Progress::Barren,
        })
    }

    /// A choice of the kept inputs, and their words. Each call chooses anew if not all of them fit.
    pub fn recipe(&mut self, name: &str) -> Option<Recipe> {
        self.donors.recipe(name, &self.known.format)
    }

    /// The kinds that have run, those with the most new edges first.
    pub fn report(&self) -> Vec<&KindReport> {
        let mut reports = Vec::from_iter(self.catalog.kinds.iter().map(|kind| &kind.report));
        reports.retain(|report| report.runs > 0);
        reports.sort_by_key(|report| std::cmp::Reverse(report.new_edges));
        reports
    }

    fn gather(&mut self) -> Vec<Probe> {
        let wanted = (BATCH_SECONDS / self.known.format.run_seconds) as usize;
        let (mut probes, mut bytes) = (std::mem::take(&mut self.retries), 0);
        for _ in 0..MAX_TURNS_PER_BATCH {
            if probes.len() >= wanted.clamp(MIN_BATCH, MAX_BATCH) || bytes >= MAX_BYTES_PER_BATCH {
                break;
            }
            let Some(kind) = self.catalog.best() else {
                break;
            };
            if !self.open.contains_key(&kind) {
                bytes += self.open_next(kind);
            }
            let Some(open) = self.open.get_mut(&kind) else {
                continue;
            };
            let chosen = &self.catalog.kinds[kind];
            for _ in 0..(chosen.report.finds.clamp(MIN_TURN, MAX_TURN)).min(chosen.room()) {
                let Some(candidate) = open.document.next(&mut self.known) else {
                    self.open.remove(&kind);
                    break;
                };
                // Unescaping or unpacking may have brought a secret to light.
                if self.tree.is_shareable(&candidate.input) {
                    let cost = 1.0 + candidate.input.len() as f32 / BYTES_PER_RUN;
                    self.catalog.charge(kind, cost);
                    self.catalog.kinds[kind].pending += 1;
                    bytes += candidate.input.len();
                    probes.push(Probe {
                        candidate,
                        kind,
                        serial: open.serial,
                    });
                }
            }
        }
        probes
    }

    /// Opens the kind's next file, and returns how many bytes that took.
    fn open_next(&mut self, number: usize) -> usize {
        let open_bytes: usize = self.open.values().map(|open| open.document.bytes).sum();
        if open_bytes > MAX_OPEN_BYTES {
            // What has run of them will be skipped when they are read again.
            for (number, open) in std::mem::take(&mut self.open) {
                self.catalog.kinds[number].unfinished.push_back(open.part);
            }
        }
        let kind = &mut self.catalog.kinds[number];
        let Some(part) = kind.next_part() else {
            return 0;
        };
        let file = &self.tree.files()[part.file];
        let Reading {
            blocks,
            bytes,
            rest,
        } = (kind.method).read(self.tree, file, part.offset, &self.known.format);
        // A very long script is mostly generated, and so repeats itself.
        let is_due =
            |&end: &u64| kind.method == Method::Runs || end <= FIRST_PASS_BYTES << (2 * kind.pass);
        let rest = rest.filter(is_due).map(|offset| Part { offset, ..part });
        kind.unfinished.extend(rest);
        self.opened += 1;
        let open = OpenDocument {
            document: Document::new(blocks, kind.method, kind.family, kind.pass),
            part,
            serial: self.opened,
        };
        self.open.insert(number, open);
        let seconds = SECONDS_PER_FILE + bytes as f32 * SECONDS_PER_BYTE;
        (self.catalog).charge(number, seconds / self.known.format.run_seconds);
        bytes
    }

    fn learn(&mut self, mut probe: Probe, input: Vec<u8>, outcome: &Outcome) {
        let kind = &mut self.catalog.kinds[probe.kind];
        kind.pending = 0;
        let report = &mut kind.report;
        report.runs += 1;
        report.accepted += u32::from(outcome.is_accepted());
        report.finds += u32::from(outcome.new_edges > 0);
        report.new_edges += outcome.new_edges;
        let mut slowness = outcome.seconds / self.known.format.run_seconds;
        if outcome.new_edges == 0
            && outcome.seconds > MIN_STALL_SECONDS
            && slowness > MIN_STALL_RUNS
        {
            let confirmation = HANG_SECONDS * f32::from(outcome.edges.is_empty());
            kind.stall_cost += slowness + confirmation / self.known.format.run_seconds;
            slowness = 1.0;
        }
        let weight = match outcome.is_accepted() {
            true => 1.0,
            false => REJECTED_WEIGHT,
        };
        let is_new_path = (self.known.novelty).record(
            probe.candidate.cue,
            outcome,
            probe.candidate.fallback.is_none(),
        );
        if outcome.new_edges > 0 {
            let reward = weight * reward(outcome.new_edges);
            self.catalog.credit(probe.kind, reward);
            // The time of a find includes that of saving it, which is no fault of its kind.
            self.catalog.charge(probe.kind, slowness / 16.0);
            self.donors.offer(input, reward);
        } else {
            self.catalog.charge(probe.kind, (slowness - 1.0).max(0.0));
            if is_new_path && outcome.is_accepted() {
                self.donors.offer(input, REJECTED_WEIGHT);
            }
        }
        if outcome.is_accepted() {
            return;
        }
        let fallback = probe.candidate.fallback.take();
        if let Some(input) = fallback.filter(|input| self.known.novelty.claim_input(input)) {
            probe.candidate.input = input;
            self.retries.push(probe);
            return;
        }
        self.known.novelty.release(&probe.candidate.new_runs);
        if let Some(open) = self.open.get_mut(&probe.kind)
            && open.serial == probe.serial
        {
            open.document.scope.reject(probe.candidate.statements);
        }
    }
}
