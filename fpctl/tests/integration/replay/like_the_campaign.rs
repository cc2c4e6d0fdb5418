//! What a campaign's target depended on holds in a later command, given in another shell.

use super::*;
use std::fs;

#[test]
fn the_campaigns_library_is_used_even_by_a_caller_with_another_path() {
    let workspace = with_two_libraries();
    workspace.write("seeds/b", "b");
    campaign(&workspace, &[("LD_LIBRARY_PATH", "built")], "X");
    let mut elsewhere = workspace.fpctl("triage ../out --json -n 1");
    elsewhere.current_dir(workspace.path("seeds"));
    elsewhere.env("LD_LIBRARY_PATH", workspace.path("installed"));
    let findings = succeed_with_json(&mut elsewhere);
    assert_holds(
        &findings["bugs"][0]["title"].to_string(),
        &["SIGABRT in parse"],
    );
    assert_eq!(reproduce(&workspace, &findings), "134");
    let summary = succeed_with_json(&mut workspace.fpctl("cmin out -o corpus --json"));
    assert!(summary["kept"].as_u64() >= Some(2), "{summary}");
}

#[test]
fn variables_that_the_program_reads_are_kept_but_no_secret_and_no_other() {
    let source = "int main(void) { getenv(\"DB_TOKEN\"); getenv(\"DB_URL\");\n\
        if (getchar() == 'X' && getenv(\"MODE\")) abort(); }";
    let workspace = with_program(AFL_CC, source);
    let variables = [
        ("MODE", "strict"),
        ("DB_TOKEN", "hush-0000"),
        ("DB_URL", "postgres://me:hush-1111@db.invalid/x"),
        ("UNRELATED", "hush-2222"),
    ];
    campaign(&workspace, &variables, "X");
    workspace.write("out/default/crashes/id:000001", "Y");
    let findings = triage(&workspace, "out");
    assert_eq!(kinds(&findings), ["SIGABRT"]);
    assert_eq!(reproduce(&workspace, &findings), "134");
    assert_holds(&findings["advice"].to_string(), &["DB_TOKEN, DB_URL"]);
    workspace.assert_no_file_holds("out", "hush-");
}

#[test]
fn a_global_that_is_defined_twice_hides_no_bug_and_stops_no_minimising() {
    let workspace = Workspace::new();
    let library = format!("{AFL_ASAN_CC} -shared -fPIC");
    compile(&workspace, &library, "int table[4] = {1};", "libt.so");
    let source = "int table[4] = {1};\nint main(void) { int c = getchar(); volatile char *p = malloc(8);\n\
        if (c == 'b') *p = 1;\n if (c == 'X') p[8] = 1;\n free(p); }";
    let linker = format!("{AFL_ASAN_CC} -L. -Wl,--no-as-needed,-rpath,$ORIGIN -lt");
    compile(&workspace, &linker, source, "t");
    workspace.write("seeds/b", "b");
    campaign(&workspace, &[], "X");
    assert_eq!(kinds(&triage(&workspace, "out")), ["heap-buffer-overflow"]);
    let summary = succeed_with_json(&mut workspace.fpctl("cmin out -o corpus --json"));
    assert_eq!(summary["kept"], 2);
}

#[test]
fn the_users_sanitizer_options_replace_those_of_afl_fuzz() {
    let source = "int main(void) { if (getchar() == 'X') free(malloc(1L << 50)); }";
    let workspace = with_program(AFL_ASAN_CC, source);
    campaign(
        &workspace,
        &[("ASAN_OPTIONS", "abort_on_error=1:symbolize=0")],
        "X",
    );
    let mut later = workspace.fpctl("triage out --json -n 1");
    let findings = succeed_with_json(later.env("ASAN_OPTIONS", "verbosity=0"));
    assert_eq!(kinds(&findings), ["allocation-size-too-big"]);
}

