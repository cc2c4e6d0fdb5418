//! What `afl_custom_init` does to the process before there is a second thread.

use crate::chain::Chain;
use crate::handle::Handle;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_controller::campaign::Campaign;
use fuzzpilot_controller::mutator_list;
use fuzzpilot_controller::session::Session;
use std::ffi::{CStr, CString, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::panic;
use std::path::PathBuf;
use std::{env, fs};

/// # Safety
/// No other thread may use the environment during the call.
pub(crate) unsafe fn start(seed: u64) -> Handle {
    let library = own_path();
    let environment = environment_as_given();
    let chain = Chain::new(&environment, library.as_deref());
    let campaign = Campaign::discover(environment.clone(), env::args_os().collect(), library);
    if let Some(campaign) = &campaign
        && campaign.is_in_afl_fuzz()
    {
        let withheld = campaign.config.secrets().withheld(&environment);
        for name in [withheld, campaign.config.unused_keys(&environment)].concat() {
            // SAFETY: the caller's promise. The target would otherwise inherit the secret.
            unsafe { erase_variable(&name) };
        }
        // Panics are told as notices; the default report would draw over the status screen.
        panic::set_hook(Box::new(|_| {}));
    }
    Handle::new(Session::new(seed, campaign), chain)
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

/// The environment, with the whole list of mutators.
fn environment_as_given() -> Environment {
    let mut environment: Environment = env::vars_os().collect();
    let environ = fs::read("/proc/self/environ").unwrap_or_default();
    if let Some(list) = environment.get_mut(OsStr::new(mutator_list::VARIABLE))
        && let Some(whole) = mutator_list::as_given(&environ)
    {
        *list = whole;
    }
    environment
}
