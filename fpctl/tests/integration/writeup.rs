//! Bugs' pages, SARIF and the campaign's table of bugs, from real triage of small programs.

use crate::support::*;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::fs;

const READER: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
unsigned char in[64];
void act(void);
int main(int argc, char **argv) { fread(in, 1, 64, fopen(argv[1], "r")); act(); return 0; }
"#;

const THREE_BUGS: &str = r#"#line 1
void fill(int size) { memset(malloc(8), 0, size); }
int stale(void) { char *block = malloc(4); free(block); return block[1]; }
int descend(int depth) { return depth ? descend(depth - 1) + 1 : *(volatile int *)0; }
void act(void) {
  if (in[0] == 0xf1 && in[1] > 8) fill(in[1]);
  if (in[0] == 'S') stale();
  if (in[0] == 'D') descend(20);
}
"#;

/// A workspace with `./program`, which is built from `src dir/a#1.c`.
fn built(source: &str, flags: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("src dir/a#1.c", format!("{READER}{source}"));
    workspace.compile(&format!("clang {flags} 'src dir/a#1.c'"), "program");
    workspace
}

fn triage(workspace: &Workspace, line: &str) -> Vec<Value> {
    let printed = succeed(&mut workspace.fpctl(&format!("triage --json --runs 2 {line}")));
    let findings: Value = serde_json::from_str(&printed).unwrap();
    findings["bugs"].as_array().unwrap().clone()
}

fn page_of(bug: &Value) -> String {
    fs::read_to_string(bug["report"].as_str().unwrap()).unwrap()
}

/// The page's only code block in this language.
fn block(page: &str, language: &str) -> String {
    let start = Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language.into())));
    let events: Vec<Event> = Parser::new(page).collect();
    let mut blocks = events.windows(2).filter(|pair| pair[0] == start);
    match (blocks.next(), blocks.next()) {
        (Some([_, Event::Text(text)]), None) => text.to_string(),
        _ => panic!("not one {language} block in\n{page}"),
    }
}

fn sarif_run(workspace: &Workspace, folder: &str) -> Value {
    let log = workspace.read(&format!("{folder}/bugs.sarif"));
    let log: Value = serde_json::from_str(&log).unwrap();
    assert_eq!(log["version"], "2.1.0");
    log["runs"][0].clone()
}

#[test]
fn a_page_alone_reproduces_its_bug_and_sarif_points_at_the_line() {
    let workspace = built(THREE_BUGS, "-g -fsanitize=address");
    workspace.write("crashes/id:000000,fp:words:splice", b"\xf1\x20 more");
    workspace.write("crashes/id:000001", b"\xf1\x30 and more");
    workspace.write("crashes/stale", "S");
    workspace.write("crashes/deep", "D");
    workspace.write("build/.keep", "");
    succeed(workspace.command("git").args(["init", "-q"]));
    let line = "triage --json --runs 2 ../crashes -o ../found -- ../program @@";
    let printed = succeed(workspace.fpctl(line).current_dir(workspace.path("build")));
    let findings: Value = serde_json::from_str(&printed).unwrap();
    let bugs = findings["bugs"].as_array().unwrap();
    let run = sarif_run(&workspace, "found");
    let results = run["results"].as_array().unwrap();
    assert_eq!((bugs.len(), results.len()), (3, 3));

    for (bug, result) in bugs.iter().zip(results) {
        let (page, kind) = (page_of(bug), bug["kind"].as_str().unwrap());
        let (line, level, parts): (u32, _, &[&str]) = match kind {
            "heap-buffer-overflow" => (
                1,
                "error",
                &[
                    "**Access:** write",
                    "**Heap block:** 8 bytes; the address is just past its end",
                    "2 bytes, minimised from the file `id:000000,fp:words:splice` (7 bytes)",
                    "00000000  f1 ",
                    "altered the size of the access: offset 1 ",
                    "lost the bug: offset 0 (`\\xf1`)",
                    "2 inputs show this bug",
                    "recipe `words`, with the operator `splice`",
                ],
            ),
            "heap-use-after-free" => (2, "error", &["freed by", "allocated by", "text\nS\n"]),
            _ => (3, "warning", &["#2 to #20 repeat the frame above"]),
        };
        assert_holds(&page, parts);
        assert_holds(&page, &["-fsanitize=address", "showed it in 2 of 2 runs"]);

        let input = bug["input"].as_str().unwrap();
        let minimised = fs::read(input).unwrap();
        assert_holds(&page, &[&hex::encode(Sha256::digest(&minimised))]);
        fs::remove_file(input).unwrap();
        let mut shell = workspace.command("sh");
        shell.current_dir(input.strip_suffix("input").unwrap());
        succeed(shell.args(["-c", &block(&page, "bash")]));
        assert_eq!(fs::read(input).unwrap(), minimised);
        let command = block(&page, "sh");
        assert_eq!(command.trim_end(), bug["command"]);
        let shown = workspace.command("sh").args(["-c", &command]).output();
        assert_holds(&text(&shown.unwrap().stderr), &["ERROR: AddressSanitizer"]);

        assert_eq!([&result["ruleId"], &result["level"]], [kind, level]);
        let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
        assert_eq!(rules.iter().filter(|rule| rule["id"] == kind).count(), 1);
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(
            place["artifactLocation"],
            json!({"uri": "src%20dir/a%231.c", "uriBaseId": "%SRCROOT%"})
        );
        assert_eq!(place["region"]["startLine"], line);
        let fingerprint = &result["partialFingerprints"]["primaryLocationLineHash"];
        assert_eq!(*fingerprint, format!("{}:1", bug["id"].as_str().unwrap()));
        let others = bug["other_stacks"].as_array().unwrap().len();
        assert_eq!(result["stacks"].as_array().unwrap().len(), 1 + others);
    }
}

