//! Writes positioned instances after the fields of their stream, and makes their offsets agree.

use super::generate::{OBJECT_LEVELS, Place};
use super::pass::Pass;
use super::value::Value;

/// An instance that is needed early leaves this many bytes for the fields still to come.
const EARLY_INSTANCE_GAP: usize = 256;
/// An offset that counts in pages may leave this many bytes unused.
const MAX_GAP_BYTES: usize = 4096;

impl<'a> Pass<'a> {
    /// Places the waiting instances but for the first `kept`, and those that they bring.
    pub fn place_waiting(&mut self, kept: usize) {
        while let Some((object, index)) = self.waiting.remove(kept).filter(|_| self.steps > 0) {
            self.place_instance(object, index, false);
        }
    }

    /// Writes a positioned instance, unless that is done. A parser reads it only if asked to, so
    /// one that cannot be written does not spoil the input.
    pub fn place_instance(&mut self, object: usize, index: usize, is_needed: bool) {
        if self.objects[object].begun.insert(index) {
            let (place, goals) = (self.place(object, index), std::mem::take(&mut self.goals));
            self.nested(2 * OBJECT_LEVELS, |pass| pass.instance(place, is_needed));
            self.goals = goals;
        }
    }

    fn instance(&mut self, mut place: Place<'a>, is_needed: bool) -> Option<()> {
        self.is_present(&place, true)
            .filter(|&is_present| is_present)?;
        let scope = self.scope_at(&place);
        if let Some(io) = &place.attribute.io {
            let Value::Stream(stream) = self.keep(io, &scope, None)? else {
                return None;
            };
            place.stream = stream;
        }
        let id = place.stream;
        let stream = &self.draft.streams[id];
        let (resume_at, mut pos) = (stream.bit, stream.pos());
        if let Some(expr) = &place.attribute.pos {
            let gap = if is_needed { EARLY_INSTANCE_GAP } else { 0 };
            let free = stream.used.next_multiple_of(4) + gap;
            let wishes: &[(usize, usize)] = match stream.limit.is_none_or(|limit| free < limit) {
                true => &[(free, free), (free, free + MAX_GAP_BYTES)],
                false if place.model.is_some() => &[],
                // In a full stream, the first record is the likeliest to be what the offset means.
                false => &[(0, 0)],
            };
            pos = self.decide_number(expr, &scope, wishes)?;
        }
        let is_taken = self.draft.streams[id].piece_at(pos * 8).is_some();
        if is_taken && !is_needed && self.parsed_seed.is_none() {
            // It only reads bytes that are there already.
            return None;
        }
        self.draft.streams[id].bit = pos * 8;
        self.choices += usize::from(place.model.is_none());
        let result = self.attribute(place);
        self.draft.streams[id].bit = resume_at;
        result
    }
}
