//! `fpctl init`, `build` and `analyze`, with real compilers and AFL++'s own tools.

mod analyze;
mod build;
mod init;
mod project;
mod source;
