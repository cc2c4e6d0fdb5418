//! Mines programs built by the real compilers, and joins them with real coverage.

use super::project::{AFL, Project};
use super::{Knowledge, MiningError, mine};
use fuzzpilot_base::cancel::Cancel;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::fs;
use std::path::Path;
use std::time::Duration;

fn try_mine(path: &Path) -> Result<Knowledge, MiningError> {
    mine(path, &[], &Cancel::default())
}

fn texts(list: &[Vec<u8>]) -> Vec<String> {
    list.iter()
        .map(|item| item.escape_ascii().to_string())
        .collect()
}

fn sorted(list: &[Vec<u8>]) -> String {
    let mut list = texts(list);
    list.sort();
    list.join(" ")
}

fn has(list: &[Vec<u8>], item: &str) -> bool {
    list.iter().any(|other| other == item.as_bytes())
}

fn assert_knows_the_sample(knowledge: &Knowledge) {
    assert_eq!(
        sorted(&knowledge.words),
        "<!STANDALONE ATTACH CHECK DELETE KEY REPEAT YIELD [BODY angle august degree delay gram \
         january june lonely march mass pixel second sesame treasure width"
    );
    let tables: Vec<_> = knowledge.tables.iter().map(|table| sorted(table)).collect();
    assert_eq!(tables[0], "ATTACH CHECK DELETE KEY REPEAT YIELD");
    for table in [
        "angle delay mass width",
        "degree gram pixel second",
        "august january june march",
    ] {
        assert!(tables.iter().any(|other| other == table), "{tables:?}");
    }
    assert_eq!(
        sorted(&knowledge.constants[..6]),
        "DAEH DDim HEAD LIat miDD taIL"
    );
    assert!(knowledge.constants.contains(&vec![0xc0, 0xff, 0xee, 0x42]));
    let phrases = texts(&knowledge.phrases);
    assert_eq!(phrases[0], "SELECT %s FROM t;");
    assert!(has(&knowledge.phrases, "error: the input %s is too long"));
    assert!(phrases.len() <= 8, "{phrases:?}");
    for needle in ["PEATTA", "taIL", "STANDALONE", "too long"] {
        assert!(knowledge.has_string(needle.as_bytes()), "{needle}");
    }
    assert!(!knowledge.has_string(b"forkserver"));
}

fn assert_gate_is_on_the_frontier(project: &Project, knowledge: &Knowledge) {
    let map = project.coverage("plain");
    let frontier = knowledge.frontier(&map, Some(map.len()));
    let gate = frontier
        .iter()
        .find(|function| function.name == "gate")
        .expect("gate");
    assert_eq!(gate.unreached_callees, ["hidden"]);
    assert_eq!(texts(&gate.words), ["sesame", "treasure"]);
    assert!(gate.reached_edges > 0 && gate.unreached_edges > 0);
    assert!(
        frontier
            .iter()
            .all(|function| !has(&function.words, "lonely"))
    );
    assert_eq!(knowledge.frontier(&map, None), frontier);

    let map = project.coverage("sesame");
    let frontier = knowledge.frontier(&map, Some(map.len()));
    assert!(frontier.iter().any(|function| function.name == "hidden"));
}

#[test]
fn finds_exactly_the_vocabulary_however_it_is_built() {
    for (compiler, flags) in [
        (AFL, "-O1"),
        (AFL, "-O3"),
        (AFL, "-O2 -fno-pie -no-pie"),
        (AFL, "-O2 -fsanitize=address"),
        ("gcc", "-O2"),
        ("gcc", "-O0"),
        ("gcc", "-O2 -Wl,-z,pack-relative-relocs"),
    ] {
        println!("{compiler} {flags}");
        let knowledge = Project::built(compiler, flags).mine();
        assert_knows_the_sample(&knowledge);
        assert_eq!(
            knowledge.note.is_none(),
            compiler == AFL,
            "{:?}",
            knowledge.note
        );
    }
}

#[test]
fn a_stripped_target_gives_the_same_words_and_a_note() {
    for flags in ["-O2 -s", "-O2 -s -Wl,--no-eh-frame-hdr"] {
        let project = Project::built(AFL, flags);
        let knowledge = project.mine();
        assert_knows_the_sample(&knowledge);
        assert!(knowledge.note.as_ref().unwrap().contains("stripped"));
        let map = project.coverage("plain");
        let frontier = knowledge.frontier(&map, Some(map.len()));
        assert!(
            frontier
                .iter()
                .any(|f| f.name.starts_with("sub_") && has(&f.words, "sesame"))
        );
    }
}

#[test]
fn the_frontier_follows_coverage_and_distrusts_a_foreign_map() {
    let project = Project::built(AFL, "-O2");
    let knowledge = project.mine();
    assert_gate_is_on_the_frontier(&project, &knowledge);

    let map = project.coverage("plain");
    let frontier = knowledge.frontier(&map, Some(map.len()));
    let longer = [&map[..], &[0; 4096]].concat();
    assert_eq!(knowledge.frontier(&longer, Some(map.len())), frontier);
    // Later releases of AFL++ reserve four more entries.
    let shifted = [&[0; 4], &map[..]].concat();
    let mut moved = frontier;
    for function in &mut moved {
        function.map_entries = function.map_entries.start + 4..function.map_entries.end + 4;
    }
    assert_eq!(knowledge.frontier(&shifted, Some(shifted.len())), moved);
    assert_eq!(knowledge.frontier(&map, Some(65536)), []);
    assert_eq!(knowledge.frontier(&map, Some(map.len() + 1)), []);
    assert_eq!(knowledge.frontier(&[], Some(map.len())), []);
}