#[test]
fn names_messages_and_inputs_stay_text() {
    let source = r#"#line 1 "```<img src=x>[a](b)@team.c"
void fail(void) __asm__("`<b>@team #12 www.example.com [a](b){0}");
void fail(void) { fputs("```\n# @team \033[2J \u202e <script> ````\n", stderr); abort(); }
void act(void) { if (!memcmp(in, "```\n@team <i>", 13)) fail(); }
"#;
    let workspace = built(source, "-g");
    let name = "crashes/-id:0,fp:`@team`:<u>\n# \x1b[31m https:x";
    workspace.write(name, "```\n@team <i>");
    let bugs = triage(&workspace, "crashes -- ./program @@");
    let page = page_of(&bugs[0]);
    assert!(!page.contains(['\x1b', '\u{202e}']), "{page}");

    let (mut code, mut words) = (String::new(), String::new());
    let (mut is_in_block, mut headings) = (false, 0);
    for event in Parser::new_ext(&page, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Start(Tag::Paragraph | Tag::List(None) | Tag::Item | Tag::Strong) => {}
            Event::End(_) => {}
            Event::Text(text) if !is_in_block => words += &text,
            Event::Text(text) | Event::Code(text) => code += &text,
            other => panic!("{other:?} in\n{page}"),
        }
    }
    assert_eq!(headings, 7, "{page}");
    assert!(!words.contains(['@', '#', '<', '[', '`']), "{page}");
    assert!(!words.contains("www."), "{page}");
    assert_holds(
        &code,
        &[
            "`<b>@team #12 www.example.com [a](b){0}",
            "```<img src=x>[a](b)@team.c",
            "<script> ````",
            "```\n@team <i>",
            r"<u>\n# \u{1b}[31m",
        ],
    );

    let result = &sarif_run(&workspace, "crashes-triage")["results"][0];
    let message = result["message"]["text"].as_str().unwrap();
    assert_holds(message, &[r"\[a\]{{0}}"]);
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "%60%60%60%3Cimg%20src%3Dx%3E%5Ba%5D%28b%29%40team.c"
    );
}

