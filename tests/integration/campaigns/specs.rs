//! A campaign takes up the source tree's Kaitai Struct spec that its target reads, and no other.

use super::*;

const RIGHT: &str = "
meta: {id: right, endian: be}
seq:
  - {id: magic, contents: SPEC}
  - {id: records, type: record, repeat: eos}
types:
  record:
    seq:
      - {id: len_body, type: u1}
      - {id: kind, type: u1}
      - id: body
        size: len_body
        type: {switch-on: kind, cases: {0x51: u2, 0x52: u4, 0x53: strz}}
      - {id: crc, type: u4}
";
const WRONG: &str = "meta: {id: wrong}\nseq: [{contents: ELSE}, {id: text, type: strz}]";
const BROKEN: &str = "meta: {id: broken}\nseq:\n  - id: first\n    type: nothing\n";

#[test]
fn the_spec_that_opens_code_goes_live_and_a_broken_one_is_named() {
    let workspace = Workspace::with_seed(b"SPEC");
    for (name, spec) in [("right", RIGHT), ("wrong", WRONG), ("broken", BROKEN)] {
        workspace.write(&format!("tree/formats/{name}.ksy"), spec);
    }
    let source = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/integration/campaigns/specs.c"
    );
    let target = build_once(&format!("afl-clang-fast -O0 {}", quoted(source)));
    let mut command = workspace.afl_fuzz(&[], target);
    let mut fuzzer = workspace.start(command.env("FUZZPILOT_SOURCE", workspace.path("tree")));
    fuzzer.wait_for_recipe("spec-right");
    for probed in fuzzer.wait_for_events("spec_probed", 2) {
        assert_eq!(probed["kept"], probed["recipe"] == "spec-right", "{probed}");
    }
    fuzzer.wait_for_messages(1);
    assert_one_message(
        &fuzzer.stop(),
        &["broken.ksy, line 4", "unknown type `nothing`"],
    );
}
