//! Keeps a bounded part of what a program prints.

use std::collections::VecDeque;

/// This much of the start is kept, and as much again of the end.
const KEPT_BYTES: usize = 512 << 10;

/// The start and the end of an output of any length.
#[derive(Default)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total_bytes: usize,
}

impl Excerpt {
    pub(super) fn add(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        self.tail
            .drain(..self.tail.len().saturating_sub(KEPT_BYTES));
        self.total_bytes += bytes.len();
    }

    /// The part that later output can only add to.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// All that is kept, with a line in place of what is left out.
    pub fn text(&self) -> String {
        let gap = match self.total_bytes.saturating_sub(2 * KEPT_BYTES) {
            0 => String::new(),
            dropped => format!("\nfpctl: {dropped} bytes are left out here\n"),
        };
        let (older, newer) = self.tail.as_slices();
        String::from_utf8_lossy(&[&self.head, gap.as_bytes(), older, newer].concat()).into_owned()
    }
}