#[test]
fn the_campaigns_report_follows_triage() {
    let source = "void act(void) { if (in[0] == 'X') *(volatile int *)0 = 1; }";
    let workspace = built(source, "-g0");
    let setup = "# command line:\n'afl-fuzz' '-i' 'seeds' '-o' 'my out' '--' './program' '@@'\n";
    workspace.write("my out/default/fuzzer_setup", setup);
    let report = || {
        let output = exit_with(0, &mut workspace.fpctl("report 'my out'"));
        (workspace.read("my out/report.md"), text(&output.stderr))
    };
    assert!(!report().0.contains("triage"));

    workspace.write("my out/default/crashes/README.txt", "not an input");
    workspace.write("my out/default/crashes/id:000000,op:havoc", "passes");
    assert_holds(&report().0, &["| 1 | fpctl triage 'my out' |"]);
    assert!(triage(&workspace, "'my out'").is_empty());
    assert_holds(&report().0, &["Triage found none", "| 1 | 0 |"]);
    workspace.write("my out/default/crashes/id:000001,op:havoc", "X1");

    let bugs = triage(&workspace, "'my out'");
    let id = bugs[0]["id"].as_str().unwrap();
    let path = format!("triage/bugs/{id}/report.md");
    assert_holds(
        &workspace.read(&format!("my out/{path}")),
        &["`havoc` stage"],
    );
    let (markdown, warnings) = report();
    let first_table = markdown.split("\n## ").nth(1).unwrap();
    assert_holds(first_table, &["Bugs\n", &path, "denial of service"]);
    assert!(!markdown.contains("fpctl triage") && warnings.is_empty());
    let page = workspace.read("my out/report.html");
    assert_holds(&page, &["id=\"table-1\">\n<h2>Bugs</h2>", id]);

    // The crashes stay triaged when a resume renames their folder.
    let crashes = workspace.path("my out/default/crashes");
    fs::rename(&crashes, crashes.with_extension("2026-01-01")).unwrap();
    assert!(!report().0.contains("fpctl triage"));

    // With no debug information, the program stands for its source.
    let result = &sarif_run(&workspace, "my out/triage")["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "program");
    assert_eq!(place["region"]["startLine"], 1);

    workspace.write("my out/default/crashes/id:000002,op:havoc", "X2");
    assert_holds(&report().0, &[&path, "| 1 | fpctl triage 'my out' |"]);

    workspace.write("my out/triage/bugs.json", "{\"bugs\": [");
    let (markdown, warnings) = report();
    assert_holds(&warnings, &["bugs.json", "triage again"]);
    assert!(markdown.contains("## Instances") && !markdown.contains(id));
}

#[test]
fn sarif_and_lcov_name_the_users_files_and_not_the_builds_copies() {
    let workspace = Workspace::new();
    let main =
        "#include <stdio.h>\nvoid made(void);\nint main(void) { if (getchar() == 'X') made(); }";
    workspace.write("src/main.c", main);
    workspace.write("made.in", "void made(void) { *(volatile int *)0 = 1; }");
    workspace.write("crashes/a", "X");
    let build =
        "build -p afl,coverage -- sh -c 'cp made.in made.c; $CC -O0 src/main.c made.c -o it'";
    succeed(&mut workspace.fpctl(build));
    let root = workspace.path("").canonicalize().unwrap();
    let assert_named = |files: [&str; 2]| {
        triage(&workspace, "crashes -- fuzz-builds/afl/it");
        succeed(&mut workspace.fpctl("cover seeds -- fuzz-builds/coverage/it"));
        let sarif = workspace.read("crashes-triage/bugs.sarif");
        let lcov = workspace.read("seeds-coverage/coverage.lcov");
        for file in files {
            let uri = format!(r#""uri": "{}""#, file.replace("PROFILE", "afl"));
            assert!(sarif.contains(&uri), "{uri} in {sarif}");
            let path = root.join(file.replace("PROFILE", "coverage"));
            assert!(lcov.contains(&format!("SF:{}\n", path.display())), "{lcov}");
        }
    };
    assert_named(["src/main.c", "fuzz-builds/PROFILE/made.c"]);
    workspace.write("src/main.c", format!("\n{main}"));
    assert_named([
        "fuzz-builds/PROFILE/src/main.c",
        "fuzz-builds/PROFILE/made.c",
    ]);
}
