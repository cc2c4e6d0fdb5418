//! The entry to the translator, for the tracer that `fpctl run --binary-only` preloads.

use fuzzpilot_translator::{Setup, serve};
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};

/// Translates the traced program's code, and returns only if it fails. `announce` is as for
/// [`serve`]. The name changes with `Setup`, so that a tracer of another version cannot call it.
///
/// # Safety
/// `setup` meets the demands of [`serve`], and `maps` is the C string that `/proc/self/maps` held
/// before this library was loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_translate_v1(
    setup: *const Setup,
    maps: *const c_char,
    announce: extern "C" fn(u64),
) {
    // SAFETY: the caller's promises.
    let work = || unsafe {
        serve(&*setup, CStr::from_ptr(maps).to_bytes(), |bytes| {
            announce(bytes)
        })
    };
    if let Ok(Err(cause)) = panic::catch_unwind(AssertUnwindSafe(work)) {
        eprintln!("fuzzpilot tracer: {cause}");
    }
}
