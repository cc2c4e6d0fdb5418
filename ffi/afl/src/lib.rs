//! `libfuzzpilot.so`: AFL++'s custom mutator hooks.
//!
//! Every hook runs on AFL++'s main thread. `handle` is what [`afl_custom_init`] returned; if that
//! was null, or a hook panics, AFL++ gets the answer that leaves its own stages untouched.
#![allow(unsafe_code)]

mod chain;
mod coverage_map;
mod handle;
mod startup;
mod translation;

pub use handle::Handle;

use handle::guarded;
use std::ffi::{CStr, OsStr, c_char, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic;
use std::path::Path;
use std::ptr;

/// # Safety
/// No other thread may use the environment during the call. AFL++'s state is never read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_init(_afl: *mut c_void, seed: c_uint) -> *mut Handle {
    // SAFETY: the caller's promise about the environment.
    let start = || Box::into_raw(Box::new(unsafe { startup::start(seed.into()) }));
    panic::catch_unwind(start).unwrap_or(ptr::null_mut())
}

/// Always 1: refusing an entry would skip it for all of AFL++'s stages.
///
/// # Safety
/// `handle` is live or null, and `path` is a C string or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_queue_get(handle: *mut Handle, path: *const c_char) -> u8 {
    // SAFETY: the caller's promises.
    let (handle, path) = unsafe { (handle.as_mut(), path_at(path)) };
    guarded(handle, (), |handle| {
        handle.queue_get(path.unwrap_or(Path::new("")))
    });
    1
}

/// # Safety
/// `handle` is live or null, and `input` has `len` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_fuzz_count(
    handle: *mut Handle,
    input: *const u8,
    len: usize,
) -> c_uint {
    // SAFETY: the caller's promises.
    let (handle, input) = unsafe { (handle.as_mut(), bytes_at(input, len)) };
    guarded(handle, 0, |handle| handle.fuzz_count(input))
}

/// Returns the output's length, or 0 to skip this execution. The output stays valid, and may be
/// written to, until the next call.
///
/// # Safety
/// `handle` is live or null, `input` and `partner` are null or have their lengths in readable
/// bytes, and `output` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_fuzz(
    handle: *mut Handle,
    input: *mut u8,
    len: usize,
    output: *mut *mut u8,
    partner: *const u8,
    partner_len: usize,
    max_len: usize,
) -> usize {
    // SAFETY: the caller's promises. A null output is fatal on 4.04c even with length 0.
    let (handle, input, partner) = unsafe {
        *output = input;
        (
            handle.as_mut(),
            bytes_at(input, len),
            bytes_at(partner, partner_len),
        )
    };
    guarded(handle, 0, |handle| {
        let Some((buffer, len)) = handle.fuzz(input, partner, max_len) else {
            return 0;
        };
        // SAFETY: `output` is writable, and `input` and `partner` are not used again.
        unsafe { *output = buffer };
        len
    })
}

/// Times executions, undoes FrameShift's writes into ours, and ends a visit that is far too slow.
///
/// # Safety
/// `handle` is live or null, `input` is null or has `len` readable bytes, and `output` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_post_process(
    handle: *mut Handle,
    input: *mut u8,
    len: usize,
    output: *mut *mut u8,
) -> usize {
    // SAFETY: the caller's promises.
    let handle = unsafe {
        *output = input;
        handle.as_mut()
    };
    guarded(handle, len, |handle| {
        // SAFETY: the caller's promise.
        if unsafe { handle.before_execution(input, len) } {
            // SAFETY: the caller's promises, and `input` is not our buffer, so the two are apart.
            unsafe { *output = handle.exchange.fill(bytes_at(input, len)) };
        }
        handle.curb_visit(len)
    })
}

/// Rations our stage's timeouts, and its finds that have only new hit counts.
/// AFL++ calls this from 4.09c on.
///
/// # Safety
/// `handle` is live or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_post_run(handle: *mut Handle) {
    // SAFETY: the caller's promise.
    guarded(unsafe { handle.as_mut() }, (), Handle::after_execution);
}

/// `fp:<recipe>:<operator>` for a find of ours, or null. Valid until the next hook.
///
/// # Safety
/// `handle` is live or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_describe(
    handle: *mut Handle,
    _max_len: usize,
) -> *const c_char {
    // SAFETY: the caller's promise.
    let handle = unsafe { handle.as_mut() };
    guarded(handle, ptr::null(), |handle| {
        let tag = handle.session.describe();
        tag.map_or(ptr::null(), |tag| tag.as_ptr().cast())
    })
}

/// Always 0: the file is never rewritten.
///
/// # Safety
/// `handle` is live or null, and both paths are C strings or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_queue_new_entry(
    handle: *mut Handle,
    path: *const c_char,
    parent: *const c_char,
) -> u8 {
    // SAFETY: the caller's promises.
    let (handle, path, parent) = unsafe { (handle.as_mut(), path_at(path), path_at(parent)) };
    if let Some(path) = path {
        guarded(handle, (), |handle| handle.queue_new_entry(path, parent));
    }
    0
}

/// # Safety
/// `handle` is live or null, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_deinit(handle: *mut Handle) {
    if !handle.is_null() {
        // SAFETY: it came from `Box::into_raw` in `afl_custom_init`, and this is its last use.
        let handle = unsafe { Box::from_raw(handle) };
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| handle.session.finish()));
    }
}

/// # Safety
/// `start` is null, or has `len` bytes that stay unchanged while the slice is in use.
unsafe fn bytes_at<'a>(start: *const u8, len: usize) -> &'a [u8] {
    if start.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start, len) }
}

/// # Safety
/// `text` is null, or a C string that outlives the path.
unsafe fn path_at<'a>(text: *const c_char) -> Option<&'a Path> {
    if text.is_null() {
        return None;
    }
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) };
    Some(Path::new(OsStr::from_bytes(text.to_bytes())))
}
