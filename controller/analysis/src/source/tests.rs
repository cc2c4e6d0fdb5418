//! Follows the debug information that the real compilers write.

use super::passages::{self, MAX_BYTES, MAX_LINES};
use super::*;
use crate::mining::project::{AFL, Project};
use fuzzpilot_engine::rng::Rng;
use object::{Object, ObjectSection, ObjectSymbol};
use std::fs::File;
use std::time::Duration;

/// A function that runs for 200 lines before it comes to what the input does not reach.
fn long_function() -> String {
    let steps: String = (0..200).map(|step| format!("\tsink = {step};\n")).collect();
    format!(
        "#include <string.h>\nvolatile int sink;\n\nint parse(const char *p, int n) {{\n{steps}\
         \tif (strstr(p, \"sesame\")) {{\n\t\tsink = n;\n\t}}\n\treturn 0;\n}}\n"
    )
}

fn symbol(project: &Project, name: &str) -> FrontierFunction {
    let bytes = fs::read(project.path("target")).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    FrontierFunction {
        name: name.into(),
        address: Some(elf.symbol_by_name(name).unwrap().address()),
        ..FrontierFunction::default()
    }
}

fn excerpt_of(project: &Project, name: &str) -> Option<Excerpt> {
    excerpts(
        &project.path("target"),
        &[symbol(project, name)],
        &Cancel::default(),
    )
    .remove(name)
}

#[test]
fn a_long_function_shows_its_heading_and_what_is_unreached() {
    for flags in ["-O0 -gdwarf-4", "-O2 -gdwarf-5 -fno-pie -no-pie"] {
        let project = Project::new();
        fs::write(project.path("sample.c"), long_function()).unwrap();
        project.run(AFL, &format!("{flags} sample.c main.c -o target"));
        let map = project.coverage("plain");
        let frontier = project.mine().frontier(&map, Some(map.len()));
        let parse = &excerpts(&project.path("target"), &frontier, &Cancel::default())["parse"];
        assert_eq!((parse.file.as_str(), parse.line), ("sample.c", 4));
        let (heading, passage) = parse.text.split_once("\n...\n").unwrap();
        assert_eq!(heading, "int parse(const char *p, int n) {\nsink = 0;");
        assert!(
            passage.contains("if (strstr(p, \"sesame\")) {\nsink = n;") && passage.len() < 200,
            "{flags}: {passage}"
        );
    }
}

#[test]
fn without_unreached_code_a_function_is_shown_from_its_start() {
    let gate = "KEEP int gate(const char *p) {\nif (strstr(p, \"sesame\")) return hidden(p) + 1;\n\
                return 0;\n}";
    for flags in [
        "-g -O2",
        "-gdwarf-2",
        "-g -gsplit-dwarf",
        "-g -ffunction-sections -Wl,--gc-sections",
    ] {
        let project = Project::built("gcc", flags);
        assert_eq!(excerpt_of(&project, "gate").unwrap().text, gate, "{flags}");
        let windows = fs::read_to_string(project.path("sample.c")).unwrap();
        let windows = format!("\u{feff}{}", windows.replace('\n', "\r\n"));
        fs::write(project.path("sample.c"), windows).unwrap();
        assert_eq!(excerpt_of(&project, "gate").unwrap().text, gate);
    }
}

#[test]
fn missing_debug_information_or_source_gives_nothing() {
    for flags in ["-g0", "-g -gz"] {
        assert_eq!(excerpt_of(&Project::built("gcc", flags), "gate"), None);
    }
    let project = Project::built("gcc", "-g");
    let gate = [symbol(&project, "gate")];
    for binary in ["absent", ".", "main.c"] {
        assert!(excerpts(&project.path(binary), &gate, &Cancel::default()).is_empty());
    }
    assert!(
        excerpts(
            &project.path("target"),
            &gate,
            &Cancel::default().within(Duration::ZERO)
        )
        .is_empty()
    );
    fs::write(project.path("sample.c"), "/* since cut short */").unwrap();
    assert_eq!(excerpt_of(&project, "gate"), None);
    fs::remove_file(project.path("sample.c")).unwrap();
    assert_eq!(excerpt_of(&project, "gate"), None);
}

#[test]
fn only_regular_source_files_of_bounded_size_are_read() {
    let project = Project::new();
    let source = "#line 1 \"notes.txt\"\nint parse(void) { return 1; }\n\
                  #line 1 \"other.c\"\nint other(void) { return 2; }\n";
    fs::write(project.path("sample.c"), source).unwrap();
    fs::write(project.path("notes.txt"), "private").unwrap();
    project.run("gcc", "-g sample.c main.c -o target");
    assert_eq!(excerpt_of(&project, "parse"), None);

    let other = project.path("other.c");
    std::os::unix::fs::symlink("notes.txt", &other).unwrap();
    assert_eq!(excerpt_of(&project, "other"), None);
    fs::remove_file(&other).unwrap();
    project.run("mkfifo", "other.c");
    assert_eq!(excerpt_of(&project, "other"), None);
    fs::remove_file(&other).unwrap();
    fs::write(&other, "a\x1b[2Jb\n}\n").unwrap();
    assert_eq!(excerpt_of(&project, "other").unwrap().text, "a [2Jb\n}");
    let file = File::options().write(true).open(&other).unwrap();
    file.set_len(MAX_SOURCE_BYTES + 1).unwrap();
    assert_eq!(excerpt_of(&project, "other"), None);
}

#[test]
fn damaged_debug_information_gives_source_or_nothing() {
    let project = Project::built("gcc", "-g -O2");
    let whole = fs::read(project.path("target")).unwrap();
    let elf = object::File::parse(&*whole).unwrap();
    let extents: Vec<_> = (elf.sections())
        .filter(|section| section.name().unwrap().starts_with(".debug"))
        .filter_map(|section| section.file_range())
        .collect();
    let functions = ["gate", "parse", "main"].map(|name| symbol(&project, name));
    let (mut rng, mut found) = (Rng::new(1), 0);
    for _ in 0..400 {
        let mut bytes = whole.clone();
        for _ in 0..3 {
            let (offset, size) = extents[rng.below(extents.len())];
            bytes[offset as usize + rng.below(size as usize)] = rng.bits() as u8;
        }
        fs::write(project.path("damaged"), bytes).unwrap();
        for excerpt in excerpts(&project.path("damaged"), &functions, &Cancel::default()).values() {
            assert!(
                ["sample.c", "main.c"].contains(&&*excerpt.file) || excerpt.file.ends_with(".h")
            );
            found += 1;
        }
    }
    assert!((400..1200).contains(&found), "{found}");
}

#[test]
fn an_excerpt_keeps_its_limits_and_the_order_of_lines() {
    let mut rng = Rng::new(2);
    for _ in 0..200 {
        let width = rng.below(120);
        let source: String = (1..=500)
            .map(|number| format!("  {number} {}\n", "é".repeat(rng.below(width + 1))))
            .collect();
        let start = 1 + rng.below(500) as u32;
        let count = rng.below(100);
        let unreached = (0..count).map(|_| 1 + rng.below(600) as u32).collect();
        let text = passages::select(source.as_bytes(), start, unreached);
        assert!(!text.is_empty() && text.len() <= MAX_BYTES && text.lines().count() <= MAX_LINES);
        let numbers: Vec<Option<u32>> = (text.lines())
            .map(|line| line.split(' ').next().unwrap().parse().ok())
            .collect();
        assert!(numbers.iter().flatten().is_sorted());
        for pair in numbers.windows(2) {
            if let [Some(before), Some(after)] = pair {
                assert_eq!(before + 1, *after);
            }
        }
    }
}
