//! Coverage for programs without instrumentation, by dynamic binary translation.
//!
//! The traced program never runs its own code, and that code is never changed. It runs a copy in a
//! *code cache*, which has a counter on each edge. Code is copied when it is first reached, so
//! nothing needs to tell code from data or to find the targets of a jump table. The stack holds the
//! original return addresses, so exceptions and `longjmp` work as ever. Whatever cannot be copied
//! is run in place, which ends that thread's coverage and changes nothing else.
//!
//! The translator is a process of its own, and the cache is memory that it shares with every run.
//! So each piece is copied once in a campaign, and a run that crashes or is killed cannot damage
//! the cache. `tracer.c` is the other side: the fork server, and the requests for code.

mod assembler;
mod cache;
mod copies;
mod flags;
mod fragment;
mod modules;
mod protocol;
mod server;
mod translator;

pub use server::{Setup, serve};