#[test]
fn a_crash_that_needs_the_campaigns_small_stack_reproduces() {
    let source = "int down(int n) { volatile char pad[4096]; return n ? down(n - 1) + pad[0] : 0; }\n\
        int main(void) { down(getchar() == 'X' ? 500 : 1); }";
    let workspace = with_program(AFL_CC, source);
    let mut run = workspace.command("prlimit");
    run.args(["--stack=1500000:", env!("CARGO_BIN_EXE_fpctl")]);
    run.args([
        "run",
        "-i",
        "seeds",
        "-o",
        "out",
        "--afl",
        "-E 1 -t 5000",
        "--",
        "./t",
    ]);
    succeed(run.env("FUZZPILOT_LIBRARY", library()));
    workspace.write("out/default/crashes/id:000000", "X");
    let findings = triage(&workspace, "out");
    assert_eq!(kinds(&findings), ["stack-overflow"]);
    assert_eq!(reproduce(&workspace, &findings), "139");
}

#[test]
fn a_slow_start_is_no_hang() {
    let source = "int main(void) { usleep(100000); __AFL_INIT(); if (getchar() == 'X') abort(); }";
    let workspace = with_program(AFL_CC, source);
    campaign(&workspace, &[], "X");
    workspace.write("crashes/x", "X");
    for arguments in ["out --timeout 0.05", "crashes --timeout 0.05 -- ./t"] {
        assert_eq!(kinds(&triage(&workspace, arguments)), ["SIGABRT"]);
    }
}

#[test]
fn each_sanitizer_build_shows_its_own_bugs() {
    let source = "int main(void) { int c = getchar(); volatile char *p = malloc(8);\n\
        if (c == 'O') p[9] = 1;\n if (c == 'U' && p[0]) puts(\"set\");\n free(p); }";
    let workspace = with_program(AFL_CC, source);
    compile(&workspace, "clang -fsanitize=address", source, "asan");
    compile(&workspace, "clang -fsanitize=memory", source, "msan");
    succeed(&mut workspace.plain_afl_fuzz("-i seeds -o out -E 1 -- ./t"));
    // AFL++ 4.04c has no `-w`.
    let setup = workspace.read("out/default/fuzzer_setup");
    let setup = setup.replace("'--'", "'-w' './asan' '-w' './msan' '--'");
    workspace.write("out/default/fuzzer_setup", setup);
    workspace.write("out/default/crashes/id:000000", "O");
    workspace.write("out/default/fuzzpilot/sanitizer_faults/crashes/0a", "U");
    let findings = triage(&workspace, "out");
    assert_eq!(
        kinds(&findings),
        ["heap-buffer-overflow", "use-of-uninitialized-value"]
    );
    assert_eq!(findings["inputs"], 2);
    assert_holds(&findings["bugs"][0]["command"].to_string(), &["/asan "]);
    assert_holds(&findings["bugs"][1]["program"].to_string(), &["/msan"]);

    for build in ["asan", "msan"] {
        fs::remove_file(workspace.path(build)).unwrap();
    }
    fail_with(
        &mut workspace.fpctl("triage out"),
        &["asan", "No such file"],
    );
}

#[test]
fn a_crash_that_only_another_instances_build_has_is_found() {
    let workspace = with_program(AFL_CC, "int main(void) { getchar(); }");
    compile(&workspace, AFL_CC, ABORTS, "with-checks");
    succeed(&mut workspace.plain_afl_fuzz("-i seeds -o out -S a -E 1 -- ./t"));
    succeed(&mut workspace.plain_afl_fuzz("-i seeds -o out -S b -E 1 -- ./with-checks"));
    workspace.write("out/b/crashes/id:000000", "X");
    assert_eq!(kinds(&triage(&workspace, "out")), ["SIGABRT"]);
}

#[test]
fn triage_follows_a_resumed_campaign_until_it_is_given_a_target() {
    let workspace = with_program(AFL_CC, "int main(void) { getchar(); }");
    compile(&workspace, AFL_CC, ABORTS, "newer");
    campaign(&workspace, &[], "X");
    assert_eq!(kinds(&triage(&workspace, "out")), [""; 0]);
    succeed(&mut workspace.plain_afl_fuzz("-i - -o out -E 1 -- ./newer"));
    assert_eq!(kinds(&triage(&workspace, "out")), ["SIGABRT"]);
    for arguments in ["out -- ./t", "out"] {
        assert_eq!(kinds(&triage(&workspace, arguments)), [""; 0]);
    }
}

