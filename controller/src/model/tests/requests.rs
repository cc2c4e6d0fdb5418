//! What is sent, where to, and how it adapts to a server.

use super::*;
use crate::model::endpoint::completions_url;
use fuzzpilot_base::http::proxy_for;

fn formats(server: &ModelServer) -> Vec<Value> {
    let requests = server.requests().into_iter();
    requests
        .map(|request| request.body["response_format"]["type"].clone())
        .collect()
}

#[test]
fn a_question_becomes_a_chat_completion_request() {
    let server = always(Reply::content(RECIPE));
    let mut settings = settings(&server.url());
    settings.temperature = Some(0.2);
    let mut gateway = gateway(&settings, &[]);
    assert!(server.requests().is_empty() && !gateway.is_replay());

    let answer = ask(&mut gateway);
    assert_recipe(&answer);
    assert_eq!(answer.text.as_deref(), Some(RECIPE));
    let request = &server.requests()[0];
    assert!(
        request
            .headers
            .starts_with("POST /v1/chat/completions HTTP/1.1\r\n")
    );
    assert!(
        request
            .headers
            .contains("content-type: application/json\r\n")
    );
    assert!(!request.headers.contains("authorization"));
    let expected = json!({
        "model": "some-model",
        "messages": [
            {"role": "system", "content": "You propose words."},
            {"role": "user", "content": "What comes after SELECT?"},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "dictionary", "strict": false, "schema": {"type": "object"}},
        },
        "max_tokens": 4096,
        "temperature": 0.2,
    });
    assert_eq!(request.body, expected);
}

#[test]
fn there_is_no_gateway_unless_one_is_wanted() {
    let (mut disabled, mut nowhere) = (settings("not a URL"), settings(""));
    (disabled.enabled, nowhere.endpoint) = (false, None);
    assert!(try_gateway(&disabled, &[]).unwrap().is_none());
    assert!(try_gateway(&nowhere, &[]).unwrap().is_none());
}

