//! The C++ FuzzPilot's recipe format, and what each of its fields becomes.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::recipe::{Recipe, RecipeError, Selector, limits};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

#[derive(Default, Deserialize)]
#[serde(default)]
struct CppRecipe {
    id: String,
    agent: String,
    expected_signal: String,
    seed_selector: SeedSelector,
    priority: Option<i64>,
    ttl_sec: Option<i64>,
    operator_weights: BTreeMap<String, f32>,
    offset_policy: OffsetPolicy,
    dictionary_tokens: Vec<Blob>,
    repair_policy: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SeedSelector {
    mode: String,
    seed_id: Value,
    seed_hash: String,
    family: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OffsetPolicy {
    focus_ranges: Vec<[u32; 2]>,
    protect_ranges: Vec<[u32; 2]>,
}

/// The same recipe in our format, and a line on each thing that is not carried over.
pub fn convert(fields: Map<String, Value>) -> Result<(Recipe, Vec<String>)> {
    let is_in_our_format = |field| ["tokens", "operators", "fragments", "grammar"].contains(&field);
    ensure!(
        !fields.keys().map(String::as_str).any(is_in_our_format),
        "it is not in the C++ FuzzPilot's format; if `fpctl recipe check` accepts it, use it as it is"
    );
    let mut losses = Vec::new();
    let mut note_unknown =
        |path: serde_ignored::Path| losses.push(format!("the unknown field {path}"));
    let reader = serde_ignored::Deserializer::new(Value::Object(fields), &mut note_unknown);
    let old: CppRecipe = serde_path_to_error::deserialize(reader)
        .map_err(|cause| anyhow!("{}", RecipeError::Field(cause)))?;

    let mut recipe = Recipe::default();
    recipe.applies_to = old.seed_selector.convert(&mut losses)?;
    recipe.focus = old.offset_policy.focus_ranges;
    recipe.protect = old.offset_policy.protect_ranges;
    for (name, weight) in old.operator_weights {
        match name.parse() {
            Ok(operator) => *recipe.operators.entry(operator).or_default() += weight,
            Err(unknown) => losses.push(format!("the weight of the {unknown}")),
        }
    }
    for (at, token) in old.dictionary_tokens.into_iter().enumerate() {
        if token.len() <= limits::MAX_TOKEN_BYTES {
            recipe.tokens.push(token);
        } else {
            let max = limits::MAX_TOKEN_BYTES;
            losses.push(format!(
                "dictionary_tokens[{at}], which exceeds {max} bytes"
            ));
        }
    }
    if let Some(priority) = old.priority {
        let nearest = priority.clamp(0, limits::MAX_PRIORITY as i64);
        recipe.priority = Some(nearest as u32);
        losses.extend(
            (nearest != priority).then(|| format!("priority {priority}, which became {nearest}")),
        );
    }
    match old.ttl_sec {
        Some(seconds @ ..=0) => losses.push(format!("ttl_sec {seconds}: the recipe never expires")),
        seconds => recipe.ttl_sec = seconds.map(i64::unsigned_abs),
    }
    let repairs = old.repair_policy.iter();
    for (name, _) in repairs.filter(|(_, value)| asks_for_repair(value)) {
        losses.push(format!(
            "repair_policy.{name}: lengths and checksums are inferred, or described in `layout`"
        ));
    }
    ensure!(
        recipe != Recipe::default(),
        "it has no seed_selector, operator_weights, offset_policy or dictionary_tokens to import"
    );
    recipe.name = old.id;
    recipe.description = "Imported from the C++ FuzzPilot".into();
    let (agent, signal) = (old.agent, old.expected_signal);
    for (label, value) in [("agent", agent), ("expected signal", signal)] {
        if !value.is_empty() {
            recipe.description += &format!("; {label}: {value}");
        }
    }
    Ok((recipe, losses))
}

impl SeedSelector {
    fn convert(self, losses: &mut Vec<String>) -> Result<Selector> {
        let mut selector = Selector::default();
        match self.mode.trim().to_lowercase().as_str() {
            "" | "global" => {}
            "seed_id" => {
                let id = &self.seed_id;
                let number = entry_number(id).with_context(|| {
                    format!("seed_selector.seed_id {id} is not a queue entry's number or name")
                })?;
                selector.seed_id = Some(number);
            }
            "seed_hash" => selector.seed_hash = Some(self.seed_hash.trim().to_lowercase()),
            "family" => losses.push(format!(
                "the seed family {:?}, which had no effect: the recipe applies to every input",
                self.family
            )),
            other => bail!(
                "seed_selector.mode {other:?} is none of global, seed_id, seed_hash and family"
            ),
        }
        Ok(selector)
    }
}

/// From `12`, `"000012"` or a name such as `"id:000012,src:000003"`.
fn entry_number(seed_id: &Value) -> Option<u32> {
    match seed_id {
        Value::String(name) => {
            let mut fields = name.trim().trim_start_matches("id:").split(',');
            fields.next()?.parse().ok()
        }
        number => number.as_u64()?.try_into().ok(),
    }
}

fn asks_for_repair(setting: &Value) -> bool {
    match setting {
        Value::Array(fields) => !fields.is_empty(),
        Value::String(kind) => !matches!(kind.trim().to_lowercase().as_str(), "" | "none"),
        _ => true,
    }
}
