//! The rules of `ARCHITECTURE.md` that neither the compiler nor clippy checks.

use fuzzpilot_test_support::{files_under, succeed_with_json, text};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use syn::{Attribute, Item, Visibility};

/// Each crate with its sources. A crate may depend only on those before it.
const LAYERS: [(&str, &str); 14] = [
    ("fuzzpilot-engine", "src"),
    ("fuzzpilot-c", "ffi/c/src"),
    ("fuzzpilot-base", "controller/base/src"),
    ("fuzzpilot-campaign", "controller/campaign/src"),
    ("fuzzpilot-analysis", "controller/analysis/src"),
    ("fuzzpilot-harvest", "controller/harvest/src"),
    ("fuzzpilot-grammars", "controller/grammars/src"),
    ("fuzzpilot-translator", "controller/translator/src"),
    ("fuzzpilot-controller", "controller/src"),
    ("fuzzpilot-afl", "ffi/afl/src"),
    ("fuzzpilot-tools", "tools/src"),
    ("fuzzpilot-launch", "tools/launch/src"),
    ("fuzzpilot-dashboard", "tools/dashboard/src"),
    ("fpctl", "fpctl/src"),
];
const TERMINAL_CRATES: [&str; 4] = ["clap", "comfy-table", "console", "indicatif"];

/// One file of a crate, without its tests.
struct Module {
    file: PathBuf,
    /// Empty for the crate's root.
    path: Vec<String>,
    items: Vec<Item>,
}

impl Module {
    /// The code without comments, with a space between tokens.
    fn code(&self) -> TokenStream {
        self.items.iter().map(Item::to_token_stream).collect()
    }
}

fn modules_in(folder: &str) -> Vec<Module> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let (mut modules, mut test_modules) = (Vec::new(), Vec::new());
    for (file, content) in files_under(&root) {
        if file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let name = file.strip_prefix(&root).unwrap_or(&file).with_extension("");
        let path: Vec<String> = (name.iter().map(|part| part.to_str().unwrap().to_owned()))
            .filter(|part| !["mod", "lib", "main"].contains(&part.as_str()))
            .collect();
        let mut items = syn::parse_file(&text(&content)).unwrap().items;
        items.retain(|item| {
            let is_test = item
                .to_token_stream()
                .to_string()
                .contains("# [cfg (test)]");
            if is_test && let Item::Mod(module) = item {
                test_modules.push([&path[..], &[module.ident.to_string()]].concat());
                return false;
            }
            true
        });
        modules.push(Module { file, path, items });
    }
    modules.retain(|module| {
        !test_modules
            .iter()
            .any(|test| module.path.starts_with(test))
    });
    assert!(!modules.is_empty(), "{folder}");
    modules
}

/// Collects the names that `code`, at `depth` below the crate's root, takes from that root.
fn names_from_root(code: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    let tokens: Vec<TokenTree> = code.into_iter().collect();
    let is = |at: usize, word: &str| {
        tokens
            .get(at)
            .is_some_and(|token| token.to_string() == word)
    };
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            names_from_root(group.stream(), depth, names);
            continue;
        }
        let steps_up =
            (0..depth).all(|step| is(at + 3 * step, "super") && is(at + 3 * step + 1, ":"));
        let next = match is(at, "crate") && is(at + 1, ":") {
            true => tokens.get(at + 3),
            false => tokens.get(at + 3 * depth).filter(|_| steps_up),
        };
        match next {
            Some(TokenTree::Group(list)) => {
                let list: Vec<String> = list.stream().into_iter().map(|t| t.to_string()).collect();
                let paths = list.split(|token| token == ",");
                names.extend(paths.filter_map(|path| path.first().cloned()));
            }
            other => names.extend(other.map(TokenTree::to_string)),
        }
    }
}

/// For each top-level module, the others that it imports.
fn imports(modules: &[Module]) -> BTreeMap<String, BTreeSet<String>> {
    let mut graph: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut homes = BTreeMap::new();
    for module in modules {
        if let Some(top) = module.path.first() {
            let names = graph.entry(top.clone()).or_default();
            names_from_root(module.code(), module.path.len(), names);
            continue;
        }
        // A name that the root re-exports counts as the module that it comes from.
        for item in &module.items {
            if let Item::Use(item) = item {
                let line = item.tree.to_token_stream().to_string();
                let mut words = line.split([' ', ':', '{', '}', ',']).map(str::to_owned);
                let home = words.next().unwrap();
                homes.extend(words.map(|word| (word, home.clone())));
            }
        }
    }
    for (top, names) in &mut graph {
        let sources = names.iter().map(|name| homes.get(name).unwrap_or(name));
        *names = sources.filter(|source| *source != top).cloned().collect();
    }
    graph
}

