//! The headline figures, in the words that the status screen and both reports share.

use fuzzpilot_base::text::{clean, compact, count, counted, duration, percent, shortened};
use fuzzpilot_campaign::effect::Effect;
use fuzzpilot_campaign::overview::{Overview, RecipeYield, State, Totals, now};
use serde::Serialize;
use std::collections::BTreeMap;

/// One headline figure, such as coverage or speed, already formatted.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figure {
    pub label: &'static str,
    pub value: String,
    /// What the value rests on.
    pub note: String,
}

/// Such as `4 instances (1 stopped, 3 running), 2h 5m of fuzzing`.
pub fn headline(overview: &Overview) -> String {
    let mut states: BTreeMap<State, usize> = BTreeMap::new();
    for instance in &overview.instances {
        *states.entry(instance.state).or_default() += 1;
    }
    let describe = |(state, number): (&State, &usize)| match states.len() {
        1 => state.name().to_owned(),
        _ => format!("{number} {}", state.name()),
    };
    format!(
        "{} ({}), {} of fuzzing",
        counted(overview.instances.len() as u64, "instance", "instances"),
        states.iter().map(describe).collect::<Vec<_>>().join(", "),
        duration(overview.totals.elapsed_sec)
    )
}

pub fn figures(overview: &Overview) -> Vec<Figure> {
    let totals = &overview.totals;
    let (several, lead) = (overview.instances.len() > 1, overview.lead());
    let if_several = |words: &str| if several { words } else { "" }.to_owned();
    let of_lead = if_several(&format!(" in {}", clean(&shortened(&lead.name, 20))));
    let hangs = counted(totals.hangs, "hang", "hangs") + &if_several(", summed over instances");
    let mut rows = vec![
        ("Coverage", coverage(totals, overview.instances.len())),
        ("Speed", speed(totals)),
        ("Corpus", corpus(totals, &if_several("the largest queue; "))),
        ("Crashes", (count(totals.crashes), format!("and {hangs}"))),
        ("Plateau", plateau(totals, &of_lead)),
        ("Headroom", headroom(totals, &of_lead)),
    ];
    let is_blind = totals.execs > 0 && (totals.edges, totals.total_edges) == (0, 0);
    // honggfuzz takes no mutator, so "0 finds" would misjudge the tokens and samples that it got.
    let has_stage = lead.has_fuzzpilot && !lead.summary.live_recipes.is_empty();
    if is_blind {
        rows[0].1 = ("unknown".into(), "the engine measures none".into());
        rows.retain(|(label, _)| !["Plateau", "Headroom"].contains(label));
    } else if has_stage || totals.our_execs > 0 || totals.model.usage.calls > 0 {
        let share = percent(totals.our_execs as f64, totals.execs as f64);
        let finds = counted(totals.our_finds, "find", "finds");
        let note = format!("from {share} of the executions");
        rows.push(("FuzzPilot", (finds, note)));
        rows.extend(sources(&overview.sources).map(|figure| ("Sources", figure)));
        rows.push(("Effect", effect(totals, &of_lead)));
        rows.push(("Model", model(totals)));
    }
    let figure = |(label, (value, note))| Figure { label, value, note };
    rows.into_iter().map(figure).collect()
}

fn coverage(totals: &Totals, instances: usize) -> (String, String) {
    let share = percent(totals.edges.into(), totals.total_edges.into());
    let of_map =
        (totals.total_edges > 0).then(|| format!("{share} of {}", count(totals.total_edges)));
    let basis = match totals.bitmaps_joined {
        Some(joined) if joined == instances => Some(format!("union of {joined} instances")),
        Some(joined) => Some(format!("union of {joined} of {instances} instances")),
        None => (instances > 1).then(|| "the best instance".into()),
    };
    let notes: Vec<String> = of_map.into_iter().chain(basis).collect();
    (counted(totals.edges, "edge", "edges"), notes.join("; "))
}

fn speed(totals: &Totals) -> (String, String) {
    let rate = format!("{} execs/s", compact(totals.execs_per_sec));
    let (value, when) = match (totals.alive, totals.execs_per_sec) {
        (0, _) => (rate, "on average"),
        // A run's first sample has none before it to measure from.
        (_, 0.0) => ("unknown".into(), "just started, or stalled"),
        _ => (rate, "now"),
    };
    let execs = compact(totals.execs as f64);
    (value, format!("{when}; {execs} in all"))
}

fn corpus(totals: &Totals, basis: &str) -> (String, String) {
    let last_find = match totals.last_find_ts.map(|ts| ts as f64) {
        Some(ts) if totals.alive > 0 => format!("last find {} ago", duration(now() - ts)),
        Some(ts) => format!(
            "last find {} before the end",
            duration(totals.updated_ts - ts)
        ),
        None => "no find's time is on record".into(),
    };
    let entries = counted(totals.corpus, "entry", "entries");
    (entries, format!("{basis}{last_find}"))
}

fn plateau(totals: &Totals, of_lead: &str) -> (String, String) {
    match totals.plateau_sec.map(duration) {
        Some(length) => (length, format!("with hardly a new edge{of_lead}")),
        None => ("none".into(), format!("at the last sample{of_lead}")),
    }
}

fn headroom(totals: &Totals, of_lead: &str) -> (String, String) {
    let Some(outlook) = &totals.outlook else {
        let note = "too little history for an estimate";
        return ("unknown".into(), note.into());
    };
    let value = match outlook.headroom_low.zip(outlook.headroom_high) {
        Some((low, high)) => format!("{}-{} edges", count(low), count(high)),
        None => format!("about {}", counted(outlook.headroom, "edge", "edges")),
    };
    (value, format!("from as many executions again{of_lead}"))
}

/// The shares of our finds with new edges, if there are any and the record names their sources.
fn sources(sources: &[RecipeYield]) -> Option<(String, String)> {
    let all: f64 = sources.iter().map(|sum| sum.edge_finds as f64).sum();
    let share = |sum: &RecipeYield| 100.0 * sum.edge_finds as f64 / all.max(1.0);
    let fruitful = sources.iter().filter(|sum| share(sum) >= 1.0);
    let mut shares = fruitful.map(|sum| format!("{} {:.0}%", sum.name, share(sum)));
    let (first, others) = (shares.next()?, Vec::from_iter(shares).join(", "));
    let note = format!("of our edge finds; {others}");
    Some((first, note.trim_end_matches([';', ' ']).to_owned()))
}

fn effect(totals: &Totals, of_lead: &str) -> (String, String) {
    let Some(Effect { low, high, .. }) = totals.effect else {
        let note = "too few visits or finds to compare";
        return ("unknown".into(), note.into());
    };
    let verdict = match (low > 1.0, high < 1.0) {
        (true, _) => "helping",
        (_, true) => "slowing",
        _ => "unclear",
    };
    let note = format!("{low:.1}-{high:.1}x the progress of visits without us{of_lead}");
    (verdict.into(), note)
}

fn model(totals: &Totals) -> (String, String) {
    let (model, usage) = (&totals.model, totals.model.usage);
    let tokens = compact(usage.prompt_tokens.saturating_add(usage.completion_tokens) as f64);
    let (valid, failed) = (count(model.valid_replies), count(model.failures));
    let note = format!("{valid} valid, {failed} failed; {tokens} tokens");
    (counted(usage.calls, "call", "calls"), note)
}
