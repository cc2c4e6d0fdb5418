//! Writes the functions that a harness passes as callbacks.

use super::buffers;
use crate::api::{Shape, Type, declare};

/// A callback that hands the library the next bytes of the input.
pub fn reader(name: &str, callback: &Type) -> Option<String> {
    let ((result, parameters), at) = (callback.callback()?, buffers::reading_place(callback)?);
    let next = parameters.get(at + 2);
    let read = |wanted: &str| format!("read_input(p{at}, {wanted})");
    let (size, third) = (format!("p{}", at + 1), format!("p{}", at + 2));
    let body = match (&result.shape, next) {
        (Shape::Void, _) => format!("{};", read(&size)),
        // Like `fread`.
        (_, Some(count)) if count.is_integer() => {
            format!(
                "return {size} ? {} / {size} : 0;",
                read(&format!("{size} * {third}"))
            )
        }
        (_, Some(count)) if count.target().is_some_and(Type::is_integer) => {
            format!("*{third} = {};\n  return 1;", read(&size))
        }
        _ => format!("return {};", read(&size)),
    };
    Some(define(name, result, parameters, &format!("\n  {body}\n")))
}

/// A callback that does nothing, and says that all is well.
pub fn idle(name: &str, callback: &Type) -> Option<String> {
    let (result, parameters) = callback.callback()?;
    let length = parameters.iter().rposition(Type::is_integer);
    let body = match (&result.shape, length) {
        (Shape::Void, _) => String::new(),
        // A writer tells how much it has written.
        (_, Some(at)) if result.plain == "unsigned long" => format!(" return p{at}; "),
        _ if result.is_number() => format!(" return ({})0; ", result.spelling),
        _ => return None,
    };
    Some(define(name, result, parameters, &body))
}

fn define(name: &str, result: &Type, parameters: &[Type], body: &str) -> String {
    let named = |(at, kind): (usize, &Type)| kind.declare(&format!("p{at}"));
    let list = match Vec::from_iter(parameters.iter().enumerate().map(named)).join(", ") {
        none if none.is_empty() => "void".into(),
        list => list,
    };
    format!(
        "static {}({list}) {{{body}}}",
        declare(&result.spelling, name)
    )
}
