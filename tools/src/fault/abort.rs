//! Tells why a target aborted, from its stack and its last words.

use super::thrown::{self, is_in_runtime, is_panicking};
use super::{Fault, Frame, Symbolizer, printed};
use anyhow::Result;
use libcasr::cpp::CppException;
use libcasr::exception::Exception;

const ASSERTION: &str = "assertion-failure";
const EXCEPTION: &str = "uncaught-exception";
const PANIC: &str = "panic";
/// The C library's reasons to abort.
const LAST_WORDS: [(&str, &str); 11] = [
    ("Assertion", ASSERTION),
    ("*** stack smashing detected", "stack-smashing"),
    ("*** buffer overflow detected", "fortified-overflow"),
    ("double free detected", "double-free"),
    ("double free or corruption", "heap-corruption"),
    ("free(): ", "heap-corruption"),
    ("alloc(): ", "heap-corruption"),
    ("munmap_chunk(): ", "heap-corruption"),
    ("malloc_consolidate(): ", "heap-corruption"),
    ("corrupted size vs. prev_size", "heap-corruption"),
    ("corrupted double-linked list", "heap-corruption"),
];
/// The functions that abort for one reason only.
const LAST_CALLS: [(&str, &str); 4] = [
    ("__assert_fail", ASSERTION),
    ("__stack_chk_fail", "stack-smashing"),
    ("__chk_fail", "fortified-overflow"),
    ("__cxa_throw", EXCEPTION),
];
/// Rust panics again with these, after the panic that matters.
const SECOND_PANICS: [&str; 2] = ["function that cannot unwind", "destructor during cleanup"];

/// The stack counts for more than `stderr`, where the target may print anything, or nothing.
pub fn explain(fault: &mut Fault, log: &str, stderr: &str, symbolizer: &Symbolizer) -> Result<()> {
    let is_abort = ["SIGABRT", "ABRT"].contains(&fault.kind.as_str());
    if !is_abort && fault.kind != "deadly-signal" {
        return Ok(());
    }
    let call = LAST_CALLS
        .iter()
        .find(|(call, _)| is_in_runtime(&fault.stack, &[call]));
    let by_stack = thrown::trace(fault, log, symbolizer)?
        .or(call.map(|(_, kind)| *kind))
        .or(is_panicking(&fault.stack).then_some(PANIC));
    let is_sanitizers = |line: &&str| line.ends_with("DEADLYSIGNAL") || line.trim().is_empty();
    let last = stderr
        .lines()
        .rfind(|line| !is_sanitizers(line))
        .filter(|_| is_abort);
    let last = last.unwrap_or_default();
    // libcasr's parser compiles its patterns on every call.
    let exception = (stderr.rfind("terminate called after"))
        .and_then(|at| CppException::parse_exception(&stderr[at..]));
    let panic = last_panic(stderr);
    let known = LAST_WORDS.iter().find(|(words, _)| last.contains(words));
    // With a stack that shows no panic, the program has recovered from any that it printed.
    let kind = by_stack
        .or(exception.as_ref().map(|_| EXCEPTION))
        .or(panic
            .filter(|_| !fault.own_frames().any(Frame::has_source))
            .map(|_| PANIC))
        .or(known.map(|(_, kind)| *kind));
    let mut message = last.to_owned();
    match (kind, exception, panic) {
        (Some(EXCEPTION), Some(thrown), _) if thrown.short_description == "std::bad_alloc" => {
            (fault.kind, fault.message) = ("out-of-memory".into(), thrown.short_description);
            return Ok(());
        }
        (Some(EXCEPTION), Some(thrown), _) => {
            message = format!("{} {}", thrown.short_description, thrown.description);
        }
        (Some(PANIC), _, Some((place, words))) => {
            printed::restore_panic(fault, place, symbolizer);
            message = words.to_owned();
        }
        _ => {}
    }
    printed::restore_line(fault, &message, symbolizer);
    if let Some(kind) = kind {
        fault.kind = kind.into();
    }
    if !message.is_empty() {
        fault.message = message;
    }
    Ok(())
}

/// Its place and its message. Before Rust 1.73 both were on one line.
fn last_panic(stderr: &str) -> Option<(&str, &str)> {
    let mut panics = stderr
        .rmatch_indices(" panicked at ")
        .filter_map(|(at, mark)| {
            let mut lines = stderr[at + mark.len()..].lines();
            let first = lines.next()?;
            Some(match first.strip_prefix('\'') {
                Some(rest) => ("", rest.rsplit_once("', ").map_or(rest, |(words, _)| words)),
                None => (first, lines.next().unwrap_or_default()),
            })
        });
    panics.find(|(_, message)| !SECOND_PANICS.iter().any(|words| message.contains(words)))
}
