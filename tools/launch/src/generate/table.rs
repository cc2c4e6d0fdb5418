//! Compiles all steps into one program, so that trying a plan needs no compiler.

use super::catalog::Catalog;
use super::plan::{Plan, Section};
use super::prelude::{self, HELPERS, RESOURCES, REWIND};
use crate::api::{Api, declare};
use crate::harness::server::Server;
use crate::project::{Compiler, Headers, Toolchain, Unit};
use anyhow::{Context as _, Result};
use std::collections::BTreeSet;
use std::fs;

/// A step whose line does not compile is dropped, which may break those that need its definitions.
const MAX_ATTEMPTS: usize = 5;
/// Marks a step that does not end the plan if it fails.
const OPTIONAL: u32 = 1 << 31;

/// The running call table.
pub struct Table {
    pub server: Server,
    /// The steps that did not compile.
    broken: BTreeSet<usize>,
}

impl Table {
    pub fn start(api: &Api, catalog: &Catalog, compiler: &Compiler) -> Result<Self> {
        let mut unit: Unit = api.headers.unit.clone();
        unit.source
            .set_file_name(if api.is_cxx { "table.cpp" } else { "table.c" });
        let opening = opening(api, catalog);
        let definitions = BTreeSet::from_iter(catalog.steps.iter().flat_map(|it| &it.definitions));
        let mut lines = Vec::from_iter(definitions.iter().map(|it| it.replace('\n', " ")));
        let made = used_records(catalog);
        for (number, step) in catalog.steps.iter().enumerate() {
            let can_run = step.needs.iter().all(|record| made.contains(record));
            lines.push(if can_run {
                function(number, catalog)
            } else {
                String::new()
            });
        }
        let first_line = opening.lines().count() + 1;
        let mut complaint = String::new();
        for _ in 0..MAX_ATTEMPTS {
            let is_broken = |step: &usize| lines[definitions.len() + step].is_empty();
            let broken = BTreeSet::from_iter((0..catalog.steps.len()).filter(is_broken));
            let runner = runner(api.is_cxx, catalog, &broken);
            fs::write(
                &unit.source,
                format!("{opening}{}\n{runner}", lines.join("\n")),
            )?;
            match compiler.compile(&unit, Toolchain::Sanitized)? {
                Ok(object) => {
                    let server = Server::start("table", vec![object], compiler)?;
                    return Ok(Self { server, broken });
                }
                Err(errors) => complaint = errors,
            }
            for number in Headers::lines_at_fault(&complaint, &unit.source) {
                let at = number.checked_sub(first_line);
                at.and_then(|at| lines.get_mut(at)).map(String::clear);
            }
        }
        Err(compiler.failure("table", &complaint))
            .context("cannot search for harnesses with the call table")
    }

    /// The plan as the table reads it, or `None` if one of its steps did not compile.
    pub fn encode(&self, plan: &Plan, catalog: &Catalog) -> Option<Vec<u32>> {
        let plan = plan.with_jumps(catalog);
        let cleanup = plan.steps_in(Section::Cleanup).count();
        let mut words = vec![(plan.0.len() - cleanup) as u32, cleanup as u32];
        for &(section, step) in &plan.0 {
            let is_optional = matches!(section, Section::Settings | Section::Uses);
            words.push(step as u32 | (u32::from(is_optional) * OPTIONAL));
        }
        plan.0
            .iter()
            .all(|(_, step)| !self.broken.contains(step))
            .then_some(words)
    }
}

fn opening(api: &Api, catalog: &Catalog) -> String {
    let mut text = prelude::opening(api.is_cxx, true) + &api.headers.lines();
    text.extend(HELPERS.map(|(_, helper)| format!("{helper}\n")));
    text += "static size_t size;\n";
    text.extend(
        RESOURCES
            .iter()
            .map(|it| format!("static {};\n", it.declaration())),
    );
    for record in used_records(catalog) {
        let handle = &catalog.handles[record];
        text += &format!("static {};\n", handle.declaration());
        let storage = handle
            .storage
            .iter()
            .map(|it| declare(it, &handle.storage_variable()));
        text.extend(storage.map(|it| format!("static {it};\n")));
    }
    text
}

/// The records that some step makes. Steps that need any other can never run.
fn used_records(catalog: &Catalog) -> BTreeSet<&String> {
    catalog
        .steps
        .iter()
        .flat_map(|step| &step.provides)
        .collect()
}

/// A step on one line, as a function that returns whether the harness must stop.
fn function(number: usize, catalog: &Catalog) -> String {
    let step = &catalog.steps[number];
    let check = |record: &String| format!("if (!{}) goto done; ", catalog.handles[record].variable);
    let before = String::from_iter(step.needs.iter().map(check));
    let after = String::from_iter(step.provides.first().map(check));
    let code = step.code.replace('\n', " ");
    format!(
        "static int step{number}(void) {{ {before}{{ {code} }} {after}return 0; done: return 1; }}"
    )
}

/// The function that runs a plan. A `setjmp` must be made in it, as that frame has to stay alive.
fn runner(is_cxx: bool, catalog: &Catalog, broken: &BTreeSet<usize>) -> String {
    let name = |step: usize| {
        if broken.contains(&step) {
            "0".into()
        } else {
            format!("step{step}")
        }
    };
    let steps = Vec::from_iter((0..catalog.steps.len()).map(name)).join(",\n");
    let mut start = String::from_iter(
        RESOURCES
            .iter()
            .map(|it| format!("  {} = {};\n", it.name, it.value)),
    );
    let handles = used_records(catalog)
        .into_iter()
        .map(|it| &catalog.handles[it].variable);
    start.extend(handles.map(|variable| format!("  {variable} = NULL;\n")));
    let jumps = catalog
        .steps
        .iter()
        .enumerate()
        .filter(|(at, it)| it.is_jump && !broken.contains(at));
    let jumps =
        jumps.map(|(at, step)| format!("if (plan[2 + at] == {at}) {{ {} continue; }}", step.code));
    let jumps = String::from_iter(jumps);
    let releases = String::from_iter(RESOURCES.iter().map(|it| it.release));
    let [linkage, attempt, catch] = if is_cxx {
        ["extern \"C\"", "try", "catch (...) {}"]
    } else {
        [""; 3]
    };
    format!(
        "static int (*const all_steps[])(void) = {{{steps}}};
{linkage} int fpctl_run(const uint32_t *plan, const uint8_t *input, size_t input_size) {{
  volatile int is_complete = 0;
  size = read_options(input, input_size);
  if (size == 0) return 0;
{start}  {REWIND}
  {attempt} {{
    for (uint32_t at = 0; at < plan[0]; at++) {{
      {jumps}
      if (all_steps[plan[2 + at] % {OPTIONAL}u]() && plan[2 + at] < {OPTIONAL}u) goto done;
    }}
    is_complete = 1;
  }} {catch}
done:
  for (uint32_t at = 0; at < plan[1]; at++) all_steps[plan[2 + plan[0] + at]]();
  {releases}
  return is_complete;
}}
"
    )
}
