//! Every statement that a harness for the library could hold.
//!
//! A *step* is one way to call one function. A *group* holds the steps that can take each other's
//! place, among which the search chooses by running them.

use super::arguments::{Call, Caller, Delivery, Obstacle, PRODUCT, Product, Style};
use super::handles::{self, Handles};
use super::statements::{block, outlive_block, statement, transient};
use crate::api::{Api, Function};
use crate::names::{self, has_part, has_word};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const STYLES: [Style; 3] = [Style::Varied, Style::Constant, Style::Null];
/// The results that could mean failure.
const FAILURES: [&str; 3] = ["!= 0", "== 0", "< 0"];
const SETTING_WORDS: &str = "set enable disable use allow register configure option ignore";
const STEPPING_WORDS: &str = "next parse scan read step iterate";
const STREAMING_WORDS: &str = "continue update feed";
const PRINTING_WORDS: &str =
    "print dump dumps serialize serialise stringify render emit unparse encode";
const MAX_RELEASES: usize = 3;
const MAX_ROUNDS: usize = 100;

/// One statement of a harness.
#[derive(Clone, Default)]
pub struct Step {
    pub function: Option<usize>,
    /// It may jump to `done`.
    pub code: String,
    pub definitions: Vec<String>,
    /// The records of the handles that it takes.
    pub needs: Vec<String>,
    /// The record of the handle that it makes, and then that record's bases.
    pub provides: Vec<String>,
    pub group: usize,
    /// It skips the rest of the harness if the function reports failure.
    pub is_guarded: bool,
    pub may_only_attach: bool,
    /// How it makes its handle, if it makes one.
    pub making: Making,
    /// It is the `setjmp` to which the library returns on an error.
    pub is_jump: bool,
}

/// Where a new handle's memory comes from.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Making {
    /// The library allocates it, and may fail to.
    #[default]
    Allocated,
    /// By C++'s `new`.
    Constructed,
    /// It is a variable of the harness.
    InPlace,
}

/// A call whose product, if it has one, is either borrowed or must be released at once.
#[derive(Clone)]
pub struct Action {
    pub borrowed: usize,
    pub released: Vec<usize>,
}

/// The steps for a library, and the uses of each group.
#[derive(Default)]
pub struct Catalog {
    pub steps: Vec<Step>,
    pub groups: Vec<Vec<usize>>,
    pub handles: Handles,
    /// The groups that hand the input to a function.
    pub entries: Vec<usize>,
    /// For each record, the group that makes it without the input.
    pub creators: BTreeMap<String, usize>,
    /// For each record, the group that releases it. One of its steps does nothing.
    pub destructors: BTreeMap<String, usize>,
    pub jumps: BTreeMap<String, usize>,
    /// For each function that changes a setting, the ways to call it, from the boldest.
    pub settings: Vec<Vec<Action>>,
    /// The same for the functions that work on a handle.
    pub uses: Vec<Vec<Action>>,
    /// For each function that turns a handle into text, the steps that keep a copy in `printed`.
    pub printers: Vec<Vec<usize>>,
    /// Why functions have no step.
    pub obstacles: BTreeMap<usize, Obstacle>,
}

struct Builder<'a> {
    caller: Caller<'a>,
    catalog: Catalog,
    /// The functions that free plain memory.
    deallocators: Vec<&'a str>,
    /// Each record with each function that may free it.
    destroying: BTreeSet<(&'a str, usize)>,
}

impl Catalog {
    pub fn new(api: &Api) -> Self {
        let is_deallocator = |it: &&Function| {
            handles::is_destroying(it)
                && matches!(&it.parameters[..], [only] if only.kind.is_buffer())
        };
        let deallocators = api
            .functions
            .iter()
            .filter(is_deallocator)
            .map(|it| &*it.name);
        let allowed = api
            .functions
            .iter()
            .enumerate()
            .filter(|(_, it)| it.objection.is_none());
        let handles = handles::find(api);
        let mut builder = Builder {
            caller: Caller {
                api,
                handles: &handles,
                options: Default::default(),
            },
            catalog: Self::default(),
            destroying: allowed
                .filter_map(|(at, it)| Some((handles::destroyed_by(it)?, at)))
                .collect(),
            deallocators: deallocators
                .take(MAX_RELEASES - 1)
                .chain(["free"])
                .collect(),
        };
        handles
            .keys()
            .for_each(|record| builder.add_destructors(record));
        for (number, function) in api.functions.iter().enumerate() {
            if !handles::is_destroying(function) {
                builder.add_function(number);
            }
        }
        let catalog = builder.catalog;
        Self { handles, ..catalog }
    }

