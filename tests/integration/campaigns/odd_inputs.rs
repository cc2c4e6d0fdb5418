//! Odd inputs and odd files of AFL++'s are ordinary: no message, and fuzzing goes on.

use super::*;
use fuzzpilot_engine::MAX_INPUT;

/// Fuzzes `seed` as it is, with our stage alone. It begins with no splice partner, as AFL++ drops
/// the empty seed.
fn is_ordinary(seed: &[u8]) {
    let workspace = Workspace::with_seed(seed);
    workspace.write("seeds/empty", "");
    let variables = [
        ("AFL_CUSTOM_MUTATOR_ONLY", "1"),
        ("AFL_DISABLE_TRIM", "1"),
        ("AFL_FRAMESHIFT_DISABLE", "1"),
        ("AFL_IGNORE_UNKNOWN_ENVS", "1"),
        ("FUZZPILOT_PACKS", "json,png"),
    ];
    let mut fuzzer = workspace.fuzz(&[], &variables);
    fuzzer.wait_until("a recipe learned from the seed to run", |fuzzer| {
        fuzzer.instance.execs_of("queue") > 0
    });
    fuzzer.wait_for_find("");
    assert_no_message(&fuzzer.stop());
}

#[test]
fn one_byte() {
    is_ordinary(b"(");
}

#[test]
fn not_utf8() {
    is_ordinary(b"say(\"caf\xe9 \xff\xfe\", \xc3\x28) and then \xf0\x9f some more plain words\0");
}

#[test]
fn one_mebibyte() {
    let statements = b"call(one, [2, 3]); ".iter().copied().cycle();
    is_ordinary(&statements.take(MAX_INPUT).collect::<Vec<u8>>());
}

#[test]
fn deep_nesting() {
    is_ordinary(
        ["[{(".repeat(20_000), ")}]".repeat(20_000)]
            .concat()
            .as_bytes(),
    );
}

#[test]
fn a_vanished_queue_file() {
    let workspace = Workspace::with_store();
    // AFL++ aborts if one of its own entries goes, so this one is only ours to find: it is listed,
    // but cannot be opened. The script runs after AFL++ has made the queue and before we read it.
    let entry = "out/default/queue/id:999999,orig:vanished";
    let script = workspace.write_script_target(&format!("ln -sf nowhere {entry}"));
    let mut command = workspace.afl_fuzz(&[], script);
    command
        .env("AFL_SKIP_BIN_CHECK", "1")
        .env("FUZZPILOT_ABLATION", "no-static-analysis");
    let mut fuzzer = workspace.start(&mut command);
    fuzzer.wait_for_recipe("queue");
    assert!(workspace.path(entry).is_symlink());
    workspace.add_recipe("key", HASHED_WORDS[0]);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    assert_no_message(&fuzzer.stop());
}

#[test]
fn a_half_written_fuzzer_stats() {
    const SAMPLES: &str = "select count(*) from telemetry";
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    // By its first find AFL++ has written the file for this minute.
    fuzzer.wait_for_find(BINARY_WORD);
    fuzzer.wait_until("a sample", |fuzzer| {
        fuzzer.instance.number(SAMPLES) > Some(0)
    });
    let half = "run_time          : 1\nsaved_crashes     : 77\nexecs_done        : 1";
    workspace.write("out/default/fuzzer_stats", half);
    let samples = fuzzer.instance.number(SAMPLES).unwrap();
    fuzzer.wait_until("another sample", |fuzzer| {
        fuzzer.instance.number(SAMPLES) > Some(samples)
    });

    let sound = "select execs_done > 1 and total_edges > 0 and unique_crashes = 0 from telemetry order by ts desc";
    assert_eq!(fuzzer.instance.number(sound), Some(1));
    assert_no_message(&fuzzer.stop());
}
