//! Runs our side against a shell script that stands in for `analyzeHeadless`.

use super::*;
use std::os::unix::fs::symlink;
use std::thread;
use std::time::Instant;
use tempfile::TempDir;

const CODE: &str = "/* WARNING: Unknown calling convention */\n\nint gate(int *p)\n\n{\n  int iVar1;\n  \
                    char local_28 [8];\n  \n  __afl_area_ptr[DAT_00104010] = cVar1 + 1;\n  \
                    if (*p == 0x44414548) {\n    return 1;\n  }\n  goto LAB_1;\n}\n";
/// Leaves a grandchild, as Ghidra's launcher does with Java.
const HANG: &str = "sleep 600 & echo $! > java.pid; wait";
/// A name that a shell would act on.
const AWKWARD: &str = "a b;$(touch ran)'";

struct StandIn {
    root: TempDir,
    timeout: Duration,
    cancel: Cancel,
}

impl StandIn {
    fn new() -> Self {
        let root = TempDir::with_prefix(AWKWARD).unwrap();
        fs::create_dir(root.path().join("support")).unwrap();
        // A link, since a script that was just written may be busy while other tests fork.
        let launcher = concat!(env!("CARGO_MANIFEST_DIR"), "/src/ghidra/stand_in.sh");
        symlink(launcher, root.path().join("support/analyzeHeadless")).unwrap();
        fs::write(root.path().join(AWKWARD), "first build").unwrap();
        Self {
            root,
            timeout: Duration::from_secs(60),
            cancel: Cancel::default(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn run(&self, behaviour: &str) -> Result<BTreeMap<String, Decompiled>, GhidraError> {
        let root = self.root.path();
        fs::write(root.join("behaviour.sh"), behaviour).unwrap();
        let functions = [
            ("in_library", None),
            (AWKWARD, Some(0x4a10)),
            ("lost", Some(16)),
        ];
        let functions = functions.map(|(name, address)| FrontierFunction {
            name: name.into(),
            address,
            ..FrontierFunction::default()
        });
        let environment = Environment::from([
            ("GHIDRA_INSTALL_DIR".into(), root.into()),
            ("PATH".into(), "/usr/bin:/bin".into()),
            ("JAVA_HOME".into(), "/jdk".into()),
            ("FUZZPILOT_MODEL_API_KEY".into(), "hush".into()),
        ]);
        let settings = GhidraSettings {
            home: None,
            timeout: self.timeout,
        };
        let (binary, folder) = (root.join(AWKWARD), root.join("work"));
        decompile(
            &settings,
            &binary,
            &functions,
            &folder,
            &environment,
            &self.cancel,
        )
    }

    /// Answers well, and gives the arguments that it was called with.
    fn succeed(&self) -> String {
        let entry = serde_json::json!({"code": hex::encode(CODE), "constants": ["48454144", "00"]});
        let result = serde_json::json!({"4a10": entry, "ffff": entry});
        let behaviour = format!("env > environment; cp target seen; echo '{result}' > result.json");
        let expected = Decompiled {
            code: "int gate(int *p)\n{\nif (*p == 0x44414548) {\nreturn 1;\n}\ngoto LAB_1;\n}"
                .into(),
            constants: vec![b"HEAD".into()],
        };
        assert_eq!(
            self.run(&behaviour).unwrap(),
            [(AWKWARD.into(), expected)].into()
        );
        self.read("arguments")
    }

    fn assert_java_ends(&self) {
        let status = format!(
            "/proc/{}/status",
            self.read("java.pid").trim().parse::<u32>().unwrap()
        );
        wait_until(|| fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
    }
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30));
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_binary_is_analysed_once_and_only_addresses_are_passed() {
    const SCRIPT_PART: &str = "-max-cpu 1 -scriptPath scripts -postScript FuzzPilotFrontier.java result.json 15 4a10 10\n";
    let import =
        format!("project fuzzpilot -import target -analysisTimeoutPerFile 30 {SCRIPT_PART}");
    let ghidra = StandIn::new();
    assert_eq!(ghidra.succeed(), import);
    assert_eq!(ghidra.read("seen"), "first build");
    assert!(!ghidra.path(TARGET).exists());
    let script = ghidra.read("scripts/FuzzPilotFrontier.java");
    assert!(script.contains("class FuzzPilotFrontier extends GhidraScript"));
    let environment = ghidra.read("environment");
    assert!(environment.contains("JAVA_HOME=/jdk") && !environment.contains("hush"));

    let (analysis, lock) = (
        ghidra.path("project/fuzzpilot.gpr"),
        ghidra.path("project/fuzzpilot.lock"),
    );
    fs::write(&analysis, "").unwrap();
    fs::write(&lock, "").unwrap();
    let again = format!("project fuzzpilot -process -noanalysis -readOnly {SCRIPT_PART}");
    assert_eq!(ghidra.succeed(), again);
    assert!(analysis.exists() && !lock.exists());

    fs::write(ghidra.root.path().join(AWKWARD), "the second build").unwrap();
    assert_eq!(ghidra.succeed(), import);
    assert!(!analysis.exists());
}

#[test]
fn each_failure_names_its_cause_and_the_next_call_starts_afresh() {
    let ghidra = StandIn::new();
    ghidra.succeed();
    for (behaviour, cause) in [
        (
            "printf 'no JDK\\033[2J\\n\\n' >&2; exit 3",
            r#"status: 3, after "no JDK\u{1b}[2J""#,
        ),
        (
            "echo 'ERROR bad script'; echo 'INFO done'",
            "no result, after \"ERROR bad script\"",
        ),
        ("mkfifo result.json", "no result"),
        ("echo '<html>' > result.json", "malformed"),
        (r#"echo '{"4a10": {"code": "41' > result.json"#, "malformed"),
        (
            r#"echo '{"4a10": {"code": "zz", "constants": []}}' > result.json"#,
            "malformed",
        ),
        ("truncate -s 1G result.json", "over 4 MiB"),
        ("truncate -s 1G ghidra.log; sleep 600", "logged over 64 MiB"),
    ] {
        let message = ghidra.run(behaviour).unwrap_err().to_string();
        assert!(
            message.contains(cause) && message.contains("ghidra.log"),
            "{message}"
        );
        assert!(ghidra.succeed().contains("-import"));
    }
}

#[test]
fn a_hang_ends_at_the_time_out_with_nothing_left() {
    let mut ghidra = StandIn::new();
    ghidra.timeout = Duration::from_secs(2);
    assert!(matches!(ghidra.run(HANG), Err(GhidraError::TimedOut(_))));
    ghidra.assert_java_ends();
}

#[test]
fn a_stop_ends_ghidra_and_keeps_the_analysis() {
    let ghidra = StandIn::new();
    ghidra.succeed();
    thread::scope(|scope| {
        let run = scope.spawn(|| ghidra.run(HANG));
        wait_until(|| ghidra.read("java.pid").ends_with('\n'));
        ghidra.cancel.cancel();
        assert!(matches!(run.join().unwrap(), Err(GhidraError::Stopped)));
    });
    ghidra.assert_java_ends();
    assert!(ghidra.path(STAMP).exists());
}

#[test]
fn the_signal_that_tells_of_our_death_reaches_java() {
    let ghidra = StandIn::new();
    // The launcher outlives the signal only if the watchdog did not pass it on.
    let outcome = ghidra.run("sleep 600 & echo $! > java.pid; kill -s TERM $PPID; wait");
    assert!(outcome.unwrap_err().to_string().contains("SIGKILL"));
    ghidra.assert_java_ends();
}

#[test]
fn a_missing_installation_names_the_setting() {
    let folder = TempDir::new().unwrap();
    for (home, cause) in [
        (None, "GHIDRA_INSTALL_DIR"),
        (Some(folder.path()), "analyzeHeadless"),
    ] {
        let settings = GhidraSettings {
            home: home.map(Path::to_owned),
            ..GhidraSettings::default()
        };
        let message = launcher(&settings, &Environment::new())
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(cause) && message.contains("ghidra_home"),
            "{message}"
        );
    }
}
