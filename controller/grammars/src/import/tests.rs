use super::*;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::recipe::Recipe;
use fuzzpilot_engine::rng::Rng;
use proptest::prelude::*;
use std::collections::BTreeSet;

const BISON: &str = r#"%{ int brace = '}'; %}
%define api.token.prefix {TOK_}
%token <n> NUMBER "number" LET "let" STRING END 0 "end of file"
%left '+'
%start program
%%
value[result]: NUMBER { $$ = "}"; /* } */ } | STRING | '(' value '+' value ')' %prec '+'
program: %empty | program statement | program error ';' ;
statement: "let" value ';' ;
%%
int main() {}
"#;
const FLEX: &str = r#"%option noyywrap
%x TEXT
digit [[:digit:]]
%%
[ \t\n]+     ;
[Pp][Uu][Tt] |
"set"        return TOK_LET;
{digit}{3}/x { return TOK_NUMBER; }
"<"          BEGIN(TEXT);
<TEXT>{
  [y-z]      add(yytext);
  ">"        { BEGIN(INITIAL); return TOK_STRING; }
}
.            return *yytext;
"#;
const RE2C: &str = r#"int scan() { /*!re2c
  re2c:yyfill:enable = 0;
  digit = [0-9];
  'put' | "set" { return TOK_LET; }
  digit{3}      { return TOK_NUMBER; }
  "<" [y-z]* ">" := return TOK_STRING;
  * { return -1; }
*/ }
"#;
const LEMON: &str = "%token_prefix TK_
%token_class side LEFT|UP_KW.
%type move {int}
input ::= move(A) SEMI. { go(A); }
move(A) ::= GO LP side RP. [GO]
%ifdef WITH_JUMPS
move ::= JUMP.
%else
move ::= WAIT|NAP.
%endif
";
const ANTLR_PARSER: &str = "parser grammar TagParser;
options { tokenVocab = TagLexer; }
item[int depth] returns [int n] @init { n = 0; } : OPEN name=WORD {depth > 0}? '>' # Tag | TEXT ;
file : item[0] item[1]? EOF ;
";
const ANTLR_LEXER: &str = "lexer grammar TagLexer;
OPEN : '<' -> pushMode(INSIDE) ;
TEXT : '\\u0031'..'2' ;
mode INSIDE;
WORD : H [iI] ;
fragment H : 'h' | 'H' ;
CLOSE : '>' -> popMode ;
SPACE : [ \\t]+ -> skip ;
";
const TREE_SITTER: &str = r#"{"name": "tags", "rules": {
  "tag": {"type": "SEQ", "members": [{"type": "STRING", "value": "@"},
    {"type": "IMMEDIATE_TOKEN", "content": {"type": "PATTERN", "value": "(?:x|y)\\b"}},
    {"type": "CHOICE", "members": [{"type": "SYMBOL", "name": "_end"}, {"type": "BLANK"}]}]},
  "_end": {"type": "PREC_LEFT", "value": 1, "content": {"type": "SYMBOL", "name": "_semicolon"}}},
 "externals": [{"type": "SYMBOL", "name": "_semicolon"}]}"#;

const PROJECTS: [&[(&str, &str)]; 5] = [
    &[("parse.y", BISON), ("scan.l", FLEX)],
    &[("parse.y", BISON), ("scan.re", RE2C)],
    &[("parse.y", LEMON)],
    &[("TagParser.g4", ANTLR_PARSER), ("TagLexer.g4", ANTLR_LEXER)],
    &[("grammar.json", TREE_SITTER)],
];

/// Imports the first of the files.
fn recipe_of(files: &[(&str, impl AsRef<str>)]) -> Result<Recipe, ImportError> {
    let read = |place: usize| Ok(files[place].1.as_ref().into());
    let paths = files.iter().map(|(name, _)| Path::new(name)).collect();
    import(&Files { paths, read: &read }, 0)?.recipe()
}

