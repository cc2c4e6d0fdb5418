//! A draft: edits against an unchanged input, applied in one pass at the end.
//!
//! Because offsets never shift, one lexing serves a whole stack of operators, the input is copied
//! once however deep the stack is, and protected ranges are enforced in this one place.

use crate::lexer::is_word_byte;
use crate::playbook::Span;
use std::ops::Range;

const MAX_EDITS: usize = 64;
const MAX_NEW_BYTES: usize = 192 << 10;

#[derive(Clone, Copy)]
struct Edit {
    old: Span,
    new: Span,
    space_before: bool,
    space_after: bool,
}

pub(crate) struct Draft {
    /// Sorted and disjoint.
    edits: Vec<Edit>,
    bytes: Vec<u8>,
    /// Where the bytes of the edit being written start.
    pending: usize,
    overflowed: bool,
    /// How many bytes the output may still grow by.
    room: isize,
}

impl Draft {
    pub fn new() -> Self {
        Self {
            edits: Vec::with_capacity(MAX_EDITS),
            bytes: Vec::with_capacity(MAX_NEW_BYTES),
            pending: 0,
            overflowed: false,
            room: 0,
        }
    }

    pub fn reset(&mut self, input_len: usize, max_len: usize) {
        self.edits.clear();
        self.pending = 0;
        self.room = max_len as isize - input_len as isize;
        self.discard();
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// Drops what was written since the last edit.
    pub fn discard(&mut self) {
        self.bytes.truncate(self.pending);
        self.overflowed = false;
    }

    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        if bytes.len() > MAX_NEW_BYTES - self.bytes.len() {
            self.overflowed = true;
        } else if let [byte] = bytes {
            self.bytes.push(*byte);
        } else {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Repeats what was written since the last edit until it is `len` bytes long.
    pub fn repeat_to(&mut self, len: usize) {
        let len = len.min(MAX_NEW_BYTES - self.pending);
        while (1..len).contains(&self.written()) {
            let more = self.written().min(len - self.written());
            self.bytes
                .extend_from_within(self.pending..self.pending + more);
        }
    }

    pub fn written(&self) -> usize {
        self.bytes.len() - self.pending
    }

    /// Puts the written bytes in place of `input[old]`, unless that changes nothing, overlaps an
    /// earlier edit, makes the output too long, or changes or moves a protected byte.
    /// With `keep_words_apart`, spaces stop the new bytes from merging with a neighbouring word.
    pub fn commit(
        &mut self,
        input: &[u8],
        old: Range<usize>,
        protect: &[Span],
        keep_words_apart: bool,
    ) -> Option<()> {
        let new = &self.bytes[self.pending..];
        let touches = |left: Option<&u8>, right: Option<&u8>| {
            keep_words_apart
                && [left, right]
                    .iter()
                    .all(|side| side.is_some_and(|&byte| is_word_byte(byte)))
        };
        let (before, after) = (input[..old.start].last(), input.get(old.end));
        let space_before = touches(before, new.first().or(after));
        let space_after = touches(new.last(), after);
        let growth = (new.len() + usize::from(space_before) + usize::from(space_after)) as isize
            - old.len() as isize;
        let disturbs = |range: &Span| {
            let end = range.range().end.min(input.len());
            (range.start as usize) < end
                && old.start < end
                && (growth != 0 || old.end > range.start as usize)
        };
        let slot = self
            .edits
            .iter()
            .take_while(|edit| edit.old.range().end <= old.start)
            .count();
        let is_acceptable = !self.overflowed
            && self.edits.len() < MAX_EDITS
            && growth <= self.room.max(0)
            && self
                .edits
                .get(slot)
                .is_none_or(|next| old.end <= next.old.start as usize)
            && new != &input[old.clone()]
            && !protect.iter().any(disturbs);
        if !is_acceptable {
            self.discard();
            return None;
        }
        let (old, new) = (Span::of(old), Span::of(self.pending..self.bytes.len()));
        self.edits.insert(
            slot,
            Edit {
                old,
                new,
                space_before,
                space_after,
            },
        );
        self.room -= growth;
        self.pending = self.bytes.len();
        Some(())
    }

    /// Fills `output`, whose capacity must cover the input and the `max_len` given to `reset`.
    pub fn apply(&self, input: &[u8], output: &mut Vec<u8>) {
        output.clear();
        let mut copied = 0;
        for edit in &self.edits {
            output.extend_from_slice(&input[copied..edit.old.start as usize]);
            if edit.space_before {
                output.push(b' ');
            }
            output.extend_from_slice(&self.bytes[edit.new.range()]);
            if edit.space_after {
                output.push(b' ');
            }
            copied = edit.old.range().end;
        }
        output.extend_from_slice(&input[copied..]);
    }
}
