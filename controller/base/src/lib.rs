//! Plumbing that knows nothing of fuzzing: child processes, cancellation, secrets, files and text.

pub mod cancel;
pub mod environment;
pub mod files;
pub mod git;
pub mod http;
pub mod process;
pub mod secrets;
pub mod shell;
pub mod text;
