use super::*;
use fuzzpilot_engine::rng::Rng;

const EVERY_KEY: &str = r#"project: demo
target:
  name: parser
  binary: ./parser
  args: ["@@"]
  input_dir: seeds
  dict: words.dict
  cmplog_binary: ./parser.cmplog
  timeout_ms: 100
  memory_mb: 0
afl:
  afl_fuzz: afl-fuzz
  base_env: {AFL_NO_UI: "1"}
  main_budget_sec: 60
  plateau_window_sec: 45
  plateau_min_new_edges: "3"
micro_campaign: {enabled: true, budget_sec: 20, num_candidates: 4, max_parallel: 1}
mutation_strategy: {enabled: false, recipe_store: recipes, custom_mutator_path: old.so}
static_analysis: {enabled: false, backend: ghidra, ghidra_home: /opt/ghidra, timeout_sec: 9}
model_api: {enabled: true, provider: fake, endpoint: "", model: m, api_key_env: MY_KEY}
model: {model_name: m, max_output_tokens: 9, timeout_ms: 9, temperature: 0.2}
fuzzer: {timeout_ms: 100}
learning: {markov: off}
"#;

fn load(yaml: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> (Config, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, yaml).unwrap();
    let mut environment = Environment::from([("FUZZPILOT_CONFIG".into(), file.path().into())]);
    environment.extend(
        variables
            .iter()
            .map(|(name, value)| (format!("FUZZPILOT_{name}").into(), value.into())),
    );
    let (mut config, warnings) = Config::load(&environment);
    assert_eq!(config.path.take().as_deref(), Some(file.path()));
    assert!(warnings.iter().all(|warning| !warning.contains('\n')));
    (config, warnings)
}

#[test]
fn nothing_set_gives_quiet_defaults() {
    let defaults = (Config::default(), vec![]);
    assert_eq!(Config::load(&Environment::new()), defaults);
    for yaml in ["", "# note\n", "target:\n", "target: {dict: ''}"] {
        assert_eq!(load(yaml, &[("PACKS", " ")]), defaults);
    }
}

#[test]
fn every_key_loads_and_idle_ones_share_a_line() {
    let (config, warnings) = load(EVERY_KEY, &[("MODEL_API_KEY", "hunter2")]);
    let expected = Config {
        project: Some("demo".into()),
        target_name: Some("parser".into()),
        dictionary: Some("words.dict".into()),
        recipe_store: Some("recipes".into()),
        mutation_enabled: false,
        plateau_window: Some(Duration::from_secs(45)),
        plateau_min_new_edges: 3,
        learners: Learners {
            markov: false,
            ..Learners::default()
        },
        api_key_variable: Some("MY_KEY".into()),
        ..Config::default()
    };
    assert_eq!(config, expected);
    let [mutator, idle] = warnings.as_slice() else {
        panic!("{warnings:?}")
    };
    assert!(mutator.contains("custom_mutator_path"));
    for name in [
        "target.binary",
        "afl.base_env",
        "model.temperature",
        "FUZZPILOT_MODEL_API_KEY",
    ] {
        assert!(idle.contains(name), "{idle}");
    }
    assert!(!idle.contains("hunter2"));
}

#[test]
fn line_ends_marks_and_case_change_nothing() {
    let messy = EVERY_KEY
        .replace('\n', "\r\n\r\n")
        .replace("target:", "Target:")
        .replace("enabled: false", "ENABLED: False");
    assert_eq!(load(format!("\u{feff}{messy}"), &[]), load(EVERY_KEY, &[]));
}

#[test]
fn older_spellings_load_and_yield_to_newer_ones() {
    let yaml = "plateau: {window_sec: 9, threshold_paths: 4}\nafl: {plateau_window_sec: 7}\n\
                target: {dictionary: d}\nstatic_analysis: {enabled: no}";
    let (config, warnings) = load(yaml, &[]);
    assert_eq!(config.plateau_window, Some(Duration::from_secs(7)));
    assert_eq!(config.plateau_min_new_edges, 4);
    assert_eq!(config.dictionary, Some("d".into()));
    assert!(!config.static_analysis);
    assert_eq!(
        warnings,
        ["config key plateau.window_sec is ignored, because afl.plateau_window_sec is set"]
    );
}

