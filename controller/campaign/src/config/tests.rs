use super::*;
use fuzzpilot_engine::rng::Rng;

const EVERY_KEY: &str = r#"project: demo
memory: earlier
target:
  name: parser
  binary: ./parser
  args: ["-x", "@@"]
  input_dir: seeds
  dict: words.dict
  cmplog_binary: ./parser.cmplog
  timeout_ms: 100
  memory_mb: 512
afl:
  afl_fuzz: afl-fuzz
  base_env: {AFL_NO_UI: 1, MixedCase: "a b"}
  main_budget_sec: 60
  plateau_window_sec: 45
  plateau_min_new_edges: "3"
micro_campaign: {enabled: false, budget_sec: 20, num_candidates: 6, max_parallel: 2}
mutation_strategy: {enabled: false, recipe_store: recipes, custom_mutator_path: old.so}
static_analysis: {enabled: true, backend: ghidra, ghidra_home: /opt/ghidra, timeout_sec: 9}
model_api:
  enabled: true
  provider: openai_compatible
  endpoint: https://me:hush@model.invalid/v1?key=hush
  api_key_env: MY_KEY
  max_output_tokens: 9
  timeout_ms: 1500
  temperature: 0.25
model: {model_name: m, max_prompt_tokens: 900, max_calls: 7, max_total_tokens: 5_000, private: yes, replay: r}
learning: {markov: on}
"#;
const FOR_FPCTL: &str = "no effect unless fpctl";

fn with_file<T>(
    yaml: impl AsRef<[u8]>,
    variables: &[(&str, &str)],
    load: fn(&Environment) -> T,
) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, yaml).unwrap();
    let mut environment = Environment::from([("FUZZPILOT_CONFIG".into(), file.path().into())]);
    environment.extend(
        variables
            .iter()
            .map(|(name, value)| (format!("FUZZPILOT_{name}").into(), value.into())),
    );
    load(&environment)
}

