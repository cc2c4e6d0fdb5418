//! Each fault has its own cause.

use super::*;

#[test]
fn a_refused_connection_is_an_outage() {
    let port = ClosedPort::reserve();
    let answer = ask(&mut gateway(&settings(&port.url()), &[]));
    let cause = assert_failure(&answer, "connection", "Connection refused");
    assert!(cause.is_outage() && !cause.is_spent());
    assert!(cause.to_string().contains(&port.address().to_string()));
    assert_eq!((answer.usage.calls, answer.usage.prompt_tokens), (3, 0));
}

#[test]
fn a_failing_server_is_asked_again_only_if_that_may_help() {
    let too_long = "'max_completion_tokens' is too large. The maximum context length is 4096";
    for (reply, kind, part, calls) in [
        (
            passing(401, "Wrong\n\x1b[2Jkey"),
            "denied",
            "HTTP 401: Wrong [2Jkey",
            1,
        ),
        (
            passing(400, "API key not valid."),
            "denied",
            "FUZZPILOT_MODEL_API_KEY",
            1,
        ),
        (passing(402, "Insufficient Balance"), "denied", "Balance", 1),
        (
            passing(404, "model 'x' not found"),
            "not_found",
            "'x' not found",
            1,
        ),
        (
            passing(400, too_long),
            "too_long",
            "model.max_prompt_tokens",
            1,
        ),
        (
            passing(429, "Slow down"),
            "rate_limited",
            "HTTP 429: Slow down",
            3,
        ),
        (
            passing(500, "No information"),
            "server_failed",
            "HTTP 500",
            3,
        ),
        (passing(529, ""), "server_failed", "(HTTP 529)", 3),
        (
            Reply::html(),
            "not_completion",
            "HTML: <!DOCTYPE html> <html>",
            1,
        ),
        (
            Reply::raw(200, r#"{"choices": [{"mess"#),
            "not_completion",
            "not a whole JSON",
            1,
        ),
        (
            Reply::raw(200, &"[".repeat(100_000)),
            "not_completion",
            "[[[",
            1,
        ),
        (Reply::raw(204, ""), "not_completion", "empty", 1),
        (Reply::Flood, "too_large", "1 MiB", 1),
    ] {
        let answer = answer_to(reply);
        let cause = assert_failure(&answer, kind, part);
        assert_eq!((answer.usage.calls, answer.text), (calls, None), "{cause}");
        assert_eq!(cause.is_outage(), kind != "too_long");
        assert!(cause.to_string().len() < 400);
    }
}

#[test]
fn a_bad_reply_fails_its_question_alone() {
    let ending = |content: &str, reason| Reply::message(json!({"content": content}), reason);
    let refusal_part = json!({"content": [{"type": "refusal", "refusal": "Not that"}]});
    for (reply, kind, part) in [
        (Reply::no_choices(), "no_choices", "no choices"),
        (Reply::null_content(), "no_content", "no content"),
        (Reply::content(" \n"), "no_content", "no content"),
        (
            Reply::json(json!({"choices": [7]})),
            "no_content",
            "no content",
        ),
        (
            Reply::content(r#"{"tokens": ["OV"#),
            "truncated",
            "max_output_tokens",
        ),
        (
            ending("Let me see", "length"),
            "truncated",
            "max_output_tokens",
        ),
        (ending("", "length"), "truncated", "max_output_tokens"),
        (ending("", "content_filter"), "refused", "content_filter"),
        (
            Reply::message(json!({"refusal": "I can't"}), "stop"),
            "refused",
            "I can't",
        ),
        (Reply::message(refusal_part, "stop"), "refused", "Not that"),
        (Reply::content(r#"["OVER"]"#), "not_json", "no object"),
        (
            Reply::content(r#"{"tokens": [OVER]}"#),
            "not_json",
            "column 13",
        ),
    ] {
        let answer = answer_to(reply);
        assert!(!assert_failure(&answer, kind, part).is_outage());
        assert_eq!(answer.usage.calls, if kind == "truncated" { 3 } else { 1 });
    }
    assert_eq!(
        answer_to(Reply::content("No.")).text.as_deref(),
        Some("No.")
    );
}

#[test]
fn odd_but_whole_replies_are_read() {
    let parts = json!([
        {"type": "thinking", "text": r#"{"tokens": ["a longer draft"]}"#},
        {"type": "text", "text": &RECIPE[..5]},
        {"type": "text", "text": &RECIPE[5..]},
    ]);
    let bare = json!({"choices": [{"message": {"content": RECIPE, "refusal": ""}}]});
    for reply in [
        Reply::message(json!({"content": parts}), "stop"),
        Reply::message(json!({"content": format!("{RECIPE}\n\n\n")}), "length"),
        Reply::content(&format!("<think>{{</think>```json\n{RECIPE}\n```")),
        // DeepSeek keeps a waiting connection alive with empty lines.
        Reply::raw(200, &format!("\n\n\n{bare}")),
    ] {
        assert_recipe(&answer_to(reply));
    }
}

#[test]
fn an_off_schema_object_is_the_callers_to_judge() {
    let answer = answer_to(Reply::content(r#"{"tokens": 7}"#));
    assert_eq!(answer.object.unwrap()["tokens"], 7);
}

#[test]
fn a_hanging_or_endless_reply_times_out() {
    for reply in [Reply::Hang, Reply::Drip] {
        let server = always(reply);
        let mut settings = settings(&server.url());
        settings.timeout = Duration::from_millis(300);
        let answer = ask(&mut gateway(&settings, &[]));
        assert!(assert_failure(&answer, "timed_out", "300ms").is_outage());
        assert_eq!(
            (answer.usage.calls, answer.usage.completion_tokens),
            (1, 4096)
        );
    }
}

#[test]
fn a_passing_fault_is_outlasted() {
    let server = ModelServer::start(|number, _| match number {
        0 => Reply::CutOff,
        1 => passing(503, "Loading model"),
        _ => Reply::content(RECIPE),
    });
    let answer = ask(&mut gateway(&settings(&server.url()), &[]));
    assert_recipe(&answer);
    assert_eq!(answer.usage.calls, 3);
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = always(Reply::content(RECIPE));
    let answer = answer_to(Reply::raw(307, "").with_header("Location", &elsewhere.url()));
    assert_failure(&answer, "redirected", &elsewhere.url());
    assert!(elsewhere.requests().is_empty());
}
