//! Secrets reach the server and nothing else.

use super::*;
use std::fs;

const KEY: &str = "hush/key-4f1c9b07";
const WITH_KEY: [(&str, &str); 1] = [("FUZZPILOT_MODEL_API_KEY", KEY)];
/// `hush1:hush:password`, as basic authentication sends it.
const CREDENTIALS: &str = "aHVzaDE6aHVzaDpwYXNzd29yZA==";

fn with_secrets(url: &str) -> String {
    url.replace("//", "//hush1:hush%3Apassword@") + "?key=hush%2Bquery&id=hush2"
}

#[track_caller]
fn assert_discreet(gateway: &Gateway, answer: &Answer) {
    let message = answer.object.as_ref().err().map(ToString::to_string);
    let shown = format!("{gateway:?} {answer:?} {message:?}");
    assert!(
        !shown.contains("hush") && !shown.contains(CREDENTIALS),
        "{shown}"
    );
}

#[test]
fn the_server_gets_the_key_or_else_the_urls_credentials() {
    let server = always(Reply::content(RECIPE));
    let settings = settings(&with_secrets(&server.url()));
    for (variables, header) in [
        (&WITH_KEY[..], format!("Bearer {KEY}")),
        (&[], format!("Basic {CREDENTIALS}")),
    ] {
        assert_recipe(&ask(&mut gateway(&settings, variables)));
        let headers = server.requests().pop().unwrap().headers;
        assert!(headers.starts_with("POST /v1/chat/completions?key=hush%2Bquery&id=hush2 "));
        assert!(
            headers.contains(&format!("authorization: {header}\r\n")),
            "{headers}"
        );
        assert_eq!(headers.matches("authorization").count(), 1);
    }
}

#[test]
fn an_echo_is_redacted_wherever_it_comes() {
    let long = format!("{KEY} {CREDENTIALS} hush:password hush+query ?key=hush%2Bquery&id=hush2");
    let echo = format!("hush1, hush2, {long}");
    for reply in [
        Reply::error(401, &echo),
        Reply::error(200, &echo),
        Reply::error(401, &format!("{} {KEY}", "x".repeat(192))),
        Reply::raw(200, &format!("<p>{echo}")),
        Reply::raw(404, &json!({"seen": echo}).to_string().replace('/', "\\/")),
        Reply::raw(302, "").with_header("Location", &with_secrets("http://localhost/v2")),
        Reply::message(json!({"refusal": echo}), "stop"),
        Reply::content(&long),
        Reply::content(&json!({"tokens": [long]}).to_string()),
        Reply::content(
            &json!({"tokens": [KEY]})
                .to_string()
                .replace("key", "\\u006bey"),
        ),
        Reply::CutOff,
    ] {
        let server = always(reply);
        let mut settings = settings(&with_secrets(&server.url()));
        settings.max_calls = 1;
        let mut gateway = gateway(&settings, &WITH_KEY);
        let answer = ask(&mut gateway);
        assert_eq!(server.requests().len(), 1);
        assert_discreet(&gateway, &answer);
    }
}

#[test]
fn a_failed_connection_shows_the_bare_address() {
    let port = ClosedPort::reserve();
    let url = port.url().replace("/v1", "/hush-in-path/v1");
    let mut settings = settings(&with_secrets(&url));
    settings.max_calls = 1;
    let mut gateway = gateway(&settings, &WITH_KEY);
    let answer = ask(&mut gateway);
    assert_failure(&answer, "connection", &port.address().to_string());
    assert_discreet(&gateway, &answer);
}

#[test]
fn a_placeholder_key_does_not_damage_a_reply() {
    let server = always(Reply::content(RECIPE));
    let variables = [("FUZZPILOT_MODEL_API_KEY", "OVER")];
    assert_recipe(&ask(&mut gateway(&settings(&server.url()), &variables)));
}

#[test]
fn the_key_comes_from_a_variable_or_else_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("key");
    fs::write(&path, "\u{feff}hush-file\r\n\r\n").unwrap();
    let mut config = Config::default();
    config.model.api_key_variable = Some("THEIR_KEY".into());
    let variables = [
        ("FUZZPILOT_MODEL_API_KEY", "hush-ours\n"),
        ("THEIR_KEY", "hush-theirs"),
        ("FUZZPILOT_MODEL_API_KEY_FILE", path.to_str().unwrap()),
    ];
    for (skipped, expected) in ["hush-ours", "hush-theirs", "hush-file"].iter().enumerate() {
        let key = ApiKey::find(&config, &environment(&variables[skipped..]))
            .unwrap()
            .unwrap();
        assert_eq!(key.expose(), *expected);
        assert!(!format!("{key:?}").contains("hush"));
    }
    let blank = environment(&[("FUZZPILOT_MODEL_API_KEY", " ")]);
    assert!(ApiKey::find(&config, &blank).unwrap().is_none());
}

#[test]
fn an_unusable_key_is_refused_without_being_shown() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, content: &str| {
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    };
    for (suffix, value, cause) in [
        ("", "hush\r\nX-Other: 1", "one word"),
        ("_FILE", "hush-key", "No such file"),
        (
            "_FILE",
            folder.path().to_str().unwrap(),
            "not a regular file",
        ),
        ("_FILE", &file("empty", "\n"), "one word"),
        (
            "_FILE",
            &file("huge", &"hush".repeat(5000)),
            "larger than 16 KiB",
        ),
    ] {
        let name = format!("FUZZPILOT_MODEL_API_KEY{suffix}");
        let error = ApiKey::find(&Config::default(), &environment(&[(&name, value)]));
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with(&name) && error.contains(cause), "{error}");
        assert!(!error.contains("hush"), "{error}");
    }
}

#[test]
fn an_echo_of_the_endpoints_path_is_redacted() {
    let server = always(Reply::raw(
        404,
        "Cannot POST /hush-in-path/v1/chat/completions",
    ));
    let url = server.url().replace("/v1", "/hush-in-path/v1");
    let mut gateway = gateway(&settings(&url), &[]);
    let answer = ask(&mut gateway);
    assert_failure(&answer, "not_found", "/REDACTED/v1/chat/completions");
    assert_discreet(&gateway, &answer);
}
