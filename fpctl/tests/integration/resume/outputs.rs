//! Where a campaign or a comparison may write.

use super::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

#[test]
fn an_output_inside_an_input_is_refused() {
    let workspace = Workspace::with_target();
    symlink("seeds", workspace.path("link")).unwrap();
    for command in ["run", "compare"] {
        for output in ["seeds/results", "link/deep/results", "new/../seeds/results"] {
            let line = format!("{command} -i seeds -o {output} --time 1 -- ./target");
            fail_with(&mut workspace.fpctl(&line), &["inside the seeds"]);
        }
    }
    assert_eq!(workspace.list("seeds"), ["seed"]);
    workspace.write("store/words.json", r#"{"tokens": ["word"]}"#);
    let mut compare =
        workspace.fpctl("compare -i seeds -o store/results --time 1 --repeats 1 -- ./target");
    fail_with(
        compare.env("FUZZPILOT_RECIPE_STORE", "store"),
        &["inside the recipes"],
    );
}

#[test]
fn a_start_never_erases_its_own_inputs() {
    let workspace = Workspace::with_target();
    workspace.write("out/default/fuzzer_setup", "");
    workspace.write("out/default/queue/id:000000,orig:seed", "the only copy");
    let line = "run -i out/default/queue -o out --time 0.1 -- ./target";
    fail_with(&mut workspace.fpctl(line), &["would erase"]);
    workspace.install(Fixture::Target.path(), "out/default/target");
    let line = "run -i seeds -o out --overwrite --time 0.1 -- out/default/target";
    fail_with(&mut workspace.fpctl(line), &["would erase"]);
    assert_eq!(queue(&workspace).len(), 1);
}

#[test]
fn names_need_not_be_utf8() {
    let workspace = Workspace::with_target();
    let (folder, seeds) = (OsStr::from_bytes(b"caf\xe9"), OsStr::from_bytes(b"\xff"));
    let folder = workspace.path("").join(folder);
    fs::create_dir_all(folder.join(seeds)).unwrap();
    fs::write(folder.join(seeds).join(seeds), "words").unwrap();
    let mut start = workspace.fpctl("run -o ../out --time 0.1 --afl '-t 5000' -i");
    succeed(
        start
            .arg(seeds)
            .args(["--", "../target"])
            .current_dir(folder),
    );
    succeed(workspace.fpctl(RESUME).args(["-j", "2"]));
    succeed(&mut workspace.fpctl("cmin out -o corpus"));
}

#[test]
fn a_finished_campaign_s_database_needs_no_writable_folder() {
    let workspace = campaign();
    let path = workspace.path("out/default/fuzzpilot/fuzzpilot.sqlite");
    let database =
        rusqlite::Connection::open_with_flags(path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY);
    // Permissions do not bind root, so this looks for what reading would have had to create.
    let before = workspace.list("out/default/fuzzpilot");
    let runs = database
        .as_ref()
        .unwrap()
        .query_row("SELECT count(*) FROM runs", [], |row| row.get(0));
    assert_eq!(runs, Ok(1));
    assert_eq!(workspace.list("out/default/fuzzpilot"), before);
}
