//! Finds a function's buffers, the length of each, and the parameter that can take the input.

use crate::api::{Function, Parameter, Standard, Type};
use crate::names::{self, has_part, has_word};

const LENGTH_WORDS: &str = "n nb num sz cb cap max avail amount";
const LENGTH_PARTS: &str = "len size count bytes capacity";
pub const POSITION_WORDS: &str = "start offset pos position ofs off";
/// With these words, a size is that of one part, and not that of the buffer.
const UNIT_WORDS: &str = "pixel element elem item sample";
const DIMENSION_WORDS: &str = "height rows pitch stride";
const OUTPUT_PARTS: &str = "dst dest out result target";
const PATH_PARTS: &str = "path file fname dir url uri";
/// Strings with these words name something, and are no data to parse.
const LABEL_WORDS: &str = "name key encoding enc ver version mode message msg prefix base sep \
    delim indent id label tag";
const READING_PARTS: &str = "read load input source parse decode";
pub const WRITING_WORDS: &str = "save dump dumpf dumpfd write export store print fprint output log";

/// What a parameter is, as far as the function's other parameters decide that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Bytes whose length another parameter gives.
    Buffer,
    /// The length of the buffer at this place.
    LengthOf(usize),
    /// Points behind the buffer at this place.
    EndOf(usize),
    /// Bytes with no length.
    String,
    Path,
    Other,
}

pub fn is_length_name(name: &str) -> bool {
    has_word(name, LENGTH_WORDS) || has_part(name, LENGTH_PARTS)
}

pub fn is_descriptor(parameter: &Parameter, function: &Function) -> bool {
    let is_named = has_word(
        &parameter.name,
        "fd fildes filedes descriptor handle fileno socket sock",
    );
    let is_implied = function.name.ends_with("fd") && has_word(&parameter.name, "input output");
    parameter.kind.is_integer() && (is_named || is_implied)
}

pub fn roles(function: &Function) -> Vec<Role> {
    let parameters = &function.parameters;
    let mut roles = Vec::from_iter(parameters.iter().map(|it| first_guess(it, function)));
    for (at, parameter) in parameters.iter().enumerate() {
        let follows_string = at > 0 && matches!(roles[at - 1], Role::String);
        let (name, kind) = (&parameter.name, &parameter.kind);
        if follows_string && kind.is_buffer() && has_word(name, "end last limit") {
            (roles[at - 1], roles[at]) = (Role::Buffer, Role::EndOf(at - 1));
        }
        let is_integer = kind.target().unwrap_or(kind).is_integer();
        let is_implied = follows_string && name.is_empty();
        if is_integer
            && (is_length_name(name) || is_implied)
            && !has_word(name, POSITION_WORDS)
            && !(has_word(name, UNIT_WORDS) && has_word(name, "size bytes"))
            && let Some(buffer) = owner(at, parameters, &roles)
        {
            (roles[buffer], roles[at]) = (Role::Buffer, Role::LengthOf(buffer));
        }
    }
    roles
}

/// Whether the size of a buffer follows from numbers that the caller chooses, as an image's does.
pub fn has_shaped_buffer(function: &Function, roles: &[Role]) -> bool {
    let is_dimension = |it: &Parameter| it.kind.is_integer() && has_word(&it.name, DIMENSION_WORDS);
    roles.contains(&Role::String) && function.parameters.iter().any(is_dimension)
}

fn first_guess(parameter: &Parameter, function: &Function) -> Role {
    let is_implied = parameter.name.is_empty() && has_word(function.short_name(), "file open");
    let is_path =
        has_part(&parameter.name, PATH_PARTS) && !has_part(&parameter.name, "data buf xpath");
    match &parameter.kind {
        kind if !kind.is_buffer() && kind.standard() != Some(Standard::String) => Role::Other,
        kind if !kind.is_to_void() && (is_path || is_implied) => Role::Path,
        kind if kind.is_buffer() => Role::String,
        _ => Role::Other,
    }
}

/// The buffer whose length is at `place`.
fn owner(place: usize, parameters: &[Parameter], roles: &[Role]) -> Option<usize> {
    let name = &parameters[place].name;
    let buffers =
        || (0..roles.len()).filter(|&at| matches!(roles[at], Role::String | Role::Buffer));
    let free = || buffers().filter(|&at| roles[at] == Role::String);
    let is_output = |at: &usize| is_output(&parameters[*at]);
    let is_for_output = has_part(name, OUTPUT_PARTS) || has_part(name, "capacity max");
    // A `void *` that is far from its supposed length is more likely a state or the caller's own.
    let is_plausible = |&at: &usize| !parameters[at].kind.is_to_void() || at + 1 == place;
    // In `f(source, output, a, b)`, the lengths come in the order of their buffers.
    let are_side_by_side =
        place >= 2 && is_output(&(place - 1)) && roles[place - 2] == Role::String;
    let mut named = buffers().filter(|&at| names::shared_words(name, &parameters[at].name) > 0);
    (named.next())
        .or_else(|| buffers().find(is_output).filter(|_| is_for_output))
        .or_else(|| free().find(|&at| at + 1 == place && !are_side_by_side))
        .or_else(|| free().filter(is_plausible).find(|&at| at < place))
}

fn is_output(parameter: &Parameter) -> bool {
    !parameter.kind.is_to_const() && has_part(&parameter.name, OUTPUT_PARTS)
}

/// The parameter that is best suited to take the input.
pub fn input_place(function: &Function, roles: &[Role]) -> Option<usize> {
    let is_writing = has_word(function.short_name(), WRITING_WORDS);
    let has_source =
        (function.parameters.iter()).any(|it| it.kind.is_buffer() && it.kind.is_to_const());
    let rank = |at: usize| {
        let parameter = &function.parameters[at];
        let (name, kind) = (&parameter.name, &parameter.kind);
        let is_label = has_word(name, LABEL_WORDS) || has_word(name, "fmt format");
        let is_in_place = !has_source && !is_output(parameter) && !is_writing;
        let is_alone = function.parameters.len() == 1;
        Some(match (roles[at], kind.standard()) {
            (Role::Buffer, _) if kind.is_to_const() && !is_label => 0,
            (Role::Buffer, _) if !kind.is_to_const() && is_in_place => 4,
            (Role::String, _) if kind.is_to_void() || is_label => return None,
            (Role::String, _) if kind.is_to_const() || is_in_place && is_alone => 2,
            (Role::Other, Some(Standard::String | Standard::Bytes)) if !is_label => 2,
            (Role::Other, Some(Standard::InputStream)) => 3,
            _ if is_writing => return None,
            _ if reading_place(kind).is_some() && is_reader(parameter, function) => 3,
            (Role::Other, Some(Standard::File)) => 3,
            (Role::Path, _) => 4,
            _ if is_descriptor(parameter, function) => 4,
            _ => return None,
        })
    };
    let ranked = (0..roles.len()).filter_map(|at| Some((rank(at)?, at)));
    ranked.min().map(|(_, at)| at)
}

fn is_reader(parameter: &Parameter, function: &Function) -> bool {
    let texts = [&parameter.name, &parameter.kind.spelling, &function.name];
    texts.iter().any(|text| has_part(text, READING_PARTS))
}

/// For a callback that could fill a buffer, the place of that buffer. Its length follows it.
pub fn reading_place(callback: &Type) -> Option<usize> {
    let (_, parameters) = callback.callback()?;
    let is_pair = |it: &[Type]| it[0].is_buffer() && !it[0].is_to_const() && it[1].is_integer();
    parameters.windows(2).position(is_pair)
}
