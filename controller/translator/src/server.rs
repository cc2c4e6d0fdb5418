//! The translator's process: the memory that `tracer.c` hands over, and the requests of the runs.
#![allow(unsafe_code)]

use crate::cache::{Cache, TABLE_ENTRIES};
use crate::modules::Modules;
use crate::protocol::Addresses;
use crate::translator::Translator;
use rustix::thread::futex::{self, Flags};
use std::io;
use std::slice::from_raw_parts;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Edges that share an entry of the map hide each other, but afl-fuzz reads the whole map after
/// each input. An edge takes about this much code, and fuzzing reaches only a part of them.
const CODE_BYTES_PER_MAP_ENTRY: u64 = 20;
/// A program may load most of its code later, and takes far longer to start than the map to read.
const MIN_PROGRAM_MAP_BYTES: u64 = 1 << 16;
const MIN_FUNCTION_MAP_BYTES: u64 = 1 << 12;
/// Like the types below, this must agree with `tracer.c`.
const REQUEST_SLOTS: usize = 64;

/// Where the tracer has put each thing. All lie within 2 GiB of each other.
#[repr(C)]
pub struct Setup {
    mailbox: *const Mailbox,
    table: *const AtomicU32,
    code: *const AtomicU64,
    code_bytes: u64,
    addresses: Addresses,
    /// The address of the function that is fuzzed, or 0 if the whole program is.
    function: u64,
}

#[repr(C)]
struct Mailbox {
    /// Raised by a run after each request.
    bell: AtomicU32,
    next_ticket: AtomicU32,
    requests: [Request; REQUEST_SLOTS],
}

/// A request is open while its two tickets differ. A run may be killed at any point of making one,
/// so nothing here is ever locked.
#[repr(C)]
struct Request {
    asked: AtomicU32,
    answered: AtomicU32,
    process: AtomicU32,
    is_direct: AtomicU32,
    key: AtomicU64,
    answered_key: AtomicU64,
    destination: AtomicU64,
    module_flag: AtomicU64,
}

/// Answers requests until the process is killed. `announce` is called once it is ready for them,
/// with the size of the part of the map that it uses.
///
/// # Safety
/// The pointers in `setup` stay valid and writable for good. This process is a fork of the traced
/// program, with one thread, and it never unloads a library.
pub unsafe fn serve(
    setup: &Setup,
    startup_maps: &[u8],
    announce: impl FnOnce(u64),
) -> io::Result<()> {
    // SAFETY: the caller's promise. Other processes share this memory, so all of it is atomic.
    let (mailbox, table, code) = unsafe {
        (
            &*setup.mailbox,
            from_raw_parts(setup.table, TABLE_ENTRIES),
            from_raw_parts(setup.code, setup.code_bytes as usize / 8),
        )
    };
    let function = (setup.function != 0).then_some(setup.function);
    // SAFETY: the caller's promise keeps the program's code mapped, and no thread here runs it.
    let modules = unsafe { Modules::at_startup(startup_maps, function)? };
    let least = if function.is_some() {
        MIN_FUNCTION_MAP_BYTES
    } else {
        MIN_PROGRAM_MAP_BYTES
    };
    let wanted = (modules.counted_bytes() / CODE_BYTES_PER_MAP_ENTRY).next_power_of_two();
    let addresses = Addresses {
        map_bytes: wanted.max(least).min(setup.addresses.map_bytes),
        ..setup.addresses
    };
    let mut translator = Translator::new(Cache::new(table, code), modules, addresses);
    announce(addresses.map_bytes);
    loop {
        let bell = mailbox.bell.load(Acquire);
        for request in &mailbox.requests {
            // This pairs with the run's release, after which the request's fields are complete.
            let ticket = request.asked.load(Acquire);
            if ticket == request.answered.load(Relaxed) {
                continue;
            }
            let (key, process) = (request.key.load(Relaxed), request.process.load(Relaxed));
            let answer = translator.resolve(key, request.is_direct.load(Relaxed) != 0, process);
            request.answered_key.store(key, Relaxed);
            request.destination.store(answer.destination, Relaxed);
            request.module_flag.store(answer.module_flag, Relaxed);
            // The run that sees this also sees the answer, and the code that it leads to.
            request.answered.store(ticket, Release);
            futex::wake(&request.answered, Flags::empty(), i32::MAX as u32)?;
        }
        // An error means that the bell has rung meanwhile, or that a signal came.
        let _ = futex::wait(&mailbox.bell, Flags::empty(), bell, None);
    }
}
