//! Writes a role's slice of the blackboard as compact JSON, within a budget of tokens.

use super::board::{Board, Sample};
use super::roles::{COVERAGE, Role};
use super::{examples, rules};
use fuzzpilot_analysis::mining::FrontierFunction;
use fuzzpilot_analysis::source::Excerpt;
use fuzzpilot_campaign::blockers::Blocker;
use fuzzpilot_campaign::credit::{Credit, EXPORT_PREFIX};
use fuzzpilot_campaign::record::YieldRow;
use fuzzpilot_campaign::record::memory::{Memo, MemoKind};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::lexer::looks_like_text;
use fuzzpilot_harvest::Passage;
use serde_json::{Map, Value, json};

/// Identifiers and hex take more tokens than prose, so this errs on the short side.
const BYTES_PER_TOKEN: usize = 3;
const SAMPLE_HEX_BYTES: usize = 200;
const WORDS_PER_FUNCTION: usize = 16;
const CALLEES_PER_FUNCTION: usize = 6;
const MAX_NAME_CHARS: usize = 120;

#[derive(Clone, Copy, Debug)]
pub(super) enum Section {
    Samples,
    Examples,
    Docs,
    Frontier,
    /// The frontier with its source or decompiled code.
    Code,
    Blockers,
    Words,
    Messages,
    Constants,
    Recipes,
    Operators,
    Earlier,
    Memory,
}

/// The user message for `role`. `is_private` leaves out inputs, decompiled code and all that
/// comes from the source tree.
pub(super) fn write(role: &Role, board: &Board, max_tokens: usize, is_private: bool) -> String {
    let mut message = heading(board);
    let used = role.system_prompt(board).len() + Value::Object(message.clone()).to_string().len();
    let mut room = (max_tokens * BYTES_PER_TOKEN).saturating_sub(used);
    let sections = role.sections(board);
    let mut shares_left: usize = sections.iter().map(|(_, share)| share).sum();
    // What one section leaves over goes to the later ones.
    for (section, share) in sections {
        let (name, items) = items_of(section, board, is_private);
        let allowed = room * share / shares_left;
        let mut size = name.len() + r#","":[]"#.len();
        let mut kept = Vec::new();
        for item in items {
            let cost = item.to_string().len() + 1;
            if size + cost <= allowed {
                size += cost;
                kept.push(item);
            }
        }
        if !kept.is_empty() {
            message.insert(name.to_owned(), kept.into());
            room -= size;
        }
        shares_left -= share;
    }
    Value::Object(message).to_string()
}

fn heading(board: &Board) -> Map<String, Value> {
    let mut heading = Map::new();
    heading.insert("target".into(), json!(board.target));
    heading.insert("reason".into(), json!(board.reason));
    if let Some(now) = &board.telemetry {
        let mut metrics = json!({
            "seconds": now.elapsed.as_secs(), "execs": now.execs_done, "queue": now.paths_total,
            "edges": now.edges_found, "edges_in_binary": now.total_edges, "crashes": now.unique_crashes,
        });
        if let Some(outlook) = board.outlook {
            let range = outlook.headroom_low.zip(outlook.headroom_high);
            metrics["edges_expected_in_as_long_again"] =
                range.map_or(json!(outlook.headroom), |range| json!(range));
        }
        heading.insert("metrics".into(), metrics);
    }
    if !board.diagnosis.is_empty() {
        heading.insert("diagnosis".into(), json!(board.diagnosis));
    }
    heading
}

