//! A draft: edits against an unchanged input, applied in one pass at the end.
//!
//! Because offsets never shift, one lexing serves a whole stack of operators, the input is copied
//! once however deep the stack is, and protected ranges are enforced in this one place.

use crate::lexer::is_word_byte;
use crate::span::Span;
use std::ops::Range;

const MAX_EDITS: usize = 64;
const MAX_NEW_BYTES: usize = 400 << 10;
/// Spare bytes behind an input that let [`Draft::apply`] copy in blocks of a fixed size.
pub(crate) const PADDING: usize = 256;
const SHORT_EDIT_BYTES: usize = 32;

#[derive(Clone, Copy)]
struct Edit {
    old: Span,
    new: Span,
    space_before: bool,
    space_after: bool,
}

/// A draft collects the edits of one mutation.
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
            bytes: Vec::with_capacity(MAX_NEW_BYTES + SHORT_EDIT_BYTES),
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

    /// How many bytes the output may still grow by.
    pub fn room(&self) -> usize {
        (self.room.max(0) as usize).min(MAX_NEW_BYTES)
    }

    pub fn is_full(&self) -> bool {
        self.edits.len() == MAX_EDITS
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
        } else {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Writes `text[range]`, which is usually short, without a branch on its length.
    #[inline]
    pub fn write_short(&mut self, text: &[u8], range: Range<usize>) {
        match text[range.start..].first_chunk::<SHORT_EDIT_BYTES>() {
            Some(&block) if range.len() <= SHORT_EDIT_BYTES => {
                self.write_prefix(block, range.len())
            }
            _ => self.write(&text[range]),
        }
    }

    /// Writes the first `len` of `bytes`, without a branch on `len`.
    #[inline]
    pub fn write_prefix<const N: usize>(&mut self, bytes: [u8; N], len: usize) {
        let end = self.bytes.len() + len;
        self.write(&bytes);
        self.bytes.truncate(end);
    }

    /// Repeats what was written since the last edit until it is `len` bytes long.
    pub fn repeat_to(&mut self, len: usize) {
        self.repeat_from(self.pending, len);
    }

    pub fn write_repeated(&mut self, bytes: &[u8], count: usize) {
        let start = self.bytes.len();
        self.write(bytes);
        self.repeat_from(start, count * bytes.len());
    }

    fn repeat_from(&mut self, start: usize, len: usize) {
        let len = len.min(MAX_NEW_BYTES - start);
        while (1..len).contains(&(self.bytes.len() - start)) {
            let done = self.bytes.len() - start;
            self.bytes
                .extend_from_within(start..start + done.min(len - done));
        }
    }

    pub fn written(&self) -> usize {
        self.bytes.len() - self.pending
    }

    /// Keeps only the first `len` of the bytes written since the last edit.
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(self.pending + len);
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
        let (mut space_before, mut space_after) = (false, false);
        if keep_words_apart {
            let is_word = |byte: Option<&u8>| is_word_byte(*byte.unwrap_or(&b' '));
            let after = input.get(old.end);
            space_before = is_word(input[..old.start].last()) & is_word(new.first().or(after));
            space_after = is_word(new.last()) & is_word(after);
        }
        let growth = (new.len() + usize::from(space_before) + usize::from(space_after)) as isize
            - old.len() as isize;
        let disturbs = |range: &Span| {
            let end = range.range().end.min(input.len());
            (range.start as usize) < end
                && old.start < end
                && (growth != 0 || old.end > range.start as usize)
        };
        let ends_before = |edit: &&Edit| edit.old.range().end <= old.start;
        let slot = self.edits.iter().filter(ends_before).count();
        let overlaps = |edit: &Edit| !ends_before(&edit) & (old.end > edit.old.start as usize);
        let replaced = &input[old.clone()];
        let differs =
            (new.len() != old.len()) | (new.first() != replaced.first()) || new != replaced;
        let is_acceptable = !self.overflowed
            && !self.is_full()
            && growth <= self.room.max(0)
            && !self.edits.iter().any(overlaps)
            && differs
            && !protect.iter().any(disturbs);
        if !is_acceptable {
            self.discard();
            return None;
        }
        let edit = Edit {
            old: Span::of(old),
            new: Span::of(self.pending..self.bytes.len()),
            space_before,
            space_after,
        };
        // Most drafts have one edit, for which `insert` would cost more than all the rest.
        self.edits.push(edit);
        for at in (slot + 1..self.edits.len()).rev() {
            self.edits.swap(at - 1, at);
        }
        self.room -= growth;
        self.pending = self.bytes.len();
        Some(())
    }

    /// Fills `output`, whose capacity must cover the input and the `max_len` given to `reset`.
    /// The input is the first `len` bytes of `padded`.
    pub fn apply(&mut self, padded: &[u8], len: usize, output: &mut Vec<u8>) {
        self.discard();
        self.bytes.extend_from_slice(&[0; SHORT_EDIT_BYTES]);
        output.clear();
        let mut copied = 0;
        for edit in &self.edits {
            append::<PADDING>(output, padded, copied..edit.old.start as usize);
            append::<1>(output, b" ", 0..usize::from(edit.space_before));
            append::<SHORT_EDIT_BYTES>(output, &self.bytes, edit.new.range());
            append::<1>(output, b" ", 0..usize::from(edit.space_after));
            copied = edit.old.range().end;
        }
        append::<PADDING>(output, padded, copied..len);
    }
}

/// Copies a whole block where it can and drops the excess: `memcpy` of a random short length
/// spends most of its time on mispredicted branches.
#[inline]
fn append<const BLOCK: usize>(output: &mut Vec<u8>, source: &[u8], range: Range<usize>) {
    let end = output.len() + range.len();
    match source[range.start..].first_chunk::<BLOCK>() {
        Some(block) if range.len() <= BLOCK && output.len() + BLOCK <= output.capacity() => {
            output.extend_from_slice(block);
            output.truncate(end);
        }
        _ => output.extend_from_slice(&source[range]),
    }
}
