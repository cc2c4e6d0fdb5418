//! Guesses how a token is written from its name, as programmers usually name them.

use super::regex;
use crate::definition::{Expr, Lexeme};

/// The parts of a name that only say that it is a token.
const AFFIXES: &str = "T TK TOK TOKEN K KW KEYWORD SYM P OP Y YY LEX MODIFIER";
const END_NAMES: &str = "EOF YYEOF EOI ENDOFFILE ENDOFINPUT ENDMARKER DEDENT OUTDENT CONCATENATION";
const ERROR_NAMES: &str = "ERROR ILLEGAL INVALID UNKNOWN UNEXPECTED LEXERROR";

/// Each line has the spellings of a symbol, likeliest first, and after `:` its names.
const SYMBOLS: &str = r#"( : LP LPAR LPAREN OPAREN OPENPAREN LEFTPAREN PARENOPEN PARENL LPARENTHESIS
) : RP RPAR RPAREN CPAREN CLOSEPAREN RIGHTPAREN PARENCLOSE PARENR RPARENTHESIS
{ : LCP LC LBRACE OBRACE OPENBRACE LEFTBRACE LCURLY OPENCURLY BRACEOPEN
} : RCP RC RBRACE CBRACE CLOSEBRACE RIGHTBRACE RCURLY CLOSECURLY BRACECLOSE
[ { : LB LBRACK LBRACKET OBRACKET OPENBRACKET LEFTBRACKET LSQUARE LSQB BRACKETOPEN
] } : RB RBRACK RBRACKET CBRACKET CLOSEBRACKET RIGHTBRACKET RSQUARE RSQB BRACKETCLOSE
; : SEMI SEMICOLON SCOLON AUTOMATICSEMICOLON
, : COMMA
. : DOT PERIOD POINT
.. : DOTDOT DOT2
... : ELLIPSIS DOTS DOT3 DOTDOTDOT
: : COLON
:: : COLON2 COLONCOLON DOUBLECOLON DCOLON SCOPE
+ : PLUS UPLUS
- : MINUS UMINUS DASH HYPHEN SUB
* : STAR TIMES MUL MULT MULTIPLY ASTERISK
/ : SLASH DIV DIVIDE
% : REM PERCENT MOD MODULO
** ^ : POW POWER DSTAR
= := : ASSIGN ASGN ASSIGNMENT
= == : EQUALS EQUAL
== = : EQ EQEQ ISEQUAL
!= <> ~= : NE NEQ NOTEQ NOTEQUAL ISNOTEQUAL
< : LT LESS LESSTHAN LANGLE
> : GT GREATER GREATERTHAN RANGLE
<= : LE LEQ LTE LESSEQ LESSEQUAL
>= : GE GEQ GTE GREATEREQ GREATEREQUAL
<< : LSHIFT SHL LSH LSHFT SHIFTLEFT LEFTSHIFT
>> : RSHIFT SHR RSH RSHFT SHIFTRIGHT RIGHTSHIFT
& : BITAND AMP AMPER AMPERSAND BAND
| : BITOR PIPE BAR VBAR BOR
^ : BITXOR CARET HAT BXOR
~ : BITNOT TILDE INVERT COMPLEMENT
&& : ANDAND ANDOP LAND LOGICALAND BOOLEANAND
|| : OROR OROP LOR LOGICALOR BOOLEANOR
! : BANG EXCLAM EXCLAMATION LNOT
and && & : AND
or || | : OR
not ! ~ : NOT
xor ^ : XOR
|| .. . : CONCAT
-> => : ARROW PTR RARROW
=> : ASSOC FATARROW DOUBLEARROW
++ : INC INCR INCREMENT PLUSPLUS
-- : DEC DECR DECREMENT MINUSMINUS
+= : ADDEQ PLUSEQ PLUSEQUAL ADDASSIGN PLUSASSIGN OPASGN
-= : SUBEQ MINUSEQ MINUSEQUAL SUBASSIGN MINUSASSIGN
*= : MULEQ MULTEQ MULEQUAL MULASSIGN
/= : DIVEQ DIVEQUAL DIVASSIGN
%= : MODEQ MODEQUAL MODASSIGN
? : QUESTION QUESTIONMARK QMARK TERNARYQMARK
@ : ATSIGN
# : HASH SHARP POUND
$ : DOLLAR
\ : BACKSLASH
" ' : QUOTE DQUOTE STRINGSTART STRINGEND STRINGBEG"#;

