//! What `afl_custom_init` does to the process before there is a second thread.

use crate::handle::Handle;
use fuzzpilot_controller::campaign::Campaign;
use fuzzpilot_controller::session::Session;
use std::env;
use std::ffi::{CStr, CString, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::panic;
use std::path::{Path, PathBuf};

/// # Safety
/// No other thread may use the environment during the call.
pub(crate) unsafe fn start(seed: u64) -> Handle {
    let library = own_path();
    let is_first = is_first_mutator(library.as_deref());
    let campaign = Campaign::discover(env::vars_os().collect(), env::args_os().collect(), library);
    if let Some(campaign) = &campaign
        && campaign.is_in_afl_fuzz()
    {
        let secrets = campaign.config.secrets();
        for name in secrets.withheld(&env::vars_os().collect()) {
            // SAFETY: the caller's promise. The target would otherwise inherit the secret.
            unsafe { erase_variable(&name) };
        }
        // Panics are told as notices; the default report would draw over the status screen.
        panic::set_hook(Box::new(|_| {}));
    }
    Handle::new(Session::new(seed, campaign), is_first)
}

/// Removes a variable, and overwrites its value, which `/proc/PID/environ` would still show.
///
/// # Safety
/// No other thread may use the environment during the call.
unsafe fn erase_variable(name: &OsStr) {
    let Ok(name) = CString::new(name.as_bytes()) else {
        return;
    };
    // SAFETY: the caller's promise. A value that the process began with, or was given by `setenv`,
    // is a writable C string, and only the bytes before its end are written.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        if !value.is_null() {
            value.write_bytes(0, libc::strlen(value));
            libc::unsetenv(name.as_ptr());
        }
    }
}

/// This library's path, as it was loaded.
fn own_path() -> Option<PathBuf> {
    let mut library = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `library` is read only if `dladdr` filled it, and its name lives while we are loaded.
    let name = unsafe {
        (libc::dladdr(own_path as *const libc::c_void, library.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(library.assume_init().dli_fname))
    };
    name.map(|name| OsStr::from_bytes(name.to_bytes()).into())
}

/// Whether no other mutator's hooks run before ours. AFL++ calls them in the order of its list.
fn is_first_mutator(library: Option<&Path>) -> bool {
    let Some(list) = env::var_os("AFL_CUSTOM_MUTATOR_LIBRARY") else {
        return true;
    };
    let mut paths = list.as_bytes().split(|byte| b";:,".contains(byte));
    let first = paths.next().unwrap_or_default();
    library.is_some_and(|path| path.as_os_str().as_bytes().ends_with(first))
}
