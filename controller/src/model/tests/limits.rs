//! Budgets, pauses and stopping.

use super::*;
use std::sync::Mutex;
use std::time::SystemTime;

fn limited(retry_after: &str) -> Reply {
    Reply::error(429, "Slow down").with_header("Retry-After", retry_after)
}

#[test]
fn no_retry_comes_before_its_time() {
    for is_date in [false, true] {
        let due = Mutex::new(SystemTime::UNIX_EPOCH);
        let server = ModelServer::start(move |number, _| {
            let (mut due, now) = (due.lock().unwrap(), SystemTime::now());
            if number > 0 {
                return Reply::content(if now >= *due { RECIPE } else { "Too early." });
            }
            *due = now + Duration::from_secs(1);
            // A date has no fractions of a second, so it is rounded up.
            let date = httpdate::fmt_http_date(*due + Duration::from_secs(1));
            limited(if is_date { &date } else { "1" })
        });
        assert_recipe(&ask(&mut gateway(&settings(&server.url()), &[])));
    }
}

#[test]
fn a_long_pause_fails_questions_without_a_request() {
    for retry_after in ["900", "99999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"] {
        let server = always(limited(retry_after));
        let mut gateway = gateway(&settings(&server.url()), &[]);
        assert_failure(&ask(&mut gateway), "rate_limited", "Slow down");
        let cause = assert_failure(&ask(&mut gateway), "rate_limited", "pause");
        assert!(matches!(cause, ModelError::Paused(800..=3600)), "{cause}");
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn stop_ends_any_wait() {
    for reply in [Reply::Hang, Reply::Drip, limited("60")] {
        let cancel = Cancel::default();
        let flag = cancel.clone();
        let server = ModelServer::start(move |_, _| {
            flag.cancel();
            reply.clone()
        });
        let mut gateway = gateway(&settings(&server.url()), &[]);
        for _ in 0..2 {
            assert_failure(
                &ask_as(&mut gateway, "format", &cancel),
                "stopped",
                "stopped",
            );
        }
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn retries_and_earlier_runs_count_against_the_calls() {
    let server = always(passing(500, "Broken"));
    let mut settings = settings(&server.url());
    settings.max_calls = 10;
    let spent = Usage {
        calls: 5,
        ..Usage::default()
    };
    let mut gateway = Gateway::new(&settings, None, &environment(&[]), spent)
        .unwrap()
        .unwrap();
    for calls in [3, 2] {
        let answer = ask(&mut gateway);
        assert_failure(&answer, "server_failed", "Broken");
        assert_eq!(answer.usage.calls, calls);
    }
    assert!(assert_failure(&ask(&mut gateway), "calls_spent", "model.max_calls").is_spent());
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn no_call_is_made_that_could_overrun_the_tokens() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 1000});
    let choices = json!([{"message": {"content": RECIPE}}]);
    let server = always(Reply::json(json!({"choices": choices, "usage": usage})));
    let mut settings = settings(&server.url());
    (settings.max_tokens, settings.max_output_tokens) = (3000, 1000);
    let mut gateway = gateway(&settings, &[]);
    assert_recipe(&ask(&mut gateway));
    assert_recipe(&ask(&mut gateway));
    let answer = ask(&mut gateway);
    assert!(assert_failure(&answer, "tokens_spent", "model.max_total_tokens").is_spent());
    assert_eq!(
        (answer.usage, server.requests().len()),
        (Usage::default(), 2)
    );
}

#[test]
fn tokens_are_the_servers_count_or_an_estimate() {
    let tokens = |usage: Value| {
        let body = json!({"choices": [{"message": {"content": RECIPE}}], "usage": usage});
        let usage = answer_to(Reply::json(body)).usage;
        (usage.prompt_tokens, usage.completion_tokens)
    };
    assert_eq!(
        tokens(json!({"prompt_tokens": 9, "completion_tokens": 4})),
        (9, 4)
    );
    let with_reasoning = json!({"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 99});
    assert_eq!(tokens(with_reasoning), (9, 90));
    for unusable in [
        Value::Null,
        json!({"prompt_tokens": 0, "completion_tokens": -1}),
        json!({"prompt_tokens": u64::MAX, "completion_tokens": "4"}),
    ] {
        assert!(matches!(tokens(unusable), (50..200, 7)));
    }
}
