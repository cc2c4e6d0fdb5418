//! The library that comes with fpctl, and shell completions.

use crate::support::*;
use std::fs;

#[test]
fn the_library_is_unpacked_repaired_and_fuzzes() {
    let workspace = Workspace::with_target();
    let fpctl = |line: &str| succeed(&mut built_fpctl(&workspace, line));
    let path = fpctl("lib").trim_end().to_owned();
    assert!(
        path.starts_with(workspace.path("cache").to_str().unwrap()),
        "{path}"
    );
    let library = fs::read(&path).unwrap();
    fs::write(&path, &library[..100]).unwrap();
    fpctl("run -i seeds -o out --afl '-t 5000 -E 100' -- ./target");
    assert!(fs::read(&path).unwrap() == library);
    assert!(workspace.read("out/default/fuzzer_setup").contains(&path));
    assert!(
        workspace
            .path("out/default/fuzzpilot/run_metadata.json")
            .exists()
    );
}

#[test]
fn an_unusable_place_for_the_library_is_explained() {
    let workspace = Workspace::new();
    for (cache, cause) in [("a:b", "cannot load"), ("seeds/seed", "cannot be written")] {
        let mut command = built_fpctl(&workspace, "lib");
        command.env("XDG_CACHE_HOME", workspace.path(cache));
        fail_with(&mut command, &["XDG_CACHE_HOME", cause]);
    }
    fail_with(
        workspace.fpctl("lib").env("FUZZPILOT_LIBRARY", "absent"),
        &["absent", "unset"],
    );
}

#[test]
fn bash_completes_an_option() {
    let workspace = Workspace::new();
    workspace.write("script", succeed(&mut workspace.fpctl("completions bash")));
    let complete = "source ./script; COMP_WORDS=(fpctl run --until); COMP_CWORD=2
        _fpctl fpctl --until run; echo ${COMPREPLY[@]}";
    assert_eq!(
        succeed(workspace.command("bash").args(["-c", complete])),
        "--until-plateau\n"
    );
}
