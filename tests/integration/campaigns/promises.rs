//! The model's budget and privacy hold for a whole output folder, whichever instance plans.

use super::*;

const SEED_TEXT: &str = "plain words";

fn start(
    workspace: &Workspace,
    server: &MockServer,
    name: &str,
    options: &[&str],
    config: &str,
) -> Fuzzer {
    let file = format!("{name}.yaml");
    workspace.write(
        &file,
        format!("model: {{endpoint: '{}', {config}}}", server.url()),
    );
    let options = [&["-S", name], options].concat();
    let mut command = workspace.afl_fuzz(&options, Fixture::PersistentGates.path());
    command
        .env("FUZZPILOT_CONFIG", file)
        .env("AFL_DISABLE_TRIM", "1");
    Fuzzer::start(&mut command, workspace.instance(name))
}

/// Runs until the first question of this run has been answered or refused.
fn ask_once(mut fuzzer: Fuzzer, server: &MockServer) {
    let before = server.requests().len();
    fuzzer.wait_until("a question", |fuzzer| {
        server.requests().len() > before || !fuzzer.messages().is_empty()
    });
    fuzzer.stop();
}

#[test]
fn another_instance_gets_only_what_is_left_of_the_budget() {
    let workspace = Workspace::with_store();
    let server = MockServer::start(|_, _| Reply::content("{}"));
    for name in ["first", "second"] {
        ask_once(
            start(&workspace, &server, name, &[], "max_calls: 1"),
            &server,
        );
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_question_that_a_kill_cuts_short_is_counted_but_a_fresh_start_has_a_new_budget() {
    let workspace = Workspace::with_store();
    let server = MockServer::start(|_, _| Reply::Hang);
    let start = |options: &[&str]| start(&workspace, &server, "only", options, "max_calls: 1");
    let mut killed = start(&[]);
    killed.wait_until("a question", |_| !server.requests().is_empty());
    killed.process.kill();
    // afl-fuzz's lock on its folder lasts until its children have gone too.
    wait_until("the target to end", || workspace.processes().is_empty());
    ask_once(start(&["-i", "-"]), &server);
    assert_eq!(server.requests().len(), 1);
    ask_once(start(&[]), &server);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_private_instance_keeps_its_resume_and_its_neighbours_private() {
    let workspace = Workspace::with_store();
    let server = MockServer::start(|_, _| Reply::content("{}"));
    for (name, options, config) in [
        ("secret", &[][..], "private: true"),
        ("secret", &["-i", "-"], ""),
        ("neighbour", &[], ""),
    ] {
        ask_once(start(&workspace, &server, name, options, config), &server);
        let prompts = server
            .requests()
            .into_iter()
            .map(|request| request.body.to_string());
        assert!(
            !String::from_iter(prompts).contains(SEED_TEXT),
            "{name} {options:?}"
        );
    }
    assert!(server.requests().len() >= 3);
}
