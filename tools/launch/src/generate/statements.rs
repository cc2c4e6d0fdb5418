//! Turns calls into the statements of a harness.

use super::arguments::{Call, Delivery, PRODUCT, Product};
use super::prelude::indented;
use crate::api::declare;
use crate::names;

/// A call as a statement. `test` is the comparison that means failure, and what to do then.
pub fn statement(expression: &str, test: Option<(&str, &str)>) -> String {
    match test {
        Some((failure, jump)) => format!("if ((long){expression} {failure}) {jump};"),
        None => format!("{expression};"),
    }
}

/// The statements of a call whose product is released, or dropped, right after it.
pub fn transient(call: &Call, test: Option<(&str, &str)>, release: Option<&str>) -> String {
    let mut lines = call.preparations.clone();
    let called = statement(&call.expression.replace(PRODUCT, "&result"), test);
    match &call.product {
        Some(Product {
            delivery: Delivery::Filled,
            kind,
        }) => {
            let declaration = declare(kind.record().unwrap_or_default(), "result");
            lines.extend([
                format!("{declaration};"),
                "memset(&result, 0, sizeof result);".into(),
                called,
            ]);
        }
        Some(Product {
            delivery: Delivery::Pointer,
            kind,
        }) => {
            lines.extend([format!("{} = NULL;", kind.declare("result")), called]);
        }
        Some(Product { kind, .. }) if release.is_some() => {
            lines.push(format!("{} = {called}", kind.declare("result")));
        }
        _ => lines.push(called),
    }
    lines.extend(release.map(String::from));
    lines.join("\n")
}

/// Puts code under an `if` or a `for`, or in braces of its own if `head` is empty.
pub fn block(head: &str, code: &str) -> String {
    let block = match code.lines().count() > 1 || names::mentions(code, "if") && !head.is_empty() {
        true => format!("{head} {{\n{}}}", indented(code, 2)),
        false => format!("{head} {code}"),
    };
    block.trim_start().to_owned()
}

/// Turns `std::string name(arguments);` into a static variable that is assigned for each input.
pub fn outlive_block(line: &mut String) {
    if let Some((declaration, arguments)) = line.split_once('(')
        && let Some((class, name)) = declaration.rsplit_once(' ')
    {
        *line = format!("static {declaration};\n{name} = {class}({arguments}");
    }
}
