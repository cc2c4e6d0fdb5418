//! Runs a target on inputs, outside any fuzzer.

mod detector;
mod input_watch;
mod parallel;
mod reporting;
mod runner;
mod scratch;
mod start_up;
mod targets;
mod usage;

pub use detector::Detector;
pub(crate) use detector::{sanitizer_name, sanitizers_in};
pub(crate) use parallel::{batches, jobs_for};
pub use parallel::{each, usable_cores};
pub(crate) use reporting::{FRAME_MARK, UBSAN_EXIT_CODE, default_options, preload};
pub use runner::{Ending, Limits, Runner};
pub(crate) use start_up::{finishing_inputs, longest_start};
pub(crate) use targets::{
    LIBFUZZER_MARK, beside_fuzzers, check_file_is_free, find_target, read_program, runnable,
    standalone,
};
