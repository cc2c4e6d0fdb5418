//! A directory is inferred from the seeds, and gets an entry of a type that only the target knows.

use super::*;

/// Reads a count at 4, and from 12 on entries of a type, a checksum, an offset and a length.
const TARGET: &str = r#"
#include <unistd.h>
static volatile int state;
static unsigned number(const unsigned char *at) {
  return (unsigned)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}
int main(void) {
  static unsigned char in[8192];
  long len = read(0, in, sizeof in);
  if (len < 12) return 0;
  for (long index = 0; index < in[5] && 28 + 16 * index <= len; index++) {
    const unsigned char *entry = in + 12 + 16 * index;
    long offset = number(entry + 8), size = number(entry + 12);
    if (offset + size > len) return 0;
    if (number(entry) != 0x6b65726e) continue;
    state = 1;
    if (size >= 8 && number(in + offset) + number(in + offset + 4) == 0x60006) state = 2;
  }
  return 0;
}
"#;

fn file_of(names: &[&[u8; 4]], first_len: usize) -> Vec<u8> {
    let mut file = [&b"FONT"[..], &[0, names.len() as u8], &[0; 6]].concat();
    let mut payloads: Vec<u8> = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let len = first_len + 7 * index;
        let payload: Vec<u8> = (0..len).map(|at| (at * 37 + len) as u8).collect();
        let offset = 12 + 16 * names.len() + payloads.len();
        let numbers = [crc32fast::hash(&payload), offset as u32, len as u32];
        file.extend_from_slice(*name);
        file.extend_from_slice(numbers.map(u32::to_be_bytes).as_flattened());
        payloads.extend(payload);
        payloads.resize(payloads.len().next_multiple_of(4), 0);
    }
    [file, payloads].concat()
}

#[test]
fn a_missing_table_is_added_with_a_payload_that_the_target_accepts() {
    let workspace = Workspace::with_seed(&file_of(&[b"body", b"head", b"name"], 21));
    workspace.write(
        "seeds/second",
        file_of(&[b"body", b"head", b"list", b"tail"], 34),
    );
    workspace.write("reader.c", TARGET);
    let target = workspace.path("reader");
    workspace.compile("afl-clang-fast -w -O0 reader.c", &target);
    let mut command = workspace.afl_fuzz(&[], &target);
    let mut fuzzer = workspace.start(command.env("AFL_CUSTOM_MUTATOR_ONLY", "1"));
    let layout = fuzzer.wait_for_events("layout_inferred", 1).remove(0);
    assert_eq!(layout["layout"]["directory"]["stride"], 16);
    let types = fuzzer.wait_for_events("record_types", 1).remove(0);
    assert_eq!(types["types"], serde_json::json!(["kern"]));
    fuzzer.wait_until("a table that passes the check of its fields", |fuzzer| {
        let queue = fuzzer.instance.queue_or_empty();
        queue.iter().any(|(_, input)| has_accepted_table(input))
    });
    assert_no_message(&fuzzer.stop());
}

fn has_accepted_table(file: &[u8]) -> bool {
    let number = |at: usize| Some(u32::from_be_bytes(*file.get(at..)?.first_chunk()?));
    let sum_at =
        |offset: u32| Some(number(offset as usize)?.wrapping_add(number(offset as usize + 4)?));
    (12..file.len()).step_by(16).any(|at| {
        file[at..].starts_with(b"kern") && number(at + 8).and_then(sum_at) == Some(0x60006)
    })
}
