//! The arena's file, and its protocol between real processes.

use super::mutators::{playbook, recipes_used};
use fuzzpilot_engine::arena::{ArenaError, Reader, Writer};
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::playbook::MAX_WORDS;
use fuzzpilot_test_support::wait_until;
use serde_json::json;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};
use tempfile::NamedTempFile;

const READER_VARIABLE: &str = "ARENA_TO_READ";
const SWAPS: u32 = 1_000_000;
/// The writer waits for the reader after this many swaps, so even on one core they take turns.
const BATCH: u32 = 1000;

fn attach_after(damage: impl FnOnce(&File)) -> Option<ArenaError> {
    let file = NamedTempFile::new().unwrap();
    drop(Writer::create(file.path()).unwrap());
    damage(file.as_file());
    Reader::attach(file.path()).err()
}

#[test]
fn the_header_and_size_are_checked() {
    let with_word = |word: u64, value: u32| {
        attach_after(|file| file.write_all_at(&value.to_ne_bytes(), word * 4).unwrap())
    };
    let cut_to = |len: u64| attach_after(|file| file.set_len(len).unwrap());
    assert!(attach_after(|_| ()).is_none());
    assert!(matches!(with_word(0, 0), Some(ArenaError::NotAnArena)));
    assert!(matches!(with_word(1, 0), Some(ArenaError::NotAnArena)));
    assert!(matches!(with_word(2, 999), Some(ArenaError::Version(999))));
    assert!(matches!(with_word(3, 16), Some(ArenaError::Size)));
    assert!(matches!(cut_to(4096), Some(ArenaError::Size)));
    assert!(matches!(cut_to(12), Some(ArenaError::NotAnArena)));
    assert!(matches!(cut_to(0), Some(ArenaError::NotAnArena)));
}

#[test]
fn there_is_one_writer_at_a_time_and_readers_outlast_it() {
    let file = NamedTempFile::new().unwrap();
    let mut first = Writer::create(file.path()).unwrap();
    let mut mutator = Mutator::new(1);
    mutator.attach(Reader::attach(file.path()).unwrap());
    assert_eq!(recipes_used(&mut mutator, b"input"), ["base"]);
    first
        .publish(&playbook(&[json!({"name": "first"})]))
        .unwrap();
    assert!(matches!(
        Writer::create(file.path()),
        Err(ArenaError::InUse)
    ));
    assert_eq!(recipes_used(&mut mutator, b"input"), ["first"]);

    drop(first);
    // Another test's child shares the file's lock between its fork and its exec.
    let mut second = None;
    wait_until("the first writer's lock to go", || {
        second = Writer::create(file.path()).ok();
        second.is_some()
    });
    let mut second = second.unwrap();
    second
        .publish(&playbook(&[json!({"name": "second"})]))
        .unwrap();
    assert_eq!(recipes_used(&mut mutator, b"input"), ["second"]);
}

#[test]
fn an_oversized_playbook_is_refused_and_the_last_one_stays() {
    let mut writer = Writer::anonymous().unwrap();
    writer.publish(&[7]).unwrap();
    assert!(writer.publish(&vec![0; MAX_WORDS + 1]).is_err());
    let (mut reader, mut words) = (writer.reader(), Vec::new());
    assert!(reader.poll(&mut words));
    assert_eq!(words, [7]);
    assert!(!reader.poll(&mut words));
}

/// Its length and every word depend on the swap, so no mixture of two passes for a third.
fn message(swap: u32) -> Vec<u32> {
    vec![swap; 2 + swap as usize % 13]
}

#[test]
fn another_process_reads_only_whole_playbooks_through_a_million_swaps() {
    if let Some(path) = env::var_os(READER_VARIABLE) {
        return read_to_the_last_swap(Path::new(&path));
    }
    let file = NamedTempFile::new().unwrap();
    let mut writer = Writer::create(file.path()).unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(READER_VARIABLE, file.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut whole_reads = 0;
    for swap in 1..=SWAPS {
        writer.publish(&message(swap)).unwrap();
        if swap % BATCH == 0 {
            let count = lines.find_map(|line| line.split_once("whole reads: ")?.1.parse().ok());
            whole_reads = count.unwrap_or(0);
        }
    }
    lines.for_each(drop);
    assert!(child.wait().unwrap().success());
    println!("{whole_reads} whole reads");
    assert!(whole_reads >= SWAPS / BATCH);
}

fn read_to_the_last_swap(path: &Path) {
    let mut reader = Reader::attach(path).unwrap();
    let (mut words, mut last, mut whole_reads, mut misses) = (Vec::new(), 0, 0, 0_u32);
    // So that the reader never outlives a failed writer by much.
    let deadline = Instant::now() + Duration::from_secs(300);
    while last < SWAPS {
        if !reader.poll(&mut words) {
            misses += 1;
            if misses.is_multiple_of(1024) {
                assert!(Instant::now() < deadline, "the writer stopped at {last}");
                thread::yield_now();
            }
            continue;
        }
        assert!(
            words[0] > last && words == message(words[0]),
            "{words:?} after {last}"
        );
        (last, whole_reads) = (words[0], whole_reads + 1);
        if last % BATCH == 0 {
            println!("whole reads: {whole_reads}");
        }
    }
}
