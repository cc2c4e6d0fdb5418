//! Weighs the unreached code behind each function that ran.

use super::advice::{Blocker, Branch, Entry, MAX_TEXT_CHARS};
use super::gates::{self, Verdict};
use super::leads::Lead;
use super::literals;
use super::mapping::{Function, Passage};
use super::sources::Sources;
use fuzzpilot_base::text::shortened;
use fuzzpilot_campaign::blockers::{MAX_BLOCKERS, MAX_WORDS};
use fuzzpilot_engine::blob::Blob;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

const MAX_BRANCHES: usize = 3;
const MAX_CALLEES: usize = 8;

/// The call graph of the source functions. The three lists share their indices.
pub struct Graph<'a> {
    pub functions: &'a [Function],
    pub names: Vec<String>,
    pub leads: Vec<Vec<Lead>>,
}

impl Graph<'_> {
    fn entry(&self, index: usize) -> Entry {
        let function = &self.functions[index];
        Entry {
            function: self.names.get(index).cloned().unwrap_or_default(),
            file: function.file.clone(),
            line: function.span.start.0,
            unreached_lines: self.lines(&[index]),
        }
    }

    fn lines(&self, indices: &[usize]) -> u64 {
        let lines = |&index: &usize| self.functions[index].unreached_lines.len() as u64;
        indices.iter().map(lines).sum()
    }

    pub fn uncallable(&self, is_callable: &[bool]) -> Vec<Entry> {
        let indices = (0..is_callable.len()).filter(|&index| !is_callable[index]);
        let mut entries: Vec<Entry> = indices.map(|index| self.entry(index)).collect();
        entries.sort_by_key(|entry| Reverse(entry.unreached_lines));
        entries
    }

    fn callees(&self, index: usize) -> impl Iterator<Item = usize> {
        self.leads[index].iter().map(|lead| lead.callee)
    }

    /// `callees`, and all that they lead to without passing a function that ran. Nearest first.
    fn behind(&self, callees: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut is_seen = vec![false; self.functions.len()];
        let mut is_new = |&index: &usize| !std::mem::replace(&mut is_seen[index], true);
        let mut found: Vec<usize> = callees.filter(&mut is_new).collect();
        let mut next = 0;
        while let Some(&index) = found.get(next) {
            found.extend(self.callees(index).filter(&mut is_new));
            next += 1;
        }
        found
    }

    /// Many functions may refer to one table of functions, as when they test an object's type.
    /// A callee that no branch guards counts only for the caller with the most unreached lines,
    /// so that the other callers do not fill the list.
    fn credit_addresses_once(&mut self, sources: &mut Sources) {
        let mut reached: Vec<usize> = self.reached().collect();
        reached.sort_by_key(|&index| {
            Reverse((self.lines(&[index]), self.functions[index].regions.len()))
        });
        let mut credited: HashMap<usize, usize> = HashMap::new();
        for index in reached {
            let gates = gates::of(&self.functions[index], &self.leads[index], sources);
            let guarded: HashSet<usize> =
                (gates.into_values().filter(|gate| gate.condition.is_some()))
                    .flat_map(|gate| gate.callees)
                    .collect();
            self.leads[index].retain(|Lead { callee, .. }| {
                guarded.contains(callee) || *credited.entry(*callee).or_insert(index) == index
            });
        }
    }

    fn reached(&self) -> impl Iterator<Item = usize> {
        (0..self.functions.len()).filter(|&index| self.functions[index].has_run)
    }

    pub fn blockers(mut self, mut sources: Sources) -> Vec<Blocker> {
        self.credit_addresses_once(&mut sources);
        let weigh = |index: usize| {
            let lines = self.lines(&[index]) + self.lines(&self.behind(self.callees(index)));
            (lines > 0).then_some((Reverse(lines), index))
        };
        let mut ranked: Vec<_> = self.reached().filter_map(weigh).collect();
        ranked.sort_unstable();
        let largest = ranked.into_iter().take(MAX_BLOCKERS);
        (largest.map(|(_, index)| self.blocker(index, &mut sources))).collect()
    }

    fn blocker(&self, index: usize, sources: &mut Sources) -> Blocker {
        let function = &self.functions[index];
        let mut gates: Vec<_> = gates::of(function, &self.leads[index], sources)
            .into_iter()
            .map(|(key, gate)| {
                let behind = self.behind(gate.callees.iter().copied());
                (gate.own_lines + self.lines(&behind), key, gate.condition)
            })
            .collect();
        gates.sort_by_key(|&(lines, ..)| Reverse(lines));
        let mut behind = self.behind(self.callees(index));

        let conditions = gates.iter().filter_map(|&(.., condition)| condition);
        let words = self.words(index, conditions, &behind, sources);

        let describe =
            |&(guarded_lines, ((line, _), verdict), _): &(u64, ((u32, u32), Verdict), _)| Branch {
                line,
                verdict,
                source: shortened(&sources.line(&function.file, line), MAX_TEXT_CHARS),
                guarded_lines,
            };
        behind.sort_by_key(|&index| Reverse(self.lines(&[index])));
        let largest = behind.iter().take(MAX_CALLEES);
        Blocker {
            entry: self.entry(index),
            lines_behind: self.lines(&behind),
            functions_behind: behind.len() as u64,
            never_called: largest.map(|&index| self.entry(index).function).collect(),
            branches: gates.iter().take(MAX_BRANCHES).map(describe).collect(),
            words,
            nearest_input: None,
        }
    }

    /// Literals worth trying, best first: those in the function's `gates`, the strings that
    /// dispatch to its callees, and those in the untaken conditions of the functions `behind` it.
    fn words<'a>(
        &self,
        index: usize,
        gates: impl Iterator<Item = &'a Passage>,
        behind: &[usize],
        sources: &mut Sources,
    ) -> Vec<Blob> {
        let function = &self.functions[index];
        let mut words: Vec<Blob> = gates
            .flat_map(|condition| literals::of_condition(function, condition, sources))
            .collect();
        let mut callees: Vec<usize> = self.callees(index).collect();
        callees.sort_by_key(|&callee| Reverse(self.lines(&[callee])));
        let symbol = |&callee: &usize| self.functions[callee].symbol();
        let symbols: Vec<&str> = callees.iter().map(symbol).collect();
        words.extend(literals::beside(&symbols, sources.whole(&function.file)));
        let waiting = [&index].into_iter().chain(behind).flat_map(|&index| {
            let function = &self.functions[index];
            let open = (function.branches.iter()).filter(|(_, seen)| **seen != (true, true));
            open.map(move |(condition, _)| (function, condition))
        });
        let later = waiting
            .flat_map(|(function, condition)| literals::of_condition(function, condition, sources));
        let mut seen = HashSet::new();
        let all = words.into_iter().chain(later);
        let distinct = all.filter(|word| seen.insert(word.clone()));
        distinct.take(MAX_WORDS).collect()
    }
}
