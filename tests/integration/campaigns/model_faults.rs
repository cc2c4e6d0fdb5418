//! A failing model is recorded and told once, and costs neither fuzzing nor shutdown.

use super::*;

const KEY: &str = "test-key-8a03e5c61d";
const QUESTIONS: &str = "select count(*) from agent_decisions where source = 'model'";

/// Starts a campaign that plans again and again, and gives a reply `timeout_ms`.
fn fuzz_with_model(workspace: &Workspace, url: &str, timeout_ms: u32) -> Fuzzer {
    workspace.write(
        "config.yaml",
        format!("model:\n  timeout_ms: {timeout_ms}\n"),
    );
    let variables = [
        ("FUZZPILOT_CONFIG", "config.yaml"),
        ("FUZZPILOT_MODEL_ENDPOINT", url),
        ("FUZZPILOT_MODEL", "some-model"),
        ("FUZZPILOT_MODEL_API_KEY", KEY),
        ("FUZZPILOT_PLATEAU_WINDOW_SEC", "0.2"),
        ("FUZZPILOT_ABLATION", "no-microcampaign"),
    ];
    workspace.fuzz(&[], &variables)
}

#[track_caller]
fn assert_survives(url: &str, timeout_ms: u32, cause: &str) {
    let workspace = Workspace::with_store();
    let mut fuzzer = fuzz_with_model(&workspace, url, timeout_ms);
    fuzzer.wait_for_messages(1);
    workspace.add_recipe("late", HASHED_WORDS[0]);
    fuzzer.wait_until("a second failure", |fuzzer| {
        fuzzer.instance.number(QUESTIONS) >= Some(2)
    });
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    assert_one_message(&fuzzer.stop(), &[cause]);

    let failures = format!(
        "{QUESTIONS} and schema_valid = 0 and fallback_used = 1 and instr(error, '{cause}')"
    );
    assert!(fuzzer.instance.number(&failures) >= Some(2));
    let valid = format!("{QUESTIONS} and schema_valid = 1");
    assert_eq!(fuzzer.instance.number(&valid), Some(0));
}

#[track_caller]
fn assert_survives_reply(reply: Reply, cause: &str) {
    let is_slow = matches!(reply, Reply::Hang | Reply::Drip);
    let server = MockServer::start(move |_, _| reply.clone());
    assert_survives(&server.url(), if is_slow { 200 } else { 60_000 }, cause);
}

#[test]
fn a_refused_connection() {
    assert_survives(&ClosedPort::reserve().url(), 60_000, "Connection refused");
}

#[test]
fn a_wrong_key() {
    assert_survives_reply(Reply::error(401, "Wrong key"), "HTTP 401");
}

#[test]
fn a_rate_limit() {
    let reply = Reply::error(429, "Slow down").with_header("Retry-After", "0");
    assert_survives_reply(reply, "HTTP 429");
}

#[test]
fn a_server_error() {
    let reply = Reply::error(500, "Broken").with_header("Retry-After", "0");
    assert_survives_reply(reply, "HTTP 500");
}

#[test]
fn an_html_body() {
    assert_survives_reply(Reply::html(), "HTML");
}

#[test]
fn truncated_json() {
    assert_survives_reply(Reply::content(r#"{"tokens": ["OV"#), "truncated");
}

#[test]
fn off_schema_json() {
    assert_survives_reply(Reply::content(r#"{"tokens": 7}"#), "tokens");
}

#[test]
fn null_content() {
    assert_survives_reply(Reply::null_content(), "no content");
}

#[test]
fn no_choices() {
    assert_survives_reply(Reply::no_choices(), "no choices");
}

#[test]
fn a_flood() {
    assert_survives_reply(Reply::Flood, "larger than 1 MiB");
}

#[test]
fn an_endless_drip() {
    assert_survives_reply(Reply::Drip, "timed out");
}

#[test]
fn a_hanging_reply() {
    assert_survives_reply(Reply::Hang, "timed out");
}

#[test]
fn fuzzing_telemetry_and_shutdown_do_not_wait_for_a_reply() {
    const SAMPLES: &str = "select count(*) from telemetry";
    let server = MockServer::start(|_, _| Reply::Hang);
    let workspace = Workspace::with_store();
    let mut fuzzer = fuzz_with_model(&workspace, &server.url(), 600_000);
    fuzzer.wait_until("a request", |_| !server.requests().is_empty());
    let samples = fuzzer.instance.number(SAMPLES).unwrap_or(0);
    workspace.add_recipe("late", HASHED_WORDS[0]);
    fuzzer.wait_for_find(HASHED_WORDS[0]);
    fuzzer.wait_until("telemetry", |fuzzer| {
        fuzzer.instance.number(SAMPLES) > Some(samples)
    });

    assert_no_message(&fuzzer.stop());
    assert_eq!(
        fuzzer.instance.number("select count(ended_ts) from runs"),
        Some(1)
    );
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn secrets_reach_the_server_and_no_file_even_if_echoed() {
    const QUERY: &str = "query-5be2701c";
    let server = MockServer::start(|number, _| match number {
        0 => Reply::content(&format!(
            r#"{{"tokens": ["{KEY}"], "memory": "{KEY} {QUERY}"}}"#
        )),
        _ => Reply::error(401, &format!("Wrong key {KEY} for ?sig={QUERY}")),
    });
    let workspace = Workspace::with_store();
    let mut fuzzer = fuzz_with_model(&workspace, &format!("{}?sig={QUERY}", server.url()), 60_000);
    fuzzer.wait_until("both echoes", |fuzzer| {
        fuzzer.instance.number(QUESTIONS) >= Some(2)
    });
    assert_one_message(&fuzzer.stop(), &["Wrong key REDACTED"]);

    let requests = server.requests();
    assert!(requests.len() >= 2, "{requests:#?}");
    for request in requests {
        assert!(
            request
                .headers
                .contains(&format!("authorization: Bearer {KEY}\r\n"))
        );
        assert!(request.headers.contains(QUERY));
        assert!(!request.body.to_string().contains(KEY));
    }
    for secret in [KEY, QUERY] {
        assert!(!fuzzer.output().contains(secret));
        workspace.assert_no_file_holds(".", secret);
    }
}
