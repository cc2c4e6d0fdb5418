//! The loop from plateau to promotion, in one afl-fuzz process.

use super::*;
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

const WORD: &str = HASHED_WORDS[0];
pub const BRISK: [(&str, &str); 2] = [
    ("FUZZPILOT_PLATEAU_WINDOW_SEC", "1"),
    ("FUZZPILOT_MICRO_BUDGET_SEC", "1"),
];

fn agent_of(request: &Value) -> &str {
    request["response_format"]["json_schema"]["name"]
        .as_str()
        .unwrap()
}

/// Useless tokens at start-up, and at the plateau from every role but the comparison's.
fn model() -> MockServer {
    MockServer::start(|number, request| {
        let reply = match agent_of(request) {
            "coordinator" => json!({"ask": ["dictionary", "comparison"]}),
            "diagnosis" => json!({"diagnosis": "a hash guards the code"}),
            "analysis" => json!({"memory": "hashed words open gates"}),
            // A fragment runs before any mutation, so it wins however few executions its trial has.
            "comparison" => json!({"tokens": [WORD], "fragments": [WORD]}),
            _ => json!({"tokens": [format!("useless{number}")]}),
        };
        Reply::content(&reply.to_string())
    })
}

fn campaign(workspace: &Workspace, options: &[&str], server: &MockServer) -> Command {
    workspace.write("config.yaml", "micro_campaign:\n  num_candidates: 2\n");
    let mut command = workspace.afl_fuzz(options, Fixture::PersistentGates.path());
    command.envs(BRISK).env("FUZZPILOT_CONFIG", "config.yaml");
    command
        .env("FUZZPILOT_MODEL_ENDPOINT", server.url())
        .env("FUZZPILOT_MODEL", "test");
    command
}

fn promoted_recipes(instance: &Instance) -> String {
    let folder = instance.record_file("promoted_recipes");
    let read = |name: &String| fs::read_to_string(folder.join(name)).unwrap_or_default();
    file_names_or_empty(&folder).iter().map(read).collect()
}

fn has_word(instance: &Instance) -> bool {
    instance
        .queue()
        .iter()
        .any(|(_, content)| contains(content, WORD))
}

#[test]
fn the_right_recipe_wins_its_trial_and_is_remembered_and_replayed() {
    let (workspace, server) = (Workspace::with_store(), model());
    // These reach all but the hashed gates, so a useless recipe finds nothing even if the plateau
    // comes after few executions.
    for (name, seed) in [
        ("short", "a".into()),
        ("word", BINARY_WORD.into()),
        ("long", "ab".repeat(300)),
    ] {
        workspace.write(&format!("seeds/{name}"), seed);
    }
    let mut fuzzer = workspace.start(&mut campaign(&workspace, &[], &server));
    fuzzer.wait_for_find(WORD);
    let sql = "select count(*) from agent_memory where text = 'hashed words open gates'";
    fuzzer.wait_until("the analysis", |fuzzer| {
        fuzzer.instance.number(sql) > Some(0)
    });
    // The winner may have found the word again before the trial's own find is replayed.
    let sql = "select sum(execs) from recipe_yields where recipe like 'comparison-%' and operator = 'import'";
    fuzzer.wait_until("the import", |fuzzer| fuzzer.instance.number(sql) > Some(0));
    assert_no_message(&fuzzer.stop());

    let instance = &fuzzer.instance;
    let count = |condition: &str| {
        instance.number(&format!(
            "select count(*) from micro_results where round = 1 and {condition}"
        ))
    };
    assert_eq!(
        count("recipe like 'comparison-%' and promoted and new_edges > 0"),
        Some(1)
    );
    assert_eq!(
        count("recipe like 'dictionary-%' and outcome = 'dropped' and not promoted"),
        Some(1)
    );
    assert_eq!(count("outcome = 'control' and execs_done > 0"), Some(1));
    assert!(promoted_recipes(instance).contains(WORD));
    let requests = server.requests();
    let prompt = requests
        .iter()
        .find(|request| agent_of(&request.body) == "comparison")
        .unwrap()
        .body
        .to_string();
    for part in [
        "a hash guards the code",
        "plateau: 0 new edges",
        "plain words",
        "open_hashed_gates",
        "useless0",
    ] {
        assert!(prompt.contains(part), "{part} is not in {prompt}");
    }

    // A resume has the winner and the memory, and so has another campaign that is handed them.
    let (other, recording) = (Workspace::with_store(), workspace.path("recording.jsonl"));
    fs::copy(instance.record_file("agent_decisions.jsonl"), &recording).unwrap();
    let mut handed = campaign(&other, &[], &server);
    handed.env("FUZZPILOT_MEMORY", workspace.path("out"));
    for (place, mut command) in [
        (&workspace, campaign(&workspace, &["-i", "-"], &server)),
        (&other, handed),
    ] {
        let before = server.requests().len();
        let mut fuzzer = place.start(&mut command);
        fuzzer.wait_until("a prompt", |_| server.requests().len() > before);
        assert!(
            server.requests()[before]
                .body
                .to_string()
                .contains("hashed words open gates")
        );
        let has_winner = Some(std::ptr::eq(place, &workspace));
        fuzzer.wait_until("the live recipes", |fuzzer| {
            fuzzer.instance.arena_holds(WORD) == has_winner
        });
    }

    let replaying = Workspace::with_store();
    let mut command = campaign(&replaying, &[], &server);
    command
        .env_remove("FUZZPILOT_MODEL_ENDPOINT")
        .env("FUZZPILOT_MODEL_REPLAY", recording);
    replaying.start(&mut command).wait_for_find(WORD);
}

