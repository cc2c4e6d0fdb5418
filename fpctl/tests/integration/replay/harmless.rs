//! Runs of the target change none of the user's files, and leave nothing behind.

use super::*;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

#[test]
fn a_target_reads_the_users_files_but_changes_only_copies() {
    let source = "int main(void) { fopen(\"litter\", \"w\"); fopen(\"docs/thesis\", \"w\"); remove(\"letter\");\n\
        if (getchar() == 'X' && fopen(\"../seeds/seed\", \"r\") && fopen(\"docs/table\", \"r\")) abort(); }";
    let workspace = with_program(AFL_CC, source);
    for name in ["docs/thesis", "docs/table", "letter", "in/a", "in/X"] {
        workspace.write(&format!("work/{name}"), name.rsplit('/').next().unwrap());
    }
    let run =
        |line: &str| succeed_with_json(workspace.fpctl(line).current_dir(workspace.path("work")));
    assert_eq!(
        kinds(&run("triage in -o ../found -n 1 --json -- ../t")),
        ["SIGABRT"]
    );
    assert_eq!(run("cmin in -o ../corpus --json -- ../t")["crashes"], 1);
    assert_eq!(workspace.list("work"), ["docs", "in", "letter"]);
    assert_eq!(workspace.read("work/docs/thesis"), "thesis");
}

#[test]
fn copies_that_run_at_once_do_not_share_a_file_of_fixed_name() {
    let source = "int main(void) { int c = getchar(); FILE *file = fopen(\"copy\", \"w\"); putc(c, file);\n\
        fclose(file); usleep(20000); assert(getc(fopen(\"copy\", \"r\")) == c); }";
    let workspace = with_program("clang", source);
    for letter in 'a'..='l' {
        workspace.write(&format!("crashes/{letter}"), letter.to_string());
    }
    assert_eq!(kinds(&triage(&workspace, "crashes -j 4 -- ./t")), [""; 0]);
}

#[test]
fn a_killed_command_leaves_no_process_and_no_temporary_file() {
    let source = "int main(void) { signal(15, 1); if (!fork()) { setsid(); fopen(\"hanging\", \"w\"); }\n\
        for (;;) pause(); }";
    for command in ["triage", "cmin"] {
        let workspace = with_program(AFL_CC, source);
        workspace.link_outside("hanging");
        fs::create_dir(workspace.path("tmp")).unwrap();
        let mut fpctl = workspace.fpctl(&format!("{command} seeds -o new --timeout 10m -- ./t"));
        let mut running = Running::start(fpctl.env("TMPDIR", workspace.path("tmp")));
        running.wait_until("the hang", |_| workspace.path("hanging").exists());
        processes::signal(running.id(), Signal::KILL);
        wait_until("every process's end", || workspace.processes().is_empty());
        wait_until("the files' removal", || workspace.list("tmp").is_empty());
    }
}

/// A container may forbid mounts, so `/proc`, which takes no file, stands for a full disk there.
#[test]
fn a_full_temporary_folder_is_an_error_and_no_answer() {
    let source =
        "int main(void) { volatile char *p = malloc(4); p[getchar() == 'X' ? 4 : 0] = 1; }";
    let workspace = with_program("clang -fsanitize=address", source);
    workspace.write("crashes/x", "X");
    let can_mount = workspace
        .command("unshare")
        .args(["-rm", "mount", "-t", "tmpfs", "none", "seeds"])
        .output();
    let (launcher, set_up) = match can_mount.unwrap().status.success() {
        true => (
            "unshare -rm",
            "mount -t tmpfs -o size=4k none seeds; export TMPDIR=seeds",
        ),
        false => ("", "export TMPDIR=/proc"),
    };
    let fpctl = quoted(env!("CARGO_BIN_EXE_fpctl"));
    let script = quoted(format!("{set_up}; {fpctl} triage crashes -- ./t"));
    fail_with(
        workspace
            .command("sh")
            .args(["-c", &format!("{launcher} sh -c {script}")]),
        &["TMPDIR"],
    );
    assert_eq!(
        kinds(&triage(&workspace, "crashes -- ./t")),
        ["heap-buffer-overflow"]
    );
}

#[test]
fn an_output_may_not_lie_among_finds_nor_hold_the_inputs() {
    let workspace = with_program(AFL_CC, ABORTS);
    campaign(&workspace, &[], "X");
    for line in [
        "cmin out -o out/default/hangs",
        "triage out -o out/default/queue/found",
    ] {
        fail_with(&mut workspace.fpctl(line), &["afl-fuzz's finds"]);
    }
    triage(&workspace, "out");
    let mut inside = workspace.fpctl("triage out/triage/bugs -o out/triage -- ./t");
    fail_with(&mut inside, &["is inside"]);
}

#[test]
fn names_that_are_not_utf_8_lose_no_bug() {
    let workspace = with_program("clang", ABORTS);
    let folder = workspace.path("").join(OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir_all(folder.join("crashes")).unwrap();
    fs::write(folder.join(OsStr::from_bytes(b"crashes/\xff")), "X").unwrap();
    let mut triage = workspace.fpctl("triage crashes -n 1 --json --");
    triage.arg(workspace.path("t")).current_dir(&folder);
    assert_eq!(kinds(&succeed_with_json(&mut triage)), ["SIGABRT"]);
}
