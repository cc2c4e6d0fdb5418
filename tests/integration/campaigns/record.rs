//! What a campaign records, and what becomes of it in the next run.

use super::*;
use std::fs;

/// Fuzzes until a recipe has opened its gate, and stops.
fn run_until_find(workspace: &Workspace, options: &[&str], word: &str) -> Instance {
    workspace.add_recipe(word, word);
    let mut fuzzer = workspace.fuzz(options, &[]);
    fuzzer.wait_for_find(word);
    fuzzer.wait_for_recipe(word);
    fuzzer.wait_for_events("recipe_on_probation", 1);
    assert_no_message(&fuzzer.stop());
    workspace.instance("default")
}

fn read(instance: &Instance, name: &str) -> String {
    fs::read_to_string(instance.record_file(name)).unwrap()
}

#[test]
fn the_documented_queries_and_files_describe_the_run() {
    let workspace = Workspace::with_store();
    let instance = run_until_find(&workspace, &[], HASHED_WORDS[0]);
    let (database, metadata, queue) = (
        instance.database().unwrap(),
        instance.metadata(),
        instance.queue(),
    );
    let stats = fs::read_to_string(instance.folder.join("fuzzer_stats")).unwrap();
    let stat = |key: &str| {
        let line = stats.lines().find(|line| line.starts_with(key)).unwrap();
        line.split_once(": ").unwrap().1
    };

    let decisions = "select agent, schema_valid, fallback_used, latency_ms from agent_decisions order by created_ts;";
    let mut statement = database.prepare(decisions).unwrap();
    let rows = statement.query_map([], |row| row.try_into()).unwrap();
    let rows: Vec<(String, bool, bool, u64)> = rows.map(Result::unwrap).collect();
    // With no model, only the rules of the start-up round decide, and at once.
    assert_eq!(rows[0], ("dictionary".into(), true, false, 0));
    assert!(
        rows[1..]
            .iter()
            .all(|row| *row == ("comparison".into(), true, false, 0))
    );
    assert_eq!(
        rows.len(),
        read(&instance, "agent_decisions.jsonl").lines().count()
    );
    assert_eq!(
        instance.number("select count(*) from micro_results;"),
        Some(0)
    );
    let telemetry = "select campaign_id, execs_done, paths_total, bitmap_cvg, unique_crashes from telemetry order by ts desc limit 10;";
    let (campaign_id, execs, paths, coverage, crashes): (String, u64, usize, f64, u64) = database
        .query_row(telemetry, [], |row| row.try_into())
        .unwrap();
    assert_eq!(metadata["campaign_id"], campaign_id);
    // The hooks' count, which the record also uses, may be a few executions ahead of AFL++'s.
    let afl_execs: u64 = stat("execs_done").parse().unwrap();
    assert!(
        (afl_execs..afl_execs + 100).contains(&execs),
        "{execs} for {afl_execs}"
    );
    assert_eq!((paths, crashes), (queue.len(), 0));
    assert_eq!(format!("{coverage:.2}%"), stat("bitmap_cvg"));
    let our_finds = queue
        .iter()
        .filter(|(name, _)| name.contains(",fp:"))
        .count();
    assert_eq!(
        instance.number("select sum(finds) from recipe_yields"),
        Some(our_finds as i64)
    );

    let csv = read(&instance, "coverage.csv");
    let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    assert!(rows.iter().all(|row| row.len() == rows[0].len()));
    assert_eq!(
        [rows[0][2], rows.last().unwrap()[2]],
        ["execs_done", &execs.to_string()]
    );
    assert_eq!(
        instance.number("select count(*) from telemetry"),
        Some(rows.len() as i64 - 1)
    );

    let logged = read(&instance, "events.jsonl").lines().count();
    assert_eq!(
        instance.number("select count(*) from events"),
        Some(logged as i64)
    );
    assert_eq!(instance.events("run_started").len(), 1);
    assert_eq!(instance.events("run_finished").len(), 1);

    let checksum = succeed(
        workspace
            .command("sha256sum")
            .arg(Fixture::PersistentGates.path()),
    );
    assert_eq!(metadata["target_sha256"], checksum[..64]);
    assert_eq!(metadata["afl_version"], stat("afl_version"));
    let command_line = metadata["command_line"].as_str().unwrap();
    assert!(
        command_line.contains("FUZZPILOT_RECIPE_STORE=store"),
        "{command_line}"
    );
    assert!(command_line.contains("-i seeds -o out"), "{command_line}");
}

#[test]
fn a_resume_continues_the_record() {
    let workspace = Workspace::with_store();
    let instance = run_until_find(&workspace, &[], HASHED_WORDS[0]);
    let (first, first_execs) = (instance.metadata(), instance.execs_of("%"));
    let first_files = ["events.jsonl", "coverage.csv"].map(|name| (name, read(&instance, name)));

    run_until_find(&workspace, &["-i", "-"], HASHED_WORDS[1]);
    let second = instance.metadata();
    assert_eq!(second["campaign_id"], first["campaign_id"]);
    assert_ne!(second["run_id"], first["run_id"]);
    assert_eq!([&first["resumed"], &second["resumed"]], [false, true]);
    assert_eq!(instance.number("select count(ended_ts) from runs"), Some(2));
    assert!(0 < first_execs && first_execs < instance.execs_of("%"));
    assert_eq!(
        instance.number("select max(our_execs) from telemetry"),
        Some(instance.execs_of("%"))
    );
    for (name, before) in first_files {
        let after = read(&instance, name);
        assert!(after.starts_with(&before) && after != before, "{name}");
    }
    assert!(!instance.record_file("earlier_runs").exists());
}

#[test]
fn a_fresh_start_keeps_the_old_record_as_an_earlier_run() {
    let workspace = Workspace::with_store();
    let instance = run_until_find(&workspace, &[], HASHED_WORDS[0]);
    let first_id = instance.metadata()["campaign_id"]
        .as_str()
        .unwrap()
        .to_owned();
    let first_files = ["events.jsonl", "coverage.csv", "run_metadata.json"]
        .map(|name| (name, read(&instance, name)));

    run_until_find(&workspace, &[], HASHED_WORDS[1]);
    assert_ne!(instance.metadata()["campaign_id"], first_id);
    assert_eq!(instance.events("run_started").len(), 1);
    for (name, before) in first_files {
        assert_eq!(
            read(&instance, &format!("earlier_runs/{first_id}/{name}")),
            before
        );
    }
    for table in ["runs", "telemetry", "recipe_yields"] {
        let campaigns = format!("select count(distinct campaign_id) from {table}");
        assert_eq!(instance.number(&campaigns), Some(2), "{table}");
    }
}
