//! `--test-alert`: each service's format, and each way to fail.

use super::webhook::{DISCORD, PLAIN, SLACK, Webhook, status, target};
use super::{TOKEN, VARIABLE};
use crate::support::*;
use serde_json::json;
use std::process::Command;

fn test_alert(workspace: &Workspace, url: &str) -> Command {
    let mut command = workspace.fpctl("status --test-alert");
    command.env(VARIABLE, url);
    command
}

#[track_caller]
fn fails_discreetly(url: &str, cause: &str) {
    let output = exit_with(1, &mut test_alert(&Workspace::new(), url));
    let message = text(&output.stderr) + &text(&output.stdout);
    assert!(
        message.lines().count() == 1 && message.contains(cause),
        "{message}"
    );
    assert!(
        !message.contains(TOKEN) && !message.contains("127.0.0.1"),
        "{message}"
    );
}

#[test]
fn each_service_gets_its_format_whatever_surrounds_the_url() {
    let (workspace, server) = (Workspace::new(), Webhook::start(&[]));
    for (path, name) in [
        (DISCORD, "Discord"),
        (SLACK, "Slack"),
        (PLAIN, "plain JSON"),
    ] {
        let url = format!("\u{feff} {} \r\n", server.url(path));
        assert!(succeed(&mut test_alert(&workspace, &url)).contains(name));
    }
    let [discord, slack, plain] = server.posts().try_into().unwrap();
    assert_eq!(target(&discord), format!("{DISCORD}/{TOKEN}?wait=true"));
    assert_eq!(discord.body["allowed_mentions"], json!({"parse": []}));
    assert!(discord.body["content"].as_str().unwrap().contains("a test"));
    assert_eq!(target(&slack), format!("{SLACK}/{TOKEN}"));
    assert_eq!(slack.body["mrkdwn"], false);
    assert_eq!(slack.body["blocks"][0]["text"]["type"], "plain_text");
    assert_eq!(plain.body["alerts"][0]["kind"], "test");
    assert_eq!(workspace.list(""), ["seeds"]);
}

#[test]
fn discords_variable_serves_if_ours_is_blank() {
    let (workspace, server) = (Workspace::new(), Webhook::start(&[]));
    for ours in [" ".into(), server.url(SLACK)] {
        succeed(test_alert(&workspace, &ours).env("DISCORD_WEBHOOK_URL", server.url(PLAIN)));
    }
    let [theirs, ours] = server.posts().try_into().unwrap();
    assert!(theirs.body["content"].is_string() && target(&ours).starts_with(SLACK));
}

#[test]
fn a_refusal_is_explained_without_the_url() {
    let elsewhere = Webhook::start(&[]);
    let location = elsewhere.url(PLAIN);
    let echo = format!("Cannot POST 127.0.0.1{DISCORD}/{TOKEN}\n\x1b[2J");
    for (answer, cause) in [
        (Reply::raw(404, &echo), "HTTP 404 Cannot POST"),
        (
            Reply::raw(307, &location).with_header("location", &location),
            "redirects",
        ),
        (status(429), "rate"),
        (status(503), "HTTP 503"),
    ] {
        let server = Webhook::start(&[answer]);
        fails_discreetly(&server.url(DISCORD), cause);
    }
    assert!(elsewhere.posts().is_empty());
}

#[test]
fn a_webhook_that_is_down_is_explained_without_the_url() {
    let port = ClosedPort::reserve();
    let address = port.address();
    fails_discreetly(
        &format!("http://me:{TOKEN}@{address}/{TOKEN}?key={TOKEN}"),
        "refused",
    );
}

#[test]
fn a_bad_url_is_refused_without_being_shown() {
    let server = Webhook::start(&[]);
    let url = server.url(PLAIN);
    for (bad, cause) in [
        (url.replace("http://", ""), "does not start with http"),
        (url.replace("http:", "ftp:"), "does not start with http"),
        (url.replace("1:", "1:x"), "invalid port"),
        (format!("{url}\n{url}"), "more than one word"),
    ] {
        fails_discreetly(&bad, cause);
    }
    let workspace = super::made_up();
    let mut watch = workspace.fpctl("status --watch out");
    fail_with(watch.env(VARIABLE, TOKEN), &[VARIABLE, "unusable"]);
    succeed(workspace.fpctl("status out").env(VARIABLE, TOKEN));
    assert!(server.posts().is_empty());
}

#[test]
fn options_for_alerts_need_a_webhook() {
    let workspace = super::made_up();
    for line in ["status --test-alert", "status --watch --stall-after 1h out"] {
        fail_with(&mut workspace.fpctl(line), &["need a webhook", VARIABLE]);
    }
    exit_with(2, &mut workspace.fpctl("status --min-free 5 out"));
    exit_with(2, &mut workspace.fpctl("status"));
}
