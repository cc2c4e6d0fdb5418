//! An analysis on one screen: the head of each list.

use anyhow::Result;
use fuzzpilot_base::text::printable;
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::dictionary::quote;
use fuzzpilot_tools::analyze::Analysis;
use std::io::Write;

/// The columns that a list may fill.
const LIST_WIDTH: usize = 88;
const MAX_GROUPS: usize = 3;
const MAX_FUNCTIONS: usize = 8;

pub fn print(analysis: &Analysis, out: &mut impl Write) -> Result<()> {
    let mut row = |label: &str, text: &str| writeln!(out, "{label:<11}{}", printable(text));
    row("Target", &analysis.target)?;
    let no_tree = "no tree found; name it with --source";
    row("Source", analysis.source.as_deref().unwrap_or(no_tree))?;
    row("Seeds", &format!("{} read", analysis.seeds_read))?;
    match analysis.formats.as_slice() {
        [] => row("Format", "not recognised")?,
        names => row("Format", &names.join(", "))?,
    }
    match &analysis.layout {
        Some(layout) => row("Layout", &serde_json::to_string(layout)?)?,
        None => row("Layout", "none inferred")?,
    }
    row("Words", &words(&analysis.words))?;
    for group in analysis.word_groups.iter().take(MAX_GROUPS) {
        row("Group", &words(group))?;
    }
    row("Constants", &words(&analysis.constants))?;
    row("Phrases", &words(&analysis.phrases))?;
    if !analysis.withheld.is_empty() {
        let withheld = Vec::from_iter(analysis.withheld.iter().cloned());
        row("Withheld", &words(&withheld))?;
    }
    if let Some(edges) = analysis.reached_edges {
        row("Coverage", &format!("{edges} edges"))?;
    }
    for function in analysis.frontier.iter().take(MAX_FUNCTIONS) {
        let (name, reached) = (&function.name, function.reached_edges);
        let edges = reached + function.unreached_edges;
        row(
            "Frontier",
            &format!("{name}: {reached} of {edges} edges reached"),
        )?;
        if !function.unreached_callees.is_empty() {
            let callees = head_of(function.unreached_callees.iter().cloned());
            row("", &format!("  never calls {callees}"))?;
        }
        if !function.words.is_empty() {
            row("", &format!("  uses {}", words(&function.words)))?;
        }
    }
    if let more @ 1.. = analysis.frontier.len().saturating_sub(MAX_FUNCTIONS) {
        row(
            "Frontier",
            &format!("{more} more functions; --json gives every list in full"),
        )?;
    }
    analysis
        .notes
        .iter()
        .try_for_each(|note| row("Note", note))?;
    Ok(())
}

fn words(words: &[Blob]) -> String {
    match words {
        [] => "none".into(),
        _ => head_of(words.iter().map(|word| quote(word))),
    }
}

/// The first item, those after it that fit in a line, and the number of the rest.
fn head_of(mut items: impl ExactSizeIterator<Item = String>) -> String {
    let mut line = items.next().unwrap_or_default();
    while let Some(item) = items.next() {
        if line.len() + 1 + item.len() > LIST_WIDTH {
            return format!("{line} and {} more", items.len() + 1);
        }
        line = line + " " + &item;
    }
    line
}
