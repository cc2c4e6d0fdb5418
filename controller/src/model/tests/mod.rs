//! The gateway against a real HTTP server on loopback.

mod extraction;
mod faults;
mod limits;
mod providers;
mod recordings;
mod requests;
mod secrecy;

use super::{Answer, ApiKey, Gateway, ModelError, Question, Usage};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::{Config, ModelSettings};
use fuzzpilot_test_support::{ClosedPort, MockServer as ModelServer, Reply};
use serde_json::{Value, json};
use std::time::Duration;

const RECIPE: &str = r#"{"tokens": ["OVER"]}"#;

fn environment(variables: &[(&str, &str)]) -> Environment {
    let pairs = variables.iter();
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn settings(endpoint: &str) -> ModelSettings {
    ModelSettings {
        enabled: true,
        endpoint: Some(endpoint.into()),
        name: Some("some-model".into()),
        ..Config::default().model
    }
}

fn try_gateway(
    settings: &ModelSettings,
    variables: &[(&str, &str)],
) -> Result<Option<Gateway>, ModelError> {
    let environment = environment(variables);
    let key = ApiKey::find(&Config::default(), &environment)?;
    Gateway::new(settings, key, &environment, Usage::default())
}

fn gateway(settings: &ModelSettings, variables: &[(&str, &str)]) -> Gateway {
    try_gateway(settings, variables).unwrap().unwrap()
}

fn ask_as(gateway: &mut Gateway, agent: &str, cancel: &Cancel) -> Answer {
    let question = Question {
        agent,
        system: "You propose words.",
        user: "What comes after SELECT?",
        schema: &json!({"type": "object"}),
    };
    gateway.ask(&question, cancel)
}

fn ask(gateway: &mut Gateway) -> Answer {
    ask_as(gateway, "dictionary", &Cancel::default())
}

fn always(reply: Reply) -> ModelServer {
    ModelServer::start(move |_, _| reply.clone())
}

/// Asks a server that always gives `reply`.
fn answer_to(reply: Reply) -> Answer {
    let server = always(reply);
    ask(&mut gateway(&settings(&server.url()), &[]))
}

/// A failure that may be retried without a wait.
fn passing(status: u16, message: &str) -> Reply {
    Reply::error(status, message).with_header("Retry-After", "0")
}

#[track_caller]
fn assert_recipe(answer: &Answer) {
    let object = answer.object.clone().map(Value::from);
    assert_eq!(object, Ok(json!({"tokens": ["OVER"]})), "{answer:?}");
}

/// Asserts the kind of failure, and that its message is one line that holds `part`.
#[track_caller]
fn assert_failure(answer: &Answer, kind: &str, part: &str) -> ModelError {
    let cause = answer.object.clone().expect_err(kind);
    let message = cause.to_string();
    assert!(
        cause.kind() == kind && message.contains(part),
        "{cause:?}: {message}"
    );
    assert!(!message.contains(char::is_control), "{message:?}");
    cause
}