/// The modules that are in an import circle, or lead to one.
fn circular(mut graph: BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
    loop {
        let left: Vec<String> = graph.keys().cloned().collect();
        graph.retain(|_, imported| left.iter().any(|name| imported.contains(name)));
        if graph.len() == left.len() {
            return left;
        }
    }
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let module = |path: &str, code: &str| Module {
        file: path.into(),
        path: path.split_whitespace().map(str::to_owned).collect(),
        items: syn::parse_file(code).unwrap().items,
    };
    let modules = [
        module("", "pub use a::{First, Second};"),
        module("a", "use crate::{leaf, b::{X, Y}};"),
        module("b inner", "fn f() { super::super::c::f() }"),
        module("c", "use crate::Second;"),
        module("leaf inner", "use super::a;"),
    ];
    assert_eq!(circular(imports(&modules)), ["a", "b", "c"]);
}

#[test]
fn no_top_level_modules_import_each_other() {
    for (name, folder) in LAYERS {
        let graph = imports(&modules_in(folder));
        assert_eq!(circular(graph.clone()), [""; 0], "{name}: {graph:#?}");
    }
}

#[test]
fn crates_depend_only_on_lower_layers_and_only_fpctl_knows_the_terminal() {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata = succeed_with_json(cargo.args(["metadata", "--no-deps", "--format-version=1"]));
    let layer_of = |name: &str| LAYERS.iter().position(|layer| layer.0 == name);
    for package in metadata["packages"].as_array().unwrap() {
        let name = package["name"].as_str().unwrap();
        if name == "fuzzpilot-test-support" {
            continue;
        }
        let layer = layer_of(name).unwrap_or_else(|| panic!("{name} has no place in LAYERS"));
        let dependencies = package["dependencies"].as_array().unwrap();
        for dependency in dependencies.iter().filter(|entry| entry["kind"] != "dev") {
            let other = dependency["name"].as_str().unwrap();
            assert!(layer_of(other) < Some(layer), "{name} depends on {other}");
            let may_use = name == "fpctl" || !TERMINAL_CRATES.contains(&other);
            assert!(may_use, "{name} depends on {other}");
        }
    }
}

#[test]
fn tools_leave_the_process_to_their_caller() {
    let forbidden = [
        "println !",
        "print !",
        "io :: stdout",
        "io :: stderr",
        "env :: var",
        "env :: args",
        "set_var",
        "set_current_dir",
        "current_exe",
        "process :: exit",
        "signal_hook :: iterator",
        "signal_hook :: flag",
        "static mut",
        "thread_local",
    ];
    for module in ["tools/src", "tools/launch/src", "tools/dashboard/src"]
        .into_iter()
        .flat_map(modules_in)
    {
        let code = module.code().to_string();
        for words in forbidden {
            assert!(!code.contains(words), "{:?} has `{words}`", module.file);
        }
    }
}

#[test]
fn one_place_prepares_child_processes() {
    let mut modules: Vec<Module> = LAYERS
        .iter()
        .flat_map(|layer| modules_in(layer.1))
        .collect();
    modules.retain(|module| module.code().to_string().contains(" Command :: new "));
    let places: Vec<String> = modules
        .iter()
        .map(|module| module.path.join("::"))
        .collect();
    assert_eq!(places, ["process::program"]);
}

#[test]
fn every_public_type_has_a_doc_comment() {
    let is_doc = |attribute: &Attribute| attribute.path().is_ident("doc");
    let mut missing = Vec::new();
    for module in LAYERS.iter().flat_map(|layer| modules_in(layer.1)) {
        for item in &module.items {
            let (visibility, attributes, name) = match item {
                Item::Struct(item) => (&item.vis, &item.attrs, &item.ident),
                Item::Enum(item) => (&item.vis, &item.attrs, &item.ident),
                Item::Trait(item) => (&item.vis, &item.attrs, &item.ident),
                Item::Type(item) => (&item.vis, &item.attrs, &item.ident),
                _ => continue,
            };
            if matches!(visibility, Visibility::Public(_)) && !attributes.iter().any(is_doc) {
                missing.push(format!("{}: {name}", module.file.display()));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
