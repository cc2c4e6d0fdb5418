//! However a campaign ends, its record can be read.

use super::*;

const ENDED_RUNS: &str = "select count(ended_ts) from runs";

#[test]
fn ctrl_c_closes_the_record() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_find(BINARY_WORD);
    assert_no_message(&fuzzer.stop());
    assert_eq!(fuzzer.instance.number(ENDED_RUNS), Some(1));
}

#[test]
fn ctrl_c_does_not_wait_for_a_locked_database() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[]);
    fuzzer.wait_for_recipe("binary");
    let lock = fuzzer.instance.database().unwrap();
    lock.execute_batch("begin immediate").unwrap();
    assert_one_message(&fuzzer.stop(), &["locked the database"]);
    assert_eq!(fuzzer.instance.events("run_finished").len(), 1);
}

#[test]
fn a_time_limit_closes_the_record() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&["-V", "1"], &[]);
    assert_no_message(&fuzzer.wait_for_end());
    assert_eq!(fuzzer.instance.number(ENDED_RUNS), Some(1));
}

#[test]
fn after_kill_9_the_record_opens_and_the_campaign_resumes() {
    let workspace = Workspace::with_store();
    let target = Fixture::ForkingGates.path();
    let mut killed = workspace.start(&mut workspace.afl_fuzz(&[], &target));
    killed.wait_until("telemetry", |fuzzer| {
        fuzzer.instance.number("select count(*) from telemetry") > Some(0)
    });
    killed.process.kill();
    let instance = workspace.instance("default");
    let intact = "select integrity_check = 'ok' from pragma_integrity_check";
    assert_eq!(instance.number(intact), Some(1));
    assert_eq!(instance.number(ENDED_RUNS), Some(0));
    let campaign_id = instance.metadata()["campaign_id"].clone();

    workspace.add_recipe("key", HASHED_WORDS[0]);
    let mut resumed = workspace.start(&mut workspace.afl_fuzz(&["-i", "-"], target));
    resumed.wait_for_find(HASHED_WORDS[0]);
    assert_no_message(&resumed.stop());
    assert_eq!(instance.metadata()["campaign_id"], campaign_id);
    assert_eq!(instance.number("select count(*) from runs"), Some(2));
    assert_eq!(instance.number(ENDED_RUNS), Some(1));
}