#[test]
fn base_urls_are_completed() {
    for (given, expected) in [
        ("", "/v1/chat/completions"),
        ("/v1", "/v1/chat/completions"),
        ("/v1/ \r\n", "/v1/chat/completions"),
        ("/api/v4?a=b", "/api/v4/chat/completions?a=b"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/chat/completions/", "/chat/completions"),
        ("/my/relay", "/my/relay"),
    ] {
        let url = completions_url(&format!("HTTPS://model.invalid{given}")).unwrap();
        assert_eq!(url.as_str(), format!("https://model.invalid{expected}"));
    }
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for (url, cause) in [
        ("localhost:11434/v1?hush", "does not start with http"),
        ("file:///hush", "does not start with http"),
        ("http://", "empty host"),
        ("http://me:hush/x@localhost/v1", "invalid port"),
        ("http://hush:123/x@localhost/v1", "percent-encode"),
    ] {
        let error = try_gateway(&settings(url), &[]).unwrap_err().to_string();
        assert!(
            error.contains(cause) && error.contains("FUZZPILOT_MODEL_ENDPOINT"),
            "{error}"
        );
        assert!(!error.contains("hush"), "{error}");
    }
}

#[test]
fn a_refused_schema_moves_into_the_prompt_for_good() {
    let gemini = json!([{"error": {"message": "Request contains an invalid argument."}}]);
    for refusal in [
        Reply::error(400, "This response_format type is unavailable now"),
        Reply::raw(422, "response_format.type `json_schema` is unavailable now"),
        Reply::raw(500, r#"{"error": "invalid JSON schema in format"}"#),
        Reply::raw(400, &gemini.to_string()),
    ] {
        let server =
            ModelServer::start(
                move |_, body| match body["response_format"]["type"].as_str() {
                    Some("json_schema") => refusal.clone(),
                    _ => Reply::content(RECIPE),
                },
            );
        let mut gateway = gateway(&settings(&server.url()), &[]);
        assert_recipe(&ask(&mut gateway));
        assert_recipe(&ask(&mut gateway));
        assert_eq!(
            formats(&server),
            ["json_schema", "json_object", "json_object"]
        );
        let body = &server.requests()[2].body;
        let system = body["messages"][0]["content"].as_str().unwrap();
        assert!(system.contains("JSON") && system.ends_with(r#"{"type":"object"}"#));
    }
}

#[test]
fn every_refused_parameter_is_given_up_once() {
    let server = ModelServer::start(|_, body| {
        let refusals = [
            (
                "max_tokens",
                "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            ),
            (
                "temperature",
                "'temperature' does not support 0.2 with this model.",
            ),
            (
                "response_format",
                "response_format.json_schema.strict: Input should be True",
            ),
        ];
        match refusals.iter().find(|(name, _)| body.get(name).is_some()) {
            Some((_, message)) => Reply::error(400, message),
            None => Reply::content(RECIPE),
        }
    });
    let mut settings = settings(&server.url());
    settings.temperature = Some(0.2);
    let mut gateway = gateway(&settings, &[]);
    for calls in [5, 1] {
        let answer = ask(&mut gateway);
        assert_recipe(&answer);
        assert_eq!(answer.usage.calls, calls);
    }
    assert_eq!(server.requests()[5].body["max_completion_tokens"], 4096);
}

#[test]
fn a_rejection_that_no_dialect_cures_changes_nothing() {
    let server = ModelServer::start(|number, _| match number {
        0..3 => Reply::error(400, "Model Not Exist"),
        _ => Reply::content(RECIPE),
    });
    let mut gateway = gateway(&settings(&server.url()), &[]);
    assert_failure(&ask(&mut gateway), "rejected", "HTTP 400: Model Not Exist");
    assert_recipe(&ask(&mut gateway));
    assert_eq!(
        json!(formats(&server)),
        json!(["json_schema", "json_object", null, "json_schema"])
    );
}

#[test]
fn only_a_server_that_needs_a_model_name_misses_it() {
    let server = ModelServer::start(|number, _| match number {
        0 => Reply::content(RECIPE),
        _ => Reply::error(400, "model is required"),
    });
    let mut settings = settings(&server.url());
    settings.name = None;
    let mut gateway = gateway(&settings, &[]);
    assert_recipe(&ask(&mut gateway));
    assert_failure(&ask(&mut gateway), "no_model_name", "set FUZZPILOT_MODEL");
    assert_eq!(server.requests().len(), 2);
    assert_eq!(server.requests()[0].body.get("model"), None);
}

#[test]
fn a_proxy_serves_other_machines_only() {
    let (proxy, local) = (
        always(Reply::content(RECIPE)),
        always(Reply::content(RECIPE)),
    );
    let proxy_url = proxy.url();
    let variables = [("HTTP_PROXY", proxy_url.trim_end_matches("/v1"))];
    assert_recipe(&ask(&mut gateway(&settings(&local.url()), &variables)));
    assert!(proxy.requests().is_empty());

    assert_recipe(&ask(&mut gateway(
        &settings("http://model.invalid/v1"),
        &variables,
    )));
    let headers = &proxy.requests()[0].headers;
    assert!(headers.starts_with("POST http://model.invalid/v1/chat/completions "));
}

#[test]
fn the_proxy_is_chosen_by_scheme_and_host() {
    let variables = environment(&[
        ("https_proxy", "secure.invalid:1"),
        ("ALL_PROXY", "any.invalid"),
    ]);
    let proxy = |url: &str| {
        proxy_for(&url.parse().unwrap(), &variables)
            .unwrap()
            .map(String::from)
    };
    assert_eq!(
        proxy("https://model.invalid").unwrap(),
        "http://secure.invalid:1/"
    );
    assert_eq!(
        proxy("http://localhost.invalid").unwrap(),
        "http://any.invalid/"
    );
    for host in [
        "LOCALHOST",
        "a.localhost.",
        "127.9.9.9",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "0.0.0.0",
    ] {
        assert_eq!(proxy(&format!("https://{host}:8/v1")), None, "{host}");
    }
}

#[test]
fn an_unusable_proxy_or_certificate_file_is_named() {
    let not_pem = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    for variable in [
        ("all_proxy", "socks5://me:hush@proxy.invalid"),
        ("SSL_CERT_FILE", not_pem),
    ] {
        let error = try_gateway(&settings("https://model.invalid/v1"), &[variable]).unwrap_err();
        let error = error.to_string();
        assert!(
            error.starts_with(variable.0) && !error.contains("hush"),
            "{error}"
        );
    }
}
