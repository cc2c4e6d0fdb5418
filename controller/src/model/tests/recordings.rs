//! Replay, with no server.

use super::*;
use fuzzpilot_base::cancel::Cancel;
use std::fs;

fn replaying(recording: impl AsRef<[u8]>) -> Result<Gateway, ModelError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, recording).unwrap();
    // The endpoint would be refused if it were looked at.
    let mut settings = settings("not a URL");
    settings.replay = Some(file.path().to_owned());
    try_gateway(&settings, &[]).map(Option::unwrap)
}

#[test]
fn replies_come_by_role_and_order() {
    let lines = [
        json!({"agent": "format", "source": "model", "reply": null, "error": "HTTP 500"}),
        json!({"agent": "format", "source": "rules", "reply": null}),
        json!({"agent": "dictionary", "reply": {"tokens": ["OVER"]}}),
        json!({"agent": "format", "source": "replay", "reply": format!("```\n{RECIPE}\n```")}),
    ];
    let mut gateway = replaying(lines.map(|line| format!("{line}\n")).concat()).unwrap();
    assert!(gateway.is_replay());
    let mut ask = |agent| ask_as(&mut gateway, agent, &Cancel::default());

    let answer = ask("dictionary");
    assert_recipe(&answer);
    assert_eq!(answer.usage, Usage::default());
    let cause = assert_failure(&ask("dictionary"), "not_recorded", "dictionary");
    assert!(!cause.is_spent() && !cause.is_outage());
    assert_failure(&ask("format"), "recorded_failure", "HTTP 500");
    assert_recipe(&ask("format"));
    assert!(assert_failure(&ask("format"), "recording_spent", "used up").is_spent());
}

#[test]
fn a_recorded_text_gives_what_the_server_gave() {
    for content in [
        RECIPE,
        "<think>Hm.</think> Try {\"a\": 1}.",
        "{\"a\": [",
        "No.",
    ] {
        let live = answer_to(Reply::content(content));
        let line = json!({"agent": "dictionary", "reply": live.text});
        let replayed = ask(&mut replaying(line.to_string()).unwrap());
        assert_eq!((replayed.text, replayed.object), (live.text, live.object));
    }
}

#[test]
fn an_edited_recording_reads_like_a_clean_one() {
    let text = format!(
        "\u{feff}\r\n{{\r\n \"Agent\": \"Dictionary\",\r\n \"REPLY\": {RECIPE}\r\n}}\r\n\r\n"
    );
    assert_recipe(&ask(&mut replaying(text).unwrap()));
}

#[test]
fn a_bad_entry_is_refused_by_its_line() {
    let huge = json!({"agent": "format", "reply": "x".repeat((1 << 20) + 1)}).to_string();
    let deep = format!(r#"{{"reply": {}"#, "[".repeat(10_000));
    for (entry, cause) in [
        (r#"{"agent": "format", "reply": "cut"#, "EOF"),
        (
            "{\"agent\": \"format\", \"reply\": {}\n{}",
            "expected `,` or `}`",
        ),
        ("[]", "expected a map"),
        (r#"{"reply": {}}"#, "`agent` is missing"),
        (r#"{"agent": "format", "replay": {}}"#, "`reply` is missing"),
        (
            r#"{"agent": "format", "reply": ["a"]}"#,
            "neither a string nor an object",
        ),
        (&huge, "larger than 1 MiB"),
        (&deep, "recursion limit"),
    ] {
        let text = format!("{{\"agent\": \"format\", \"reply\": {RECIPE}}}\n\n{entry}");
        let error = replaying(text).unwrap_err().to_string();
        assert!(
            error.contains(": line 3: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_file_that_is_no_recording_is_refused() {
    for (content, cause) in [
        (&b""[..], "no model's reply"),
        (
            br#"{"agent": "format", "source": "rules"}"#,
            "no model's reply",
        ),
        (b"\xff\xfe{\0", "UTF-8"),
    ] {
        let error = replaying(content).unwrap_err().to_string();
        assert!(
            error.starts_with("cannot replay") && error.contains(cause),
            "{error}"
        );
    }
}
