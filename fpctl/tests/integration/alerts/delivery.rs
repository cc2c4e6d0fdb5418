//! Each alert arrives once, whatever happens to the service or the watcher.

use super::webhook::{DISCORD, PLAIN, Webhook, status};
use super::{
    FULL_DISK, RECORD, TOKEN, end, made_up, screens, wait_for_screens, wait_until_all_is_sent,
    watch,
};
use crate::support::*;
use std::time::{Duration, UNIX_EPOCH};

#[test]
fn an_outage_is_told_once_and_loses_nothing() {
    let limit = status(429).with_header("retry-after", "3");
    let (workspace, server) = (made_up(), Webhook::start(&[limit, status(500)]));
    let mut watcher = watch(&workspace, &server.url(PLAIN), FULL_DISK);
    watcher.wait_for_text("takes alerts again");
    let output = end(watcher);
    assert_eq!(server.accepted("kind"), ["disk"]);
    for once in ["alert: The disk is filling up", "tried again"] {
        assert_eq!(output.matches(once).count(), 1, "{output}");
    }
    let [limited, failed, accepted] = server.posts().try_into().unwrap();
    assert!(failed.time - limited.time >= Duration::from_secs(3));
    assert!(accepted.time - failed.time >= Duration::from_secs(4));
}

#[test]
fn discords_pauses_hold_across_a_restart() {
    let answers = [
        status(200)
            .with_header("x-ratelimit-remaining", "0")
            .with_header("x-ratelimit-reset-after", "600.5"),
        Reply::raw(429, r#"{"retry_after": 600.5}"#),
    ];
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let restarts = answers.map(|answer| {
        let (workspace, server) = (made_up(), Webhook::start(&[answer]));
        let mut watcher = watch(&workspace, &server.url(DISCORD), FULL_DISK);
        watcher.wait_until("a post", |_| server.posts().len() == 1);
        watcher.wait_until("the pause to be recorded", |_| {
            workspace.read_json(RECORD)["paused_until"].as_f64() > Some(now + 600.0)
        });
        end(watcher);
        let watcher = watch(&workspace, &server.url(DISCORD), "--stall-after 1s");
        (watcher, server, workspace)
    });
    for (mut watcher, server, _workspace) in restarts {
        // By the third screen, the usual gap has passed.
        watcher.wait_until("a third screen", |watcher| screens(watcher) >= 3);
        assert!(end(watcher).contains("unsent, and kept"));
        assert_eq!(server.posts().len(), 1);
    }
}

#[test]
fn a_silent_service_holds_up_nothing_and_the_next_watcher_sends() {
    let (workspace, server) = (made_up(), Webhook::start(&[Reply::Hang]));
    let mut watcher = watch(&workspace, &server.url(PLAIN), FULL_DISK);
    watcher.wait_until("a post", |_| server.posts().len() == 1);
    wait_for_screens(&mut watcher, 1);
    let output = end(watcher);
    assert!(output.contains("1 alert is unsent") && !output.contains("no answer"));
    let record = workspace.read(RECORD);
    assert!(
        record.contains("The disk is filling up") && !record.contains(TOKEN),
        "{record}"
    );

    // The disk has recovered meanwhile, so it may alert again.
    for (options, alerts) in [("", 1), (FULL_DISK, 2)] {
        let mut watcher = watch(&workspace, &server.url(PLAIN), options);
        watcher.wait_until("an alert", |_| server.accepted("kind").len() == alerts);
        wait_until_all_is_sent(&mut watcher, &workspace);
        end(watcher);
    }
    assert_eq!(server.accepted("kind"), ["disk", "disk"]);
    workspace.assert_no_file_holds("out", TOKEN);
}

#[test]
fn of_two_watchers_one_sends_and_the_other_takes_over() {
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    let mut first = watch(&workspace, &server.url(PLAIN), FULL_DISK);
    first.wait_until("an alert", |_| !server.posts().is_empty());
    let options = format!("{FULL_DISK} --stall-after 1s");
    let mut second = watch(&workspace, &server.url(PLAIN), &options);
    second.wait_for_text("alert: Fuzzing has stalled");
    assert!(second.output().contains("another watcher sends"));
    assert_eq!(server.accepted("kind"), ["disk"]);
    wait_until_all_is_sent(&mut first, &workspace);
    end(first);
    second.wait_until("its alert", |_| server.posts().len() == 2);
    end(second);
    assert_eq!(server.accepted("kind"), ["disk", "stall"]);
}

#[test]
fn a_campaign_that_cannot_be_written_to_warns_and_still_alerts() {
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    // Permissions would not stop root.
    workspace.write("out/fpctl", "");
    let mut watcher = watch(&workspace, &server.url(PLAIN), FULL_DISK);
    watcher.wait_until("an alert", |_| !server.posts().is_empty());
    assert_eq!(end(watcher).matches("will repeat alerts").count(), 1);
    assert_eq!(server.accepted("kind"), ["disk"]);
}

#[test]
fn an_unusable_record_is_left_alone() {
    let (workspace, server) = (made_up(), Webhook::start(&[]));
    for (record, fix) in [
        ("{\"version\": 2, \"raised\": 1}", "upgrade"),
        ("{\"vers", "delete"),
    ] {
        workspace.write(RECORD, record);
        let mut watcher = watch(&workspace, &server.url(PLAIN), FULL_DISK);
        assert_eq!(watcher.wait(), Some(1));
        assert!(watcher.output().contains(fix), "{}", watcher.output());
        assert_eq!(workspace.read(RECORD), record);
    }
}

#[test]
fn a_deleted_webhook_is_posted_to_once_and_its_alerts_are_kept() {
    let (workspace, server) = (made_up(), Webhook::start(&[status(404)]));
    let mut watcher = watch(&workspace, &server.url(PLAIN), FULL_DISK);
    watcher.wait_for_text("no longer sent");
    // A retry would be due by then.
    wait_for_screens(&mut watcher, 2);
    assert!(end(watcher).contains("1 alert is unsent"));
    assert_eq!(server.posts().len(), 1);
}
