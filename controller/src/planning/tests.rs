use super::proposal::Reply;
use super::roles::{self, Role, SPECIALISTS};
use super::*;
use fuzzpilot_analysis::mining::FrontierFunction;
use fuzzpilot_analysis::source::Excerpt;
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue;
use fuzzpilot_campaign::blockers::{self, Blocker};
use fuzzpilot_campaign::record::YieldRow;
use fuzzpilot_campaign::record::memory::{self, Memo, MemoKind};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::rng::Rng;
use fuzzpilot_harvest::Passage;
use serde_json::{Value, json};

const INPUT: &str = "confidential input";
const SOURCE: &str = "confidential source";
const EXAMPLE: &str = "confidential example";
const MANUAL: &str = "confidential manual";

fn all_roles() -> impl Iterator<Item = &'static Role> {
    SPECIALISTS
        .into_iter()
        .chain([&roles::COORDINATOR, &roles::DIAGNOSIS, &roles::ANALYSIS])
}

/// A board with up to `size` of everything, its words holding any bytes.
fn board(rng: &mut Rng, size: usize) -> Board {
    let mut words = || -> Vec<Vec<u8>> {
        let word = |_| {
            (0..rng.between(1, 300))
                .map(|_| rng.below(160) as u8)
                .collect()
        };
        (0..size).map(word).collect()
    };
    let mut board = Board {
        words: words(),
        phrases: words(),
        constants: words(),
        ..Board::default()
    };
    for number in 0..size.min(20) {
        let name = format!("parse_{number}");
        board.excerpts.insert(
            name.clone(),
            Excerpt {
                file: "a.c".into(),
                line: 1,
                text: SOURCE.into(),
            },
        );
        board.samples.push(Sample {
            id: Some(number as u32),
            is_seed: number == 0,
            bytes: format!("{INPUT} {number}").into(),
        });
        board.examples.push(Sample {
            id: None,
            is_seed: false,
            bytes: EXAMPLE.into(),
        });
        board.docs.push(Passage {
            file: "confidential.md".into(),
            text: MANUAL.into(),
        });
        board.live_recipes = ["grammar-confidential", "learned-spec-confidential"]
            .map(String::from)
            .into();
        board
            .memory
            .push(Memo::new(MemoKind::Lost, &name, "nothing new".into()));
        board.yields.push(YieldRow {
            operator: "arith".into(),
            execs: 9,
            edge_finds: 1,
            ..YieldRow::default()
        });
        board.blockers.push(Blocker {
            function: name.clone(),
            branches: vec![SOURCE.into()],
            words: vec![format!("confidential {number}").as_str().into()],
            ..Blocker::default()
        });
        board.frontier.push(FrontierFunction {
            name,
            words: words(),
            ..FrontierFunction::default()
        });
    }
    board
}

fn read(reply: Value, samples: &[Sample]) -> Result<Reply, String> {
    let Value::Object(fields) = reply else {
        panic!("not an object")
    };
    Reply::read(&roles::FORMAT, fields, samples).map_err(|cause| cause.to_string())
}

#[test]
fn every_prompt_is_json_within_its_budget() {
    let mut rng = Rng::new(1);
    for size in [0, 1, 7, 60] {
        let board = board(&mut rng, size);
        for role in all_roles() {
            let tokens = rng.between(1000, 9000);
            let message = prompt::write(role, &board, tokens, false);
            assert!(serde_json::from_str::<Value>(&message).unwrap().is_object());
            assert!(
                message.len() + role.system_prompt(&board).len() <= tokens * 3,
                "{}",
                role.name
            );
        }
    }
}

#[test]
fn a_private_prompt_has_neither_inputs_nor_source_even_through_memory() {
    let mut board = board(&mut Rng::new(2), 3);
    for Proposal { recipe, .. } in rules::propose(&board, 6) {
        board
            .memory
            .push(Memo::new(MemoKind::Lost, &recipe.name, outline(&recipe)));
    }
    let open = prompt::write(&roles::COMPARISON, &board, 8000, false);
    assert!(
        [INPUT, SOURCE, EXAMPLE, MANUAL]
            .iter()
            .all(|part| open.contains(part))
    );
    for role in all_roles() {
        assert!(!prompt::write(role, &board, 8000, true).contains("confidential"));
    }
}

#[test]
fn examples_are_the_harvested_finds_that_fit_whole_and_add_most() {
    let queue = tempfile::tempdir().unwrap();
    let long = Vec::from_iter((0..900).map(|number| format!("n{number}"))).join(" ");
    let entries = [
        ("fp:source:probe,+cov", long.as_str()),
        ("fp:source:probe,+cov", "while (x) {}"),
        ("fp:source:probe,+cov", "class A { f() { while (x) {} } }"),
        ("fp:source:probe,+cov", "import z"),
        ("fp:source:probe", "only new hit counts"),
        ("fp:source:rename,+cov", "a mutant"),
    ];
    for (id, (label, content)) in entries.iter().enumerate() {
        std::fs::write(queue.path().join(format!("id:{id:06},{label}")), content).unwrap();
    }
    let chosen = examples::choose(&queue::list(queue.path(), Kind::Saved), &[]);
    let ids = Vec::from_iter(chosen.iter().flat_map(|sample| sample.id));
    assert_eq!(ids, [2, 3, 0]);
}

