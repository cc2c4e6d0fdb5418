//! What the copied code and `tracer.c` agree on.

/// What code in the cache asks of the tracer. `tracer.c` has the same numbers.
pub mod request {
    /// A lookup has found no entry for its key.
    pub const ENTRY: u32 = 0;
    /// A direct jump is not linked yet.
    pub const LINK: u32 = 1;
    /// The loader may be about to unmap a module.
    pub const FORGET_MODULES: u32 = 2;
    /// The higher bytes hold the size of the operands, and the site's number.
    pub const EQUALITY: u32 = 3;
    pub const ORDER: u32 = 4;
    /// The first two arguments of a call may be strings that it compares.
    pub const CALL: u32 = 5;
}

/// What the added code refers to in each run. This is part of the tracer's `Setup`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Addresses {
    pub map: u64,
    pub map_bytes: u64,
    /// One byte for each late module, which is set while the process has that module.
    pub module_flags: u64,
    /// The tracer's function, which takes a [`request`].
    pub tracer: u64,
    /// Non-zero in the fork server for AFL++'s cmplog.
    pub logs_comparisons: u64,
}