fn inputs_of(files: &[(&str, &str)]) -> BTreeSet<String> {
    let recipe = recipe_of(files).unwrap();
    assert_eq!(recipe.warning(), None);
    let (compiled, mut rng) = (CompiledRecipe::new(&recipe).unwrap(), Rng::new(1));
    let inputs = (0..300).map(|_| String::from_utf8(compiled.generate(&mut rng).unwrap()).unwrap());
    inputs.map(|input| input.trim_end().to_owned()).collect()
}

fn set(inputs: &[&str]) -> BTreeSet<String> {
    inputs.iter().map(|&input| input.to_owned()).collect()
}

#[track_caller]
fn assert_refused(name: &str, text: &str, message: &str) {
    let error = recipe_of(&[(name, text)]).unwrap_err().to_string();
    assert!(error.starts_with(message), "{error}");
}

#[test]
fn a_scanner_spells_the_tokens_of_bison() {
    let kind = |word: &str| match word
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'))
    {
        Some(inside) if inside.trim_matches(['y', 'z']).is_empty() => "string".to_owned(),
        _ if word.len() == 3 && word.parse::<u32>().is_ok() => "number".to_owned(),
        _ => word.to_owned(),
    };
    for files in &PROJECTS[..2] {
        let inputs = inputs_of(files);
        let kinds: BTreeSet<String> = inputs
            .iter()
            .flat_map(|input| input.split_whitespace())
            .map(kind)
            .collect();
        assert_eq!(
            kinds,
            set(&["put", "set", "number", "string", "(", "+", ")", ";"])
        );
        assert_eq!(
            recipe_of(files).unwrap().word_groups,
            [["put".into(), "set".into()]]
        );
    }
}

#[test]
fn tokens_are_guessed_from_their_names() {
    assert_eq!(
        inputs_of(PROJECTS[2]),
        set(&["go ( left ) ;", "go ( up ) ;", "nap ;", "wait ;"])
    );
}

#[test]
fn tables_and_switches_spell_tokens() {
    let gperf = "struct word { char *name; int token; };\n%%\nwalk, TK_GO\nport, TK_LEFT\naloft, TK_UP_KW\n";
    let code = "{\"rest\", TK_WAIT},\n{\"rest\", TK_WAIT},\ncase '~':\n  if (next() == '~')\n    return TK_NAP;\ncase ';': return TK_SEMI;\n";
    let inputs = inputs_of(&[
        ("parse.y", LEMON),
        ("words.gperf", gperf),
        ("lexer.c", code),
    ]);
    assert_eq!(
        inputs,
        set(&["walk ( port ) ;", "walk ( aloft ) ;", "rest ;", "~~ ;"])
    );
}

#[test]
fn antlr_spaces_tokens_only_in_modes_that_skip_spaces() {
    let items = ["1", "2", "<hi >"];
    let pairs = items
        .iter()
        .flat_map(|first| items.map(|second| format!("{first}{second}")));
    let expected = pairs
        .chain(items.map(str::to_owned))
        .map(|input| input.replace('<', "< "));
    assert_eq!(inputs_of(PROJECTS[3]), expected.collect());
}

#[test]
fn tree_sitter_keeps_immediate_tokens_together() {
    assert_eq!(recipe_of(PROJECTS[4]).unwrap().name, "grammar-tags");
    let inputs = inputs_of(PROJECTS[4])
        .into_iter()
        .map(|input| input.replace(" ;", ";"));
    assert_eq!(set(&["@x", "@y", "@x;", "@y;"]), inputs.collect());
}

#[test]
fn text_that_looks_like_a_reference_stays_text() {
    let grammar = "grammar G; file : '<' 'item' '>' '<item>' item ; item : 'a' 'b' | 'a' 'b' ;";
    assert_eq!(inputs_of(&[("G.g4", grammar)]), set(&["<item><item>ab"]));
}

#[test]
fn many_levels_of_precedence_still_give_short_and_varied_inputs() {
    let level = |number| format!("e{number} : e{} ('op{number}' e{0})* ;\n", number + 1);
    let levels: String = (0..30).map(level).collect();
    let grammar = format!("grammar G; {levels} e30 : '1' | '2' | '(' e0 ')' ; S : ' ' -> skip ;");
    let inputs = inputs_of(&[("G.g4", &grammar)]);
    let words = Vec::from_iter(inputs.iter().flat_map(|input| input.split(' ')));
    assert!(BTreeSet::from_iter(&words).len() >= 32, "{inputs:?}");
    assert!(words.len() < 60 * inputs.len(), "{inputs:?}");
}