    /// The steps that could take this one's place, itself included.
    pub fn alternatives(&self, step: usize) -> &[usize] {
        &self.groups[self.steps[step].group]
    }
}

impl Builder<'_> {
    fn new_group(&mut self) -> usize {
        self.catalog.groups.push(Vec::new());
        self.catalog.groups.len() - 1
    }

    fn add(&mut self, step: Step) -> usize {
        let (steps, group) = (
            &mut self.catalog.steps,
            &mut self.catalog.groups[step.group],
        );
        if let Some(&same) = group.iter().find(|&&other| steps[other].code == step.code) {
            return same;
        }
        group.push(steps.len());
        steps.push(step);
        steps.len() - 1
    }

    /// The functions that may release a record, each as a call on `variable` with what else it needs.
    fn releases(&self, record: &str, variable: &str) -> Vec<(usize, String, Vec<String>)> {
        let (api, handles) = (self.caller.api, self.caller.handles);
        let mut found = Vec::new();
        for &(_, number) in self.destroying.iter().filter(|it| it.0 == record) {
            let function = &api.functions[number];
            let (mut arguments, mut needs) = (Vec::new(), Vec::new());
            for kind in function.parameters.iter().map(|it| &it.kind) {
                let address = format!("&{variable}");
                let inner = handles::behind_two_pointers(kind);
                arguments.push(
                    match kind.record().and_then(|it| handles.get_key_value(it)) {
                        _ if kind.record() == Some(record) => variable.to_owned(),
                        _ if inner == Some(record) && !arguments.contains(&address) => address,
                        Some((other, handle)) => {
                            needs.push(other.clone());
                            handle.variable.clone()
                        }
                        None => "NULL".into(),
                    },
                );
            }
            found.push((
                number,
                format!("{}({});", function.name, arguments.join(", ")),
                needs,
            ));
        }
        // Where references are counted, dropping ours is right even if deleting happens to work.
        found.sort_by_key(|&(number, ..)| {
            let name = api.functions[number].short_name();
            Reverse((
                has_word(name, "decref unref release"),
                api.usage.call_count(name),
            ))
        });
        found
    }

    fn add_destructors(&mut self, record: &str) {
        let (api, handle) = (self.caller.api, &self.caller.handles[record]);
        let (group, variable) = (self.new_group(), &handle.variable);
        self.catalog.destructors.insert(record.into(), group);
        let plain = |code: String| Step {
            code,
            needs: vec![record.into()],
            group,
            ..Step::default()
        };
        if api.records[record].is_class {
            self.add(plain(format!("delete {variable};")));
        }
        for (function, code, needs) in self.releases(record, variable) {
            let mut step = plain(code);
            step.needs.extend(needs);
            step.function = Some(function);
            self.add(step);
        }
        self.add(plain(String::new()));

        let is_for_jumps = |it: &&Function| {
            let first = it.parameters.first().and_then(|first| first.kind.record());
            first == Some(record) && it.result.spelling.contains("jmp_buf")
        };
        let buffer = api.macros.iter().find(|it| has_part(it, "jmpbuf jmp_buf"));
        if let Some(buffer) = buffer.filter(|_| api.functions.iter().any(|it| is_for_jumps(&it))) {
            let mut step = plain(format!("if (setjmp({buffer}({variable}))) goto done;"));
            (step.group, step.is_jump) = (self.new_group(), true);
            let jump = self.add(step);
            self.catalog.jumps.insert(record.into(), jump);
        }
    }

    fn add_function(&mut self, number: usize) {
        let function = &self.caller.api.functions[number];
        let mut calls =
            |takes_input| STYLES.map(|style| self.caller.call(number, style, takes_input));
        let (fed, others) = (calls(true), calls(false));
        // A setting that belongs to no handle would outlast the input that it points to.
        let is_global = |call: &Call| {
            has_word(function.short_name(), "set register")
                && call.needs.is_empty()
                && call.product.is_none()
        };
        if fed.iter().flatten().any(|call| !is_global(call)) {
            let group = self.new_group();
            self.catalog.entries.push(group);
            fed.iter()
                .flatten()
                .for_each(|call| self.add_entry(number, call, group));
        } else if let [Err(obstacle), Err(_), Err(_)] = others {
            self.catalog.obstacles.insert(number, obstacle);
        }
        let (group, mut actions) = (self.new_group(), Vec::new());
        let mut seen = BTreeSet::new();
        for call in others.iter().flatten() {
            if !seen.insert((&call.expression, &call.preparations)) {
                continue;
            }
            // An object that lives in the output buffer would be overwritten by other calls.
            if let Some(record) = self
                .handle_made_by(call)
                .filter(|_| !names::mentions(&call.expression, "out"))
            {
                let known = self.catalog.creators.get(record).copied();
                let creators = known.unwrap_or_else(|| self.new_group());
                self.catalog.creators.insert(record.into(), creators);
                let step = self.keeping(number, call, None, creators);
                self.add(step);
            }
            if !call.needs.is_empty() {
                actions.push(self.add_action(number, call, group));
            }
        }
        if let [_, Ok(call), _] | [Ok(call), ..] = &others {
            self.add_printer(number, call);
        }
        match has_word(function.short_name(), SETTING_WORDS) {
            _ if actions.is_empty() => {}
            true => self.catalog.settings.push(actions),
            false => self.catalog.uses.push(actions),
        }
    }

    /// The record of the call's product, if that is a handle which the call does not itself need.
    fn handle_made_by<'c>(&self, call: &'c Call) -> Option<&'c str> {
        let record = call.product.as_ref()?.kind.record()?;
        let is_needed = call.needs.iter().any(|needed| needed == record);
        (self.caller.handles.contains_key(record) && !is_needed).then_some(record)
    }

    fn add_entry(&mut self, number: usize, call: &Call, group: usize) {
        let function = &self.caller.api.functions[number];
        let (has_status, is_lookup) = (
            // A constant string is often an error's message, and null for success.
            function.result.is_number()
                || function.result.is_buffer() && function.result.is_to_const(),
            has_word(function.short_name(), "get find lookup search"),
        );
        // A stream's second piece takes other paths than its first.
        let is_streaming =
            has_word(function.short_name(), STREAMING_WORDS) && !call.needs.is_empty();
        let failures = FAILURES.into_iter().filter(|_| has_status).map(Some);
        for failure in [None].into_iter().chain(failures) {
            if self.handle_made_by(call).is_some() {
                let step = self.keeping(number, call, failure, group);
                self.add(step);
                continue;
            }
            let test = failure.map(|failure| (failure, "goto done"));
            // If no run tells who owns the product, the first step wins, so the name decides.
            let mut releases = Vec::from_iter(self.ways_to_release(call).into_iter().map(Some));
            releases.insert(if is_lookup { 0 } else { releases.len() }, None);
            for release in releases {
                let mut code = transient(call, test, release.as_deref());
                if is_streaming {
                    code = block("for (int round = 0; round < 2; round++)", &code);
                }
                let mut step = step_of(number, call, code, group);
                step.is_guarded = failure.is_some();
                self.add(step);
            }
        }
    }

    fn add_action(&mut self, number: usize, call: &Call, group: usize) -> Action {
        let function = &self.caller.api.functions[number];
        let is_setting = has_word(function.short_name(), SETTING_WORDS);
        // A setting may shut code off, so the options decide whether it is made. Without options,
        // only callbacks are set.
        let parity = u8::from(!call.has_callback);
        let switch = is_setting.then(|| self.caller.options.next_place());
        let is_stepping =
            has_word(function.short_name(), STEPPING_WORDS) && function.result.is_number();
        let releases = self.ways_to_release(call);
        let mut add = |release: Option<&str>| {
            let once = transient(call, None, release);
            let code = match switch {
                Some(at) => block(&format!("if (option[{at}] % 2 == {parity})"), &once),
                None => once,
            };
            let step = self.add(step_of(number, call, code, group));
            // These are alternatives for a call that reads the input a piece at a time.
            for failure in FAILURES[..2].iter().filter(|_| is_stepping && !is_setting) {
                let head = format!("for (int round = 0; round < {MAX_ROUNDS}; round++)");
                let code = block(&head, &transient(call, Some((failure, "break")), release));
                self.add(step_of(number, call, code, group));
            }
            step
        };
        Action {
            borrowed: add(None),
            released: releases.iter().map(|release| add(Some(release))).collect(),
        }
    }

    fn add_printer(&mut self, number: usize, call: &Call) {
        let function = &self.caller.api.functions[number];
        let (name, result) = (function.short_name(), &function.result);
        let is_conversion = has_word(name, "to") && has_word(name, "string str text json xml");
        let is_printer = result.is_buffer() && !result.is_to_void() && call.needs.len() == 1;
        if !is_printer || !(is_conversion || has_word(name, PRINTING_WORDS)) {
            return;
        }
        let group = self.new_group();
        let mut lines = call.preparations.clone();
        lines.push(format!(
            "{} = {};",
            result.declare("result"),
            call.expression
        ));
        lines.push("if (result) printed = strdup((const char *)result);".into());
        let releases = self
            .ways_to_release(call)
            .into_iter()
            .map(|it| format!("\n{it}"));
        for release in releases.chain([String::new()]) {
            self.add(step_of(number, call, lines.join("\n") + &release, group));
        }
        self.catalog
            .printers
            .push(self.catalog.groups[group].clone());
    }

    /// The statements that may release the call's product, which is named `result`.
    fn ways_to_release(&self, call: &Call) -> Vec<String> {
        let Some(Product { delivery, kind }) = &call.product else {
            return Vec::new();
        };
        // A function may return the object that it was given, which the clean-up will release.
        let given = (kind.record())
            .filter(|&record| call.needs.iter().any(|it| it == record))
            .map(|record| &self.caller.handles[record].variable);
        let (variable, guard) = match given {
            _ if *delivery == Delivery::Filled => ("&result", String::new()),
            Some(handle) => ("result", format!("if (result && result != {handle}) ")),
            None => ("result", "if (result) ".into()),
        };
        let releases = match kind.record() {
            _ if kind.is_to_const() || !kind.is_pointer() => Vec::new(),
            Some(record) if self.caller.api.records[record].is_class => {
                vec!["delete result;".into()]
            }
            Some(record) => {
                let releases = self.releases(record, variable).into_iter();
                let usable =
                    releases.filter(|(.., needs)| needs.iter().all(|it| call.needs.contains(it)));
                usable.map(|(_, code, _)| code).take(MAX_RELEASES).collect()
            }
            None => self
                .deallocators
                .iter()
                .map(|name| format!("{name}(result);"))
                .collect(),
        };
        releases.iter().map(|it| format!("{guard}{it}")).collect()
    }

    /// The step that keeps the call's product in its handle's variable.
    fn keeping(&self, number: usize, call: &Call, failure: Option<&str>, group: usize) -> Step {
        let Product { delivery, kind } = call.product.as_ref().expect("the call makes a handle");
        let record = kind.record().expect("a handle is a record");
        let handle = &self.caller.handles[record];
        let (variable, storage) = (&handle.variable, handle.storage_variable());
        let checked = |product: &str| {
            let expression = call.expression.replace(PRODUCT, &format!("&{product}"));
            statement(&expression, failure.map(|failure| (failure, "goto done")))
        };
        let mut lines = call.preparations.clone();
        match (delivery, &call.expression) {
            (Delivery::Returned, value) if !kind.is_pointer() => {
                lines.push(format!("{variable} = new {record}({value});"));
            }
            (Delivery::Returned, value) if kind.is_to_const() => {
                lines.push(format!("{variable} = ({}){value};", handle.pointer));
            }
            (Delivery::Returned, value) => lines.push(format!("{variable} = {value};")),
            (Delivery::Pointer, _) => lines.push(checked(variable)),
            (Delivery::Filled, _) => lines.extend([
                format!("memset(&{storage}, 0, sizeof {storage});"),
                checked(&storage),
                format!("{variable} = &{storage};"),
            ]),
        }
        let mut provides = vec![record.to_owned()];
        for base in &self.caller.api.records[record].bases {
            if let Some(handle) = self
                .caller
                .handles
                .get(base)
                .filter(|_| !call.needs.contains(base))
            {
                lines.push(format!("{} = {variable};", handle.variable));
                provides.push(base.clone());
            }
        }
        // What a new object refers to, such as a stream, must live as long as the object does.
        let is_stream = |line: &&mut String| line.starts_with("std::");
        lines.iter_mut().filter(is_stream).for_each(outlive_block);
        Step {
            provides,
            making: match delivery {
                Delivery::Filled => Making::InPlace,
                Delivery::Returned if !kind.is_pointer() || call.expression.starts_with("new ") => {
                    Making::Constructed
                }
                _ => Making::Allocated,
            },
            is_guarded: failure.is_some(),
            ..step_of(number, call, lines.join("\n"), group)
        }
    }
}

fn step_of(function: usize, call: &Call, code: String, group: usize) -> Step {
    Step {
        function: Some(function),
        code,
        definitions: call.definitions.clone(),
        needs: call.needs.clone(),
        may_only_attach: call.may_only_attach,
        group,
        ..Step::default()
    }
}
