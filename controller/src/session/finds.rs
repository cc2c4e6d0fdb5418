//! Names finds, credits them to whoever made them, and reports them to the control thread.

use super::{Output, Session};
use crate::link::{Find, Report};
use crate::trials::log;
use fuzzpilot_base::files::read_head;
use fuzzpilot_campaign::afl::queue::EntryName;
use fuzzpilot_campaign::record::YieldRow;
use fuzzpilot_engine::mutator::{self, Receipt};
use fuzzpilot_engine::scheduler::reward;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

const MAX_FOLLOWED_SEEDS: usize = 2048;
/// A seed has not run yet when we hear of it, so it counts as a find of this many edges.
const SEED_EDGES: u32 = 12;

impl Session {
    /// The tag, with a NUL, for a find that AFL++ is naming, if the find is ours.
    pub fn describe(&mut self) -> Option<&[u8]> {
        if self.output == Output::None {
            return None;
        }
        self.output = Output::Named;
        self.batches.label().or(self.mutator.label())
    }

    /// AFL++ has added a seed or a find of any stage. `trace` is its coverage map, or empty.
    pub fn queue_new_entry(&mut self, path: &Path, parent: Option<&Path>, trace: &[u8]) {
        self.shared.queue_len.fetch_add(1, Relaxed);
        self.first_sight_of_synced(path);
        self.write_dropped_crashes();
        let name = EntryName::parse(path);
        if !self.has_started {
            return self.follow_seed(path, name);
        }
        let unseen = match name.as_ref().filter(|name| name.has_new_edges) {
            Some(name) => self.shared.coverage.hold(trace, name.id),
            None => self.shared.coverage.add(trace),
        };
        let unseen_edges = unseen.len() as u32;
        // Our own count is too high until the seeds' edges are known, so AFL++'s mark decides.
        let new_edges = match &name {
            Some(name) if name.has_new_edges => unseen_edges.max(1),
            Some(_) => 0,
            None => unseen_edges,
        };
        let is_synced = self.is_synced(path);
        let is_ours =
            !is_synced && self.output != Output::None && name.is_none_or(|name| name.is_ours);
        if let Some(log) = self.trial_log.as_mut().filter(|_| !unseen.is_empty()) {
            let recipe = self.mutator.recipe_tag().filter(|_| is_ours);
            let recipe = recipe.map(|tag| String::from_utf8_lossy(tag).into_owned());
            // On a full disk the arm merely scores less.
            let _ = log.add(&log::Line {
                recipe,
                edges: unseen.clone(),
            });
        }
        // A synced entry says nothing about either stage, so it must not shift time between them.
        if !is_synced {
            self.hit_counts.learn(trace);
            self.credit_find(new_edges, is_ours);
        }
        let is_rejected = self.shared.error_paths.are_in(trace);
        let find = mutator::Find {
            edges: &unseen,
            new_edges,
            is_rejected,
        };
        if new_edges > 0 {
            match self.batches.input().filter(|_| is_ours) {
                Some(input) => self.mutator.follow(input, &find),
                None if is_ours => self.mutator.follow_output(&find),
                None => self.follow_file(path, &find),
            }
        }
        if let Some(controller) = &self.controller {
            // For a synced entry, AFL++ names whichever entry it fuzzed last.
            let parent = parent.filter(|_| !is_synced).map(Path::to_owned);
            controller.report(Report::Find(Find {
                path: path.to_owned(),
                parent,
                has_new_edges: new_edges > 0,
                is_rejected,
            }));
        }
    }

    /// AFL++ may take longer than the whole campaign to visit every entry of a large corpus.
    fn follow_seed(&mut self, path: &Path, name: Option<EntryName>) {
        let may_hold_edges = name.is_none_or(|name| !name.has_parent || name.has_new_edges);
        if self.followed_seeds < MAX_FOLLOWED_SEEDS && may_hold_edges {
            self.followed_seeds += 1;
            let find = mutator::Find {
                new_edges: SEED_EDGES,
                ..mutator::Find::default()
            };
            self.follow_file(path, &find);
        }
    }

    fn follow_file(&mut self, path: &Path, find: &mutator::Find<'_>) {
        if !self.mutator.follows_finds() {
            return;
        }
        // With one byte more, an entry that is too long is refused rather than cut.
        if let Some(entry) = read_head(path, mutator::MAX_FOLLOWED_BYTES as u64 + 1) {
            self.mutator.follow(&entry, find);
        }
    }

    fn credit_find(&mut self, new_edges: u32, is_ours: bool) {
        if is_ours {
            self.output = Output::None;
        }
        // An import is a trial's find, so it must not shift time from one stage to the other.
        let probe = self.batches.current_probe();
        if !is_ours || probe.is_some() || !self.batches.is_current() {
            self.stage.found(new_edges, is_ours);
        }
        if !is_ours {
            return;
        }
        if new_edges == 0 {
            self.hit_counts.spend();
        }
        if let Some(outcome) = probe.and_then(|place| self.batches.outcome(place)) {
            outcome.new_edges = new_edges;
        }
        if let Some(tally) = self.batches.tally() {
            tally.finds += 1;
            tally.edge_finds += u64::from(new_edges > 0);
        } else {
            if self.mutator.receipt().is_some_and(Receipt::seeks_edges) {
                self.batches.mutation_rate.credit(reward(new_edges));
            }
            self.mutator.report_find(new_edges);
        }
    }

    pub(super) fn report_yields(&mut self) {
        let Some(controller) = &self.controller else {
            return;
        };
        let mut rows = self.batches.drain_yields();
        self.mutator.drain_yields(|recipe, operator, tally| {
            rows.push(YieldRow {
                recipe: String::from_utf8_lossy(recipe).into_owned(),
                operator: operator.name().to_owned(),
                execs: tally.execs.into(),
                finds: tally.finds.into(),
                edge_finds: tally.edge_finds.into(),
                faults: tally.faults.into(),
            });
        });
        controller.report(Report::Yields(rows));
    }
}
