//! Ends AFL++'s visit of an entry of ours when that one entry takes too much of the campaign.
//!
//! AFL++ plans a visit by the entry's own speed. But when many of its mutants time out, when we made
//! it very long, or when havoc keeps doubling its length, a single visit can take minutes.

use std::time::{Duration, Instant};

/// AFL++'s stages have this long on any entry, or this share of the campaign's age if that is more.
/// So a long campaign does fuzz its slow entries to the end.
const MIN_TIME: Duration = Duration::from_secs(2);
const AGE_DIVISOR: u32 = 50;
/// An entry is slow if its mutants take this many times as long as ordinary ones.
const SLOW_FACTOR: u32 = 6;
/// On any other entry, havoc has this many times as long. Trimming and cmplog are then never cut.
const HAVOC_FACTOR: u32 = 3;
const PAGE_BYTES: usize = 4096;

/// A verdict says what is to become of AFL++'s next execution.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verdict {
    #[default]
    Run,
    /// AFL++ is to be told to go on to the next entry.
    SkipEntry,
    /// It has been told, but its trimmer heeds neither that nor `-V`. With a single byte in place
    /// of each remaining step, the trimmer ends at once and leaves the entry as it is.
    CutTrimming,
}

/// This counts AFL++'s own executions on one entry.
pub(super) struct Pace {
    campaign_began: Instant,
    /// Since when AFL++'s stages have run without ours, unless the entry is not ours to end.
    began: Option<Instant>,
    execs: u32,
    is_in_havoc: bool,
    is_skipped: bool,
    /// While AFL++ may be trimming: the entry's length, and the address of the trimmer's buffer.
    trimming: Option<(usize, Option<usize>)>,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            campaign_began: now,
            began: None,
            execs: 0,
            is_in_havoc: false,
            is_skipped: false,
            trimming: None,
        }
    }

    /// `our_len` is the entry's length if we found it. One that plain AFL++ would have too, such as
    /// a seed, is always fuzzed to the end.
    pub fn begin_visit(&mut self, our_len: Option<usize>, now: Instant) {
        *self = Self {
            began: our_len.map(|_| now),
            trimming: our_len.map(|len| (len, None)),
            ..Self::new(self.campaign_began)
        };
    }

    /// Reports that our stage has had its turn, which havoc follows.
    pub fn begin_havoc(&mut self, now: Instant) {
        self.is_in_havoc = true;
        (self.began, self.execs, self.trimming) = (self.began.map(|_| now), 0, None);
    }

    /// Whether AFL++ has been told to leave the entry, and so would not judge its next execution.
    pub fn is_skipped(&self) -> bool {
        self.is_skipped
    }

    /// Counts an execution of AFL++'s, of which an `ordinary` one takes this long.
    pub fn judge(&mut self, input: &[u8], ordinary: Duration, now: Instant) -> Verdict {
        let address = input.as_ptr().addr();
        // AFL++ syncs between visits, from mapped files. Those inputs are not ours to cut or skip.
        if address.is_multiple_of(PAGE_BYTES) {
            self.begin_visit(None, now);
        }
        // Trimming comes first, and runs only shorter inputs, all from one buffer.
        self.trimming.take_if(|(len, buffer)| {
            input.len() >= *len || *buffer.get_or_insert(address) != address
        });
        self.execs = self.execs.saturating_add(1);
        let allowed = MIN_TIME.max((now - self.campaign_began) / AGE_DIVISOR);
        let mut expected = ordinary.saturating_mul(self.execs.saturating_mul(SLOW_FACTOR));
        if self.is_in_havoc {
            expected = expected.min(allowed * HAVOC_FACTOR);
        }
        let is_over = |began: Instant| now - began > allowed.max(expected);
        if !ordinary.is_zero() && self.began.is_some_and(is_over) {
            // FrameShift takes the signal for itself alone, so the visit may need another.
            (self.began, self.execs, self.is_skipped) = (Some(now), 0, true);
            Verdict::SkipEntry
        } else if self.is_skipped && self.trimming.is_some() {
            Verdict::CutTrimming
        } else {
            Verdict::Run
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDINARY: Duration = Duration::from_millis(1);

    #[repr(align(4096))]
    struct Page([u8; 256]);
    /// Its start stands for a mapped file, and the rest for AFL++'s own buffers.
    static PAGE: Page = Page([0; 256]);

    /// After how many executions, which each take `millis`, a visit ends.
    fn ends_after(our_len: Option<usize>, millis: u64, age: Duration) -> Option<u64> {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        pace.begin_visit(our_len, start + age);
        (1..2000).find(|execs| {
            let now = start + age + Duration::from_millis(execs * millis);
            pace.judge(&PAGE.0[16..21], ORDINARY, now) == Verdict::SkipEntry
        })
    }

    #[test]
    fn only_a_slow_entry_of_ours_is_cut_short_and_less_so_later() {
        assert_eq!(ends_after(Some(5), 50, Duration::ZERO), Some(41));
        assert_eq!(ends_after(Some(5), 5, Duration::ZERO), None);
        assert_eq!(ends_after(None, 50, Duration::ZERO), None);
        assert_eq!(ends_after(Some(5), 50, Duration::from_secs(86_400)), None);
    }

    #[test]
    fn havoc_is_cut_short_at_any_speed() {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        pace.begin_visit(Some(5), start);
        pace.begin_havoc(start);
        let is_last = |&execs: &u32| {
            pace.judge(&PAGE.0[16..21], ORDINARY, start + ORDINARY * execs) == Verdict::SkipEntry
        };
        assert_eq!((1..10_000).find(is_last), Some(6001));
    }

    #[test]
    fn only_the_trimmers_inputs_are_ever_cut() {
        let (start, buffer) = (Instant::now(), &PAGE.0[16..80]);
        let (other_buffer, synced) = (&PAGE.0[96..104], &PAGE.0[..8]);
        let verdicts = |inputs: [&[u8]; 4]| {
            let mut pace = Pace::new(start);
            pace.begin_visit(Some(64), start);
            inputs.map(|input| pace.judge(input, ORDINARY, start + 2 * MIN_TIME))
        };
        let step = &buffer[..60];
        let expected = [
            Verdict::SkipEntry,
            Verdict::CutTrimming,
            Verdict::Run,
            Verdict::Run,
        ];
        assert_eq!(verdicts([step, step, other_buffer, step]), expected);
        assert_eq!(verdicts([step, step, buffer, step]), expected);
        assert_eq!(verdicts([synced; 4]), [Verdict::Run; 4]);
    }
}
