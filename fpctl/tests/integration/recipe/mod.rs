//! `fpctl recipe`, run as a user runs it.

mod dictionaries;
mod export;
mod import;
mod looking;
mod preview;
