//! `libfuzzpilot_c`: FuzzPilot's engine for other mutators and fuzzers. It exports no AFL++ hook,
//! because a mutator that links to it would inherit them.
#![allow(unsafe_code)]

mod instance;

pub use instance::{Instance, Status};

use instance::Failure;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::ptr;

/// Creates an instance with only the base recipe live, or returns NULL. The same seed and calls
/// give the same mutations.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzpilot_new(seed: u64) -> *mut Instance {
    panic::catch_unwind(|| Box::into_raw(Box::new(Instance::new(seed)))).unwrap_or(ptr::null_mut())
}

/// Frees an instance.
///
/// # Safety
/// `instance` is NULL or came from `fuzzpilot_new`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_free(instance: *mut Instance) {
    if !instance.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(instance) });
    }
}

/// Adds the recipe in a file, or all `*.json` recipes in a folder. If one is refused, none is
/// added. Loading a file again replaces its recipe.
///
/// # Safety
/// `instance` is live, and `path` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_load_recipes(
    instance: *mut Instance,
    path: *const c_char,
) -> Status {
    // SAFETY: the caller's promises.
    let (instance, path) = unsafe { (instance.as_mut(), text_at(path)) };
    status_of(instance, |instance| instance.load_recipes(Path::new(path?)))
}

/// Adds a recipe from `len` bytes of JSON. It replaces one added earlier with the same name.
///
/// # Safety
/// `instance` is live, and `json` has `len` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_add_recipe(
    instance: *mut Instance,
    json: *const c_char,
    len: usize,
) -> Status {
    // SAFETY: the caller's promises.
    let (instance, text) = unsafe { (instance.as_mut(), bytes_at(json.cast(), len)) };
    status_of(instance, |instance| {
        if json.is_null() {
            return Err(Failure::NullArgument);
        }
        instance.add_recipe(text)
    })
}

/// Adds a built-in format pack, such as "json".
///
/// # Safety
/// `instance` is live, and `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_load_pack(
    instance: *mut Instance,
    name: *const c_char,
) -> Status {
    // SAFETY: the caller's promises.
    let (instance, name) = unsafe { (instance.as_mut(), text_at(name)) };
    status_of(instance, |instance| {
        instance.load_pack(&name?.to_string_lossy())
    })
}

/// Follows the live recipes of a campaign, in place of the instance's own, until recipes are added
/// again. `path` is the campaign's output folder, an instance's folder in it, or the arena file.
///
/// # Safety
/// `instance` is live, and `path` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_attach(instance: *mut Instance, path: *const c_char) -> Status {
    // SAFETY: the caller's promises.
    let (instance, path) = unsafe { (instance.as_mut(), text_at(path)) };
    status_of(instance, |instance| instance.attach(Path::new(path?)))
}

/// Writes a mutation of `input` to `output` and returns its length, at most `capacity`. Returns 0,
/// with `output` untouched, if no recipe could change the input or it is longer than 1 MiB.
/// `partner` is another input to splice from, or NULL. `output` may overlap either.
///
/// It doesn't allocate, lock or do I/O, except to drop a recipe whose `ttl_sec` has passed.
///
/// # Safety
/// `instance` is live, `input` and `partner` are NULL or have their lengths in readable bytes, and
/// `output` has `capacity` writable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_mutate(
    instance: *mut Instance,
    input: *const u8,
    input_len: usize,
    partner: *const u8,
    partner_len: usize,
    output: *mut u8,
    capacity: usize,
) -> usize {
    // SAFETY: the caller's promises.
    let (instance, input, partner) = unsafe {
        (
            instance.as_mut(),
            bytes_at(input, input_len),
            bytes_at(partner, partner_len),
        )
    };
    let mutated = guarded(instance, |instance| {
        if output.is_null() {
            return Err(Failure::NullArgument);
        }
        Ok(instance.mutate(input, partner, capacity))
    });
    let Some(mutated) = mutated.ok().flatten() else {
        return 0;
    };
    // SAFETY: `mutated` lies in the instance and fits `capacity`; the inputs are not used again.
    unsafe { ptr::copy_nonoverlapping(mutated.as_ptr(), output, mutated.len()) };
    mutated.len()
}

/// Reports that the last mutation was kept, with this many new edges, or 0 for only new hit
/// counts. Recipes and operators that find more are then chosen more.
///
/// # Safety
/// `instance` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_report_find(instance: *mut Instance, new_edges: u32) {
    // SAFETY: the caller's promise.
    let _ = guarded(unsafe { instance.as_mut() }, |instance| {
        instance.mutator.report_find(new_edges);
        Ok(())
    });
}

/// Returns "fp:<recipe>:<operator>" for the last mutation, or NULL if there was none. The text is
/// valid until the next call on the instance.
///
/// # Safety
/// `instance` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_describe(instance: *mut Instance) -> *const c_char {
    // SAFETY: the caller's promise.
    let label = guarded(unsafe { instance.as_mut() }, |instance| {
        Ok(instance.mutator.label())
    });
    let label = label.ok().flatten();
    label.map_or(ptr::null(), |label| label.as_ptr().cast())
}

/// Returns why the last failed call failed, or "". The text is valid until the next failure.
///
/// # Safety
/// `instance` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzpilot_last_error(instance: *const Instance) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { instance.as_ref() }
        .map_or(c"the instance is NULL", |instance| &instance.last_error)
        .as_ptr()
}

/// The panic boundary. A failure's message is kept in the instance.
fn guarded<'a, T>(
    instance: Option<&'a mut Instance>,
    call: impl FnOnce(&'a mut Instance) -> Result<T, Failure>,
) -> Result<T, Status> {
    let instance = ptr::from_mut(instance.ok_or(Status::FuzzpilotNullArgument)?);
    // SAFETY: the pointer came from an exclusive borrow that lasts for `'a`.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| call(unsafe { &mut *instance })));
    outcome.unwrap_or(Err(Failure::Panic)).map_err(|failure| {
        // SAFETY: a `Failure` borrows nothing, so the borrow given to `call` has ended.
        unsafe { &mut *instance }.note(&failure)
    })
}

fn status_of(
    instance: Option<&mut Instance>,
    call: impl FnOnce(&mut Instance) -> Result<(), Failure>,
) -> Status {
    guarded(instance, call).err().unwrap_or(Status::FuzzpilotOk)
}

/// # Safety
/// `start` is null, or has `len` bytes that stay unchanged while the slice is in use.
unsafe fn bytes_at<'a>(start: *const u8, len: usize) -> &'a [u8] {
    if start.is_null() {
        &[]
    } else {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(start, len) }
    }
}

/// # Safety
/// `text` is null, or a C string that outlives the result.
unsafe fn text_at<'a>(text: *const c_char) -> Result<&'a OsStr, Failure> {
    if text.is_null() {
        return Err(Failure::NullArgument);
    }
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) };
    Ok(OsStr::from_bytes(text.to_bytes()))
}
