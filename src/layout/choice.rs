//! Chooses the record that an operator works on, and the types and records that it brings in.

use super::editor::Edit;
use super::parse::{Record, parse};
use super::payoffs::Subject;
use super::table::{DonorGroup, Tag};

/// A choice goes to the best of a few random candidates, between two and this many.
const MAX_CANDIDATES: usize = 6;

/// A record to copy from a fragment or the partner.
pub(super) struct Source<'a> {
    pub bytes: &'a [u8],
    pub record: Record,
    pub parent: Tag,
}

impl<'a> Edit<'a> {
    /// A record that `suits`: usually the innermost one at the focus, or else any.
    pub fn choose(&mut self, suits: impl Fn(&Record) -> bool) -> Option<(u16, Record)> {
        let records = self.input.records;
        let focus = self.context.focus.filter(|_| !self.rng.one_in(4));
        let innermost = |at| records.iter().rposition(|r| r.holds(at));
        let focused = focus.and_then(innermost);
        let first = focused.unwrap_or_else(|| self.rng.below(records.len()));
        let index = (first..records.len())
            .chain(0..first)
            .find(|&index| suits(&records[index]))?;
        Some((index as u16, records[index]))
    }

    /// The candidate whose subject has paid best, among a few that `draw` gives.
    pub fn best_of<T>(
        &mut self,
        mut draw: impl FnMut(&mut Self) -> Option<(Subject, T)>,
    ) -> Option<T> {
        let mut best: Option<(f32, Subject, T)> = None;
        for _ in 0..self.rng.between(2, MAX_CANDIDATES) {
            if let Some((subject, candidate)) = draw(self) {
                let payoff = self.scratch.payoffs.of(subject);
                if best.as_ref().is_none_or(|(best, ..)| payoff > *best) {
                    best = Some((payoff, subject, candidate));
                }
            }
        }
        let (_, subject, candidate) = best?;
        self.scratch.payoffs.charge(subject);
        Some(candidate)
    }

    /// Usually the innermost record at the focus, if there is one.
    pub fn focused(&mut self) -> Option<usize> {
        let at = self.context.focus.filter(|_| !self.rng.one_in(4))?;
        let records = self.input.records;
        let index = records.iter().rposition(|record| record.holds(at))?;
        self.scratch
            .payoffs
            .charge(Subject::Payload(records[index].tag));
        Some(index)
    }

    /// A record that is no container: the one at the focus, or one of a type that has paid.
    pub fn choose_leaf(&mut self) -> Option<(u16, Record)> {
        let records = self.input.records;
        let draw = |edit: &mut Self| {
            let index = edit.rng.below(records.len());
            let record = records.get(index).filter(|record| !record.is_container)?;
            Some((Subject::Payload(record.tag), index))
        };
        let focused = self.focused().filter(|&index| !records[index].is_container);
        match focused.or_else(|| self.best_of(draw)) {
            Some(index) => Some((index as u16, records[index])),
            None => self.choose(|record| !record.is_container),
        }
    }

    /// A type for a record that is made up or retyped.
    pub fn new_tag(&mut self) -> Tag {
        let draw = |edit: &mut Self| {
            let tag = edit.any_tag();
            Some((Subject::NewRecord(tag), tag))
        };
        self.best_of(draw).unwrap_or_default()
    }

    pub fn any_donor(&mut self) -> Option<Source<'a>> {
        let groups = self.input.layout.groups;
        let group = self.best_of(|edit| {
            let group = edit.rng.pick(groups)?;
            Some((Subject::Donor(group.tag), group))
        })?;
        self.donor(group)
    }

    fn donor(&mut self, group: &DonorGroup) -> Option<Source<'a>> {
        let layout = self.input.layout;
        let donor = self.rng.pick(layout.donors(group))?;
        let (bytes, record) = layout.record_of(donor)?;
        Some(Source {
            bytes,
            record,
            parent: donor.parent,
        })
    }

    fn any_tag(&mut self) -> Tag {
        let layout = self.input.layout;
        let (tokens, field) = (layout.token_tags, layout.shape.tag);
        match self.rng.below(16) {
            1..8 if !layout.groups.is_empty() => {
                layout.groups[self.rng.below(layout.groups.len())].tag
            }
            1..12 if !tokens.is_empty() => {
                let best = self.rng.between(1, tokens.len());
                tokens[self.rng.below(best)]
            }
            1.. if !tokens.is_empty() => tokens[self.rng.below(tokens.len())],
            _ => {
                let model = self.rng.pick(self.input.records);
                let known = model.map_or(0, |record| record.tag.0);
                let change = match self.rng.below(2) {
                    0 => self.rng.small(255) as u64,
                    _ => 1 << self.rng.below(8 * field.width as usize),
                };
                Tag((known ^ change) & field.largest())
            }
        }
    }

    /// A record of the partner, or a donor of a type that the input has.
    pub fn splice_source(&mut self) -> Option<Source<'a>> {
        let (layout, partner) = (self.input.layout, self.context.partner);
        if layout.groups.is_empty() || !self.rng.one_in(3) {
            let records = &mut self.scratch.partner_records;
            parse(layout, partner, records);
            if let Some(&record) = self.rng.pick(records) {
                return Some(Source {
                    bytes: partner,
                    record,
                    parent: record.parent_tag(records),
                });
            }
        }
        let (_, own) = self.choose(|_| true)?;
        let group = layout
            .groups
            .binary_search_by_key(&own.tag, |group| group.tag)
            .ok()?;
        self.donor(&layout.groups[group])
    }
}