#[test]
fn rules_alone_plan_and_back_off_but_never_guess_the_word() {
    let (workspace, server) = (Workspace::with_store(), model());
    let mut command = campaign(&workspace, &[], &server);
    let mut fuzzer = workspace.start(command.env("FUZZPILOT_ABLATION", "rule-only"));
    let trials = fuzzer.wait_for_events("trial", 6);
    assert_no_message(&fuzzer.stop());
    assert!(
        trials
            .iter()
            .all(|trial| trial["outcome"].as_str().unwrap() != "failed"),
        "{trials:#?}"
    );
    assert!(server.requests().is_empty() && !has_word(&fuzzer.instance));
    let sql = "select count(*) from agent_decisions where source != 'rules' or fallback_used";
    assert_eq!(fuzzer.instance.number(sql), Some(0));
}

#[test]
fn without_a_budget_for_trials_the_rules_proposals_go_on_probation() {
    let workspace = Workspace::with_store();
    let mut fuzzer = workspace.fuzz(&[], &[BRISK[0]]);
    // No rule of this name is applied at start-up.
    let is_from_plateau = |event: &Value| event["recipe"].as_str().unwrap().starts_with("format-");
    fuzzer.wait_until("a plateau's proposal", |fuzzer| {
        let proposals = fuzzer.instance.events_or_empty("recipe_on_probation");
        proposals.iter().any(is_from_plateau)
    });
    assert_no_message(&fuzzer.stop());
    assert!(!fuzzer.instance.record_file("micro").exists());
}

#[test]
fn a_model_sees_the_projects_manual_unless_prompts_are_private() {
    for is_private in [false, true] {
        let (workspace, server) = (Workspace::with_store(), model());
        let source = "#include <stdio.h>\n#include <string.h>\nint main(void) { char line[99] = {0}; \
            fread(line, 1, 98, stdin); if (strstr(line, \"walnut\")) puts(line); \
            return strstr(line, \"hazelnut\") != 0; }";
        workspace.write("project/src/main.c", source);
        workspace.write("project/README.md", "A walnut precedes a hazelnut.");
        workspace.compile("afl-clang-fast -g -O0 project/src/main.c", "target");
        let mut command = workspace.afl_fuzz(&[], "./target");
        command.env("FUZZPILOT_MODEL_ENDPOINT", server.url());
        command.env("FUZZPILOT_MODEL_PRIVATE", is_private.to_string());
        let mut fuzzer = workspace.start(&mut command);
        fuzzer.wait_until("a prompt", |_| !server.requests().is_empty());
        let prompt = server.requests()[0].body.to_string();
        assert_eq!(prompt.contains("precedes"), !is_private, "{prompt}");
    }
}

