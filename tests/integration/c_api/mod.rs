//! The C API as its users meet it: the header, the library, and C programs built against both.

mod calls;
mod examples;
mod header;
mod programs;