#[test]
fn rules_make_valid_recipes_and_never_repeat_a_failure() {
    let mut rng = Rng::new(3);
    for size in [0, 1, 9, 40] {
        let mut board = board(&mut rng, size);
        let mut names = Vec::new();
        for round in 0..4 {
            board.round = round;
            for Proposal { recipe, .. } in rules::propose(&board, 6) {
                let random = rules::randomised(&recipe, "random");
                for recipe in [&recipe, &random] {
                    CompiledRecipe::new(recipe).unwrap();
                }
                assert_eq!(random.tokens.len(), recipe.tokens.len());
                assert!(!names.contains(&recipe.name));
                board
                    .memory
                    .push(Memo::new(MemoKind::Lost, &recipe.name, String::new()));
                names.push(recipe.name);
            }
        }
        assert!(names.len() >= if size < 2 { 1 } else { 6 }, "{names:?}");
    }
}

#[test]
fn blockers_add_a_first_proposal_and_a_section_and_change_nothing_else() {
    let with = board(&mut Rng::new(5), 6);
    let without = Board {
        blockers: Vec::new(),
        ..with.clone()
    };
    let names = |board: &Board| -> Vec<String> {
        let proposals = rules::propose(board, 7).into_iter();
        proposals.map(|proposal| proposal.recipe.name).collect()
    };
    assert!(names(&with)[0].starts_with("coverage-"));
    assert_eq!(names(&with)[1..], names(&without));
    for role in all_roles() {
        let whole = |board| role.system_prompt(board) + &prompt::write(role, board, 8000, true);
        assert!(!whole(&without).contains("blockers"));
        assert_eq!(
            whole(&with).contains("unreached_lines"),
            whole(&with).contains("`blockers`")
        );
    }
}

#[test]
fn a_broken_stale_or_foreign_file_of_blockers_counts_as_none() {
    let out = tempfile::tempdir().unwrap();
    let [instance, target, file] =
        ["main", "parser", "coverage/planner.json"].map(|name| out.path().join(name));
    for folder in [&instance, file.parent().unwrap()] {
        std::fs::create_dir(folder).unwrap();
    }
    let binary = std::fs::File::create(&target).unwrap();
    let read = |text: &str| {
        std::fs::write(&file, text).unwrap();
        blockers::read(&instance, &target)
    };
    let blockers = [json!({"words": ["", "kept", "x".repeat(257)], "later": 1})];
    let good = format!(
        "{:#}",
        json!({"version": 1, "target": "parser", "blockers": blockers})
    );
    for text in [
        good.clone(),
        format!("\u{feff}{good}\n").replace('\n', "\r\n"),
    ] {
        assert_eq!(read(&text)[0].words, ["kept".into()]);
    }
    for text in [
        good.replace("\"version\": 1", "\"version\": 2"),
        good.replace("parser", "other"),
        " ".repeat(1 << 20) + &good,
        "[".repeat(100_000),
        good[..good.len() / 2].to_owned(),
    ] {
        assert_eq!(read(&text), []);
    }
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    binary.set_modified(later).unwrap();
    assert_eq!(read(&good), []);
}

#[test]
fn a_reply_has_no_say_in_its_name_and_obeys_the_limits() {
    let named = |name: &str| {
        read(json!({"name": name, "tokens": ["a"], "memory": name}), &[])
            .unwrap()
            .recipe
            .unwrap()
            .name
    };
    assert_eq!(named("../../x"), named("y"));
    assert!(named("../../x").starts_with("format-"));
    for (reply, cause) in [
        (
            json!({"tokens": ["a".repeat(257)]}),
            "past the limit of 256",
        ),
        (json!({"tokens": "a"}), "tokens"),
        (json!({"command": "rm"}), "command"),
        (json!({"grammar": {"start": ["<start>"]}}), "start"),
    ] {
        assert!(read(reply, &[]).err().unwrap().contains(cause));
    }
}

#[test]
fn notes_alone_are_no_proposal_and_an_entrys_number_becomes_its_hash() {
    let reply = read(
        json!({"diagnosis": "d", "tokens": [], "ask": ["Corpus", "nobody"]}),
        &[],
    )
    .unwrap();
    assert!(reply.recipe.is_none());
    assert_eq!(
        (reply.diagnosis.as_str(), reply.ask.len(), reply.ask[0].name),
        ("d", 1, "corpus")
    );
    let samples = board(&mut Rng::new(4), 3).samples;
    let selector = read(json!({"applies_to": {"seed_id": 2}}), &samples)
        .unwrap()
        .recipe
        .unwrap()
        .applies_to;
    let admitted: Vec<bool> = samples
        .iter()
        .map(|sample| selector.admits_bytes(&sample.bytes))
        .collect();
    assert_eq!(
        (selector.seed_id, admitted),
        (None, vec![false, false, true])
    );
}

#[test]
fn memory_is_read_from_a_folder_or_a_file_however_it_was_saved() {
    let out = tempfile::tempdir().unwrap();
    assert!(
        memory::read(out.path())
            .unwrap_err()
            .to_string()
            .contains("agent_memory.jsonl")
    );
    let file = out.path().join("main/fuzzpilot/agent_memory.jsonl");
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(
        &file,
        "\u{feff}{\"kind\":\"note\",\"text\":\"kept\"}\r\n\r\n{\"kind\":\"no",
    )
    .unwrap();
    for path in file.ancestors().take(4) {
        assert_eq!(
            memory::read(path).unwrap(),
            [Memo::new(MemoKind::Note, "", "kept".into())]
        );
    }
    std::fs::write(&file, "notes\n").unwrap();
    assert!(memory::read(&file).is_err());
}
