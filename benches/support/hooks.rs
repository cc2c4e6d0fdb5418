//! Calls the exported hooks as AFL++ does.
#![allow(unsafe_code)]
#![allow(
    dead_code,
    reason = "each program that includes this uses some of the hooks"
)]

use fuzzpilot::Handle;
use fuzzpilot_engine::MAX_INPUT;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{ptr, slice};

pub struct Hooks(*mut Handle);

impl Hooks {
    pub fn init(seed: u32) -> Self {
        // SAFETY: no other thread of these programs uses the environment meanwhile.
        let handle = unsafe { fuzzpilot::afl_custom_init(ptr::null_mut(), seed) };
        assert!(!handle.is_null());
        Self(handle)
    }

    pub fn queue_get(&mut self, path: &Path) {
        // SAFETY: the handle is live, and the string outlives the call.
        unsafe { fuzzpilot::afl_custom_queue_get(self.0, c_string(path).as_ptr()) };
    }

    pub fn fuzz_count(&mut self, input: &[u8]) -> u32 {
        // SAFETY: the handle is live, and the length is the slice's.
        unsafe { fuzzpilot::afl_custom_fuzz_count(self.0, input.as_ptr(), input.len()) }
    }

    /// Returns the mutated input, which is empty if the call was skipped.
    #[inline]
    pub fn fuzz(&mut self, input: &[u8], partner: &[u8]) -> &[u8] {
        let mut output = ptr::null_mut();
        // SAFETY: the handle is live and the hook only reads the slices. An output that is not
        // empty lies in the handle's buffer, which the borrow of `self` keeps unchanged.
        unsafe {
            let len = fuzzpilot::afl_custom_fuzz(
                self.0,
                input.as_ptr().cast_mut(),
                input.len(),
                &mut output,
                partner.as_ptr(),
                partner.len(),
                MAX_INPUT,
            );
            slice::from_raw_parts(output, len)
        }
    }

    pub fn post_process(&mut self, input: &mut [u8]) {
        let mut output = ptr::null_mut();
        // SAFETY: the handle is live, and the length is the slice's.
        unsafe {
            fuzzpilot::afl_custom_post_process(self.0, input.as_mut_ptr(), input.len(), &mut output)
        };
    }

    /// The recipe and the operator of the last output.
    pub fn describe(&mut self) -> Option<(&str, &str)> {
        // SAFETY: the handle is live, and the tag lasts until the next hook, as the borrow does.
        let tag = unsafe {
            let tag = fuzzpilot::afl_custom_describe(self.0, 255);
            (!tag.is_null()).then(|| CStr::from_ptr(tag))?
        };
        tag.to_str().ok()?.strip_prefix("fp:")?.split_once(':')
    }

    pub fn queue_new_entry(&mut self, path: &Path, parent: Option<&Path>) {
        let (path, parent) = (c_string(path), parent.map(c_string));
        let parent = parent.as_deref().map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: the handle is live, and the strings outlive the call.
        unsafe { fuzzpilot::afl_custom_queue_new_entry(self.0, path.as_ptr(), parent) };
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and this is its last use.
        unsafe { fuzzpilot::afl_custom_deinit(self.0) };
    }
}

fn c_string(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap()
}
