//! The harness that `run.sh` builds. The variable `PARSER` chooses what it fuzzes.

mod layout;
mod recipe;
#[allow(dead_code, reason = "only the parser is fuzzed")]
#[path = "../../controller/src/stats.rs"]
mod stats;

use fuzzpilot_engine::dictionary;
use std::hint::black_box;
use std::sync::LazyLock;

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("PARSER").as_deref() {
    Ok("recipe") => recipe::fuzz,
    Ok("layout") => layout::fuzz,
    Ok("dictionary") => fuzz_dictionary,
    Ok("stats") => fuzz_stats,
    _ => panic!("set PARSER to recipe, layout, dictionary or stats"),
});

/// # Safety
/// `data` has `len` readable bytes.
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
pub unsafe extern "C" fn test_one_input(data: *const u8, len: usize) -> i32 {
    // SAFETY: the caller's promise.
    PARSER(unsafe { std::slice::from_raw_parts(data, len) });
    0
}

fn fuzz_dictionary(data: &[u8]) {
    match dictionary::parse(data) {
        Ok(tokens) => {
            let is_within_limit = |len| len <= dictionary::MAX_TOKEN_BYTES;
            assert!(tokens.iter().all(|token| is_within_limit(token.len())));
        }
        Err(cause) => assert!(!cause.to_string().is_empty()),
    }
}

fn fuzz_stats(data: &[u8]) {
    if let Some(stats) = black_box(stats::FuzzerStats::parse(&String::from_utf8_lossy(data))) {
        assert!(stats.execs_per_sec.is_finite() && stats.bitmap_cvg.is_finite());
    }
}