/// Regular expressions for classes of tokens, and what the names of such tokens end in.
const CLASSES: [(&str, &str); 8] = [
    (
        r"\n",
        "NL NEWLINE EOL LINEEND LINEBREAK LINEENDING LINEENDINGOREOF",
    ),
    (r"\n ", "INDENT"),
    (
        r"[A-Za-z_]\w*",
        "ID IDENT IDENTIFIER NAME VAR VARNAME ARG SYMBOL WORD LABEL ATOM CONSTANT CONTENT CHARS",
    ),
    (r"[$@:?][a-z]\w*|[a-z]\w*|\?", "VARIABLE PARAM"),
    (
        r#""(\\[n"\\]|[^"\\])*"|'[^'\\]*'"#,
        "STRING STR SCONST STRINGLITERAL STRINGCONSTANT STRINGLIT",
    ),
    (
        r"\d+|0x[\da-fA-F]+",
        "INT INTEGER NUM NUMBER NUMERAL ICONST DIGIT DIGITS INTEGERLITERAL INTLITERAL",
    ),
    (
        r"\d+\.\d+([eE]-?\d+)?",
        "FLOAT DOUBLE REAL FCONST DECIMAL FLOATLITERAL",
    ),
    ("/[a-y]+/|[a-y]+", "REGEX REGEXP REGEXPR"),
];

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// What all of several names start with, up to an underscore.
pub(super) fn common_prefix(names: &[String]) -> &str {
    let [first, _, _, .., last] = names else {
        return "";
    };
    // The names are sorted, so the first and the last differ the soonest.
    let ends = first.match_indices('_').map(|(at, _)| at + 1);
    let shared = first
        .bytes()
        .zip(last.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    &first[..ends.take_while(|&end| end <= shared).last().unwrap_or(0)]
}

/// The words of a name such as `T_ELSE_IF`, `tElseIf` or `keyword_else_if`, in upper case.
fn parts_of(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), '_');
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push('_');
        }
        spaced.push(letter.to_ascii_uppercase());
        previous = letter;
    }
    let all = spaced
        .split('_')
        .filter(|part| !part.is_empty())
        .map(str::to_owned);
    let meant: Vec<String> = all.clone().filter(|part| !lists(AFFIXES, part)).collect();
    if meant.is_empty() {
        all.collect()
    } else {
        meant
    }
}

/// `listed` holds the texts that stand beside the token in a lexer's code.
pub(super) fn lexeme(name: &str, alias: Option<&[u8]>, listed: &[Vec<u8>]) -> Lexeme {
    let parts = parts_of(name);
    let (whole, keyword) = (parts.concat(), parts.join("_"));
    let is_word = |text: &&Vec<u8>| text.len() > 1 && text.iter().any(u8::is_ascii_alphabetic);
    let keywords: Vec<Vec<u8>> = listed.iter().filter(is_word).cloned().collect();
    if !keywords.is_empty() {
        let pattern = Expr::choice(keywords.iter().cloned().map(Expr::Text).collect());
        return Lexeme::new(pattern);
    }
    let last = parts.last().map_or("", String::as_str);
    if lists(END_NAMES, &whole) {
        return Lexeme::new(Expr::EMPTY);
    } else if parts.iter().any(|part| lists(ERROR_NAMES, part)) {
        return Lexeme::new(Expr::NEVER);
    }

    let mut lines = SYMBOLS.lines().filter_map(|line| line.rsplit_once(" : "));
    let symbols = lines.find(|(_, names)| lists(names, &whole));
    let mut guesses: Vec<Vec<u8>> = symbols
        .iter()
        .flat_map(|(texts, _)| texts.split(' '))
        .map(Vec::from)
        .collect();
    guesses.sort_by_key(|symbol| !listed.contains(symbol));
    let alias = alias.and_then(spelling_in_alias);
    let is_symbol =
        !guesses.is_empty() || alias.is_some_and(|text| !text.iter().any(u8::is_ascii_alphabetic));
    let class = |name: &str| CLASSES.iter().find(|(_, names)| lists(names, name));
    let class = class(&whole).or_else(|| class(last)).filter(|_| !is_symbol);
    let class = class.and_then(|(pattern, _)| regex::read_javascript(pattern).ok());

    guesses.splice(0..0, alias.map(Vec::from));
    guesses.extend_from_slice(listed);
    let lower = keyword.to_lowercase();
    let forms = [
        lower.clone(),
        keyword,
        lower.replace('_', "-"),
        whole.to_lowercase(),
        last.to_lowercase(),
    ];
    for form in forms.map(Vec::from) {
        if !guesses.contains(&form) {
            guesses.push(form);
        }
    }
    let pattern = class.unwrap_or_else(|| Expr::Text(guesses[0].clone()));
    Lexeme {
        guesses,
        ..Lexeme::new(pattern)
    }
}

/// An alias is `if`, `'if'` or `` `if' (T_IF) ``, unless it is a description of several words.
fn spelling_in_alias(alias: &[u8]) -> Option<&[u8]> {
    let first = alias.split(|&byte| byte == b' ').next()?;
    match first {
        [b'\'' | b'`' | b'"', inner @ .., b'\'' | b'`' | b'"'] if !inner.is_empty() => Some(inner),
        _ => Some(alias).filter(|_| first.len() == alias.len() && !alias.is_empty()),
    }
}
