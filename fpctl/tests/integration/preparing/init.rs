//! `fpctl init`.

use crate::support::*;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_engine::rng::Rng;

#[track_caller]
fn load_without_warning(workspace: &Workspace) -> Config {
    let variable = (
        "FUZZPILOT_CONFIG".into(),
        workspace.path("fuzzpilot.yaml").into(),
    );
    let (config, warnings) = Config::load_strictly(&Environment::from([variable])).unwrap();
    assert_eq!(warnings, [""; 0]);
    Config {
        path: None,
        ..config
    }
}

#[test]
fn the_starter_changes_no_default_and_each_of_its_settings_has_an_effect() {
    let workspace = Workspace::new();
    succeed(&mut workspace.fpctl("init"));
    assert_eq!(load_without_warning(&workspace), Config::default());

    let starter = workspace.read("fuzzpilot.yaml");
    let is_setting = |line: &&str| line.starts_with("  #") && !line.starts_with("  # ");
    assert!(starter.lines().filter(is_setting).count() > 10);
    for line in starter.lines().filter(is_setting) {
        workspace.write(
            "fuzzpilot.yaml",
            starter.replace(line, &line.replacen('#', "", 1)),
        );
        assert_ne!(
            load_without_warning(&workspace),
            Config::default(),
            "{line}"
        );
    }
}

#[test]
fn any_target_and_arguments_read_back_unchanged() {
    let mut rng = Rng::new(1);
    let letters: Vec<char> = "a1 #:-\"'\\\n\t@&*!|>%,é😀\u{7f}\u{85}\u{2028}\u{feff}"
        .chars()
        .collect();
    let mut word = |length| (0..length).map(|_| rng.pick(&letters).unwrap()).collect();
    let mut arguments: Vec<String> = (0..100).map(|number| word(number % 10)).collect();
    arguments.extend(["@@", "-x", "true", "007", "null", "[a]"].map(String::from));

    let workspace = Workspace::new();
    succeed(
        workspace
            .fpctl("init -i 'my: #seeds' -- './a \"b\"'")
            .args(&arguments),
    );
    let run = load_without_warning(&workspace).run;
    assert_eq!(run.binary, Some("./a \"b\"".into()));
    assert_eq!(
        (run.input_dir, run.args),
        (Some("my: #seeds".into()), arguments)
    );
}

#[test]
fn never_overwrites() {
    let workspace = Workspace::new();
    workspace.write("fuzzpilot.yaml", "mine");
    fail_with(
        &mut workspace.fpctl("init"),
        &["fuzzpilot.yaml exists", "-o"],
    );
    assert_eq!(workspace.read("fuzzpilot.yaml"), "mine");
    let advice = succeed(&mut workspace.fpctl("init -o 'other file.yaml'"));
    assert!(
        advice.contains("fpctl run --config 'other file.yaml'"),
        "{advice}"
    );
}
