//! Follows an abort back to where its exception or panic began, by the stacks from `hooks.c`.

use super::idioms::Idiom;
use super::{Fault, Frame, OtherStack, Symbolizer, blame, names};
use anyhow::Result;

const HEADER: &str = "@thrown ";
const FRAME: &str = "@from ";
/// Heads the stack of the abort itself, once the fault's stack is that of the throw.
pub const ENDED_HERE: &str = "the program then aborted here";
/// Runtime functions that pass on a failure that began elsewhere.
const RELAYS: [&str; 9] = [
    "__cxa_rethrow",
    "rethrow_exception",
    "resume_unwind",
    "panic_cannot_unwind",
    "panic_in_cleanup",
    "__clang_call_terminate",
    "__cxa_call_terminate",
    "__cxa_call_unexpected",
    "__gxx_personality",
];

/// Gives the fault the stack of its origin. Returns its kind, if an exception or panic led to it.
pub fn trace(
    fault: &mut Fault,
    log: &str,
    symbolizer: &Symbolizer,
) -> Result<Option<&'static str>> {
    let (mut stack, mut kind) = (fault.stack.clone(), None);
    for record in log.split(HEADER).skip(1) {
        let is_panic = record.starts_with("panic");
        let is_elsewhere = record
            .lines()
            .next()
            .is_some_and(|line| line.ends_with("elsewhere"));
        let frames = record
            .lines()
            .skip(1)
            .map_while(|line| line.strip_prefix(FRAME));
        let earlier = symbolizer.stack(frames)?;
        // A new panic, unlike an exception thrown in a handler, is not known to replace this one.
        let is_unrelated = record.starts_with("raise") || is_panic && is_panicking(&stack);
        let follows = is_in_runtime(&stack, &RELAYS)
            || !is_unrelated && (is_elsewhere || is_in_handler_of(&stack, &earlier));
        if !follows || !earlier.iter().any(|frame| frame.is_own) {
            break;
        }
        stack = earlier;
        kind = Some(if is_panic {
            "panic"
        } else {
            "uncaught-exception"
        });
    }
    let top = |stack: &[Frame]| {
        stack
            .iter()
            .find(|frame| frame.is_own)
            .map(Frame::to_string)
    };
    if top(&stack) != top(&fault.stack) {
        let frames = std::mem::replace(&mut fault.stack, stack);
        let heading = ENDED_HERE.into();
        fault.other_stacks.insert(0, OtherStack { heading, frames });
    }
    Ok(kind)
}

pub fn is_panicking(stack: &[Frame]) -> bool {
    is_in_runtime(stack, &["panicking::", "rust_panic", "rust_begin_unwind"])
}

/// Whether the name of a function above the target's code has one of `parts`.
pub fn is_in_runtime(stack: &[Frame], parts: &[&str]) -> bool {
    let mut runtime = stack.iter().take_while(|frame| !frame.is_own);
    runtime.any(|frame| parts.iter().any(|part| frame.function.contains(part)))
}

/// Whether the function that gives up in `stack` is one that `earlier` unwound to.
/// Otherwise the program had recovered, and met another failure.
fn is_in_handler_of(stack: &[Frame], earlier: &[Frame]) -> bool {
    let own: Vec<&Frame> = stack.iter().filter(|frame| frame.is_own).collect();
    let is_own_test = own
        .first()
        .is_some_and(|top| top.statement.is_some() && !top.has(&Idiom::GivesUp));
    if is_own_test && is_in_runtime(stack, &["__assert_fail"]) {
        return false;
    }
    let is_caller = |frame: &&Frame| {
        earlier
            .iter()
            .any(|other| other.is_own && other.function == frame.function)
    };
    let helpers = blame::failing_helpers(&own);
    let closures = own[helpers..]
        .iter()
        .take_while(|frame| names::is_unnamed(&names::plain(&frame.function)));
    own.is_empty()
        || own
            .iter()
            .take(helpers + closures.count() + 1)
            .any(is_caller)
}
