//! `fpctl recipe`, run as a user runs it.

mod dictionaries;
mod import;
mod looking;
mod preview;
