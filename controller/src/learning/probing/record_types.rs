//! Gives the seeds of a binary format each type of record that the target knows and they lack.

use super::prober::{Lesson, Prober};
use crate::learning::layouts::type_words;
use fuzzpilot_engine::layout::{self, Survey};
use serde_json::json;
use std::sync::Arc;

const RECIPE: &str = "record-types";

pub(super) fn learn(prober: &mut Prober) -> Option<()> {
    let evidence = Arc::clone(&prober.evidence);
    let seeds = &evidence.seeds;
    let layout = layout::infer(&Vec::from_iter(seeds.iter().map(Vec::as_slice)))?;
    let words = layout::likely_types(&layout, seeds, &type_words(evidence.binary.as_deref()));
    let mut survey = Survey::new(&layout, seeds);
    let types = survey.find_types(&words, &mut |inputs| prober.run(RECIPE, inputs))?;
    if !types.is_empty() {
        prober.teach(Lesson::Event("record_types", json!({"types": types})));
    }
    survey.find_payloads(&words, &mut |inputs| prober.run(RECIPE, inputs))
}
