//! Repaired lengths and checksums reach the target intact, also past AFL++'s FrameShift.

use super::*;
use serde_json::json;

const MAGIC: &[u8] = b"RECS";
/// `records.c` has code for a first record whose payload is longer than this.
const SEED_PAYLOAD_LEN: usize = 8;

fn record(kind: &[u8; 4], payload: &[u8]) -> Vec<u8> {
    let body = [&kind[..], payload].concat();
    let (length, checksum) = (payload.len() as u32, crc32fast::hash(&body));
    [&length.to_be_bytes()[..], &body, &checksum.to_be_bytes()].concat()
}

/// The payloads' lengths, if every length and checksum is right.
fn payload_lengths(file: &[u8]) -> Option<Vec<usize>> {
    let (mut rest, mut lengths) = (file.strip_prefix(MAGIC)?, Vec::new());
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk()?;
        let length = u32::from_be_bytes(*length) as usize;
        let (body, after) = after.split_at_checked(4 + length)?;
        rest = after.strip_prefix(&crc32fast::hash(body).to_be_bytes())?;
        lengths.push(length);
    }
    Some(lengths)
}

#[test]
fn a_resized_record_passes_the_targets_length_and_crc_checks() {
    let records =
        [b"HEAD", b"BODY", b"TAIL"].map(|kind| record(kind, b"\x01\x02\x83\x84\x05\x06\x87\x88"));
    let workspace = Workspace::with_seed(&[MAGIC, &records.concat()].concat());
    let recipe = json!({
        "layout": {"records": {
            "start": 4, "header": 8, "trailer": 4,
            "length": {"at": 0, "width": 4},
            "type": {"at": 4, "width": 4},
            "checksums": [{"kind": "crc32", "field": {"at": -4, "width": 4}, "from": 4}]
        }},
        "operators": {"resize_record": 1}
    });
    workspace.write("store/records.json", recipe.to_string());
    let mut command = workspace.afl_fuzz(&[], Fixture::Records.path());
    // An inferred layout would race the recipe's.
    let mut fuzzer = workspace.start(command.env("FUZZPILOT_LEARN", "-layouts"));
    fuzzer.wait_until("a longer first record behind both checks", |fuzzer| {
        fuzzer
            .instance
            .queue_or_empty()
            .iter()
            .any(|(name, input)| {
                name.contains(",fp:records:resize_record,+cov")
                    && payload_lengths(input)
                        .is_some_and(|lengths| lengths.first() > Some(&SEED_PAYLOAD_LEN))
            })
    });
    assert_no_message(&fuzzer.stop());
}

#[test]
fn a_layout_is_inferred_from_large_seeds() {
    let mut rng = fuzzpilot_engine::rng::Rng::new(1);
    let mut seed = || {
        let mut file = MAGIC.to_vec();
        while file.len() < 70_000 {
            let payload: Vec<u8> = (0..rng.between(1500, 3500))
                .map(|_| rng.bits() as u8)
                .collect();
            file.extend(record(rng.pick(&[b"HEAD", b"BODY"]).unwrap(), &payload));
        }
        file
    };
    let workspace = Workspace::with_seed(&seed());
    workspace.write("seeds/second", seed());
    let mut fuzzer = workspace.start(&mut workspace.afl_fuzz(&[], Fixture::Records.path()));
    let layout = fuzzer.wait_for_events("layout_inferred", 1).remove(0);
    assert_eq!(layout["layout"]["records"]["checksums"][0]["kind"], "crc32");
    assert_no_message(&fuzzer.stop());
}
