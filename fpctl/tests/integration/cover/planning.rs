//! A campaign's coverage build is found by itself, and its planner acts on the advice.

use super::*;

const SERIAL: &str = "73519846201";

#[test]
fn a_running_campaign_passes_the_branch_that_coverage_points_to() {
    let workspace = Workspace::new();
    workspace.write("serial.c", include_str!("serial.c"));
    succeed(
        &mut workspace
            .fpctl("build -p afl,coverage -o builds -- sh -c '$CC -O0 serial.c -o serial'"),
    );
    let mut run = workspace.fpctl("run -i seeds -o out --afl '-t 5000' -- builds/afl/serial @@");
    run.envs([
        ("FUZZPILOT_PLATEAU_WINDOW_SEC", "1"),
        ("FUZZPILOT_MICRO_BUDGET_SEC", "1"),
        // The source holds the number, and would let another learner pass the branch first.
        ("FUZZPILOT_LEARN", "-source"),
    ]);
    let mut campaign = Running::start(&mut run);
    campaign.wait_until("the first round", |_| {
        !workspace
            .read_or_empty("out/default/fuzzpilot/agent_decisions.jsonl")
            .is_empty()
    });
    let server = MockServer::start(|_, _| Reply::content("{}"));
    let plan = |is_private: &str| {
        let mut plan = workspace.fpctl("plan out --json");
        plan.env("FUZZPILOT_MODEL_ENDPOINT", server.url());
        let json = succeed(plan.env("FUZZPILOT_MODEL_PRIVATE", is_private));
        let plan: Value = serde_json::from_str(&json).unwrap();
        let all = |field: &str| -> String {
            (items(&plan["decisions"])
                .iter()
                .map(|decision| decision[field].to_string()))
            .collect()
        };
        (all("prompt"), all("recipe"))
    };
    let (prompts, recipes) = plan("true");
    assert!(prompts.contains("edges"), "{prompts}");
    assert!(!prompts.contains("blockers") && !recipes.contains(SERIAL));

    let screen = succeed(&mut workspace.fpctl("cover out"));
    assert!(screen.contains("out/coverage/html/index.html"), "{screen}");
    let (prompts, recipes) = plan("false");
    assert!(prompts.contains("serial.c:15 never true: if (strtoll") && recipes.contains(SERIAL));
    let (prompts, _) = plan("true");
    assert!(
        prompts.contains("blockers") && !prompts.contains(SERIAL) && !prompts.contains("== SERIAL")
    );

    campaign.wait_until("the find", |_| {
        workspace
            .list_or_empty("out/default/queue")
            .iter()
            .any(|name| {
                name.contains("fp:coverage-")
                    && workspace
                        .read_or_empty(&format!("out/default/queue/{name}"))
                        .contains(SERIAL)
            })
    });
    campaign.interrupt();
    let advice = json_of(&workspace, "cover out --json");
    assert_eq!(advice["functions"]["covered"], 2);
}
