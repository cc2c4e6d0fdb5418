use super::history::{History, bug, header, letters, log_of, place};
use crate::support::*;
use serde_json::{Value, json};

/// An overflow from 21 until 45 fixes it, which a use after free hides at 32 and 33. 24 does not
/// build. A third bug, with an input of its own, comes at 53 and stays.
fn story() -> History {
    let history = History::new(64, |n| {
        let bugs = [
            (21..45, "OVERFLOW"),
            (24..25, "BROKEN"),
            (32..34, "STALE"),
            (53..64, "COUNT"),
        ];
        let present = bugs.into_iter().filter(|(span, _)| span.contains(&n));
        present.map(|(_, name)| name).collect()
    });
    history.0.write("crashes/count", "C");
    history
}

fn exact(history: &History, revision: &str) -> Value {
    json!({"status": "exact", "commit": history.hash(revision)})
}

#[test]
fn the_bisection_and_the_table_are_right_with_few_builds() {
    let history = story();
    place(&history.0, "fuzzed", &["OVERFLOW", "COUNT"]);
    succeed(&mut history.0.fpctl("triage crashes -o found -- ./fuzzed @@"));

    let table = succeed_with_json(&mut history.compiling("found --range c0..main --bisect --json"));
    let (overflow, count) = (bug(&table, "copy_name"), bug(&table, "count_items"));
    assert_eq!(overflow["introduced"], exact(&history, "c21"));
    assert_eq!(overflow["fixed"], exact(&history, "c45"));
    assert_eq!(count["introduced"], exact(&history, "c53"));
    assert_eq!(count["fixed"]["status"], "not-fixed");
    assert!(letters(overflow).contains('o') && letters(overflow).contains('f'));
    let builds = history.builds();
    println!("two bugs, triaged: {builds} builds");
    assert!(builds <= 2 + 3 * 6, "{builds} builds");
    assert_eq!(table["builds"]["made"], builds);
    assert_eq!(table["commits_in_all"], 64);

    let text = succeed(&mut history.compiling("found --range c0..main --bisect"));
    let first = &history.hash("c21")[..10];
    assert!(
        text.contains(&format!("introduced: {first} \"Change 21\"")),
        "{text}"
    );
    assert!(
        text.contains("other 1: heap-use-after-free in read_header"),
        "{text}"
    );
    assert_eq!(history.builds(), builds);

    let list = "c20,c21,c24,c32,c44,c45,c63";
    let table =
        succeed_with_json(&mut history.compiling(&format!("found --commits {list} --json")));
    let overflow = bug(&table, "copy_name");
    assert_eq!(letters(overflow), "psfospp");
    assert_eq!(letters(bug(&table, "count_items")), "ppfppps");
    assert!(log_of(&overflow["cells"][2]).contains("this commit does not build"));
}

#[test]
fn crashes_alone_are_enough_when_no_binary_shows_the_bug() {
    let history = History::new(64, |n| match n {
        20 => vec!["BROKEN"],
        21..45 => vec!["OVERFLOW"],
        _ => vec![],
    });
    history.0.write(
        "crashes/longer",
        "Name that is much longer than eight bytes",
    );
    let table = succeed_with_json(&mut history.compiling("crashes --range main --bisect --json"));
    let overflow = bug(&table, "heap-buffer-overflow in copy_name");
    assert_eq!(overflow["inputs"].as_array().unwrap().len(), 2);
    let [after, by] = ["c19", "c21"].map(|tag| history.hash(tag));
    let unsure = json!({"status": "between", "after": after, "by": by, "candidates": 2});
    assert_eq!(overflow["introduced"], unsure);
    assert_eq!(overflow["fixed"], exact(&history, "c45"));
    println!("one bug, no triage: {} builds", history.builds());
    assert!(history.builds() <= 4 + 2 * 6, "{}", history.builds());
}

/// Builds by copying, which is quick.
fn copying(history: &History, words: &str) -> std::process::Command {
    place(&history.0, "good", &[]);
    place(&history.0, "bad", &["OVERFLOW"]);
    let build = "! grep BROKEN bugs.h && if grep OVERFLOW bugs.h; then kind=bad; else kind=good; fi \
        && ln -s \"${COUNTER%/*}/$kind\" parser";
    history.building(words, build)
}

#[test]
fn a_short_lived_bug_needs_a_hint_or_a_finer_scan() {
    let history = History::new(20, |n| if n == 7 { vec!["OVERFLOW"] } else { vec![] });
    let text = succeed(&mut copying(
        &history,
        "crashes --range main --bisect --scan 2",
    ));
    assert!(
        text.contains("not seen, with up to 9 commits in a row untried"),
        "{text}"
    );
    assert_eq!(history.builds(), 3);
    for more in ["--seen-at c7", "--scan 20"] {
        let words = format!("crashes --range main --bisect --json {more}");
        let table = succeed_with_json(&mut copying(&history, &words));
        assert_eq!(
            bug(&table, "copy_name")["introduced"],
            exact(&history, "c7")
        );
        assert_eq!(bug(&table, "copy_name")["fixed"], exact(&history, "c8"));
    }
    let outside = "crashes --range c9..main --bisect --seen-at c7";
    fail_with(&mut copying(&history, outside), &["c7", "not among"]);
}

