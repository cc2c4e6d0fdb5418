use crate::support::*;
use fuzzpilot_engine::recipe::Recipe;

/// Coverage stalls from minute 10 to 30, and from minute 35 on.
fn snapshot(minute: u64) -> String {
    let edges = 100 + 20 * minute.min(10) + 20 * minute.saturating_sub(30).min(5);
    let (seconds, execs) = (minute * 60, minute * 60_000);
    format!(
        "run_time : {seconds}\nexecs_done : {execs}\ncorpus_count : 9\nsaved_crashes : 2\nedges_found : {edges}\n"
    )
}

/// The names sort in another order than the times.
fn save(workspace: &Workspace, folder: &str, change: impl Fn(String) -> String) {
    (0..=50).for_each(|minute| {
        workspace.write(&format!("{folder}/{minute}"), change(snapshot(minute)))
    });
}

#[test]
fn plateaus_lead_to_loadable_proposals_and_nothing_else_is_written() {
    let workspace = Workspace::with_target();
    save(&workspace, "saved", |text| text);
    workspace.write(
        "config.yaml",
        "target: {binary: ./target, input_dir: seeds}\nafl: {plateau_window_sec: 300}\n",
    );
    let before = files_under(&workspace.path(""));
    let said = succeed(&mut workspace.fpctl("replay saved --config config.yaml -o dry"));
    assert_holds(
        &said,
        &["51 samples over 50m 0s: 2 plateaus", "dry/report.html"],
    );
    let mut after = files_under(&workspace.path(""));
    after.retain(|path, _| !path.starts_with(workspace.path("dry")));
    assert!(before == after);

    let rows = [
        "| 10m 0s | 31m 0s | 21m 0s | 300 |",
        "| 35m 0s | the end | 15m 0s | 400 |",
        "| 15m 0s | mutator |",
    ];
    assert_holds(&workspace.read("dry/report.md"), &rows);
    let load =
        |name: &String| Recipe::load(&workspace.path(&format!("dry/proposals/{name}"))).unwrap();
    let recipes: Vec<Recipe> = workspace.list("dry/proposals").iter().map(load).collect();
    assert!(
        recipes
            .iter()
            .flat_map(|recipe| &recipe.tokens)
            .any(|token| **token == *b"chestnut")
    );

    let mut patient = workspace.fpctl("replay saved -o patient");
    assert_holds(
        &succeed(patient.env("FUZZPILOT_PLATEAU_WINDOW_SEC", "1500")),
        &["0 plateaus, 0 proposals"],
    );
}

#[test]
fn older_keys_and_other_editors_give_the_same_report() {
    let workspace = Workspace::new();
    save(&workspace, "clean", |text| text);
    save(&workspace, "other", |text| {
        let older = text
            .replace("corpus_count", "paths_total")
            .replace("saved_", "unique_");
        format!("\u{feff}{}", older.to_uppercase().replace('\n', "\r\n\r\n"))
    });
    workspace.write("other/notes.txt", "Saved once a minute.\n");
    succeed(&mut workspace.fpctl("replay clean -o one"));
    let warning = text(&exit_with(0, &mut workspace.fpctl("replay other -o two")).stderr);
    assert_holds(&warning, &["passed over: 1", "notes.txt"]);
    assert_holds(
        &workspace.read("one/report.md"),
        &["| Corpus | 9 entries |", "| Crashes | 2 |"],
    );
    assert_eq!(
        workspace.read("one/report.md"),
        workspace.read("two/report.md")
    );
}

#[test]
fn bad_input_gets_one_message_and_no_output() {
    let workspace = Workspace::new();
    workspace.write("early", snapshot(5));
    workspace.write("foreign", snapshot(9).replace("540000", "7"));
    workspace.write("negative", snapshot(9).replace("540000", "-7"));
    for (line, parts) in [
        ("gone -o dry", ["gone: No such file", "fuzzer_stats"]),
        (
            "early seeds/seed -o dry",
            ["seeds/seed: it has no run_time", "fuzzer_stats"],
        ),
        ("seeds -o dry", ["no statistics", "seeds/seed"]),
        (
            "negative -o dry",
            ["negative", "execs_done is not a number"],
        ),
        (
            "foreign early -o dry",
            ["foreign is later than early", "one instance"],
        ),
        ("early -o seeds", ["seeds is not empty", "-o"]),
        ("early -o early", ["cannot write to early", "-o"]),
    ] {
        fail_with(&mut workspace.fpctl(&format!("replay {line}")), &parts);
    }
    assert_eq!(
        workspace.list(""),
        ["early", "foreign", "negative", "seeds"]
    );
}