fn load(yaml: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> (Config, Vec<String>) {
    let (mut config, warnings) = with_file(yaml, variables, Config::load);
    assert!(config.path.take().is_some());
    assert!(warnings.iter().all(|warning| !warning.contains('\n')));
    (config, warnings)
}

fn error_of(yaml: &str, variables: &[(&str, &str)]) -> String {
    with_file(yaml, variables, Config::load_strictly).unwrap_err()
}

fn after_refusal() -> Config {
    let mut config = Config::default();
    config.model.is_private = true;
    config
}

#[test]
fn nothing_set_gives_quiet_defaults() {
    let defaults = (Config::default(), vec![]);
    assert_eq!(Config::load(&Environment::new()), defaults);
    for yaml in ["", "# note\n", "target:\n", "target: {dict: '', args: }"] {
        assert_eq!(load(yaml, &[("PACKS", " ")]), defaults);
    }
}

#[test]
fn every_key_has_its_effect() {
    let (config, warnings) = load(EVERY_KEY, &[]);
    let base_env = [("AFL_NO_UI", "1"), ("MixedCase", "a b")];
    let expected = Config {
        project: Some("demo".into()),
        memory: Some("earlier".into()),
        target_name: Some("parser".into()),
        dictionary: Some("words.dict".into()),
        recipe_store: Some("recipes".into()),
        mutation_enabled: false,
        plateau_window: Some(Duration::from_secs(45)),
        plateau_min_new_edges: Some(3),
        learners: Learners {
            markov: true,
            ..Learners::default()
        },
        run: RunSettings {
            binary: Some("./parser".into()),
            args: vec!["-x".into(), "@@".into()],
            input_dir: Some("seeds".into()),
            cmplog_binary: Some("./parser.cmplog".into()),
            timeout_ms: Some(100),
            memory_mb: Some(512),
            afl_fuzz: Some("afl-fuzz".into()),
            base_env: base_env
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            budget: Some(Duration::from_secs(60)),
            ..RunSettings::default()
        },
        model: ModelSettings {
            enabled: true,
            endpoint: Some("https://me:hush@model.invalid/v1?key=hush".into()),
            name: Some("m".into()),
            api_key_variable: Some("MY_KEY".into()),
            max_output_tokens: 9,
            max_prompt_tokens: 900,
            timeout: Duration::from_millis(1500),
            temperature: Some(0.25),
            max_calls: 7,
            max_tokens: 5000,
            is_private: true,
            replay: Some("r".into()),
        },
        trials: TrialSettings {
            enabled: false,
            budget: Some(Duration::from_secs(20)),
            candidates: 6,
            parallel: 2,
        },
        ghidra: Some(GhidraSettings {
            home: Some("/opt/ghidra".into()),
            timeout: Duration::from_secs(9),
        }),
        ..Config::default()
    };
    assert_eq!(config, expected);
    assert_eq!(
        config.secrets().key_variables().collect::<Vec<_>>(),
        ["FUZZPILOT_MODEL_API_KEY", "MY_KEY"]
    );
    let [mutator, run] = warnings.as_slice() else {
        panic!("{warnings:?}")
    };
    assert!(mutator.contains("custom_mutator_path"));
    assert!(run.contains(FOR_FPCTL) && run.matches(", ").count() == 8);
}

#[test]
fn a_harness_is_chosen_by_its_name_or_by_being_the_only_one() {
    let one = "target: {input_dir: all}\nharnesses:\n  Png: {Binary: a, dict: a.dict}\n";
    let (config, _) = load(one, &[]);
    assert_eq!(
        (config.run.binary, config.dictionary),
        (Some("a".into()), Some("a.dict".into()))
    );
    let two = format!("{one}  gif: {{binary: b, input_dir: gifs}}\n");
    assert_eq!(load(&two, &[]).0.run.binary, None);
    let run = load(&two, &[("HARNESS", "gif")]).0.run;
    assert_eq!(
        (run.binary, run.input_dir),
        (Some("b".into()), Some("gifs".into()))
    );
    assert!(load(&two, &[("HARNESS", "bmp")]).1[0].contains("only Png, gif"));
    assert!(load("harnesses: {a: {dict: x}}", &[]).1[0].contains("has no binary"));
}

#[test]
fn the_manual_names_every_key() {
    let manual = include_str!("../../../../docs/reference/configuration.md");
    for name in keys::known().keys() {
        let name = name
            .replace("model_api.", "model.")
            .replace("learning.", "");
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn fpctl_shows_the_warnings_and_the_library_does_not_repeat_them() {
    let (_, warnings) = with_file(EVERY_KEY, &[], Config::load_strictly).unwrap();
    assert!(warnings.len() == 1 && !warnings[0].contains(FOR_FPCTL));
    assert!(load(EVERY_KEY, &[("CONFIG_CHECKED", "1")]).1.is_empty());
    assert_eq!(load("spoilt since", &[("CONFIG_CHECKED", "1")]).1.len(), 1);
    let others = [
        "MODEL_API_KEY",
        "MODEL_API_KEY_FILE",
        "LIBRARY",
        "SANITIZERS",
        "TRIAL",
    ];
    assert_eq!(
        load("", &others.map(|name| (name, "1"))),
        (Config::default(), vec![])
    );
}

#[test]
fn arguments_arrive_as_they_were_written() {
    let expected = ["-n", "1.10", "0x20", "True", " a b", "", "@@"];
    for args in [
        r#"[-n, 1.10, 0x20, True, " a b", "", "@@"]"#,
        r#"-n 1.10 0x20 True ' a b' "" @@"#,
    ] {
        let (config, _) = load(format!("target:\n  args: {args}"), &[]);
        assert_eq!(config.run.args, expected);
    }
    let yaml = "shared: &shared {SIZE: 0x10}\nafl: {base_env: {<<: *shared, EMPTY: }}";
    let expected = [("EMPTY".into(), "".into()), ("SIZE".into(), "0x10".into())];
    assert_eq!(load(yaml, &[]).0.run.base_env, expected.into());
}

#[test]
fn zero_is_no_limit() {
    let (config, _) = load("target: {memory_mb: 0}\nafl: {main_budget_sec: 0.0}", &[]);
    assert_eq!(config, Config::default());
}

#[test]
fn a_bad_value_is_named_with_what_is_expected() {
    for (yaml, cause) in [
        (
            "micro_campaign: {max_parallel: 17}",
            "max_parallel: expected a whole number from 1 to 16, found \"17\"",
        ),
        ("micro_campaign: {num_candidates: 0}", "from 1 to 16"),
        (
            "micro_campaign: {budget_sec: 1e300}",
            "budget_sec: expected seconds",
        ),
        ("target: {timeout_ms: 1}", "from 5 to"),
        ("target: {memory_mb: 1G}", "0 is no limit"),
        ("target: {args: \"'open\"}", "quote is not closed"),
        ("target: {args: [[a]]}", "put it in quotes"),
        ("target:\n  args: [@@]", "put @@ in quotes"),
        ("target:\n\tname: x", "not tabs"),
        ("afl: {base_env: [A=1]}", "base_env: expected `NAME: value`"),
        (
            "afl: {base_env: {A=B: 1}}",
            "base_env: expected `NAME: value`",
        ),
        ("model: {temperature: .nan}", "from 0 to 2"),
        ("model: {provider: other}", "openai-compatible or fake"),
        ("project: [a]", "project: expected a single value"),
    ] {
        let error = error_of(yaml, &[]);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_pasted_secret_is_never_shown() {
    for yaml in [
        "model: {api_key_env: sk-hush}",
        "model: {api_key_env: gsk_hush0123456789abcdefghij}",
        "model: {api_key_env: hush.123}",
        "model: {endpoint: 'me:hush@model.invalid/v1'}",
        "model: {provider: 'https://me:hush@model.invalid'}",
        "model: {api_key_env:sk-hush}",
        "model: {sk-hush}",
        "model: {api_key: hush}",
        "afl: {base_env: {MY_KEY: hush}}\nmodel: {api_key_env: MY_KEY}",
        EVERY_KEY,
    ] {
        let loaded = load(yaml, &[]);
        assert!(
            !loaded.1.is_empty() && !format!("{loaded:?}").contains("hush"),
            "{loaded:?}"
        );
    }
    assert!(!error_of("", &[("MODEL_ENDPOINT", "hush")]).contains("hush"));
}

#[test]
fn a_variable_turns_the_model_on_and_doubt_keeps_prompts_private() {
    for yaml in [
        "model: {provider: Fake, enabled: true}",
        "model: {enabled: false, provider: openai-compatible, replay: r}",
    ] {
        assert!(!load(yaml, &[("MODEL", "m")]).0.model.enabled);
        assert!(load(yaml, &[("MODEL_REPLAY", "r")]).0.model.enabled);
        let model = load(yaml, &[("MODEL_ENDPOINT", "http://model.invalid")])
            .0
            .model;
        assert!(model.enabled && model.replay.is_none() && !model.is_private);
    }
    let (config, warnings) = load("", &[("MODEL_PRIVATE", "ture")]);
    assert!(config.model.is_private && warnings.len() == 1);
}

#[test]
fn with_the_ghidra_backend_enabled_concerns_ghidra_alone() {
    for (keys, mines, decompiles, warnings) in [
        ("backend: Ghidra", true, true, 0),
        ("enabled: false, backend: ghidra", true, false, 0),
        ("enabled: false, backend: built-in", false, false, 0),
        ("backend: other", true, false, 1),
        ("ghidra_home: /opt/ghidra", true, false, 1),
    ] {
        let (config, lines) = load(format!("static_analysis: {{{keys}}}"), &[]);
        let found = (config.static_analysis, config.ghidra.is_some(), lines.len());
        assert_eq!(found, (mines, decompiles, warnings), "{keys}");
    }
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
                fuzzer: {timeout_ms: 50}\ntarget: {dictionary: d}\nstatic_analysis: {enabled: no}";
    let (config, warnings) = load(yaml, &[]);
    assert_eq!(config.plateau_window, Some(Duration::from_secs(7)));
    assert_eq!(config.plateau_min_new_edges, Some(4));
    assert_eq!(config.run.timeout_ms, Some(50));
    assert_eq!(config.dictionary, Some("d".into()));
    assert!(!config.static_analysis);
    assert_eq!(
        warnings[0],
        "config key plateau.window_sec is ignored, because afl.plateau_window_sec is set"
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
        "unknown variable FUZZPILOT_PACK is ignored (did you mean FUZZPILOT_PACKS?)",
    ];
    assert_eq!(warnings, expected);
    let (config, warnings) = load("project: p\nanUnknownKeyAsLongAsASecret: 1", &[]);
    assert!(config.project.is_some() && warnings.len() == 1);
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
                ..after_refusal()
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
        ("MICRO_BUDGET_SEC", "2.5"),
        ("MEMORY", "other"),
        ("MODEL", "big"),
        ("MODEL_PRIVATE", "0"),
    ];
    let (config, _) = load(EVERY_KEY, &variables);
    assert_eq!(config.recipe_store, Some("mine".into()));
    assert_eq!(config.plateau_window, Some(Duration::from_secs(5)));
    assert_eq!(
        config.packs,
        PackChoice::Named(vec!["json".into(), "sql".into()])
    );
    assert!(config.learners.markov && !config.learners.byte_values);
    assert_eq!(config.trials.budget, Some(Duration::from_millis(2500)));
    assert_eq!(config.memory, Some("other".into()));
    assert!(config.model.name.unwrap() == "big" && !config.model.is_private);

    let (clean, clean_warnings) = load(EVERY_KEY, &[]);
    for bad in [
        ("PLATEAU_WINDOW_SEC", "nan"),
        ("PACKS", "off,sql"),
        ("LEARN", "-layouts,markof"),
        ("ABLATION", "x"),
        ("MICRO_BUDGET_SEC", "0"),
        ("MODEL_ENDPOINT", "model.invalid"),
    ] {
        let (config, warnings) = load(EVERY_KEY, &[bad]);
        assert_eq!(config, clean);
        assert_eq!(warnings.len(), clean_warnings.len() + 1);
        assert!(error_of(EVERY_KEY, &[bad]).contains(bad.0));
    }
}

#[test]
fn each_ablation_turns_off_its_part_and_no_other() {
    for (mode, expected) in [
        ("full-agent", ""),
        ("rule-only", "model"),
        ("no-static-analysis", "mining ghidra"),
        ("no-mutator", "mutation"),
        ("no-microcampaign", "trials"),
        ("no-plateau", ""),
        ("random-recipe", "model"),
        ("baseline-afl", "model mutation"),
    ] {
        let shouted = mode.to_uppercase();
        let variables = [
            ("ABLATION", &*shouted),
            ("MODEL_ENDPOINT", "http://model.invalid"),
        ];
        let (config, warnings) = load("static_analysis: {backend: ghidra}", &variables);
        let parts = [
            ("model", config.model.enabled),
            ("mining", config.static_analysis),
            ("ghidra", config.ghidra.is_some()),
            ("mutation", config.mutation_enabled),
            ("trials", config.trials.enabled),
        ];
        let off: Vec<_> = parts
            .iter()
            .filter(|part| !part.1)
            .map(|part| part.0)
            .collect();
        assert_eq!((config.ablation.name(), &*off.join(" ")), (mode, expected));
        assert!(warnings.is_empty());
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
            let mut expected = after_refusal();
            expected.model.api_key_variable = config.model.api_key_variable.clone();
            expected.model.max_calls = config.model.max_calls;
            expected.model.max_tokens = config.model.max_tokens;
            assert_eq!((config, warnings.len()), (expected, 1));
        }
    }
}

#[test]
fn a_mistyped_name_for_privacy_keeps_prompts_private() {
    let environment = Environment::from([("FUZZPILOT_MODEL_PRIVAT".into(), "true".into())]);
    let (config, warnings) = Config::load(&environment);
    assert!(config.model.is_private && warnings[0].ends_with("prompts stay private"));
}

#[test]
fn only_a_clear_yes_says_that_the_target_is_contained() {
    let contained = "target: {contained: true}";
    assert!(!load("", &[]).0.is_contained);
    assert!(load(contained, &[]).0.is_contained && load("", &[("CONTAINED", "1")]).0.is_contained);
    assert!(!load(contained, &[("CONTAINED", "flase")]).0.is_contained);
}

#[test]
fn the_keys_variable_stays_secret_whatever_is_wrong_with_the_file() {
    let good = "model:\n  api_key_env: MINE # the key\n";
    let utf16: Vec<u8> = good.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let too_large = format!("{}\n{good}", "#".repeat(file::MAX_FILE_BYTES as usize));
    for yaml in [
        format!("{good}  temperature: 3").as_bytes(),
        format!("target: [\n{good}").as_bytes(),
        &[b"project: \xff\n", good.as_bytes()].concat(),
        &utf16,
        too_large.as_bytes(),
        b"model:\n\tAPI_KEY_ENV:MINE",
        br#"{"model": {"api_key_env": "MINE",,}}"#,
        b"project: &name MINE\nmodel: {api_key_env: *name, temperature: 3}",
        b"model: {api_key_env: OTHER}\nmodel: {api_key_env: MINE}",
        b"model: {api_key_env: OTHER}\nmodel_api: {api_key_env: MINE}",
        b"model: {api_key_evn: MINE}",
        b"modle: {api_key_env: MINE}",
    ] {
        let (config, warnings) = load(yaml, &[]);
        let environment = ["MINE", "HOME"].map(|name| (name.into(), name.into()));
        let environment = Environment::from(environment);
        let mut withheld = config.secrets().credentials(&environment);
        withheld.extend(config.unused_keys(&environment));
        assert_eq!(withheld, ["MINE"], "{warnings:?}");
    }
    let (config, _) = load("target: {args: --api-key-env HOME}\nafl: [", &[]);
    assert_eq!(config, after_refusal());
}

#[test]
fn a_refused_file_still_lowers_the_budget() {
    let (config, _) = load(
        "model: {max_calls: 2, max_total_tokens: 9_000_000, timeout_ms: x}",
        &[],
    );
    let default = ModelSettings::default().max_tokens;
    assert_eq!(
        (config.model.max_calls, config.model.max_tokens),
        (2, default)
    );
}

#[test]
fn aliases_cannot_make_a_small_file_large() {
    let repeated = |anchor: String| {
        let aliases = ["*a"; 20_000].join(",");
        format!("project: &a {anchor}\ntarget:\n  args: [{aliases}]")
    };
    let level = |at: usize| format!("k{at}: &k{at} [{}]\n", format!("*k{},", at - 1).repeat(9));
    let nested = format!(
        "k0: &k0 {}\n{}",
        "z".repeat(9000),
        String::from_iter((1..9).map(level))
    );
    for (yaml, cause) in [
        (repeated("z".repeat(100_000)), "aliases"),
        (repeated(format!("1.{}", "0".repeat(100_000))), "aliases"),
        (repeated(format!("!{} z", "z".repeat(100_000))), "aliases"),
        (repeated(format!("[{}]", "~,".repeat(20))), "aliases"),
        (nested, "aliases"),
        ("%TAG !a! long\n---\nproject: !a!b z".to_owned(), "%TAG"),
    ] {
        let error = error_of(&yaml, &[]);
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(load(repeated("z".into()), &[]).0.run.args.len(), 20_000);
}
