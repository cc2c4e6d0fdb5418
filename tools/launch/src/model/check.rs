//! Checks a harness that a model wrote, and says what is wrong in words that it can act on.

use crate::api::{Api, HARMFUL, is_harmful_import};
use crate::folder::{files_below, text_of};
use crate::harness::Harness;
use crate::harness::judge::Verdict;
use crate::names;
use crate::project::{self, Compiler, Toolchain};
use anyhow::Result;
use fuzzpilot_base::text::shortened;
use fuzzpilot_tools::build::Profile;
use object::{Object, ObjectSymbol};
use std::fs;

const MAX_COMPLAINT_CHARS: usize = 2000;

/// `None` if the harness is sound, and calls the function `number`.
pub fn fault(
    harness: &Harness,
    number: usize,
    api: &Api,
    pool: &[Vec<u8>],
    compiler: &Compiler,
) -> Result<Option<String>> {
    let quote = |what: &str, complaint: &str| {
        // A draft could include any of the user's files, whose lines the compiler would then quote.
        let root = compiler.site.folder.root.to_string_lossy();
        let is_ours =
            |line: &&str| line.starts_with(&*root) || line.contains("undefined reference");
        let complaint = Vec::from_iter(complaint.lines().filter(is_ours))
            .join("\n")
            .replace(&*root, "");
        Ok(Some(format!(
            "It does not {what}:\n{}",
            shortened(&complaint, MAX_COMPLAINT_CHARS)
        )))
    };
    if !project::is_harness(&text_of(&harness.unit.source)) {
        return Ok(Some("It does not define LLVMFuzzerTestOneInput.".into()));
    }
    let objects = match harness.objects(Toolchain::Sanitized, compiler)? {
        Ok(objects) => objects,
        Err(complaint) => return quote("compile", &complaint),
    };
    let bytes = fs::read(&objects[0])?;
    let file = object::File::parse(&*bytes)?;
    let is_harmful = |name: &&str| {
        let mut functions = api
            .functions
            .iter()
            .filter(|it| it.objection == Some(HARMFUL));
        is_harmful_import(name) || functions.any(|it| it.symbol.as_deref() == Some(name))
    };
    let imports = file.symbols().filter(|it| it.is_undefined());
    if let Some(name) = imports.flat_map(|it| it.name()).find(is_harmful) {
        return Ok(Some(format!(
            "It calls {name}, which runs programs or changes files."
        )));
    }
    let verdict = match harness.program(Profile::Asan, compiler) {
        Ok(_) => Verdict::of(harness, pool, compiler),
        Err(_) => return quote("link", &text_of(&compiler.site.folder.log(&harness.name))),
    };
    compiler.site.context.cancel.check()?;
    let Ok(verdict) = verdict else {
        return Ok(Some("It fails before it gets any input.".into()));
    };
    // The search allows a harness of its own no more crashes than this either.
    if 8 * verdict.crashing > verdict.inputs {
        return Ok(Some(format!(
            "It crashes on {} of {} inputs.",
            verdict.crashing, verdict.inputs
        )));
    }
    let function = &api.functions[number];
    if !is_reached(harness, function.short_name(), compiler)? {
        return Ok(Some(format!(
            "The function {} was not reached.",
            function.name
        )));
    }
    let flaws = verdict.flaws();
    Ok((!flaws.is_empty()).then(|| format!("It runs, but {}.", flaws.join(", and "))))
}

/// Whether the coverage build enters the function on any seed.
fn is_reached(harness: &Harness, function: &str, compiler: &Compiler) -> Result<bool> {
    let (site, program) = (compiler.site, harness.program(Profile::Coverage, compiler)?);
    let scratch = site.folder.made("build/scratch")?;
    let script = r#"rm -f reach.profraw; program=$1; shift
        LLVM_PROFILE_FILE=reach.profraw "$program" -timeout=5 "$@" >&2
        llvm-profdata show --all-functions reach.profraw | llvm-cxxfilt"#;
    let mut shell = site.sandbox.command("sh", &scratch);
    shell
        .args(["-c", script, "sh"])
        .arg(program)
        .args(files_below(&harness.seeds_folder(site)?));
    let listing = site.sandbox.printed(&mut shell).unwrap_or_default();
    // Each function's paragraph begins with its name, and has a line `Function count: N`.
    let mut is_it = false;
    for line in listing.lines() {
        match line.trim().strip_prefix("Function count: ") {
            Some(count) if is_it && count != "0" => return Ok(true),
            None if line.ends_with(':') => {
                is_it = names::mentions(line.split('(').next().unwrap_or(line), function)
            }
            _ => {}
        }
    }
    Ok(false)
}
