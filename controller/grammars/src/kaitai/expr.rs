//! Parses Kaitai's expression language.

use super::value::{Op, Value};

const MAX_OPERANDS: usize = 1024;
const MAX_DEPTH: usize = 64;
/// Each operator with its precedence. One that starts like another comes first.
const OPERATORS: [(&str, Op, u8); 18] = [
    ("or", Op::Or, 1),
    ("and", Op::And, 2),
    ("<<", Op::ShiftLeft, 7),
    (">>", Op::ShiftRight, 7),
    ("==", Op::Equal, COMPARISON),
    ("!=", Op::Unequal, COMPARISON),
    ("<=", Op::AtMost, COMPARISON),
    (">=", Op::AtLeast, COMPARISON),
    ("<", Op::Less, COMPARISON),
    (">", Op::Greater, COMPARISON),
    ("|", Op::BitOr, 4),
    ("^", Op::BitXor, 5),
    ("&", Op::BitAnd, 6),
    ("+", Op::Add, 8),
    ("-", Op::Subtract, 8),
    ("*", Op::Multiply, 9),
    ("/", Op::Divide, 9),
    ("%", Op::Modulo, 9),
];
const COMPARISON: u8 = 3;
const SIGN: u8 = 10;

/// This is a parsed expression. Casts are dropped, and members of enums have become numbers.
#[derive(Clone, Debug)]
pub enum Expr {
    Constant(Value),
    List(Vec<Expr>),
    Name(String),
    /// A field, or a method with its arguments.
    Member(Box<Expr>, String, Vec<Expr>),
    Index(Box<[Expr; 2]>),
    Binary(Op, Box<[Expr; 2]>),
    /// A condition and its two results.
    Choice(Box<[Expr; 3]>),
    /// The size in bits of the named type.
    BitsOf(String),
    /// Whether `_` is one of these.
    AnyOf(Vec<Expr>),
    /// Whether `_` is a member of this enum.
    InEnum(usize),
}

/// Gives the number of `enum::member`.
pub type FindMember<'a> = &'a dyn Fn(&str) -> Option<i128>;

impl Expr {
    pub fn parse(text: &str, find_member: FindMember) -> Result<Self, String> {
        let mut parser = Parser {
            rest: text,
            find_member,
            depth: 0,
            operands: 0,
        };
        let expr = parser.expression()?;
        match parser.rest.trim().is_empty() {
            true => Ok(expr),
            false => Err(parser.expected("an operator")),
        }
    }

    pub fn binary(op: Op, left: Self, right: Self) -> Self {
        let operands = left.int().zip(right.int());
        match operands.and_then(|(left, right)| op.compute(left, right)) {
            Some(result) => number(result),
            None => Self::Binary(op, Box::new([left, right])),
        }
    }

    /// The value of a constant number.
    pub fn int(&self) -> Option<i128> {
        match self {
            Self::Constant(value) => value.int(),
            _ => None,
        }
    }
}

fn number(value: i128) -> Expr {
    Expr::Constant(Value::Int(value))
}

pub fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// Reads a whole number in any base, with underscores.
pub fn parse_int(text: &str) -> Option<i128> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    let in_base = |prefix, base| i128::from_str_radix(digits.strip_prefix(prefix)?, base).ok();
    let bases = [("0x", 16), ("0b", 2), ("0o", 8), ("", 10)];
    (bases.into_iter()).find_map(|(prefix, base)| in_base(prefix, base))
}

