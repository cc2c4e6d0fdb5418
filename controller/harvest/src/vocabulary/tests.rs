use super::list::Origin;
use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;

fn shown(words: &[Vec<u8>]) -> String {
    let words = words.iter().map(|word| word.escape_ascii().to_string());
    Vec::from_iter(words).join("|")
}

/// The lists of one origin, each as its words with bars between them.
fn found(origin: Origin, source: &str) -> Vec<String> {
    let lists = lists_in(&lexer::lex(source.as_bytes()));
    let wanted = lists.iter().filter(|list| list.origin == origin);
    wanted.map(|list| shown(&list.words)).collect()
}

fn vocabulary(files: &[(&str, &str)], in_binary: &[&str], seed: &[u8]) -> Vocabulary {
    let root = tempfile::tempdir().unwrap();
    for (name, source) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, source).unwrap();
    }
    let cancel = Cancel::default();
    let tree = Tree::open(root.path(), &[], &cancel).unwrap();
    let in_binary = in_binary.iter().map(|word| word.as_bytes()).collect();
    Vocabulary::read(&tree, &in_binary, &[seed.to_vec()], &cancel)
}

#[test]
fn conditions_spell_words() {
    for (condition, words) in [
        ("p[0] == 'K' && p[1] == 'a' && IS_SPACE(p[2])", "Ka"),
        ("(*p == '<') && (*(p + 1) == '!') && PEEK(2) == '-'", "<!-"),
        ("p[1] == 'Z' && p[0] == 'M'", "MZ"),
        ("get(s) != 'G' || get(s) != 'I' || get(s) != 'F'", "GIF"),
        ("p[0] == 0x1f && p[1] == '\\213'", "\\x1f\\x8b"),
        ("p[0] == '0' && (p[1] == 'x' || p[1] == 'X')", "0x|0X"),
        ("p[0]=='a' && p[1]=='b' || p[0]=='c' && p[1]=='d'", "ab|cd"),
        ("p[0]=='a' && p[1]=='b' && p[8]=='c' && p[9]=='d'", "ab|cd"),
        ("accept(in, '-') && accept(in, '>')", "->"),
        ("IS3(p, 'a', 'n', 'y')", "any"),
        ("p[0] == b'o' && p[1] == b'k'", "ok"),
    ] {
        let source = format!("if ({condition}) return;");
        assert_eq!(found(Origin::Spelled, &source), [words], "{condition}");
    }
}

#[test]
fn alternatives_ranges_and_comments_spell_nothing() {
    let source = "if (c == 'a' || c == 'b') x(); if (c != 'a' && c != 'b') x();
        if (c >= 'a' && c <= 'z') x(); if (a[0] == 1 && a[1] == 2) x();
        /* p[0] == 'n' && p[1] == 'o' */ // p[0] == 'n' && p[1] == 'o'";
    assert_eq!(lists_in(&lexer::lex(source.as_bytes())), []);
}

#[test]
fn nested_switches_spell_words() {
    let source = r#"switch (p[0]) {
        case 'f': switch (p[1]) { case 'n': return FN; case 'o': return rest("r"); } break;
        case '<': if (accept(lexer, '=')) return LE; break;
        case 'x': if (p[1] == 'o') { if (p[2] == 'r') return XOR; } break;
        default: if (p[1] == '?') return 0;
    }"#;
    assert_eq!(found(Origin::Nested, source), ["fn|fo|for|<=|xo|xor"]);
}

#[test]
fn tags_and_magic_numbers_are_read_in_their_usual_forms() {
    let source = "#define A MAKE('c', 'v', 't', ' ')\n#define B U32(73, 68, 65, 84)
        enum { C = 0x63757276, D = 'moov', MASK = 0x7f7f7f7f };
        int crcs[] = {0x00000000, 0x61626364};
        #define FILE_MAGIC 0xCAFEF00Du
        char signature[] = {0x1f, 0x8b}, design[] = {1, 2};";
    assert_eq!(found(Origin::Tags, source), ["cvt |IDAT"]);
    assert_eq!(found(Origin::NumericTags, source), ["curv|moov"]);
    assert_eq!(found(Origin::Numbers, source), ["\\xca\\xfe\\xf0\\r"]);
    assert_eq!(found(Origin::Spelled, source), ["\\x1f\\x8b"]);
}

const NAMES: &str = r#"#include "other.h"
struct row rows[] = { {"red", "help"}, ROW("green", 2),
#ifdef BLUE
  {"blue", 3},
#endif
};
enum unit { UNIT_INCH = ONE, UNIT_LIGHT_YEAR, UNIT_NONE };
#define IS_ON(word) \
  !strcmp(word, "on")
