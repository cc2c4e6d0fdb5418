//! A resume runs the target as the campaign did, and keeps its settings.

use super::*;

const AGAIN: &str = "run --resume -o out --time 0.1 -- ./target";

fn metadata(workspace: &Workspace) -> serde_json::Value {
    workspace.read_json("out/default/fuzzpilot/run_metadata.json")
}

/// `other.so`, a second mutator.
fn build_mutator(workspace: &Workspace) {
    let source = "void *afl_custom_init(void *afl, unsigned seed) { return afl; }
        void afl_custom_deinit(void *state) {}";
    workspace.write("other.c", source);
    workspace.compile("clang -shared -fPIC other.c", "other.so");
}

#[test]
fn naming_the_target_again_keeps_the_variables_the_config_and_the_flags() {
    let workspace = Workspace::with_target();
    build_mutator(&workspace);
    workspace.write("settings.yaml", "project: kept\n");
    workspace.write("words.dict", "\"word\"\n");
    let line = START.replace(" -- ", " --config settings.yaml -x words.dict -- ");
    succeed(workspace.fpctl(&line).envs([
        ("FUZZPILOT_MODEL_PRIVATE", "true"),
        ("FUZZPILOT_PACKS", "off"),
        ("AFL_CUSTOM_MUTATOR_LIBRARY", "./other.so"),
    ]));
    succeed(&mut workspace.fpctl(AGAIN));
    let metadata = metadata(&workspace);
    assert_eq!(metadata["private"], true);
    assert_eq!(metadata["project"], "kept");
    let line = succeed(workspace.fpctl(RESUME).arg("--dry-run"));
    let parts = [
        "FUZZPILOT_PACKS=off",
        "other.so",
        "-x words.dict",
        "-t 5000",
    ];
    assert_holds(&line, &parts);
}

#[test]
fn another_config_does_not_end_privacy() {
    let workspace = Workspace::with_target();
    workspace.write("private.yaml", "model:\n  private: true\n");
    workspace.write("other.yaml", "project: other\n");
    succeed(&mut workspace.fpctl(&START.replace(" -- ", " --config private.yaml -- ")));
    let line = AGAIN.replace(" -- ", " --config other.yaml -- ");
    succeed(&mut workspace.fpctl(&line));
    assert_eq!(metadata(&workspace)["private"], true);
}

#[test]
fn a_campaign_that_afl_fuzz_began_keeps_its_settings() {
    let workspace = Workspace::with_target();
    build_mutator(&workspace);
    let mut fuzzer = workspace.plain_afl_fuzz("-i seeds -o out -E 300 -- ./target");
    let mutators = format!("{};./other.so", library().display());
    succeed(fuzzer.envs([
        ("AFL_CUSTOM_MUTATOR_LIBRARY", &*mutators),
        ("FUZZPILOT_MODEL_PRIVATE", "true"),
        ("FUZZPILOT_PACKS", "off"),
    ]));
    let line = succeed(&mut workspace.fpctl("run --resume -o out --dry-run -- ./target"));
    assert_holds(&line, &["MODEL_PRIVATE=true", "PACKS=off", "other.so"]);
}

#[test]
fn the_libraries_and_sanitizer_options_stay() {
    let workspace = Workspace::new();
    workspace.write("part.c", "int part(int letter) { return letter == 'a'; }");
    workspace.write(
        "main.c",
        "int part(int), getchar(void); int main(void) { return part(getchar()); }",
    );
    fs::create_dir(workspace.path("built")).unwrap();
    workspace.compile("clang -shared -fPIC part.c", "built/libpart.so");
    workspace.compile("afl-clang-fast main.c -Lbuilt -lpart", "target");
    let options = "abort_on_error=1:symbolize=0:redzone=64";
    succeed(
        workspace
            .fpctl(START)
            .envs([("LD_LIBRARY_PATH", "built"), ("ASAN_OPTIONS", options)]),
    );
    for line in [RESUME, AGAIN] {
        succeed(workspace.fpctl(line).env("LD_LIBRARY_PATH", "other"));
    }
    let line = succeed(workspace.fpctl(RESUME).arg("--dry-run"));
    assert_holds(&line, &["redzone=64", "LD_LIBRARY_PATH=other:built "]);
}

#[test]
fn a_variable_that_the_target_reads_stays() {
    let workspace = Workspace::with_target();
    succeed(workspace.fpctl(START).env("TARGET_IS_FRAGILE", "1"));
    let line = succeed(workspace.fpctl(RESUME).arg("--dry-run"));
    assert_holds(&line, &["TARGET_IS_FRAGILE=1"]);
}
