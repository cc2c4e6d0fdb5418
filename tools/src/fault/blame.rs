//! How many frames at the top of a stack are helpers, which fail only on their callers' behalf.

use super::idioms::Idiom;
use super::{Access, Family, Fault, Frame, names};

/// A function that hands on to the C library within this many lines adds little of its own.
const WRAPPER_LINES: u32 = 3;
/// The deepest that a logging library's way to `abort` is looked for.
const MAX_LOGGING_FRAMES: usize = 8;
const FAILING_WORDS: [&str; 12] = [
    "abort",
    "assert",
    "assertion",
    "bail",
    "die",
    "fail",
    "failed",
    "failure",
    "fatal",
    "panic",
    "throw",
    "unreachable",
];
/// These count only at the end of a name, since `check_header` checks for itself.
const CHECKING_WORDS: [&str; 12] = [
    "check",
    "enforce",
    "ensure",
    "expect",
    "invariant",
    "log",
    "logf",
    "logger",
    "must",
    "precondition",
    "require",
    "verify",
];
const COMPARISONS: [&str; 13] = [
    "eq", "ne", "lt", "le", "gt", "ge", "true", "false", "that", "impl", "message", "msg", "write",
];

/// `own` are the fault's frames in the target's code.
pub fn helpers(fault: &Fault, family: Family, own: &[&Frame]) -> usize {
    let is_trap = ["ILL", "TRAP"].contains(&fault.kind.trim_start_matches("SIG"));
    let is_deliberate = (is_trap || fault.is_null_dereference())
        && own.first().is_some_and(|top| top.has(&Idiom::GivesUp));
    match family {
        Family::Abort => failing_helpers(own).max(is_thin_check(fault, own).into()),
        _ if is_deliberate => failing_helpers(own),
        _ => memory_helpers(fault, family, own),
    }
}

/// The frames above the one that decided to give up.
pub fn failing_helpers(own: &[&Frame]) -> usize {
    // Otherwise the top frame made a test of its own, as with `assert`.
    let gives_up = own
        .first()
        .is_some_and(|top| top.statement.is_none() || top.has(&Idiom::GivesUp));
    let mut count = own
        .iter()
        .take(MAX_LOGGING_FRAMES)
        .enumerate()
        .find_map(|(depth, frame)| {
            let is_behind_macro = depth > 0 && hides_call(frame, own[depth - 1]);
            let ends_message = gives_up && is_message_destructor(frame, depth);
            is_behind_macro
                .then_some(depth)
                .or(ends_message.then_some(depth + 1))
        })
        .unwrap_or(0);
    let mut never_returns = count == 0 && gives_up;
    while let Some(frame) = own.get(count) {
        let words = names::words(names::short(&names::plain(&frame.function)));
        never_returns &= frame.has(&Idiom::Unconditional);
        let is_helper = never_returns
            || frame.has(&Idiom::Obeys)
            || is_failing_name(&words)
            || is_checking_name(&words) && (count > 0 || frame.has(&Idiom::GivesUp));
        if !is_helper {
            break;
        }
        count += 1;
    }
    count
}

/// Whether `caller` has a macro such as `CHECK`, and only that macro calls `callee`.
fn hides_call(caller: &Frame, callee: &Frame) -> bool {
    let name = names::plain(&callee.function);
    checked_calls(caller).is_some_and(|calls| !calls.iter().any(|call| call == names::short(&name)))
}

fn checked_calls(frame: &Frame) -> Option<&[String]> {
    (frame.statement.as_ref()?.idioms.iter()).find_map(|idiom| match idiom {
        Idiom::Checks(calls) => Some(&calls[..]),
        _ => None,
    })
}

/// `LOG(FATAL) << why` aborts as its temporary object ends.
fn is_message_destructor(frame: &Frame, depth: usize) -> bool {
    let name = names::plain(&frame.function);
    let is_telling =
        |word: &String| CHECKING_WORDS.contains(&&**word) || FAILING_WORDS.contains(&&**word);
    let class = names::short(&name).strip_prefix('~');
    class.is_some_and(|class| depth == 0 || names::words(class).iter().any(is_telling))
}

fn is_failing_name(words: &[String]) -> bool {
    let words = || {
        words
            .iter()
            .map(|word| word.strip_prefix('x').unwrap_or(word))
    };
    words().any(|word| FAILING_WORDS.contains(&word))
        || matches!(words().next_back(), Some("err" | "error"))
}

fn is_checking_name(words: &[String]) -> bool {
    let last = words
        .iter()
        .rfind(|word| !COMPARISONS.contains(&word.as_str()));
    last.is_some_and(|word| CHECKING_WORDS.contains(&word.as_str()))
}

/// A few lines around `abort`, or around an index that the runtime checks.
fn is_thin_check(fault: &Fault, own: &[&Frame]) -> bool {
    own.first().is_some_and(|top| {
        let is_short = top.position().is_none_or(|lines| lines <= WRAPPER_LINES);
        match fault.kind.as_str() {
            "assertion-failure" => false,
            "panic" | "uncaught-exception" if top.statement.is_some() => {
                top.has(&Idiom::Forwards) || top.has(&Idiom::Looks) && top.position() <= Some(1)
            }
            _ => is_short && checked_calls(top).is_none(),
        }
    })
}

/// A function that only hands its arguments to `memcpy` or `malloc` is not the cause: its caller is.
/// So is a caller whose own buffer it overfills.
fn memory_helpers(fault: &Fault, family: Family, own: &[&Frame]) -> usize {
    let is_in_runtime = fault.stack.first().is_some_and(|frame| !frame.is_own);
    let is_access = matches!(family, Family::BadAccess | Family::UseAfterFree);
    let copies_itself = is_access && own.first().is_some_and(|top| top.has(&Idiom::Forwards));
    if fault.kind == "stack-smashing" || !is_in_runtime && !copies_itself {
        return 0;
    }
    let holds_the_memory = |frame: &Frame| {
        let users = (fault.other_stacks.iter())
            .flat_map(|stack| stack.frames.iter().find(|frame| frame.is_own));
        let mut owners = users.chain(fault.owner());
        family == Family::BadAccess && owners.any(|owner| owner.function == frame.function)
    };
    let fills_for_caller = family == Family::BadAccess
        && fault.access == Some(Access::Write)
        && (fault.owner().zip(own.get(1))).is_some_and(|(a, b)| a.function == b.function);
    let allocates = |frame: &Frame| {
        let name = names::short(&names::plain(&frame.function)).to_lowercase();
        matches!(family, Family::Leak | Family::OutOfMemory)
            && (name.contains("alloc") || name.ends_with("dup"))
    };
    let passes_blame = |&(depth, frame): &(usize, &&Frame)| {
        let is_thin = match (depth, frame.position()) {
            (0, lines) => lines.is_none_or(|lines| lines <= WRAPPER_LINES) || fills_for_caller,
            // Reports name no owner for a global, and one is seldom passed through two wrappers.
            (_, lines) => {
                lines.is_some_and(|lines| lines <= 1) && fault.kind != "global-buffer-overflow"
            }
        };
        (is_thin || is_access && frame.has(&Idiom::Forwards) || allocates(frame))
            && !holds_the_memory(frame)
    };
    own.iter().enumerate().take_while(passes_blame).count()
}
