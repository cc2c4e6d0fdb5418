//! A sequence lock whose readers give up rather than retry.
//!
//! # Synchronization
//!
//! The sequence is odd while the writer works and even otherwise; 0 means nothing was written. A
//! reader that sees the same even sequence before and after its copy has one whole message. All
//! data is atomic, so an overlapped copy is wasted but is no data race. Readers make only relaxed
//! loads, ordered by fences, because their mapping may be read-only.

use std::sync::atomic::{self, AtomicU32, Ordering, Ordering::*};

/// The sequence and the message's length.
pub(super) const CONTROL_WORDS: usize = 2;

/// A word is an atomic `u32`, abstracted so that loom can check the code that really runs.
pub(super) trait Word {
    fn get(&self) -> u32;
    fn set(&self, value: u32, order: Ordering);
    fn fence(order: Ordering);
}

impl Word for AtomicU32 {
    fn get(&self) -> u32 {
        self.load(Relaxed)
    }

    fn set(&self, value: u32, order: Ordering) {
        self.store(value, order);
    }

    fn fence(order: Ordering) {
        atomic::fence(order);
    }
}

/// A slot holds one message behind a sequence lock.
pub(super) struct Slot<'a, W> {
    sequence: &'a W,
    len: &'a W,
    data: &'a [W],
}

impl<'a, W: Word> Slot<'a, W> {
    pub fn new(words: &'a [W]) -> Self {
        Self {
            sequence: &words[0],
            len: &words[1],
            data: &words[CONTROL_WORDS..],
        }
    }

    pub fn write(&self, message: &[u32]) {
        // The sequence is already odd if an earlier writer died while writing.
        let writing = self.sequence.get() | 1;
        self.sequence.set(writing, Relaxed);
        // Release: a reader that sees any store below also sees the odd sequence in its last check.
        W::fence(Release);
        self.len.set(message.len() as u32, Relaxed);
        for (word, &value) in self.data.iter().zip(message) {
            word.set(value, Relaxed);
        }
        // Release: a reader that sees this sequence also sees all the stores above.
        self.sequence.set(writing.wrapping_add(1).max(2), Release);
    }

    /// Copies the message and returns its sequence, or `None` if that is `seen` or a write
    /// overlapped.
    #[inline]
    pub fn read_if_newer(&self, seen: u32, message: &mut Vec<u32>) -> Option<u32> {
        let sequence = self.sequence.get();
        if sequence == seen || sequence % 2 == 1 {
            return None;
        }
        // Acquire: pairs with the writer's last store, so the copy is at least that new.
        W::fence(Acquire);
        message.clear();
        message.extend(self.data.get(..self.len.get() as usize)?.iter().map(W::get));
        // Acquire: pairs with the writer's fence, so a newer word in the copy fails the check.
        W::fence(Acquire);
        (self.sequence.get() == sequence).then_some(sequence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use loom::sync::Arc;
    use loom::sync::atomic::AtomicU32 as ModelWord;

    impl Word for ModelWord {
        fn get(&self) -> u32 {
            self.load(Relaxed)
        }

        fn set(&self, value: u32, order: Ordering) {
            self.store(value, order);
        }

        fn fence(order: Ordering) {
            loom::sync::atomic::fence(order);
        }
    }

    #[test]
    fn no_interleaving_shows_a_reader_half_a_message() {
        const MESSAGES: [&[u32]; 2] = [&[1], &[2, 2]];
        static WHOLE_READS: AtomicU32 = AtomicU32::new(0);
        loom::model(|| {
            let words = Arc::new([0; CONTROL_WORDS + 2].map(ModelWord::new));
            let shared = Arc::clone(&words);
            let reader = loom::thread::spawn(move || {
                let mut message = Vec::new();
                if let Some(sequence) = Slot::new(&shared[..]).read_if_newer(0, &mut message) {
                    assert_eq!(message, MESSAGES[sequence as usize / 2 - 1]);
                    WHOLE_READS.fetch_add(1, Relaxed);
                }
            });
            for message in MESSAGES {
                Slot::new(&words[..]).write(message);
            }
            reader.join().unwrap();
        });
        assert!(WHOLE_READS.load(Relaxed) > 0);
    }

    #[test]
    fn a_writer_recovers_from_one_that_died_at_work() {
        let words = [7, 1, 9].map(AtomicU32::new);
        let (slot, mut message) = (Slot::new(&words), Vec::new());
        assert_eq!(slot.read_if_newer(0, &mut message), None);
        slot.write(&[5]);
        assert_eq!(
            (slot.read_if_newer(0, &mut message), message),
            (Some(8), vec![5])
        );
    }
}
