//! `fpctl commits`, on generated git histories and real sanitizer builds.

mod bisection;
mod building;
mod history;
#[path = "../support/mod.rs"]
mod support;
mod tables;