/// A section's name and its items, the most useful first.
fn items_of(section: Section, board: &Board, is_private: bool) -> (&'static str, Vec<Value>) {
    let memos = board.memory.iter().rev();
    match section {
        Section::Samples | Section::Examples | Section::Docs if is_private => ("", Vec::new()),
        Section::Examples => ("examples", board.examples.iter().map(sample).collect()),
        Section::Docs => {
            let describe = |Passage { file, text }: &Passage| json!(format!("{file}:\n{text}"));
            ("docs", board.docs.iter().map(describe).collect())
        }
        Section::Samples => ("samples", board.samples.iter().map(sample).collect()),
        Section::Frontier | Section::Code => {
            let has_code = matches!(section, Section::Code) && !is_private;
            let describe = |function| frontier_function(function, board, has_code);
            ("frontier", board.frontier.iter().map(describe).collect())
        }
        Section::Blockers => {
            let describe = |found| blocker(found, is_private);
            ("blockers", board.blockers.iter().map(describe).collect())
        }
        Section::Words => ("words", blobs(&board.words)),
        Section::Messages => ("messages", blobs(&board.phrases)),
        Section::Constants => ("constants", board.constants.iter().map(as_hex).collect()),
        Section::Recipes => {
            let describe = |name: &String| tally(name, board, |row| &row.recipe);
            // A grammar's recipe is named after its file in the source tree.
            let is_shown = |name: &&String| {
                let name = name.trim_start_matches(EXPORT_PREFIX);
                !is_private || Credit::of_built_in(name) != Credit::SourceTree
            };
            let shown = board.live_recipes.iter().filter(is_shown);
            ("recipes", shown.map(describe).collect())
        }
        Section::Operators => {
            let names = rules::plain_operators().map(|operator| operator.name());
            let describe = |name| tally(name, board, |row| &row.operator);
            ("operators", names.map(describe).collect())
        }
        Section::Earlier => {
            let outcomes = memos.filter(|memo| memo.kind != MemoKind::Note);
            let describe = |memo: &Memo| {
                // That rule's tokens are literals from the source.
                let is_hidden = is_private && memo.recipe.starts_with(COVERAGE.name);
                let detail = if is_hidden { "" } else { &memo.text };
                json!({"recipe": memo.recipe, "outcome": memo.kind, "detail": detail})
            };
            ("earlier", outcomes.map(describe).collect())
        }
        Section::Memory => {
            let notes = memos.filter(|memo| memo.kind == MemoKind::Note);
            ("memory", notes.map(|memo| json!(memo.text)).collect())
        }
    }
}

fn sample(sample: &Sample) -> Value {
    let bytes = sample.bytes.as_slice();
    let head = |most: usize| &bytes[..bytes.len().min(most)];
    let mut item = if looks_like_text(bytes) {
        json!({"text": String::from_utf8_lossy(head(examples::MAX_TEXT_BYTES))})
    } else {
        as_hex(head(SAMPLE_HEX_BYTES))
    };
    item["id"] = json!(sample.id);
    item["bytes"] = json!(bytes.len());
    if sample.is_seed {
        item["seed"] = json!(true);
    }
    item
}

fn short(name: impl AsRef<str>) -> String {
    name.as_ref().chars().take(MAX_NAME_CHARS).collect()
}

fn blocker(blocker: &Blocker, is_private: bool) -> Value {
    let callees = blocker.never_called.iter().take(CALLEES_PER_FUNCTION);
    let mut item = json!({
        "function": short(&blocker.function),
        "unreached_lines": blocker.unreached_lines,
        "never_called": callees.map(short).collect::<Vec<_>>(),
    });
    if !is_private {
        item["branches"] = json!(blocker.branches);
        item["words"] = json!(blocker.words[..blocker.words.len().min(WORDS_PER_FUNCTION)]);
    }
    item
}

fn frontier_function(function: &FrontierFunction, board: &Board, has_code: bool) -> Value {
    let callees = function.unreached_callees.iter().take(CALLEES_PER_FUNCTION);
    let mut item = json!({
        "function": short(&function.name),
        "unreached_edges": function.unreached_edges,
        "never_called": callees.map(short).collect::<Vec<_>>(),
        "words": blobs(&function.words[..function.words.len().min(WORDS_PER_FUNCTION)]),
    });
    let decompiled = board.decompiled.get(&function.name);
    if let Some(decompiled) = decompiled {
        let constants = decompiled.constants.iter().take(WORDS_PER_FUNCTION);
        item["constants"] = constants.map(as_hex).collect();
    }
    match (board.excerpts.get(&function.name), decompiled) {
        _ if !has_code => {}
        (Some(Excerpt { file, line, text }), _) => {
            item["source"] = json!(format!("{file}:{line}\n{text}"))
        }
        (None, Some(decompiled)) => item["decompiled"] = json!(decompiled.code),
        (None, None) => {}
    }
    item
}

fn tally(name: &str, board: &Board, key: fn(&YieldRow) -> &String) -> Value {
    let rows = board.yields.iter().filter(|row| key(row) == name);
    let sum = |figure: fn(&YieldRow) -> u64| rows.clone().map(figure).sum::<u64>();
    json!({"name": name, "execs": sum(|row| row.execs), "finds": sum(|row| row.edge_finds)})
}

fn blobs(list: &[Vec<u8>]) -> Vec<Value> {
    list.iter().map(|word| json!(Blob(word.clone()))).collect()
}

fn as_hex(bytes: impl AsRef<[u8]>) -> Value {
    json!({"hex": hex::encode(bytes)})
}