int a(char *key) {
  if (!strcasecmp(key, "left") || key == "right") log("unrelated");
}
int b(char *key) {
  return is_equal(lower(key), "up");
}
"#;

#[test]
fn names_are_grouped_by_table_enum_and_function() {
    assert_eq!(found(Origin::Table, NAMES), ["red|green|blue"]);
    assert_eq!(found(Origin::Enum, NAMES), ["INCH|LIGHT_YEAR|NONE"]);
    assert_eq!(found(Origin::Compared, NAMES), ["on|left|right", "up"]);
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let lists = |source: &str| lists_in(&lexer::lex(source.as_bytes()));
    let other = format!("\u{feff}\r\n{}", NAMES.replace('\n', "\r\n"));
    assert_eq!(lists(&other), lists(NAMES));
}

#[test]
fn an_enum_gives_only_words_that_the_binary_spells() {
    let found = vocabulary(&[("a.c", NAMES)], &["inch", "light-year"], b"text");
    let groups = Vec::from_iter(found.groups.iter().map(|group| shown(group)));
    assert_eq!(groups, ["inch|light-year", "on|left|right"]);
}

#[test]
fn code_that_the_binary_lacks_is_left_out() {
    let file = |word: &str, letter: char| {
        let messages = format!(r#"say("{word} 1", "{word} 2", "{word} 3", "{word} 4");"#);
        format!("{messages} if (p[0] == '{letter}' && p[1] == '!') x();")
    };
    let (linked, unlinked, test) = (file("linked", 'a'), file("other", 'b'), file("linked", 'c'));
    let files = [("a.c", &*linked), ("b.c", &unlinked), ("tests/c.c", &test)];
    let tokens = |in_binary| shown(&vocabulary(&files, in_binary, b"text").tokens);
    assert_eq!(tokens(&["linked 2"]), "a!");
    assert_eq!(tokens(&[]), "a!|b!");
}

#[test]
fn a_headers_tags_are_kept_though_its_strings_are_unused() {
    let header = r#"say("unused 1", "unused 2", "unused 3", "unused 4");
        enum { A = 'head', B = 'body', C = 'tail' };"#;
    let found = vocabulary(&[("a.h", header)], &["other"], b"\0\0head");
    assert_eq!(shown(&found.tokens), "body|head|tail");
}

#[test]
fn the_seeds_decide_the_byte_order() {
    let files = [("a.h", "enum { A = 0x46464952, B = 0x5453494c };")];
    let tokens = |seed| shown(&vocabulary(&files, &[], seed).tokens);
    assert_eq!(tokens(b"RIFF\0\0\0\0"), "LIST|RIFF");
    assert_eq!(tokens(b"FFIR\0\0\0\0"), "FFIR|TSIL");
}

#[test]
fn each_place_gets_the_other_words_of_its_group_once() {
    let groups = [["left", "right", "up"].map(Vec::from).to_vec()];
    let mut swaps = Swaps::new(&groups);
    let mut of = |sample: &[u8]| shown(&Vec::from_iter(swaps.of(sample)));
    assert_eq!(of(b"upper up;"), "upper left;|upper right;");
    assert_eq!(of(b"go left"), "");
    assert_eq!(of(b"\0\0leftleft"), r"\x00\x00leftright|\x00\x00leftup");
}

#[test]
fn tags_of_two_groups_are_swapped_together_once() {
    let groups = [["name", "size"], ["text", "uint"]].map(|tags| tags.map(Vec::from).to_vec());
    let mut swaps = Swaps::new(&groups);
    let mut pairs_of = |sample: &[u8]| Vec::from_iter(swaps.pairs_of(sample));
    assert!(pairs_of(b"name text").is_empty());
    assert!(pairs_of(b"\0name\0text").contains(&b"\0size\0uint".to_vec()));
    assert!(pairs_of(b"\0size\0text").is_empty());
}

#[test]
fn long_runs_of_one_construct_take_linear_time() {
    for piece in [
        "{",
        "={",
        "'",
        "\"",
        "/*",
        "# ",
        "1,",
        "p[0]=='a'&&",
        "case 'a':{",
        "enum ",
    ] {
        lists_in(&lexer::lex(piece.repeat(20_000).as_bytes()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_source_gives_bounded_words(
        source in r#"([{}()\[\],;#='"\\\n]|==|!=|&&|\|\||=>|case |enum |magic|'a'|'\\x|0x6162|255|"ab"|/\*|\*/|é){0,80}"#,
    ) {
        let lists = lists_in(&lexer::lex(source.as_bytes()));
        let mut words = lists.iter().flat_map(|list| &list.words);
        prop_assert!(words.all(|word| word.len() <= list::MAX_WORD_BYTES));
    }
}