#[test]
fn faults_name_their_line() {
    assert_refused(
        "a.y",
        "%%\na: b\n | c;\nb: ;",
        "a.y, line 3: nothing defines `c`",
    );
    assert_refused(
        "a.y",
        "%%\na: 'x'\n { f(\n",
        "a.y, line 3: the code that starts here does not end",
    );
    assert_refused(
        "a.y",
        "%%\na: a 'x';",
        "a.y: every input of its first rule, `a`, is endless",
    );
    assert_refused(
        "a.y",
        "%ifdef X\né\n%endif\na ::= b.",
        "a.y, line 4: nothing defines `b`",
    );
    assert_refused(
        "A.g4",
        "grammar A;\n\na : 'x ;\n",
        "A.g4, line 3: a quote is not closed",
    );
    assert_refused("A.g4", ANTLR_PARSER, "A.g4, line 2: it needs TagLexer.g4");
    assert_refused(
        "grammar.json",
        &TREE_SITTER.replace("BLANK", "VOID"),
        "grammar.json, line 4: unknown variant `VOID`",
    );
    assert_refused(
        "grammar.json",
        &TREE_SITTER.replace("(?:", "(("),
        "grammar.json, line 3: in the pattern",
    );
    let recipe = recipe_of(&[("parse.y", BISON), ("scan.l", "%%\n\n(a { }")]).unwrap();
    assert!(recipe.description.contains("scan.l, line 3: expected `)`"));
}

#[test]
fn hostile_grammars_are_refused() {
    let nested = format!("grammar A; a : {};", "(".repeat(100_000));
    assert_refused("A.g4", &nested, "A.g4, line 1: groups nest deeper than");
    let doubling = |name: &str| {
        String::from_iter(
            (0..60).map(|number| format!("{name}{number} : {name}{0} {name}{0};", number + 1)),
        )
    };
    for start in ["a0", "T0"] {
        let grammar = format!(
            "grammar A; s : {start}; {} {} a60 : 'x'; T60 : [x-z];",
            doubling("a"),
            doubling("T")
        );
        assert_refused("A.g4", &grammar, "A.g4: every input of its first rule");
    }
    assert_refused(
        "a.y",
        &" ".repeat(MAX_TEXT_BYTES + 1),
        "a.y: it is larger than 1024 KiB",
    );
}

#[test]
fn windows_files_and_blank_lines_give_the_same_recipe() {
    for files in PROJECTS {
        let saved = files
            .iter()
            .map(|&(name, text)| (name, format!("\u{feff}\n{text}").replace('\n', "\r\n\r\n")));
        assert_eq!(
            recipe_of(&Vec::from_iter(saved)).unwrap(),
            recipe_of(files).unwrap()
        );
    }
}

#[test]
fn a_file_finds_its_lexer_in_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in PROJECTS[0] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(
        crate::import_file(&folder.path().join("parse.y")),
        recipe_of(PROJECTS[0])
    );
    assert!(crate::import_file(&folder.path().join("absent.y")).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn damaged_files_never_panic(
        project in 0..PROJECTS.len(),
        edits in prop::collection::vec((0..2_usize, any::<prop::sample::Index>(), 0..8_usize, r#"[%{}()\[\]<>|;:'"\\/*+?.~é0a\n -]{0,3}"#), 1..4),
    ) {
        let mut files = Vec::from_iter(PROJECTS[project].iter().map(|&(name, text)| (name, text.to_owned())));
        for (file, place, len, new) in edits {
            let last = files.len() - 1;
            let text = &mut files[file.min(last)].1;
            let mut letters = Vec::from_iter(text.chars());
            let at = place.index(letters.len());
            letters.splice(at..letters.len().min(at + len), new.chars());
            *text = String::from_iter(letters);
        }
        let _ = recipe_of(&files);
    }
}
