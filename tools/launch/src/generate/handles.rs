//! Tells handles, which the library must create, from plain structs, which a caller fills in.

use crate::api::{Api, Form, Function, Type, declare};
use crate::names;
use std::collections::{BTreeMap, BTreeSet};

const DESTROYING: &str = "free destroy delete close release decref unref dispose cleanup fini \
    deinit uninit end finalize dealloc done term terminate discard";
const INITIALISING: &str = "init initialize initialise setup open create new construct";
/// Words of a type's name that say nothing about it.
const FILLER: &str = "struct union t s u st def tag rec impl";

/// The variable that holds a handle.
pub struct Handle {
    pub variable: String,
    /// The variable's type.
    pub pointer: String,
    /// The type of the memory that the caller provides, if it can.
    pub storage: Option<String>,
    /// Whether a function returns one, or has a name that says that it sets one up.
    pub has_creator: bool,
}

impl Handle {
    pub fn storage_variable(&self) -> String {
        format!("{}_storage", self.variable)
    }

    pub fn declaration(&self) -> String {
        declare(&self.pointer, &self.variable)
    }
}

/// The handles, by their records.
pub type Handles = BTreeMap<String, Handle>;

pub fn find(api: &Api) -> Handles {
    let destroyed = BTreeSet::from_iter(api.functions.iter().filter_map(destroyed_by));
    let mut created = BTreeSet::new();
    for function in &api.functions {
        let parameters = function.parameters.iter();
        created.extend(
            function
                .result
                .record()
                .filter(|_| function.result.is_pointer()),
        );
        created.extend(parameters.filter_map(|it| behind_two_pointers(&it.kind)));
        created.extend(initialised_by(function));
    }
    let mut handles = Handles::new();
    for (name, record) in &api.records {
        let has_pointers = record.fields.iter().any(|(_, field)| field.is_pointer());
        let is_managed = destroyed.contains(&**name) || has_pointers && created.contains(&**name);
        if !record.is_complete || record.is_class || is_managed {
            let mut words = names::words(name.rsplit("::").next().unwrap_or(name));
            words.retain(|word| !names::is_in(word, FILLER));
            words.push("handle".into());
            let mut variable = words.join("_");
            while handles.values().any(|other| other.variable == variable) {
                variable += "_2";
            }
            let handle = Handle {
                variable,
                pointer: record.pointer.clone(),
                storage: (record.is_complete && !record.is_class).then(|| name.clone()),
                has_creator: created.contains(&**name),
            };
            handles.insert(name.clone(), handle);
        }
    }
    handles
}

/// The record of a `T **`.
pub fn behind_two_pointers(kind: &Type) -> Option<&str> {
    kind.target()
        .filter(|inner| inner.is_pointer() && !inner.is_const)?
        .record()
}

/// Whether the function frees something, going by its name.
pub fn is_destroying(function: &Function) -> bool {
    let name = function.short_name();
    // `read_end` reads, while `destroy_read_struct` frees.
    let is_step =
        names::has_word(name, "read write") && !names::has_word(name, "free destroy delete close");
    let is_other = is_step || names::has_word(name, "set get from at item");
    let is_dropping =
        function.parameters.len() == 1 && (name.ends_with("_put") || name.ends_with("_drop"));
    (names::has_word(name, DESTROYING) || is_dropping) && !is_other && function.form == Form::Free
}

/// The record that the function frees, which is the first that it takes as `T **`, or else the last
/// that it takes.
pub fn destroyed_by(function: &Function) -> Option<&str> {
    let kinds = || function.parameters.iter().map(|parameter| &parameter.kind);
    let is_simple = |kind: &Type| {
        let is_for_status = kind.target().is_some_and(Type::is_integer);
        is_for_status || kind.record().or(behind_two_pointers(kind)).is_some()
    };
    let records = Vec::from_iter(
        kinds()
            .filter(|it| it.is_pointer())
            .filter_map(Type::record),
    );
    let is_distinct = BTreeSet::from_iter(&records).len() == records.len();
    if !is_destroying(function) || !is_distinct || !kinds().all(is_simple) {
        return None;
    }
    kinds()
        .find_map(behind_two_pointers)
        .or(records.last().copied())
}

/// The record that the function sets up in the caller's memory.
pub fn initialised_by(function: &Function) -> Option<&str> {
    let first = &function.parameters.first()?.kind;
    let is_initialising = names::has_word(function.short_name(), INITIALISING)
        && function.form == Form::Free
        && !function.result.is_pointer();
    first
        .record()
        .filter(|_| is_initialising && first.is_pointer() && !first.is_to_const())
}