/// Newer AFL++ saves the input as it was before, and 4.04c as it was after.
#[test]
fn a_crash_behind_a_post_processor_reproduces() {
    let source = "int main(void) { if (getchar() == 0xEE && getchar() > 0x7F) abort(); }";
    let workspace = with_program(AFL_CC, source);
    let framer = "static char framed[64] = \"\\xEE\";\n\
        void *afl_custom_init(void *afl, unsigned seed) { return framed; }\n\
        void afl_custom_deinit(void *self) {}\n\
        size_t afl_custom_post_process(void *self, char *in, size_t size, char **out) {\n\
        framed[1] = in[0] == framed[0] ? 'a' : in[0]; *out = framed; return 2; }";
    compile(&workspace, "clang -shared -fPIC", framer, "framer.so");
    let mut afl = workspace.plain_afl_fuzz("-i seeds -o out -- ./t");
    afl.env("AFL_CUSTOM_MUTATOR_LIBRARY", "./framer.so");
    let switches = [
        "POST_PROCESS_KEEP_ORIGINAL",
        "IGNORE_UNKNOWN_ENVS",
        "BENCH_UNTIL_CRASH",
    ];
    succeed(afl.envs(switches.map(|name| (format!("AFL_{name}"), "1"))));
    let findings = triage(&workspace, "out");
    assert_eq!(kinds(&findings), ["SIGABRT"]);
    assert_eq!(reproduce(&workspace, &findings), "134");
}

#[test]
fn the_files_that_afl_5_writes_beside_a_crash_are_no_inputs() {
    let workspace = with_program("clang", ABORTS);
    for name in [
        "id:0",
        "id:0.txt",
        "id:0.core",
        "id:0.log",
        "id:1.txt",
        "a",
        "a.txt",
    ] {
        workspace.write(&format!("crashes/{name}"), format!("X{name}"));
    }
    assert_eq!(triage(&workspace, "crashes -- ./t")["inputs"], 4);
}

#[test]
fn cmin_keeps_the_inputs_extension_and_knows_renamed_copies() {
    let source = "volatile int v; int main(int count, char **words) {\n\
        if (!strstr(words[1], \".png\")) return 1;\n if (getc(fopen(words[1], \"r\")) == 'b') v = 1; }";
    let workspace = with_program(AFL_CC, source);
    for name in ["a", "b", "c"] {
        workspace.write(&format!("in/{name}.png"), name);
    }
    // Stands for afl-cmin.py, and keeps everything.
    let script = "#!/bin/sh\nwhile [ $1 != -i ]; do shift; done\nmkdir $4\n\
        for file in $2/*; do cp $file $4/$(sha1sum <$file | cut -c-40); done";
    workspace.write_program("bin/afl-cmin", script);
    assert_eq!(
        succeed_with_json(&mut workspace.fpctl("cmin in -o two --json -- ./t @@"))["kept"],
        2
    );
    let mut renaming = workspace.fpctl("cmin in -o all --json -- ./t @@");
    let path = renaming.get_envs().find(|(name, _)| *name == "PATH");
    let path = path.unwrap().1.unwrap().to_str().unwrap().to_owned();
    let showmap = format!("#!/bin/sh\nPATH={} exec afl-showmap \"$@\"", quoted(&path));
    workspace.write_program("bin/afl-showmap", showmap);
    renaming.env(
        "PATH",
        format!("{}:{path}", workspace.path("bin").display()),
    );
    assert_eq!(succeed_with_json(&mut renaming)["kept"], 3);
}

#[test]
fn the_target_is_saved_even_if_the_control_thread_never_gets_to_work() {
    let workspace = Workspace::with_target();
    // afl-fuzz gives up before its first mutation, for which that thread waits.
    workspace.write("seeds/seed", "CRASH");
    let mut afl = workspace.plain_afl_fuzz("-i seeds -o out -E 1 -- ./target");
    afl.env("AFL_CUSTOM_MUTATOR_LIBRARY", library());
    exit_with(1, afl.env("FUZZPILOT_SANITIZERS", "/builds/asan"));
    let saved = workspace.read_json("out/default/fuzzpilot/target.json");
    assert_eq!(saved["sanitizers"][0], "/builds/asan");
}
