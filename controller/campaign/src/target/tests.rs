use super::*;
use crate::config::Config;
use std::ffi::OsStr;
use std::fs;

fn environment(pairs: &[(&str, &str)]) -> Environment {
    pairs
        .iter()
        .map(|&(name, value)| (name.into(), value.into()))
        .collect()
}

#[test]
fn a_saved_target_keeps_its_libraries_but_no_secret_and_yields_to_a_later_run() {
    let instance = tempfile::tempdir().unwrap();
    let instance = instance.path();
    fs::create_dir(instance.join("fuzzpilot")).unwrap();
    let start = |line: &str| {
        let setup = format!("AFL_TARGET_ENV=DB_TOKEN=hush\n# command line:\n{line}");
        fs::write(instance.join("fuzzer_setup"), setup).unwrap();
    };
    let line = "afl-fuzz -t 50+ -m 2G -e png -w /asan -- ./t --password hush @@";
    let variables = environment(&[
        ("LD_LIBRARY_PATH", "/built"),
        ("AFL_TARGET_ENV", "DB_TOKEN=hush"),
        (SANITIZERS_VARIABLE, "/msan:/asan"),
    ]);
    let target = Target::of_afl(
        AflCommand::parse(line.split(' ')),
        &variables,
        "".as_ref(),
        &Config::default(),
    );
    assert_eq!(
        (target.timeout, target.address_space_mb),
        (Some(Duration::from_millis(50)), Some(2048))
    );
    assert_eq!(target.sanitizers, ["/asan", "/msan"].map(PathBuf::from));
    start(line);
    target.save(instance).unwrap();
    let saved = fs::read_to_string(instance.join("fuzzpilot/target.json")).unwrap();
    assert!(
        saved.contains("/built") && !saved.contains("hush"),
        "{saved}"
    );
    let queue = Some(instance.join("queue"));
    assert_eq!(
        Target::of_instance(instance, &Environment::new()).unwrap(),
        Target { queue, ..target }
    );

    start("afl-fuzz -- ./other");
    let later = Target::of_instance(instance, &Environment::new()).unwrap();
    assert!(later.path.ends_with("other") && later.inherited.is_empty());
}

#[test]
fn only_the_target_gets_what_afl_fuzz_sets_for_it() {
    let variables = environment(&[("AFL_TARGET_ENV", "MODE=1"), ("AFL_PRELOAD", "a.so")]);
    let target = Target::of_afl(
        AflCommand::default(),
        &variables,
        "".as_ref(),
        &Config::default(),
    );
    let caller = environment(&[("__AFL_SHM_ID", "7"), ("FUZZPILOT_MODEL_API_KEY", "hush")]);
    assert_eq!(
        target.environment(&caller),
        environment(&[("LD_PRELOAD", "a.so"), ("MODE", "1")])
    );
    assert_eq!(target.fuzzer_environment(&caller), variables);
    assert_eq!(target.tool_environment(&caller)[OsStr::new("MODE")], "1");
}
