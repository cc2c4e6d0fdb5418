//! `fpctl commits`, on generated git histories and real sanitizer builds.

mod bisection;
mod building;
mod history;
mod tables;
