//! What the writer of a harness needs to know, whether that is our model or the user's assistant.

use crate::api::{Api, Function};
use std::collections::BTreeSet;

const MAX_RELATED: usize = 16;
const MAX_CALL_SITES: usize = 3;

pub const RULES: &str = "You write a libFuzzer harness: one source file that defines \
`int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)` and returns 0. It must call the \
requested function with data from the input, and follow the library's contract. Never take a \
pointer, a handle or a length from the input. End strings with a zero byte. Free all that you \
allocate. Never run programs or write files. Keep no state between calls, and define no main.";

/// The task, with the function's declaration, its types, its relatives and its real callers.
pub fn describe(number: usize, api: &Api) -> String {
    let function = &api.functions[number];
    let language = if api.is_cxx {
        "C++, with extern \"C\" on the entry point"
    } else {
        "C"
    };
    let mut text = format!("Write a harness in {language} for `{}`.\n\n", function.name);
    text += &format!("## Headers\n\n{}\n", api.headers.lines());
    text += &format!("## Declaration\n\n{}\n\n## Types\n\n", function.declaration);
    let records = records_of(function);
    text.extend(records.iter().map(|record| definition(record, api)));
    let is_related = |other: &&Function| {
        other.name != function.name
            && other.objection.is_none()
            && !records_of(other).is_disjoint(&records)
    };
    let mut related = Vec::from_iter(api.functions.iter().filter(is_related));
    related.sort_by_key(|other| {
        let is_vital = crate::names::has_word(
            other.short_name(),
            "new create init open free destroy delete close",
        );
        std::cmp::Reverse((is_vital, api.usage.call_count(other.short_name())))
    });
    text += "\n## Functions on the same types\n\n";
    let last_line =
        |it: &&Function| format!("{}\n", it.declaration.lines().last().unwrap_or_default());
    text.extend(related.iter().take(MAX_RELATED).map(last_line));
    text + "\n## Where the project mentions it\n\n"
        + &api.usage.excerpts(function.short_name(), MAX_CALL_SITES)
}

/// What the headers, or else the sources, say of a name.
pub fn look_up(symbol: &str, api: &Api) -> String {
    let declarations = api
        .named(symbol)
        .into_iter()
        .map(|it| api.functions[it].declaration.clone() + "\n");
    let records = api
        .records
        .keys()
        .filter(|record| record.rsplit([' ', ':']).next() == Some(symbol));
    let found = String::from_iter(declarations.chain(records.map(|it| definition(it, api))));
    let text = if found.is_empty() {
        api.usage.excerpts(symbol, 1)
    } else {
        found
    };
    format!(
        "\n## {symbol}\n\n{}",
        if text.is_empty() {
            "The project has no such name.\n"
        } else {
            &text
        }
    )
}

fn records_of(function: &Function) -> BTreeSet<&str> {
    let kinds = function
        .parameters
        .iter()
        .map(|it| &it.kind)
        .chain([&function.result]);
    kinds
        .filter_map(|kind| kind.record().or_else(|| kind.target()?.record()))
        .collect()
}

fn definition(name: &str, api: &Api) -> String {
    let record = &api.records[name];
    if !record.is_complete || record.is_class {
        return format!("{name} is opaque.\n");
    }
    let fields = record
        .fields
        .iter()
        .map(|(name, kind)| format!(" {};", kind.declare(name)));
    format!("{name} {{{} }};\n", String::from_iter(fields))
}
