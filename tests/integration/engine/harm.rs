//! Words that could make a target do harm are withheld from recipes.

use super::mutators::{mutator, outputs};
use fuzzpilot_engine::harm::{Effects, HarmFilter, Hazards};
use fuzzpilot_engine::packs::{PACKS, Pack};
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_test_support::contains;
use serde_json::{Value, json};

fn filtered(filter: &HarmFilter, recipe: Value) -> Value {
    let recipe = Recipe::parse(recipe.to_string().as_bytes()).unwrap();
    json!(filter.apply(&recipe))
}

fn for_target(effects: Effects, words: &[&str]) -> HarmFilter {
    let mut filter = HarmFilter::default();
    let words = words.iter().map(|word| word.as_bytes().to_vec()).collect();
    filter.learn(&Hazards { effects, words });
    filter
}

#[test]
fn every_field_of_a_recipe_loses_its_harmful_part_and_no_more() {
    let recipe = json!({
        "tokens": ["popen", "executed", {"hex": "6578656375746500"}],
        "word_groups": [["time", "remove"], ["unlink"]],
        "phrases": ["rm -rf %s", "%s items"],
        "fragments": ["SELECT 1;Vacuum INTO 'x';SELECT 2;", "os.execute('a')"],
        "samples": ["a=1\nio.open('x','w')", "a=2"],
        "grammar": {
            "start": ["<exec>", "<call>", "<loop>"], "exec": ["1"], "call": ["sys<name>", "x"],
            "loop": ["(<loop>)", "<shell>"], "shell": [["sys", "tem(1)"]], "name": ["n"]
        },
        "names": {"shell": ["def"], "name": ["def"]},
    });
    let expected = json!({
        "tokens": ["executed"],
        "word_groups": [["time"]],
        "phrases": ["%s items"],
        "fragments": ["SELECT 1;SELECT 2;"],
        "samples": ["a=2"],
        "grammar": {"start": ["<exec>", "<call>"], "exec": ["1"], "call": ["sys<name>", "x"], "name": ["n"]},
        "names": {"name": ["def"]},
    });
    assert_eq!(filtered(&HarmFilter::default(), recipe.clone()), expected);
    let untouched = filtered(&HarmFilter::new(true), recipe);
    assert_eq!(untouched["tokens"].as_array().unwrap().len(), 3);
}

#[test]
fn a_recipe_of_nothing_but_harm_is_dropped() {
    for recipe in [
        json!({"tokens": ["system"]}),
        json!({"grammar": {"start": ["<a>"], "a": ["system()"]}}),
        json!({"tokens": ["a"], "phrases": ["kill %d"], "operators": {"insert_phrase": 1}}),
    ] {
        assert_eq!(filtered(&HarmFilter::default(), recipe), Value::Null);
    }
}

#[test]
fn a_word_with_other_meanings_is_withheld_only_from_a_target_that_could_obey_it() {
    let tokens = ["remove", "RENAME", "exec", "SYSTEM", "ftp://a", "Zap"];
    let kept = |filter| filtered(&filter, json!({"tokens": tokens}))["tokens"].clone();
    assert_eq!(kept(for_target(Effects::NONE, &[])), json!(tokens));
    assert_eq!(
        kept(for_target(Effects::DELETE_FILES, &[".zap"])),
        json!(["RENAME", "exec", "SYSTEM", "ftp://a"])
    );
    assert_eq!(
        kept(HarmFilter::default()),
        json!(["RENAME", "SYSTEM", "Zap"])
    );
}

#[test]
fn the_users_material_allows_its_own_words_and_hosts_only() {
    let mut filter = HarmFilter::default();
    filter.allow(b"attach 'a'; table.remove(t) <a xmlns='http://a.invalid/1'>");
    filter.allow(b"\0\0\0\0os\0\0\0");
    let tokens = [
        "ATTACH",
        "remove",
        "os",
        "http://a.invalid/2",
        "http://b.invalid",
    ];
    assert_eq!(
        filtered(&filter, json!({"tokens": tokens}))["tokens"],
        json!(["ATTACH", "remove", "http://a.invalid/2"])
    );
}

#[test]
fn every_pack_keeps_most_of_itself_and_still_compiles() {
    let filter = HarmFilter::default();
    for pack in PACKS {
        let whole = pack.recipe().unwrap();
        if filter.withheld_from(&whole).is_empty() {
            continue;
        }
        let (kept, name) = (filter.apply(&whole).unwrap(), pack.name);
        assert!(filter.withheld_from(&kept).is_empty(), "{name}");
        assert!(kept.fragments.len() * 2 > whole.fragments.len(), "{name}");
        assert!(kept.grammar.len() * 2 >= whole.grammar.len(), "{name}");
        CompiledRecipe::new(&kept).unwrap();
    }
}

#[test]
fn a_filtered_pack_writes_no_statement_that_creates_a_file() {
    let whole = Pack::named("sql").unwrap().recipe().unwrap();
    let creates_files = |recipe: &Recipe| {
        let outputs = outputs(&mut mutator(&[json!(recipe)]), b"SELECT 1;", b"", 3000);
        (outputs.iter()).any(|output| contains(output, "ATTACH") || contains(output, "VACUUM"))
    };
    assert!(creates_files(&whole));
    assert!(!creates_files(
        &HarmFilter::default().apply(&whole).unwrap()
    ));
}
