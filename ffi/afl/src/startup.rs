//! What `afl_custom_init` does to the process before there is a second thread.

use crate::handle::Handle;
use fuzzpilot_controller::campaign::Campaign;
use fuzzpilot_controller::session::Session;
use std::env;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::panic;

/// # Safety
/// No other thread may use the environment during the call.
pub(crate) unsafe fn start(seed: u64) -> Handle {
    let campaign = Campaign::discover(env::vars_os().collect(), env::args_os().collect());
    if campaign.as_ref().is_some_and(Campaign::is_in_afl_fuzz) {
        // SAFETY: the caller's promise. The target would otherwise inherit the key.
        unsafe { env::remove_var("FUZZPILOT_MODEL_API_KEY") };
        // Panics are told as notices; the default report would draw over the status screen.
        panic::set_hook(Box::new(|_| {}));
    }
    let is_first = is_first_mutator();
    Handle::new(Session::new(seed, campaign), is_first)
}

/// Whether no other mutator's hooks run before ours. AFL++ calls them in the order of its list.
fn is_first_mutator() -> bool {
    let Some(list) = env::var_os("AFL_CUSTOM_MUTATOR_LIBRARY") else {
        return true;
    };
    let first = list
        .as_encoded_bytes()
        .split(|byte| b";:,".contains(byte))
        .next()
        .unwrap_or_default();
    let mut library = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `library` is read only if `dladdr` filled it, and its name lives while we are loaded.
    unsafe {
        libc::dladdr(
            is_first_mutator as *const libc::c_void,
            library.as_mut_ptr(),
        ) != 0
            && CStr::from_ptr(library.assume_init().dli_fname)
                .to_bytes()
                .ends_with(first)
    }
}
