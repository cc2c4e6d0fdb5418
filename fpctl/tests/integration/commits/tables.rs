use super::history::{History, LONG_NAME, bug, letters, place};
use crate::support::*;
use std::fs;

fn prebuilt(builds: &[(&str, &[&str])]) -> Workspace {
    let workspace = Workspace::new();
    for (name, bugs) in builds {
        place(&workspace, &format!("builds/{name}/parser"), bugs);
    }
    workspace
}

#[test]
fn prebuilt_folders_need_no_repository() {
    let workspace = prebuilt(&[("v1.9", &[]), ("v1.10", &["OVERFLOW"]), ("v2", &["STALE"])]);
    for name in ["-dash", "a: b", "new\nline"] {
        workspace.write(&format!("crashes/{name}"), LONG_NAME);
    }
    workspace.write("crashes/README.txt", LONG_NAME);
    workspace.write("crashes/harmless", "fine");
    let fpctl =
        |words: &str| workspace.fpctl(&format!("commits crashes --prebuilt builds {words}"));

    let table = succeed_with_json(&mut fpctl("--json -- parser"));
    let overflow = bug(&table, "copy_name");
    assert_eq!(letters(overflow), "pso");
    assert_eq!(overflow["inputs"].as_array().unwrap().len(), 3);
    assert_eq!(letters(bug(&table, "read_header")), "pos");
    assert_eq!(letters(bug(&table, "no bug seen")), "ppp");

    assert!(succeed(&mut fpctl("-- parser")).contains("v2      other #2  BUG       pass"));

    fail_with(&mut fpctl("--bisect -- parser"), &["order"]);
    let csv = succeed(&mut fpctl(
        "--bisect --commits v1.9,v1.10 --csv -- ./parser @@",
    ));
    let lines: Vec<&str> = csv.lines().collect();
    assert_eq!(
        lines[0],
        r#""bug","title","input","introduced","fixed","v1.9","v1.10""#
    );
    assert!(
        lines[1].ends_with(r#","v1.10","no, v1.10 still has it","pass","same-bug""#),
        "{csv}"
    );
    assert_eq!(workspace.list("crashes").len(), 5);
}

#[test]
fn a_program_that_does_not_start_is_no_pass() {
    let workspace = prebuilt(&[("1", &[])]);
    workspace.write("crashes/long", LONG_NAME);
    fs::create_dir(workspace.path("builds/2-missing")).unwrap();
    workspace.write("builds/3-not-executable/parser", "#!/bin/sh\n");
    workspace.write_program("builds/4-no-interpreter/parser", "#!/nowhere/sh\n");
    workspace.write("builds/5-no-library/main.c", "int main(void) { return 0; }");
    let set_up = "cd builds/5* && cc -shared main.c -o libgone.so \
        && cc main.c -Wl,--no-as-needed -L. -lgone -o parser && rm libgone.so";
    succeed(workspace.command("sh").args(["-c", set_up]));
    let table = succeed_with_json(
        &mut workspace.fpctl("commits crashes --prebuilt builds --json -- ./parser @@"),
    );
    assert_eq!(letters(&table["bugs"][0]), "pffff", "{table:#}");
}

#[test]
fn a_flaky_bug_gets_more_tries_and_a_hang_is_a_bug() {
    let (rare, often) = (["OVERFLOW", "FLAKY 12"], ["OVERFLOW", "FLAKY 2", "HANG"]);
    let workspace = prebuilt(&[("1", &rare), ("2", &often), ("3", &[])]);
    workspace.write("crashes/race", "R");
    workspace.write("hangs/wait", "H");
    let fpctl = |words: &str| {
        workspace.fpctl(&format!(
            "commits {words} --prebuilt builds --json -- ./parser @@"
        ))
    };
    assert_eq!(
        letters(bug(&succeed_with_json(&mut fpctl("crashes")), "copy_name")),
        "ssp"
    );

    succeed(&mut workspace.fpctl("triage crashes --runs 4 -- builds/2/parser @@"));
    let table = succeed_with_json(&mut fpctl("crashes --commits 1"));
    assert!(table["bugs"][0]["id"].is_string());
    assert_eq!(letters(bug(&table, "copy_name")), "s");
    assert_eq!(
        letters(bug(
            &succeed_with_json(&mut fpctl("hangs --timeout 1500ms")),
            "hang"
        )),
        "psp"
    );
}

#[test]
fn folders_go_by_hash_short_hash_or_tag_and_foreign_text_stays_text() {
    let history = History::new(4, |_| vec![]);
    let workspace = &history.0;
    history.git("commit -q --allow-empty -m '=Clear \u{1b}[2J \u{202e}it'");
    history.git("tag =1+1");
    let [full, short] = [history.hash("c0"), history.hash("--short c1")];
    place(workspace, &format!("builds/{full}/parser"), &[]);
    for name in [&short, "c3", "=1+1"] {
        place(workspace, &format!("builds/{name}/parser"), &["OVERFLOW"]);
    }
    let run = |words: &str| {
        let line = format!("commits crashes --prebuilt builds {words} -- ./parser @@");
        succeed(&mut workspace.fpctl(&line))
    };
    let cells = |words: &str| {
        let text = run(&format!("{words} --json"));
        assert!(!text.contains(['\u{1b}', '\u{202e}']));
        letters(bug(&serde_json::from_str(&text).unwrap(), "copy_name"))
    };
    assert_eq!(cells("--repo repo --range main"), "psfss");
    assert_eq!(cells("--repo repo"), "psss");
    let upper = history.hash("c1").to_uppercase();
    workspace.write(
        "list",
        format!("\u{feff}{upper} A subject\r\n\r\n# old\r{}\r\n", &full[..8]),
    );
    assert_eq!(cells("--repo repo --commits-file list"), "sp");
    assert_eq!(cells("--commits-file list"), "sp");

    let text = run("--repo repo --commits main");
    assert!(
        text.contains("=Clear") && !text.contains(['\u{1b}', '\u{202e}']),
        "{text}"
    );
    assert!(run("--commits =1+1 --csv").contains(r#""input","'=1+1""#));
}

#[test]
fn a_file_that_the_target_opens_by_itself_is_put_in_each_commits_folder() {
    let workspace = prebuilt(&[("1", &["OVERFLOW"]), ("2", &[])]);
    let setup = "# environment variables:\n# command line:\n'afl-fuzz' '-f' 'fixed' '-o' 'out' '--' 'builds/1/parser' 'fixed'\n";
    workspace.write("out/default/fuzzer_setup", setup);
    workspace.write("out/default/crashes/id:000000,sig:06", LONG_NAME);
    let line = "commits out --prebuilt builds --json -- ./parser fixed";
    let table = succeed_with_json(&mut workspace.fpctl(line));
    assert_eq!(letters(bug(&table, "copy_name")), "sp");
}

#[test]
fn a_campaign_is_triaged_first_or_does_without_when_its_target_is_gone() {
    let workspace = prebuilt(&[("1", &["OVERFLOW"]), ("2", &[])]);
    let setup = "# environment variables:\n# command line:\n'afl-fuzz' '-i' 'seeds' '-o' 'out' '--' './fuzzed' '@@'\n";
    workspace.write("out/default/fuzzer_setup", setup);
    workspace.write("out/default/fuzzer_stats", "execs_done : 1\n");
    workspace.write("out/default/queue/id:000000", "seed");
    workspace.write("out/default/crashes/id:000000,sig:06", LONG_NAME);
    let table = || {
        succeed_with_json(
            &mut workspace.fpctl("commits out --prebuilt builds --json -- ./parser @@"),
        )
    };
    let untriaged = table();
    assert!(untriaged["bugs"][0]["id"].is_null());
    assert_eq!(letters(bug(&untriaged, "copy_name")), "sp");

    place(&workspace, "fuzzed", &["OVERFLOW"]);
    let triaged = table();
    let id = triaged["bugs"][0]["id"].as_str().unwrap();
    assert!(workspace.read("out/triage/bugs.json").contains(id));
    assert_eq!(letters(bug(&triaged, "copy_name")), "sp");
    assert_eq!(triaged["bugs"][0]["inputs"].as_array().unwrap().len(), 1);

    // Neither a fixed target nor a crash that came later loses a bug.
    place(&workspace, "fuzzed", &[]);
    workspace.write(
        "out/default/crashes/id:000001,sig:06",
        "Name number two, also long",
    );
    let later = table();
    assert_eq!(bug(&later, "copy_name")["id"], id);
    assert_eq!(later["bugs"][0]["inputs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_row_has_the_cells_of_its_most_telling_input() {
    let workspace = prebuilt(&[("1", &["OVERFLOW"]), ("2", &["COUNT"])]);
    workspace.write("crashes/both", LONG_NAME.replace("Name", "Both"));
    workspace.write("crashes/count", "C");
    workspace.write("crashes/name", LONG_NAME);
    let table = succeed_with_json(
        &mut workspace.fpctl("commits crashes --prebuilt builds --json -- parser"),
    );
    for (function, cells) in [("copy_name", "sp"), ("count_items", "ps")] {
        let row = bug(&table, function);
        assert_eq!(letters(row), cells);
        assert_eq!(row["inputs"][1], "crashes/both");
    }
}

#[test]
fn a_sanitizer_that_the_triaged_program_lacked_gets_a_warning() {
    let history = History::new(1, |_| vec![]);
    history
        .0
        .write("plain.c", "int main(void) { __builtin_abort(); }");
    succeed(history.0.command("cc").args(["-g", "plain.c"]));
    succeed(&mut history.0.fpctl("triage crashes -- ./a.out @@"));
    let build = "echo 'int main(void) { char *p = __builtin_malloc(1); return p[1]; }' > early.c \
        && cc -g -fsanitize=address early.c -o parser";
    let output = exit_with(0, &mut history.building("crashes --range main", build));
    let warnings = text(&output.stderr);
    assert!(
        warnings.contains("triaged without AddressSanitizer"),
        "{warnings}"
    );
}

#[test]
fn builds_that_cannot_show_a_triaged_bug_get_one_warning_and_no_advice_to_search_on() {
    let history = History::new(4, |_| vec!["OVERFLOW"]);
    history.0.write("crashes/long", "Name of nine");
    place(&history.0, "fuzzed", &["OVERFLOW"]);
    succeed(&mut history.0.fpctl("triage crashes -- ./fuzzed @@"));
    // Without -g, an inlined function goes by its caller's name.
    let inlined = "cc -fsanitize=address -Dstatic='static inline __attribute__((always_inline))' \
        parser.c -o parser";
    let renamed = "cc -g -fsanitize=address -Dcopy_name=take_name parser.c -o parser";
    for (build, fix) in [
        ("cc -g parser.c -o parser", "-fsanitize=address"),
        (inlined, "with -g"),
        (renamed, "with a function renamed"),
    ] {
        let output = exit_with(
            0,
            &mut history.building("crashes --range main --bisect --scan 1", build),
        );
        let (table, warnings) = (text(&output.stdout), text(&output.stderr));
        assert_eq!(warnings.matches(fix).count(), 1, "{table}{warnings}");
        assert!(
            table.contains("not seen") && !table.contains("--seen-at"),
            "{table}"
        );
    }
    let sound = exit_with(0, &mut history.compiling("crashes --commits main"));
    assert_eq!(sound.stderr, b"");
}
