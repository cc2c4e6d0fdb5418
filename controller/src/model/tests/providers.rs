//! What real providers do that the protocol does not lead one to expect.

use super::*;

fn cut_short() -> Reply {
    Reply::message(json!({"content": "", "reasoning": "Let me see"}), "length")
}

fn output_limits(server: &ModelServer) -> Vec<u64> {
    let limit = |body: &Value| body["max_tokens"].as_u64().unwrap();
    server
        .requests()
        .iter()
        .map(|request| limit(&request.body))
        .collect()
}

#[test]
fn an_error_is_known_by_its_body() {
    let error = |fields: Value| json!({"error": fields});
    let filtered = json!({"message": {"content": RECIPE}, "finish_reason": "content_filter"});
    let broken_off = json!({
        "message": {"content": RECIPE}, "finish_reason": "error", "error": {"message": "Gone"},
    });
    for (status, body, kind, calls) in [
        (200, error(json!({"message": "Down"})), "server_failed", 3),
        (200, error(json!({"code": 429})), "rate_limited", 3),
        (200, error(json!({"code": "401"})), "denied", 1),
        (200, json!({"choices": [broken_off]}), "server_failed", 3),
        (200, json!({"choices": [filtered]}), "refused", 1),
        (400, error(json!({"code": "content_filter"})), "refused", 1),
        (
            403,
            error(json!({"metadata": {"reasons": []}})),
            "refused",
            1,
        ),
        (
            403,
            error(json!({"message": "Input was flagged"})),
            "refused",
            1,
        ),
        (
            429,
            error(json!({"type": "insufficient_quota"})),
            "no_credit",
            1,
        ),
    ] {
        let reply = Reply::raw(status, &body.to_string());
        let answer = answer_to(reply.with_header("Retry-After", "0"));
        let cause = assert_failure(&answer, kind, "");
        assert_eq!(answer.usage.calls, calls, "{body}");
        assert_eq!(cause.is_outage(), kind != "refused");
        assert_eq!(cause.is_spent(), kind == "no_credit");
    }
}

#[test]
fn a_reasoning_model_gets_more_room_and_keeps_it() {
    let server = ModelServer::start(|_, body| match body["max_tokens"].as_u64() {
        Some(10_000..) => Reply::content(RECIPE),
        _ => cut_short(),
    });
    let mut gateway = gateway(&settings(&server.url()), &[]);
    assert_recipe(&ask(&mut gateway));
    assert_recipe(&ask(&mut gateway));
    assert_eq!(output_limits(&server), [4096, 16_384, 16_384]);
}

#[test]
fn the_room_stays_within_what_the_user_the_budget_and_the_server_allow() {
    for (chosen, budget, limits) in [
        (2000, 1 << 20, &[2000, 2000][..]),
        (4096, 10_000, &[4096, 4096]),
        (4096, 1 << 20, &[4096, 16_384, 4096]),
    ] {
        let server = ModelServer::start(|_, body| match body["max_tokens"].as_u64() {
            Some(10_000..) => Reply::error(400, "max_tokens is too large"),
            _ => cut_short(),
        });
        let mut settings = settings(&server.url());
        (settings.max_output_tokens, settings.max_tokens) = (chosen, budget);
        let mut gateway = gateway(&settings, &[]);
        for _ in 0..2 {
            assert_failure(&ask(&mut gateway), "truncated", "max_output_tokens");
        }
        assert_eq!(output_limits(&server), limits);
    }
}

#[test]
fn a_reply_to_a_cut_prompt_is_not_used() {
    for (read, is_cut) in [(4096, true), (2050, true), (3000, true), (5500, false)] {
        let choices = json!([{"message": {"content": RECIPE}}]);
        let body = json!({"choices": choices, "usage": {"prompt_tokens": read}});
        let server = always(Reply::json(body));
        let mut gateway = gateway(&settings(&server.url()), &[]);
        let question = Question {
            agent: "format",
            system: "",
            user: &"word ".repeat(4800),
            schema: &json!({}),
        };
        let answer = gateway.ask(&question, &Cancel::default());
        assert_eq!(
            answer.object.err(),
            is_cut.then_some(ModelError::PromptCut(read))
        );
        assert_eq!(
            gateway
                .max_prompt_tokens()
                .is_some_and(|most| u64::from(most) < read),
            is_cut
        );
    }
}
