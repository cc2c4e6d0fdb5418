//! Each state is told as what it is, and a damaged run spoils no other.

use super::*;
use std::fs;

#[test]
fn damaged_and_deleted_runs_are_shown_as_such_beside_a_sound_one() {
    let workspace = with_campaign();
    let script = "cd runs; for name in torn garbled piped gone; do cp -a out $name; done
        truncate -s 90 torn/default/fuzzer_stats torn/triage/bugs.json torn/coverage/*.*
        for file in $(find garbled -type f); do echo '[{\"' > $file; done
        rm piped/default/fuzzpilot/summary.json; mkfifo piped/default/fuzzpilot/summary.json
        mkdir -p launched modes/runs; touch launched/.fpctl-launch; echo '{' | tee launched/launch.json > modes/plan.json";
    succeed(workspace.command("sh").args(["-ec", script]));
    let dashboard = Dashboard::start(&workspace, "runs absent");
    let sound = dashboard.home_of("out");
    assert_eq!(dashboard.run("gone")["health"], "finished");
    fs::remove_dir_all(workspace.path("runs/gone")).unwrap();
    let states = [
        ("out", "finished"),
        ("torn", "damaged"),
        ("garbled", "damaged"),
        ("piped", "damaged"),
        ("launched", "damaged"),
        ("modes", "damaged"),
        ("gone", "missing"),
        ("absent", "missing"),
    ];
    for (name, health) in states {
        assert_eq!(
            dashboard.run(name)["health"],
            health,
            "{:#}",
            dashboard.run(name)
        );
        let home = dashboard.home_of(name);
        for tab in ["", "/finds", "/planning", "/coverage", "/logs"] {
            assert_holds(
                &dashboard.page(&format!("{home}{tab}")),
                &[&format!("pill {health}")],
            );
        }
        dashboard.page(&format!("/compare?a={}&b={}", &sound[6..], &home[6..]));
    }
    assert_holds(&dashboard.page("/"), &["half-written", "deleted or moved"]);
    assert_holds(
        &dashboard.page("/bugs"),
        &["SIGABRT", "torn/triage/bugs.json"],
    );
}

#[test]
fn a_bug_is_new_then_known_then_fixed() {
    let workspace = with_campaign();
    let dashboard = Dashboard::start(&workspace, "runs");
    assert_holds(
        &dashboard.page("/bugs?state=new&q=sigabrt&sort=last"),
        &["pill new"],
    );
    succeed(&mut workspace.fpctl("triage runs/out --baseline runs/out/triage"));
    assert_holds(&dashboard.page("/bugs"), &["pill known"]);
    build(&workspace, "-DFIXED");
    for _ in 0..2 {
        succeed(&mut workspace.fpctl("triage runs/out"));
        assert_holds(&dashboard.page("/bugs"), &["pill fixed", "SIGABRT"]);
    }
    assert_eq!(dashboard.run("out")["bugs"], 0);
}

#[test]
fn plain_afl_fuzz_is_stopped_and_a_killed_fpctl_is_dead() {
    let workspace = Workspace::with_target();
    let mut plain = Running::start(&mut workspace.plain_afl_fuzz("-i seeds -o plain -- ./target"));
    let mut ours = Running::start(&mut workspace.fpctl("run -i seeds -o out -- ./target"));
    let dashboard = Dashboard::start(&workspace, "plain out");
    let await_state =
        |name: &str, health: &str| wait_until(health, || dashboard.run(name)["health"] == health);
    await_state("plain", "running");
    assert_eq!(
        dashboard
            .ask(&format!("POST {}/actions/stop", dashboard.home_of("plain")))
            .0,
        303
    );
    assert_eq!(plain.wait(), Some(0));
    await_state("plain", "finished");
    await_state("out", "running");
    ours.kill();
    await_state("out", "dead");
    assert_eq!(dashboard.run("out")["next_step"], "resume");
}
