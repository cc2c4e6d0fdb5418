//! Tables of what was found, and by what.

use super::MAX_ROWS;
use crate::report::Table;
use fuzzpilot_base::text::{compact, count};
use fuzzpilot_campaign::overview::{History, Overview, RecipeYield};
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(super) fn stages(history: &History) -> Table {
    let mut stages: Vec<_> = history.stages.iter().collect();
    stages.sort_by_key(|(_, finds)| Reverse(finds.entries));
    let rows = stages.into_iter().map(|(stage, finds)| {
        [
            stage.clone(),
            count(finds.entries),
            count(finds.edge_finds),
            count(finds.crashes),
            count(finds.hangs),
        ]
    });
    let note = "From the names of saved files. The stage that runs first takes the easy finds. \
        Inherited entries were found before a resume, or by a campaign that gave the seeds.";
    let columns = [
        "Stage",
        "#Queue entries",
        "#With new edges",
        "#Crashes",
        "#Hangs",
    ];
    Table::new("Finds by stage", note, columns, rows, MAX_ROWS)
}

fn yields<'a>(
    title: &'static str,
    second: &'static str,
    rows: impl Iterator<Item = (&'a str, &'a str, &'a RecipeYield)>,
) -> Table {
    let rows = rows.map(|(recipe, detail, sum)| {
        let execs = compact(sum.execs as f64);
        [
            recipe.into(),
            detail.into(),
            execs,
            count(sum.finds),
            count(sum.edge_finds),
            count(sum.faults),
        ]
    });
    let columns = [
        "Recipe",
        second,
        "#Executions",
        "#Finds",
        "#With new edges",
        "#Crashes and hangs",
    ];
    Table::new(title, "The most new edges first.", columns, rows, MAX_ROWS)
}

pub(super) fn sources(overview: &Overview) -> Table {
    let rows = overview.sources.iter().map(|sum| {
        let recipes = overview
            .recipes
            .iter()
            .filter(|one| one.source == sum.source);
        [
            sum.name.clone(),
            count(recipes.count() as u64),
            compact(sum.execs as f64),
            count(sum.finds),
            count(sum.edge_finds),
            count(sum.faults),
        ]
    });
    let note =
        "A find counts for the recipe that made its last edit, whatever its parent came from.";
    let columns = [
        "Source",
        "#Recipes",
        "#Executions",
        "#Finds",
        "#With new edges",
        "#Crashes and hangs",
    ];
    Table::new("Finds by source", note, columns, rows, MAX_ROWS)
}

pub(super) fn recipes(overview: &Overview) -> Table {
    let rows = overview.recipes.iter().map(|sum| {
        let is_live = if sum.is_live { "yes" } else { "no" };
        (sum.name.as_str(), is_live, sum)
    });
    yields("Finds by recipe", "Live", rows)
}

pub(super) fn operators(overview: &Overview) -> Table {
    let mut sums: BTreeMap<(&str, &str), RecipeYield> = BTreeMap::new();
    let instances = overview.instances.iter();
    for row in instances.flat_map(|instance| &instance.summary.yields) {
        let sum = sums.entry((&row.recipe, &row.operator)).or_default();
        sum.add(row);
    }
    sums.retain(|_, sum| sum.finds > 0 || sum.faults > 0);
    let mut sums = Vec::from_iter(&sums);
    sums.sort_by_key(|(_, sum)| sum.merit());
    let rows = sums
        .into_iter()
        .map(|(&(recipe, operator), sum)| (recipe, operator, sum));
    yields("Finds by operator", "Operator", rows)
}