#[test]
fn a_function_whose_only_unreached_edges_are_ubsans_is_not_on_the_frontier() {
    let source = "#include <stdio.h>
        #include <string.h>
        __attribute__((noinline)) int mix(const char *p, int n) {
          return (p[0] * n + p[1] * n - p[2]) / (n + 1) + (p[3] << (n & 3));
        }
        int parse(const char *p, int n) { return strstr(p, \"sesame\") ? puts(p) : mix(p, n) == 7; }";
    for flags in [
        "-O2 -fsanitize-trap=undefined",
        "-O2",
        "-O1 -fno-sanitize-recover=all",
    ] {
        let project = Project::new();
        fs::write(project.path("sample.c"), source).unwrap();
        let line = format!("-fsanitize=undefined {flags} sample.c main.c -o target");
        project.run(AFL, &line);
        let map = project.coverage("plain");
        let frontier = project.mine().frontier(&map, Some(map.len()));
        let names = Vec::from_iter(frontier.iter().map(|function| function.name.as_str()));
        assert!(
            names.contains(&"parse") && !names.contains(&"mix"),
            "{flags}: {frontier:?}"
        );
    }
}

#[test]
fn own_libraries_are_mined_and_mapped() {
    let project = Project::new();
    fs::create_dir(project.path("lib")).unwrap();
    project.run(AFL, "-O2 -shared -fPIC sample.c -o lib/libsample.so");
    project.run(
        AFL,
        "main.c -Llib -lsample -Wl,-rpath,$ORIGIN/lib -o target",
    );
    let knowledge = project.mine();
    assert_knows_the_sample(&knowledge);
    assert_gate_is_on_the_frontier(&project, &knowledge);
    let frontier = knowledge.frontier(&project.coverage("plain"), None);
    let gate = frontier.iter().find(|f| f.name == "gate").unwrap();
    assert!(gate.address.is_none() && gate.unreached_addresses.is_empty());

    project.run(AFL, "main.c -Llib -lsample -o bare");
    assert_eq!(
        try_mine(&project.path("bare")).unwrap().words,
        Vec::<Vec<u8>>::new()
    );
    let cancel = Cancel::default();
    assert_knows_the_sample(&mine(&project.path("bare"), &[project.path("lib")], &cancel).unwrap());

    fs::write(project.path("lib/libsample.so"), b"\x7fELF").unwrap();
    assert!(
        project
            .mine()
            .note
            .unwrap()
            .contains("libsample.so is a malformed ELF file")
    );
}

#[test]
fn another_architecture_gives_strings_and_tables() {
    let project = Project::new();
    let source = r#"const char *colours[] = {"crimson", "teal", "ochre"};
        const char *name(void) { return "palette"; }"#;
    fs::write(project.path("other.c"), source).unwrap();
    project.run("gcc", "-m32 -shared -nostdlib -fPIC other.c -o target");
    let knowledge = project.mine();
    assert_eq!(sorted(&knowledge.words), "crimson ochre palette teal");
    assert_eq!(sorted(&knowledge.tables[0]), "crimson ochre teal");
    assert!(knowledge.note.unwrap().contains("not x86-64"));
}

#[test]
fn a_script_gives_its_quoted_strings() {
    let project = Project::new();
    let source = "#!/bin/sh\r\n# it's 'ignored'\r\ncase $1 in \"begin\"|'end') ;; esac\r\n";
    fs::write(project.path("target"), source).unwrap();
    let knowledge = project.mine();
    assert_eq!(sorted(&knowledge.words), "begin end");
    assert!(knowledge.note.unwrap().contains("script"));
}

#[test]
fn errors_name_their_cause() {
    let project = Project::built("gcc", "-O1");
    let message = |name| try_mine(&project.path(name)).unwrap_err().to_string();
    assert!(message("absent").contains("No such file"));
    assert!(message(".").contains("not a regular file"));
    assert!(message("main.c").contains("neither an ELF file nor a script"));
    fs::write(
        project.path("cut"),
        &fs::read(project.path("target")).unwrap()[..5000],
    )
    .unwrap();
    assert!(message("cut").contains("malformed ELF file: Invalid ELF section header"));
    let stopped = mine(
        &project.path("target"),
        &[],
        &Cancel::default().within(Duration::ZERO),
    );
    assert!(matches!(stopped, Err(MiningError::Stopped)));
}

#[test]
fn a_damaged_file_gives_knowledge_or_an_error() {
    let project = Project::new();
    project.run(AFL, "-O2 -shared -fPIC sample.c -o whole");
    let whole = fs::read(project.path("whole")).unwrap();
    let size = whole.len();
    // The headers and tables that steer parsing lie at the two ends.
    let place = prop_oneof![0..64usize, 0..3000usize, size - 4000..size, 0..size];
    let edit = (
        place,
        prop_oneof![Just(0xff), Just(0), any::<u8>()],
        1..9usize,
    );
    let damage = (
        prop::collection::vec(edit, 1..6),
        prop::option::weighted(0.1, 0..size),
    );
    let config = Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&damage, |(edits, cut)| {
        let mut bytes = whole.clone();
        for (at, byte, count) in edits {
            bytes[at..size.min(at + count)].fill(byte);
        }
        bytes.truncate(cut.unwrap_or(size));
        fs::write(project.path("target"), bytes).unwrap();
        match try_mine(&project.path("target")) {
            Ok(knowledge) => {
                prop_assert!(knowledge.words.iter().all(|word| word.len() >= 2));
                prop_assert!(
                    knowledge
                        .constants
                        .iter()
                        .all(|c| matches!(c.len(), 2 | 4 | 8))
                );
                prop_assert!(knowledge.frontier(&[1; 20], None).len() <= 64);
            }
            Err(error) => prop_assert!(error.to_string().contains("ELF file"), "{error}"),
        }
        Ok(())
    });
    outcome.unwrap();
}