struct Parser<'a> {
    rest: &'a str,
    find_member: FindMember<'a>,
    depth: usize,
    operands: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        let found: String = self.rest.trim_start().chars().take(16).collect();
        format!("expected {what} in an expression, found {found:?}")
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let ends_here =
            |rest: &&str| !(token.ends_with(is_word_letter) && rest.starts_with(is_word_letter));
        let rest = self.rest.strip_prefix(token).filter(ends_here);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        match self.eat(token) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{token}`"))),
        }
    }

    fn word(&mut self) -> Result<&'a str, String> {
        let text = self.rest.trim_start();
        self.rest = text.trim_start_matches(is_word_letter);
        match &text[..text.len() - self.rest.len()] {
            "" => Err(self.expected("a name or value")),
            word => Ok(word),
        }
    }

    fn up_to(&mut self, end: char) -> Result<&'a str, String> {
        let parts = self.rest.split_once(end);
        let (inside, rest) = parts.ok_or_else(|| format!("an expression lacks a closing {end}"))?;
        self.rest = rest;
        Ok(inside)
    }

    /// Each operand may deepen the tree, even where the parser does not recurse.
    fn count_operand(&mut self) -> Result<(), String> {
        self.operands += 1;
        match self.operands > MAX_OPERANDS || self.depth > MAX_DEPTH {
            true => Err(format!(
                "an expression has over {MAX_OPERANDS} operands or {MAX_DEPTH} levels"
            )),
            false => Ok(()),
        }
    }

    fn expression(&mut self) -> Result<Expr, String> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        self.depth += 1;
        let if_true = self.expression()?;
        self.expect(":")?;
        let if_false = self.expression()?;
        self.depth -= 1;
        Ok(Expr::Choice(Box::new([condition, if_true, if_false])))
    }

    fn binary(&mut self, min_precedence: u8) -> Result<Expr, String> {
        self.depth += 1;
        self.count_operand()?;
        let mut left = self.unary()?;
        loop {
            let before = self.rest;
            let operator = OPERATORS.iter().find(|(token, ..)| self.eat(token));
            let Some(&(_, op, precedence)) = operator.filter(|op| op.2 >= min_precedence) else {
                self.rest = before;
                self.depth -= 1;
                return Ok(left);
            };
            left = Expr::binary(op, left, self.binary(precedence + 1)?);
        }
    }

    fn unary(&mut self) -> Result<Expr, String> {
        let prefixes = [
            ("not", Op::Equal, 0, COMPARISON),
            ("-", Op::Subtract, 0, SIGN),
            ("+", Op::Add, 0, SIGN),
            ("~", Op::BitXor, -1, SIGN),
        ];
        match prefixes.into_iter().find(|(token, ..)| self.eat(token)) {
            Some((_, op, left, level)) => Ok(Expr::binary(op, number(left), self.binary(level)?)),
            None => self.postfix(),
        }
    }

    fn postfix(&mut self) -> Result<Expr, String> {
        let mut expr = self.atom()?;
        loop {
            if self.eat("[") {
                expr = Expr::Index(Box::new([expr, self.expression()?]));
                self.expect("]")?;
            } else if self.eat(".") {
                self.count_operand()?;
                let name = self.word()?;
                if name == "as" && self.eat("<") {
                    self.up_to('>')?;
                } else if self.eat("(") {
                    expr = Expr::Member(Box::new(expr), name.to_owned(), self.list(")")?);
                } else if name != "to_i" || expr.int().is_none() {
                    expr = Expr::Member(Box::new(expr), name.to_owned(), Vec::new());
                }
            } else {
                return Ok(expr);
            }
        }
    }

    fn list(&mut self, end: &str) -> Result<Vec<Expr>, String> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(self.expression()?);
            if !self.eat(",") {
                return self.expect(end).map(|()| items);
            }
        }
        Ok(items)
    }

    fn atom(&mut self) -> Result<Expr, String> {
        if self.eat("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        } else if self.eat("[") {
            let items = self.list("]")?;
            let byte = |item: &Expr| u8::try_from(item.int()?).ok();
            let bytes: Option<Vec<u8>> = items.iter().map(byte).collect();
            return Ok(bytes.map_or(Expr::List(items), |all| Expr::Constant(all[..].into())));
        } else if self.eat("'") {
            return Ok(Expr::Constant(self.up_to('\'')?.as_bytes().into()));
        } else if self.eat("\"") || self.eat("f\"") {
            return Ok(Expr::Constant(self.escaped_string()?.as_bytes().into()));
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            return self.number();
        }
        let mut name = self.word()?.to_owned();
        while self.eat("::") {
            name.extend(["::", self.word()?]);
        }
        Ok(match name.as_str() {
            "true" | "false" => Expr::Constant((name == "true").into()),
            "sizeof" | "bitsizeof" if self.eat("<") => {
                let bits = Expr::BitsOf(self.up_to('>')?.trim().to_owned());
                Expr::binary(
                    Op::Divide,
                    bits,
                    number(if name == "sizeof" { 8 } else { 1 }),
                )
            }
            path if path.contains("::") => {
                number((self.find_member)(path).ok_or(format!("no enum has `{path}`"))?)
            }
            _ => Expr::Name(name),
        })
    }

    fn number(&mut self) -> Result<Expr, String> {
        let mut digits = self.word()?.to_owned();
        // A fraction may end with its point.
        if let Some(rest) = self
            .rest
            .strip_prefix('.')
            .filter(|rest| !rest.starts_with(is_word_letter))
        {
            self.rest = rest;
        }
        if let Some(whole) = parse_int(&digits).filter(|_| !self.has_digits_after('.')) {
            return Ok(number(whole));
        }
        for separator in ['.', '-', '+'] {
            if (separator == '.' || digits.ends_with(['e', 'E']))
                && self.has_digits_after(separator)
            {
                self.rest = &self.rest[1..];
                digits.push(separator);
                digits.push_str(self.word()?);
            }
        }
        let fraction = digits.parse::<f64>();
        Ok(number(
            fraction.map_err(|_| format!("`{digits}` is no number"))? as i128,
        ))
    }

    fn has_digits_after(&self, separator: char) -> bool {
        let rest = self.rest.strip_prefix(separator);
        rest.is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
    }

    fn escaped_string(&mut self) -> Result<String, String> {
        let mut text = String::new();
        loop {
            let end = self.rest.find(['"', '\\']);
            let (plain, rest) = self
                .rest
                .split_at(end.ok_or("a string lacks its closing quote")?);
            text.push_str(plain);
            self.rest = &rest[1..];
            if rest.starts_with('"') {
                return Ok(text);
            }
            let (letter, len) = unescape(self.rest).ok_or_else(|| self.expected("an escape"))?;
            text.push(letter);
            self.rest = &self.rest[len..];
        }
    }
}

/// The character meant by what follows a backslash, and the number of bytes that spell it.
fn unescape(text: &str) -> Option<(char, usize)> {
    let code = |digits: &str, base| char::from_u32(u32::from_str_radix(digits, base).ok()?);
    match text.bytes().take(3).take_while(u8::is_ascii_digit).count() {
        0 if text.starts_with('u') => Some((code(text.get(1..5)?, 16)?, 5)),
        0 => {
            let at = "abtnvfre\"'\\".find(text.chars().next()?)?;
            Some((b"\x07\x08\t\n\x0b\x0c\r\x1b\"'\\"[at].into(), 1))
        }
        len => Some((code(&text[..len], 8)?, len)),
    }
}
