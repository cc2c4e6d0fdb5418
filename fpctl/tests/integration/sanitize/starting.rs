//! Seeds, dictionaries and settings that afl-fuzz passes over, chokes on or does not explain.

use super::*;
use std::os::unix::fs::symlink;

#[test]
fn seeds_behind_links_are_fuzzed_and_a_broken_link_is_named() {
    let workspace = with_builds();
    workspace.write("store/one", "abort");
    workspace.write("store/more/two", "second");
    for (target, link) in [
        ("../store/one", "a"),
        ("../store/more", "b"),
        ("gone", "c"),
        (".", "d"),
    ] {
        symlink(target, workspace.path("seeds").join(link)).unwrap();
    }
    let output = exit_with(
        3,
        &mut workspace.fpctl(&format!("run {BRIEFLY} --fail-on-crash -- ./fast")),
    );
    assert_holds(&text(&output.stderr), &["seeds/c", "cannot be read"]);
    assert_holds(
        &workspace.list("out/default/queue").join("\n"),
        &["orig:a", "orig:two", "orig:seed"],
    );
    assert_eq!(workspace.read("store/more/two"), "second");
}

#[test]
fn an_unprintable_byte_in_a_dictionary_is_named_and_stops_nothing() {
    let workspace = with_builds();
    workspace.write(
        "words.dict",
        "\"GET\"\n\"Accept\t\"\nhigh@1=\"caf\u{e9}\"\n",
    );
    let line = format!("run {BRIEFLY} -x words.dict@1 -- ./fast");
    let mut running = Running::start(&mut workspace.fpctl(&line));
    assert_eq!(running.wait(), Some(0));
    assert_holds(&running.output(), &["words.dict", "line 2"]);
    assert_holds(
        &workspace.read("out/fpctl/default.log"),
        &["Loaded 3 extra tokens"],
    );
}

#[test]
fn hashed_names_do_not_keep_instances_from_sharing() {
    let workspace = with_builds();
    let mut command = workspace.fpctl(&format!("run {BRIEFLY} -j 2 -- ./fast"));
    let output = exit_with(0, command.env("AFL_SHA1_FILENAMES", "1"));
    assert_holds(&text(&output.stderr), &["AFL_SHA1_FILENAMES is ignored"]);
    assert!(!workspace.read("out/main/fuzzer_setup").contains("SHA1"));
}

#[test]
fn a_target_that_cannot_run_is_not_blamed_on_its_seeds() {
    let workspace = Workspace::new();
    workspace.write(
        "plugin.c",
        "volatile int odd; void parse(int c) { if (c & 1) odd = 1; }",
    );
    workspace.write(
        "late.c",
        "#include <dlfcn.h>\nint main(void) { return !dlopen(\"./libplugin.so\", RTLD_NOW); }",
    );
    workspace.write("early.c", "void parse(int); int main(void) { parse(1); }");
    workspace.compile("afl-clang-fast -O0 -shared -fPIC plugin.c", "libplugin.so");
    workspace.compile("afl-clang-fast late.c", "late");
    workspace.compile("afl-clang-fast early.c -L. -lplugin", "early");
    for (target, fix) in [("late", "AFL_PRELOAD"), ("early", "LD_LIBRARY_PATH")] {
        let line = format!("run {BRIEFLY} --fail-on-crash -- ./{target}");
        fail_with(&mut workspace.fpctl(&line), &["cannot run", fix]);
    }
    let mut doctor = workspace.fpctl("doctor -i seeds --afl '-t 5000' -- ./late");
    let output = exit_with(1, doctor.env("TMPDIR", workspace.path(".")));
    assert_holds(&text(&output.stdout), &["dlopen"]);
}
