use super::{edit_json, made_up, report, status};
use crate::support::*;
use fuzzpilot_engine::rng::Rng;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use std::fs;

const RECORD: &str = "out/fuzzer00/fuzzpilot";

fn log(events: &[(u64, &str, Value)]) -> String {
    let line = |(ts, kind, detail): &(u64, &str, Value)| {
        format!("{}\n", json!({"ts": ts, "kind": kind, "detail": detail}))
    };
    events.iter().map(line).collect()
}

#[test]
fn both_reports_hold_every_part_and_change_nothing_of_the_campaign() {
    let workspace = made_up(3, false);
    workspace.write(&format!("{RECORD}/trial_faults/crashes/1f2e"), "");
    let before = files_under(&workspace.path("out"));
    status(&workspace);
    let markdown = report(&workspace);
    assert!(before == files_under(&workspace.path("out")));
    assert_holds(
        &markdown,
        &[
            "| FuzzPilot | 9 | 3 | 3 | 0 |",
            "| kept in fuzzpilot/trial_faults | 0 | 0 | 1 | 0 |",
            "In 29 planning rounds: 29 control, 29 dropped, 81 lost, 6 won.",
            "| 8h 40m | dictionary-11a25cca | promoted |",
            "| parse_clause_1 | 13 | 400 | expand_macro_1 |",
            "| Uncommitted changes | no |",
        ],
    );
    let page = workspace.read("pages/report.html");
    for title in [
        "Finds by recipe",
        "Finds by operator",
        "Trials",
        "Frontier",
        "Instances",
        "Metadata",
    ] {
        assert_holds(&markdown, &[&format!("## {title}\n")]);
        assert_holds(&page, &[&format!("<h2>{title}</h2>")]);
    }
    assert_eq!(page.matches(r#"<g class="mark">"#).count(), 6);
    for outside in ["<script", "<link", "src=", "url(", "href=\"http"] {
        assert!(!page.contains(outside), "{outside}");
    }

    succeed(&mut workspace.fpctl("report out"));
    assert_eq!(workspace.list("out")[3..], ["report.html", "report.md"]);
    fail_with(
        &mut workspace.fpctl("report out -o seeds/seed"),
        &["seeds/seed", "-o"],
    );
}

#[test]
fn a_resume_ends_a_plateau_and_a_torn_line_is_left_out() {
    let workspace = made_up(1, false);
    let started = status(&workspace)["totals"]["updated_ts"].as_f64().unwrap() as u64 - 36_000;
    let began = |at: u64| {
        (
            started + at,
            "plateau_began",
            json!({"elapsed_sec": at, "window_sec": 60, "edges": at}),
        )
    };
    let events = log(&[
        began(120),
        (started + 300, "plateau_ended", json!({"elapsed_sec": 300})),
        began(360),
        (started + 450, "run_started", json!({})),
        began(32_460),
        (
            started + 33_000,
            "plateau_ended",
            json!({"elapsed_sec": 33_000}),
        ),
    ]);
    workspace.write(&format!("{RECORD}/events.jsonl"), events.trim_end());
    let rows = "| 9h 0m | the end | 1h 0m | 32,460 |\n| 1m 0s | 5m 0s | 4m 0s | 120 |\n| 5m 0s | 7m 30s | 2m 30s | 360 |\n";
    assert_holds(&report(&workspace), &[rows]);
    // The first two touch and are drawn as one; the legend has one more.
    assert_eq!(
        workspace
            .read("pages/report.html")
            .matches(r#"<rect class="span""#)
            .count(),
        3
    );
}

#[test]
fn foreign_text_stays_text_everywhere() {
    const MARKUP: &str = "<script>*a*|_b_ `c` [d](e) ![f](g) ~~h~~ &amp; $i$ \\|\\ #";
    let hostile = format!("\x1b[2J\u{9b}\u{202e}\n# {MARKUP}");
    let workspace = made_up(2, false);
    edit_json(&workspace, &format!("{RECORD}/summary.json"), |summary| {
        summary["live_recipes"] = json!([hostile]);
        summary["yields"] = json!([{"recipe": hostile, "operator": hostile, "execs": 1, "finds": 9999, "edge_finds": 9999, "faults": 0}]);
        summary["frontier"] =
            json!([{"function": hostile, "unreached_callees": [hostile], "words": [hostile]}]);
    });
    let detail = json!({"recipe": hostile, "why": hostile, "outcome": hostile, "error": hostile, "message": hostile});
    let events = ["trial", "recipe_promoted", "notice"].map(|kind| (1, kind, detail.clone()));
    workspace.write(&format!("{RECORD}/events.jsonl"), log(&events));
    workspace.write(
        &format!("{RECORD}/run_metadata.json"),
        json!({"target_name": hostile, "command_line": hostile}).to_string(),
    );
    workspace.write(&format!("out/fuzzer00/queue/id:000099,op:{hostile}"), "");
    fs::rename(
        workspace.path("out/fuzzer00"),
        workspace.path(&format!("out/{hostile}")),
    )
    .unwrap();

    let (markdown, page) = (report(&workspace), workspace.read("pages/report.html"));
    let [screen, json] =
        ["status out", "status --json out"].map(|line| succeed(&mut workspace.fpctl(line)));
    for text in [&markdown, &page, &screen, &json] {
        assert!(
            !text.contains(|letter: char| letter.is_control() && letter != '\n'),
            "{text}"
        );
    }
    assert_eq!(status(&workspace)["lead"], hostile);
    assert!(!page.contains("<script") && !page.contains('\u{202e}'));
    let mut rendered = String::new();
    for event in Parser::new_ext(
        &markdown,
        Options::all() - Options::ENABLE_SMART_PUNCTUATION,
    ) {
        match event {
            Event::Text(text) => rendered += &text,
            Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::TableCell) => {
                rendered.push('\n')
            }
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow) | Event::End(_) => {}
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    assert_eq!(rendered.matches(MARKUP).count(), 16, "{rendered}");
}

#[test]
fn damaged_files_never_stop_a_report() {
    let workspace = made_up(2, false);
    let files = files_under(&workspace.path("out/fuzzer00"));
    let splinters = [
        "99999999999999999999",
        "18446744073709551615",
        "1e308",
        "-1",
        "nan",
        "\n",
        ",",
        "\0",
        "",
    ];
    let mut rng = Rng::new(1);
    for _ in 0..25 {
        for (path, original) in files.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            let mut bytes = original[..original.len().min(rng.between(1, 80_000))].to_vec();
            for _ in 0..rng.below(4) {
                let at = rng.below(bytes.len().min(600));
                let digits = bytes[at..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_digit())
                    .count();
                bytes.splice(
                    at..at + digits,
                    splinters[rng.below(splinters.len())].bytes(),
                );
            }
            fs::write(path, bytes).unwrap();
        }
        assert_holds(&report(&workspace), &["| fuzzer01 | recent |"]);
    }
}

#[test]
fn what_was_found_before_a_resume_still_counts() {
    let workspace = made_up(2, false);
    for file in [
        "crashes.2026-01-01-10:00:00/README.txt",
        "crashes.2026-01-01-10:00:00/id:000000,sig:11,op:flip1",
        "crashes.2026-01-02-10:00:00/id:000000,sig:11,op:flip1",
        "hangs.2026-01-02-10:00:00/id:000000,op:flip1",
        "queue/id:000090,time:0,execs:0,orig:id:000007,src:000001,fp:base:splice,+cov",
    ] {
        workspace.write(&format!("out/fuzzer00/{file}"), "");
    }
    let all = status(&workspace);
    assert_eq!(all["instances"][0]["crashes"], 3);
    assert_holds(
        &report(&workspace),
        &[
            "| Crashes | 4 | and 1 hang,",
            "| flip1 | 0 | 0 | 2 | 1 |",
            "| FuzzPilot, inherited | 1 | 1 | 0 | 0 |",
        ],
    );
}
