//! Stand-ins for the macros that AFL++'s compilers define, so that plain clang builds a harness
//! for persistent mode. It then runs one input, from standard input.

use fuzzpilot_base::shell;

const DEFINITIONS: [&str; 14] = [
    "__AFL_FUZZ_INIT()=unsigned char __fpctl_input[1048576]; long __fpctl_length = -1;",
    "__AFL_FUZZ_TESTCASE_BUF=(&__fpctl_input[0])",
    "__AFL_FUZZ_TESTCASE_LEN=__extension__({ \
        if (__fpctl_length < 0) __fpctl_length = read(0, __fpctl_input, sizeof __fpctl_input); \
        (unsigned)(__fpctl_length < 0 ? 0 : __fpctl_length); })",
    "__AFL_LOOP(rounds)=__extension__({ static int __fpctl_round; !__fpctl_round++; })",
    "__AFL_INIT()=((void)0)",
    "__AFL_COVERAGE()=",
    "__AFL_COVERAGE_START_OFF()=",
    "__AFL_COVERAGE_ON()=((void)0)",
    "__AFL_COVERAGE_OFF()=((void)0)",
    "__AFL_COVERAGE_DISCARD()=((void)0)",
    "__AFL_COVERAGE_SKIP()=((void)0)",
    "__AFL_LEAK_CHECK()=",
    "__AFL_LSAN_OFF()=",
    "__AFL_LSAN_ON()=",
];

/// The compiler's flags, as words for a shell.
pub fn flags() -> String {
    let flags = DEFINITIONS.map(|definition| shell::quote(format!("-D{definition}")));
    // A harness may define its own stand-ins, which then win.
    format!("-Wno-macro-redefined {}", flags.join(" "))
}
