//! The AFL++ hooks.
