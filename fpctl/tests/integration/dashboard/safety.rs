//! Only the token's holder gets in, and nothing gets out that is not the campaigns' own.

use super::*;
use std::fs;
use std::os::unix::fs::symlink;

#[test]
fn a_request_needs_the_token_and_our_own_host_and_origin() {
    let workspace = Workspace::new();
    let mut dashboard = Dashboard::start(&workspace, "");
    let (host, bearer) = (
        dashboard.host.clone(),
        format!("authorization: Bearer {TOKEN}"),
    );
    let Answer(_, head, _) = dashboard.send(&format!("GET /bugs?token={TOKEN}&q=a\nhost: {host}"));
    assert_holds(
        &head,
        &[
            "303",
            "location: /bugs?q=a\r",
            "HttpOnly",
            "default-src 'none'",
        ],
    );
    let cookie = head
        .lines()
        .find_map(|it| it.strip_prefix("set-")?.split(';').next())
        .unwrap();
    assert!(!cookie.contains(TOKEN));
    for (status, request) in [
        (401, format!("GET /api/status\nhost: {host}")),
        (401, format!("GET /nowhere?token=wrong\nhost: {host}")),
        (401, format!("GET /\nhost: {host}\n{bearer}x")),
        (401, format!("POST /doctor\nhost: {host}")),
        (200, format!("GET /api/status\nhost: localhost:9\n{bearer}")),
        (200, format!("GET /\nhost: {host}\n{cookie}")),
        (403, format!("GET /\nhost: foreign.invalid\n{bearer}")),
        (
            403,
            format!("GET /\nhost: 127.0.0.1.foreign.invalid\n{cookie}"),
        ),
        (403, format!("GET /\n{bearer}")),
        (
            403,
            format!("GET /\nhost: {host}\norigin: http://foreign.invalid\n{bearer}"),
        ),
        (
            403,
            format!("POST /jobs/1/cancel\nhost: {host}\norigin: http://127.0.0.1:9\n{cookie}"),
        ),
        (403, format!("POST /jobs/1/cancel\nhost: {host}\n{cookie}")),
        (
            303,
            format!("POST /jobs/1/cancel\nhost: {host}\norigin: http://{host}\n{cookie}"),
        ),
        (405, format!("GET /jobs/1/cancel\nhost: {host}\n{cookie}")),
    ] {
        assert_eq!(dashboard.send(&request).0, status, "{request}");
    }
    let Answer(_, head, _) = dashboard.send(&format!(
        "GET //foreign.invalid/?token={TOKEN}\nhost: {host}"
    ));
    assert_holds(&head, &["location: /\r"]);

    let port = host.rsplit(':').next().unwrap();
    fail_with(
        &mut workspace.fpctl(&format!("dashboard --port {port}")),
        &[&format!("port {port}"), "in use"],
    );
    assert_eq!(dashboard.server.interrupt(), Some(130));
    assert!(!dashboard.server.output().contains(TOKEN));
}

#[test]
fn looking_changes_nothing_and_shows_no_secret_and_no_foreign_file() {
    let (workspace, outside) = (with_campaign(), Workspace::new());
    let secret = outside.path("private.c");
    outside.write("private.c", "int hush_file;\n");
    let log = format!("<script> hush-key-0815 {TOKEN} DB_PASSWORD=hush \u{202e}\n");
    workspace.write("runs/out/fpctl/noisy.log", log);
    symlink(&secret, workspace.path("runs/out/fpctl/linked.log")).unwrap();
    symlink(&secret, workspace.path("linked.c")).unwrap();
    workspace.write("notes.txt", "hush\n");
    workspace.write(".hidden/a.c", "hush\n");
    let forged = [
        secret.clone(),
        workspace.path("linked.c"),
        workspace.path("notes.txt"),
        workspace.path(".hidden/a.c"),
    ];
    let records = forged
        .iter()
        .map(|it| format!("SF:{}\nDA:1,1\nend_of_record\n", it.display()));
    let lcov = workspace.read("runs/out/coverage/coverage.lcov") + &String::from_iter(records);
    workspace.write("runs/out/coverage/coverage.lcov", lcov);
    let bug = &workspace.read_json("runs/out/triage/bugs.json")["bugs"][0];
    fs::remove_file(bug["input"].as_str().unwrap()).unwrap();
    symlink(&secret, bug["input"].as_str().unwrap()).unwrap();
    let before = files_under(&workspace.path("runs"));

    let dashboard = Dashboard::start(&workspace, "runs");
    let (home, id) = (dashboard.home_of("out"), bug["id"].as_str().unwrap());
    let mut paths = Vec::from(
        [
            "",
            "/finds",
            "/planning",
            "/details",
            "/coverage",
            "/coverage?view=files",
        ]
        .map(String::from),
    );
    paths.extend(["linked.log", "../../../notes.txt"].map(|it| format!("/logs?name=fpctl/{it}")));
    paths.extend(
        forged
            .iter()
            .map(|it| format!("/source?file={}", it.display())),
    );
    for path in paths {
        assert!(
            !dashboard.page(&format!("{home}{path}")).contains("hush"),
            "{path}"
        );
    }
    let page = dashboard.page(&format!("{home}/logs?name=fpctl/noisy.log"));
    assert_holds(
        &page,
        &["&lt;script&gt; REDACTED REDACTED DB_PASSWORD=REDACTED \\u{202e}"],
    );
    let page = dashboard.page(&format!(
        "{home}/source?file={}",
        workspace.path("parser.c").display()
    ));
    assert_holds(&page, &["&lt;img src=x&gt;"]);
    assert_holds(
        &dashboard.page(&format!("{home}/bugs/{id}")),
        &["leads out of the campaign"],
    );
    assert_eq!(dashboard.ask(&format!("GET {home}/bugs/{id}/input")).0, 404);
    assert_eq!(files_under(&workspace.path("runs")), before);
}

#[test]
fn the_token_does_not_reach_a_target() {
    let workspace = Workspace::with_target();
    let mut fpctl = workspace.fpctl("run -i seeds -o out -- ./target");
    let mut running = Running::start(fpctl.env("FUZZPILOT_DASHBOARD_TOKEN", TOKEN));
    let fuzzer = wait_for_fuzzer(&mut running, &workspace, "default");
    let targets = processes::children(fuzzer)
        .into_iter()
        .filter(|&it| processes::name(it).is_some_and(|name| name == "target"));
    let environments = Vec::from_iter(targets.filter_map(processes::environment));
    assert!(!environments.is_empty() && environments.iter().all(|it| !it.contains(TOKEN)));
}