#[test]
fn typos_get_the_nearest_name() {
    let (config, warnings) = load(
        "project: p\ntraget: {name: x}\nafl: {plateau_windw_sec: 1}\nzzz: 1",
        &[("PACK", "off")],
    );
    assert_eq!(config.project.as_deref(), Some("p"));
    let expected = [
        "unknown config key traget is ignored (did you mean target?)",
        "unknown config key afl.plateau_windw_sec is ignored (did you mean afl.plateau_window_sec?)",
        "unknown config key zzz is ignored",
        "unknown variable FUZZPILOT_PACK is ignored (did you mean PACKS?)",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_bad_file_gives_one_message_and_variables_still_apply() {
    for (yaml, cause) in [
        ("project: p\ntarget: [", "line"),
        (
            "project: p\nzzz: 1\nafl: {plateau_window_sec: -1}",
            "afl.plateau_window_sec: expected seconds",
        ),
        ("learning: {markov: maybe}", "expected true or false"),
        ("target: 3", "target must hold"),
        ("- a", "the file must hold"),
        (&"[".repeat(100_000), "brackets"),
        (&"#".repeat(file::MAX_FILE_BYTES as usize + 1), "256 KiB"),
    ] {
        let (config, warnings) = load(yaml, &[("PACKS", "OFF")]);
        assert_eq!(
            config,
            Config {
                packs: PackChoice::Off,
                ..Config::default()
            }
        );
        assert!(
            warnings.len() == 1 && warnings[0].contains(cause),
            "{warnings:?}"
        );
    }
}

#[test]
fn variables_override_the_file_unless_they_are_bad() {
    let variables = [
        ("RECIPE_STORE", "mine"),
        ("PLATEAU_WINDOW_SEC", "5\r"),
        ("PACKS", "SQL, json,"),
        ("LEARN", "+markov, -Byte-Values"),
    ];
    let (config, _) = load(EVERY_KEY, &variables);
    assert_eq!(config.recipe_store, Some("mine".into()));
    assert_eq!(config.plateau_window, Some(Duration::from_secs(5)));
    assert_eq!(
        config.packs,
        PackChoice::Named(vec!["json".into(), "sql".into()])
    );
    assert!(config.learners.markov && !config.learners.byte_values);

    let (clean, clean_warnings) = load(EVERY_KEY, &[]);
    for bad in [
        ("PLATEAU_WINDOW_SEC", "nan"),
        ("PACKS", "off,sql"),
        ("LEARN", "-layouts,markof"),
        ("ABLATION", "x"),
    ] {
        let (config, warnings) = load(EVERY_KEY, &[bad]);
        assert_eq!(config, clean);
        assert_eq!(warnings.len(), clean_warnings.len() + 1);
    }
}

#[test]
fn each_ablation_acts_or_says_that_it_does_not() {
    for mode in Ablation::ALL {
        let (config, warnings) = load("", &[("ABLATION", &mode.name().to_uppercase())]);
        assert_eq!(config.ablation, mode);
        assert_eq!(config.static_analysis, mode != Ablation::NoStaticAnalysis);
        assert_eq!(
            config.mutation_enabled,
            !matches!(mode, Ablation::NoMutator | Ablation::BaselineAfl)
        );
        let acts =
            mode == Ablation::FullAgent || !config.static_analysis || !config.mutation_enabled;
        assert_eq!(warnings.is_empty(), acts);
    }
}

#[test]
fn a_damaged_file_is_used_or_refused_whole() {
    let mut rng = Rng::new(1);
    for _ in 0..200 {
        let mut yaml = EVERY_KEY.as_bytes().to_vec();
        yaml[rng.below(EVERY_KEY.len())] = rng.bits() as u8;
        let (config, warnings) = load(yaml, &[]);
        if warnings
            .iter()
            .any(|warning| warning.contains("defaults apply"))
        {
            assert_eq!((config, warnings.len()), (Config::default(), 1));
        }
    }
}
