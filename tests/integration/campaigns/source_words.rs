//! Words that only the target's source code shows become a recipe, and are tried in place.

use super::*;

/// The program hashes its input, so neither mining nor coverage leads to the second tag.
const TARGET: &str = r#"
#include <unistd.h>
#define TAG(a, b, c, d) ((((a) * 131u + (b)) * 131u + (c)) * 131u + (d))
int main(void) {
  unsigned char in[8] = {0};
  if (read(0, in, sizeof in) < 8) return 0;
  unsigned tag = TAG(in[4], in[5], in[6], in[7]);
  if (tag == TAG('h', 'e', 'a', 'd')) write(1, "1", 1);
  if (tag == TAG('q', 'Z', 'x', 'J')) fsync(1);
  return 0;
}
"#;

#[test]
fn a_tag_of_the_source_is_tried_where_the_seed_has_another() {
    let workspace = Workspace::with_seed(b"\0\x01\x02\x03head");
    workspace.write("tree/reader.c", TARGET);
    let target = workspace.path("reader");
    workspace.compile("afl-clang-fast -w -O0 tree/reader.c", &target);
    let mut command = workspace.afl_fuzz(&[], &target);
    command.env("FUZZPILOT_SOURCE", workspace.path("tree"));
    let mut fuzzer = workspace.start(command.env("AFL_CUSTOM_MUTATOR_ONLY", "1"));
    fuzzer.wait_for_recipe("source-words");
    assert_eq!(fuzzer.wait_for_events("source_words", 1)[0]["groups"], 1);
    fuzzer.wait_until("the second tag in the queue", |fuzzer| {
        let queue = fuzzer.instance.queue_or_empty();
        (queue.iter()).any(|(_, input)| input.get(4..8) == Some(&b"qZxJ"[..]))
    });
    assert_no_message(&fuzzer.stop());
}