#[test]
fn without_trials_a_proposal_earns_its_place_and_then_loses_it() {
    let (workspace, server) = (Workspace::with_store(), model());
    let mut command = campaign(&workspace, &[], &server);
    let mut fuzzer = workspace.start(command.env("FUZZPILOT_ABLATION", "no-microcampaign"));
    fuzzer.wait_until("the promotion", |fuzzer| {
        promoted_recipes(&fuzzer.instance).contains(WORD)
    });
    let is_useless = |event: &Value| event["recipe"].as_str().unwrap().starts_with("format-");
    fuzzer.wait_until("a retirement", |fuzzer| {
        fuzzer
            .instance
            .events_or_empty("recipe_retired")
            .iter()
            .any(is_useless)
    });
    // By its name: its token may have reached the queue by chance, and be learned from there.
    let retirements = fuzzer.instance.events("recipe_retired");
    let retired = retirements.into_iter().find(is_useless).unwrap();
    fuzzer.wait_until("its removal", |fuzzer| {
        let name = retired["recipe"].as_str().unwrap();
        fuzzer.instance.arena_holds(name) == Some(false)
    });
    assert_no_message(&fuzzer.stop());
    assert!(has_word(&fuzzer.instance) && fuzzer.instance.events("trial").is_empty());
}

#[test]
fn with_our_stage_off_tokens_are_tried_as_dictionaries_and_only_finds_come_back() {
    let (workspace, server) = (Workspace::with_store(), model());
    let mut command = campaign(&workspace, &[], &server);
    let mut fuzzer = workspace.start(command.env("FUZZPILOT_ABLATION", "no-mutator"));
    fuzzer.wait_for_find(WORD);
    assert_no_message(&fuzzer.stop());
    let sql = "select count(*) from recipe_yields where operator != 'import'";
    assert_eq!(fuzzer.instance.number(sql), Some(0));
}

#[test]
fn the_other_modes_change_when_and_what_is_planned() {
    let server = model();
    let start = |workspace: &Workspace, mode: &str| {
        workspace.start(campaign(workspace, &[], &server).env("FUZZPILOT_ABLATION", mode))
    };
    let workspaces = [(); 4].map(|()| Workspace::with_store());
    let mut baseline = start(&workspaces[0], "baseline-afl");
    baseline.wait_for_events("plateau_began", 1);
    let mut random = start(&workspaces[1], "random-recipe");
    let proposals = random.wait_for_events("recipe_on_probation", 1);
    assert!(
        proposals[0]["recipe"]
            .as_str()
            .unwrap()
            .starts_with("random-")
    );
    [random, baseline]
        .iter_mut()
        .for_each(|fuzzer| assert_no_message(&fuzzer.stop()));
    assert!(
        server.requests().is_empty()
            && workspaces[0]
                .instance("default")
                .events("planning_began")
                .is_empty()
    );

    let mut blind = start(&workspaces[2], "no-static-analysis");
    blind.wait_until("a prompt", |_| !server.requests().is_empty());
    drop(blind);
    assert!(
        !server.requests()[0]
            .body
            .to_string()
            .contains("open_hashed_gates")
    );
    let rounds = start(&workspaces[3], "no-plateau").wait_for_events("planning_began", 2);
    assert_eq!(rounds[1]["reason"], "timer: every 1 s");
}

#[test]
fn one_instance_plans_the_other_gets_its_winners_and_takes_over() {
    let (workspace, server) = (Workspace::with_store(), model());
    let start = |option: &str, name: &str| {
        Fuzzer::start(
            &mut campaign(&workspace, &[option, name], &server),
            workspace.instance(name),
        )
    };
    let mut first = start("-M", "first");
    first.wait_for_events("planning_began", 1);
    let mut second = start("-S", "second");
    second.wait_until("the winner", |fuzzer| {
        fuzzer.instance.arena_holds(WORD) == Some(true)
    });
    assert!(second.instance.events("planning_began").is_empty());
    first.stop();
    assert_ne!(
        second.wait_for_events("planning_began", 1)[0]["reason"],
        "start-up"
    );
}
