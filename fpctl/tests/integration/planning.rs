//! `fpctl plan` and `fpctl trial`, on seeds and beside a running campaign.

use crate::support::*;
use serde_json::Value;

fn with_recipes() -> Workspace {
    let workspace = Workspace::with_target();
    // A fragment runs before any mutation, so the recipe wins however few executions its trial has.
    workspace.write(
        "recipes/right.json",
        r#"{"tokens": ["quokkazu"], "fragments": ["quokkazu"]}"#,
    );
    workspace.write(
        "recipes/useless.json",
        r#"{"tokens": ["nothing"], "operators": {"overwrite_token": 1}}"#,
    );
    workspace
}

#[test]
fn trial_ranks_recipes_from_seeds_alone() {
    let workspace = with_recipes();
    // These reach all but the hashed gate, so the control need not find as much as the useless recipe.
    for seed in ["a", "chestnut", "hazelnut"] {
        workspace.write(&format!("seeds/{seed}"), seed);
    }
    let output =
        succeed(&mut workspace.fpctl("trial -i seeds recipes --time 2s --json -- ./target @@"));
    let trials = &serde_json::from_str::<Value>(&output).unwrap()["trials"];
    let ranking: Vec<[&Value; 2]> = (0..3)
        .map(|at| [&trials[at]["recipe"], &trials[at]["outcome"]])
        .collect();
    assert_eq!(
        ranking,
        [
            ["right", "won"],
            ["useless", "dropped"],
            ["control", "control"]
        ]
    );
    assert_eq!(workspace.list("."), ["recipes", "seeds", "target"]);
}

#[test]
fn trial_hands_its_winner_and_its_finds_to_the_running_campaign() {
    let workspace = with_recipes();
    let mut campaign =
        Running::start(&mut workspace.fpctl("run -i seeds -o out --afl '-t 5000' -- ./target @@"));
    campaign.wait_until("the campaign", |_| {
        !workspace
            .read_or_empty("out/default/fuzzpilot/summary.json")
            .is_empty()
    });
    let mut command = workspace.fpctl("trial .. ../../recipes/right.json --time 2s --promote");
    let table = succeed(command.current_dir(workspace.path("out/default")));
    assert!(
        table.lines().nth(1).unwrap().starts_with("right    won"),
        "{table}"
    );
    campaign.wait_until("the winner", |_| {
        workspace
            .read_or_empty("out/default/fuzzpilot/events.jsonl")
            .contains(r#""recipe":"right-"#)
    });
    campaign.wait_until("its find", |_| {
        workspace
            .list("out/default/queue")
            .iter()
            .any(|name| name.contains("fp:right"))
    });
    campaign.wait_until("an empty inbox", |_| {
        workspace.list("out/default/fuzzpilot/inbox").is_empty()
    });

    let plan = succeed(&mut workspace.fpctl("plan out --save proposals"));
    assert!(plan.contains("(rule)\n  proposes: "), "{plan}");
    succeed(&mut workspace.fpctl("recipe check proposals"));
}

#[test]
fn plan_takes_a_campaigns_config_and_keeps_a_private_one_private() {
    let workspace = Workspace::with_target();
    let server = MockServer::start(|_, _| Reply::content("{}"));
    workspace.write(
        "config.yaml",
        format!("model:\n  endpoint: {}\n", server.url()),
    );
    let mut run = workspace
        .fpctl("run --config config.yaml -i seeds -o out --afl '-t 5000 -E 100' -- ./target @@");
    succeed(run.env("FUZZPILOT_MODEL_PRIVATE", "true"));
    let plan = succeed(workspace.fpctl("plan .").current_dir(workspace.path("out")));
    assert!(plan.contains("format (model"), "{plan}");
    assert!(!server.requests().is_empty());
    assert!(
        server
            .requests()
            .iter()
            .all(|request| !request.body.to_string().contains("plain words"))
    );
}

#[test]
fn trial_names_what_is_wrong_before_it_fuzzes() {
    let workspace = with_recipes();
    workspace.write("bad.json", r#"{"tokens": 1}"#);
    for (line, parts) in [
        (
            "trial -i seeds bad.json -- ./target",
            &["bad.json", "tokens"][..],
        ),
        (
            "trial -i seeds recipes recipes -- ./target",
            &["right", "taken"],
        ),
        (
            "trial -i seeds recipes --promote -- ./target",
            &["--promote"],
        ),
        ("trial seeds recipes", &["seeds"]),
    ] {
        fail_with(&mut workspace.fpctl(line), parts);
    }
}

#[test]
fn plan_prints_the_models_proposal_as_text_and_fails_with_a_refusing_endpoint() {
    let workspace = Workspace::with_target();
    let plan = |server: &MockServer| {
        let mut command = workspace.fpctl("plan -i seeds -- ./target @@");
        command
            .env("FUZZPILOT_MODEL_ENDPOINT", server.url())
            .env("FUZZPILOT_MODEL", "test");
        command
    };
    let helpful = MockServer::start(|_, _| {
        Reply::content(r#"{"tokens": ["quokkazu"], "diagnosis": "a \u001b[2Jhash"}"#)
    });
    let output = succeed(&mut plan(&helpful));
    assert!(
        output.contains("quokkazu") && output.contains("a  [2Jhash"),
        "{output}"
    );
    let prompt = helpful
        .requests()
        .iter()
        .map(|request| request.body.to_string())
        .collect::<String>();
    assert!(
        prompt.contains("plain words")
            && prompt.contains("hazelnut")
            && prompt.contains("unreached_edges")
    );
    fail_with(
        &mut plan(&MockServer::start(|_, _| Reply::error(401, "no"))),
        &["no usable reply", "401"],
    );
}

#[test]
fn plan_keeps_to_what_the_campaign_allowed() {
    let workspace = Workspace::with_target();
    let server = MockServer::start(|_, _| Reply::content("{}"));
    let config = format!("model:\n  endpoint: {}\n  max_calls: 1\n", server.url());
    workspace.write("config.yaml", config);
    let run = |out: &str| {
        workspace.fpctl(&format!(
            "run --config config.yaml -i seeds -o {out} --afl '-t 5000' -- ./target @@"
        ))
    };
    let mut spent = Running::start(&mut run("spent"));
    spent.wait_until("a request", |_| !server.requests().is_empty());
    spent.interrupt();
    fail_with(&mut workspace.fpctl("plan spent"), &["no usable reply"]);

    let mut ruled = Running::start(run("ruled").env("FUZZPILOT_ABLATION", "rule-only"));
    let summary = workspace.path("ruled/default/fuzzpilot/summary.json");
    ruled.wait_until("the campaign", |_| summary.exists());
    ruled.interrupt();
    succeed(&mut workspace.fpctl("plan ruled"));
    assert_eq!(server.requests().len(), 1);
}
