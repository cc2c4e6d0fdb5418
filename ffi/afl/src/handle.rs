//! What the hooks keep between calls, and the panic boundary around them.

use crate::bytes_at;
use crate::chain::Chain;
use crate::coverage_map::CoverageMap;
use fuzzpilot_controller::session::{Session, Verdict};
use fuzzpilot_engine::MAX_INPUT;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

/// The state behind the opaque pointer that AFL++ passes to every hook.
pub struct Handle {
    pub(crate) session: Session,
    pub(crate) exchange: Exchange,
    pub(crate) chain: Chain,
    /// In this visit, an earlier post-processor has moved an output of ours to its own buffer.
    are_outputs_moved: bool,
    /// `None` until fuzzing starts, since AFL++ may replace the map until then.
    map: Option<Option<CoverageMap>>,
}

/// The buffer that AFL++ gets our outputs in. It is always full-size, because FrameShift writes
/// and `-g` reads past the output's end.
pub(crate) struct Exchange(Vec<u8>);

impl Exchange {
    pub fn fill(&mut self, output: &[u8]) -> *mut u8 {
        self.0[..output.len()].copy_from_slice(output);
        self.0.as_mut_ptr()
    }
}

impl Handle {
    pub(crate) fn new(session: Session, chain: Chain) -> Self {
        Self {
            session,
            exchange: Exchange(vec![0; MAX_INPUT]),
            chain,
            are_outputs_moved: false,
            map: None,
        }
    }

    pub(crate) fn queue_get(&mut self, path: &Path) {
        self.map.get_or_insert_with(CoverageMap::attach);
        self.are_outputs_moved = false;
        // SAFETY: AFL++ calls this hook between executions, and the slice ends with the call.
        self.session
            .queue_get(path, unsafe { last_trace(&mut self.map) });
    }

    pub(crate) fn fuzz_count(&mut self, input: &[u8]) -> u32 {
        match self.chain.should_wait() {
            true => 0,
            false => self.session.fuzz_count(input),
        }
    }

    /// Makes an output in our buffer, and returns its address and length.
    #[inline]
    pub(crate) fn fuzz(
        &mut self,
        input: &[u8],
        partner: &[u8],
        max_len: usize,
    ) -> Option<(*mut u8, usize)> {
        let max_len = max_len.min(self.chain.max_len(input.len()));
        // SAFETY: AFL++ calls this hook between executions, and the slice is not used after the call.
        let trace = unsafe { last_trace(&mut self.map) };
        let output = self.session.fuzz(input, partner, max_len, trace)?;
        Some((self.exchange.fill(output), output.len()))
    }

    /// Returns whether `input`, which then lies elsewhere, is to be run from our buffer.
    ///
    /// # Safety
    /// `input` is null or has `len` readable bytes.
    pub(crate) unsafe fn before_execution(&mut self, input: *const u8, len: usize) -> bool {
        self.chain.note_execution(len);
        let is_in_our_buffer = input == self.exchange.0.as_ptr();
        // This outlasts the execution, because AFL++ runs a find several times more.
        self.are_outputs_moved |= !is_in_our_buffer && self.session.awaits_execution();
        // SAFETY: the execution has not begun, and the slice is not used after the call.
        let trace = unsafe { last_trace(&mut self.map) };
        let bytes = match is_in_our_buffer {
            true => &self.exchange.0[..len.min(MAX_INPUT)],
            // SAFETY: the caller's promise, and the slice ends before our buffer is written.
            false => unsafe { bytes_at(input, len) },
        };
        let original = self
            .session
            .before_execution(bytes, is_in_our_buffer, trace);
        // An earlier post-processor's changes must stay.
        if let Some(original) = original.filter(|_| self.chain.is_first) {
            self.exchange.fill(original);
        }
        let is_apart = !self.exchange.0.as_ptr_range().contains(&input);
        self.are_outputs_moved && is_apart && len <= MAX_INPUT && self.chain.can_take_back()
    }

    /// Acts on a visit that is too slow, and returns how many of the next input's `len` bytes run.
    pub(crate) fn curb_visit(&mut self, len: usize) -> usize {
        match self.session.take_verdict() {
            // SAFETY: this only runs afl-fuzz's handler, which notes that the entry is to be skipped.
            Verdict::SkipEntry => _ = unsafe { libc::raise(libc::SIGUSR1) },
            // An earlier post-processor's buffer would look like the trimmer's in every stage.
            Verdict::CutTrimming if self.chain.is_first => return len.min(1),
            _ => {}
        }
        len
    }

    pub(crate) fn after_execution(&mut self) {
        // SAFETY: the execution has ended, and the slice ends with the call.
        self.session
            .after_execution(unsafe { last_trace(&mut self.map) });
    }

    pub(crate) fn queue_new_entry(&mut self, path: &Path, parent: Option<&Path>) {
        // SAFETY: AFL++ calls this hook between executions, and the slice ends with the call.
        let trace = unsafe { last_trace(&mut self.map) };
        self.session.queue_new_entry(path, parent, trace);
    }
}

/// The coverage map, which is empty if there is none.
///
/// # Safety
/// The target must not run while the slice is in use.
#[inline]
unsafe fn last_trace(map: &mut Option<Option<CoverageMap>>) -> &mut [u8] {
    let map = map.as_mut().and_then(Option::as_mut);
    // SAFETY: the caller's promise.
    map.map_or(&mut [], |map| unsafe { map.trace() })
}

/// Runs a hook, or returns `fallback` if there is no handle or the hook panics.
#[inline]
pub(crate) fn guarded<T>(
    handle: Option<&mut Handle>,
    fallback: T,
    hook: impl FnOnce(&mut Handle) -> T,
) -> T {
    let Some(handle) = handle else {
        return fallback;
    };
    panic::catch_unwind(AssertUnwindSafe(|| hook(handle))).unwrap_or_else(|panic| {
        handle.session.survive(&*panic);
        fallback
    })
}