#[test]
fn what_cannot_be_known_is_not_claimed() {
    let history = History::new(7, |n| match n {
        0..2 => vec![],
        2..6 => vec!["OVERFLOW"],
        _ => vec!["BROKEN"],
    });
    let answer = |commits: &str| {
        let words = format!("crashes {commits} --bisect --json");
        bug(
            &succeed_with_json(&mut copying(&history, &words)),
            "copy_name",
        )
        .clone()
    };
    let late = answer("--range c3..");
    let before = json!({"status": "at-or-before", "by": history.hash("c3")});
    assert_eq!(late["introduced"], before);
    let unknown = json!({"status": "unknown-after", "after": history.hash("c5")});
    assert_eq!(late["fixed"], unknown);
    assert_eq!(
        answer("--range c1..c2")["introduced"],
        exact(&history, "c2")
    );

    // Newest first, and with a gap.
    let [after, by] = ["c0", "c4"].map(|tag| history.hash(tag));
    let gap = json!({"status": "between", "after": after, "by": by, "candidates": null});
    assert_eq!(answer("--commits c5,c4,c0")["introduced"], gap);
}

#[test]
fn a_merge_is_blamed_first_and_then_its_commit() {
    let history = History::new(3, |_| vec![]);
    history.git("switch -q -c side c1");
    history.git("commit -q --allow-empty -m Prepare");
    history.0.write("repo/bugs.h", header(&["OVERFLOW"]));
    history.git("commit -q -a -m Overflow");
    history.git("commit -q --allow-empty -m Finish");
    history.git("switch -q main");
    history.git("merge -q --no-edit side");

    // A commit of the other branch must not pass for a fix or a cause.
    let mut forked = copying(&history, "crashes --commits c1,side,c2 --bisect");
    fail_with(&mut forked, &["\"side\"", "\"c2\"", "different branches"]);
    succeed(&mut copying(
        &history,
        "crashes --commits main,c0,side --bisect",
    ));

    let text = succeed(&mut copying(&history, "crashes --range c0..main --bisect"));
    let merge = &history.hash("main")[..10];
    let inside = format!("--range {merge}^1..{merge}^2");
    assert!(
        text.contains(&format!("introduced: {merge}")) && text.contains(&inside),
        "{text}"
    );
    let table = succeed_with_json(&mut copying(
        &history,
        &format!("crashes {inside} --bisect --json"),
    ));
    assert_eq!(table["commits"][0]["commit"], history.hash("c1"));
    assert_eq!(
        bug(&table, "copy_name")["introduced"],
        exact(&history, "side~1")
    );
}

#[test]
fn a_warning_that_every_input_meets_is_one_entry() {
    let history = History::new(4, |n| match n {
        0 => vec![],
        2 => vec!["WARNING", "OVERFLOW"],
        _ => vec!["WARNING"],
    });
    history.0.write("crashes/short", "N");
    let build = "clang -g -fsanitize=address,undefined parser.c -o parser";
    let table =
        succeed_with_json(&mut history.building("crashes --range main --bisect --json", build));
    let warning = bug(&table, "signed-integer-overflow");
    assert_eq!(warning["inputs"], json!(["crashes/short", "crashes/long"]));
    assert_eq!(warning["introduced"], exact(&history, "c1"));
}

#[test]
fn a_leak_or_a_warning_hides_a_bug_only_if_the_program_ends_there() {
    let history = History::new(5, |n| match n {
        0 => vec!["WARNING"],
        1 | 2 => vec!["WARNING", "OVERFLOW"],
        _ => vec!["LEAK"],
    });
    for compiler in ["gcc", "clang"] {
        let build = format!("{compiler} -g -fsanitize=address,undefined parser.c -o parser");
        let search = |build: &str| {
            succeed_with_json(&mut history.building("crashes --range main --bisect --json", build))
        };
        let table = search(&build);
        let overflow = bug(&table, "copy_name");
        assert_eq!(overflow["introduced"], exact(&history, "c1"), "{table:#}");
        assert_eq!(overflow["fixed"], exact(&history, "c3"), "{table:#}");
        assert!(!letters(overflow).contains('p'));

        // Only the first commit's warning is fatal now.
        let flag = "$(grep -q OVERFLOW bugs.h || echo -fno-sanitize-recover=all)";
        let table = search(&format!("{build} {flag}"));
        assert_eq!(
            bug(&table, "copy_name")["introduced"]["status"],
            "at-or-before"
        );
    }
}
