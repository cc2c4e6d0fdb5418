//! The advice as people read it.

use super::advice::{Advice, Blocker, Entry};
use fuzzpilot_base::text::{clean, count, counted, percent, shortened};
use std::path::Path;

const NAMED_CALLEES: usize = 3;
const MAX_NAME_CHARS: usize = 100;

impl Advice {
    /// Each list is cut to `most` items.
    pub fn to_text(&self, most: usize) -> String {
        let mut lines = vec![format!("Inputs     {} covered", count(self.inputs.covered))];
        for (label, inputs) in [
            ("Crashed", &self.inputs.crashed),
            ("Hung", &self.inputs.hung),
        ] {
            if let Some(first) = inputs.first() {
                let number = count(inputs.len() as u64);
                lines.push(format!("{label:<10} {number} left out, such as {first}"));
            }
        }
        let totals = self.totals;
        for (label, share) in [
            ("Lines", totals.lines),
            ("Functions", totals.functions),
            ("Branches", totals.branches),
        ] {
            let (covered, all) = (count(share.covered), count(share.count));
            let part = percent(share.covered as f64, share.count as f64);
            lines.push(format!("{label:<10} {covered} of {all} ({part})"));
        }
        lines.extend(self.notes.iter().map(|note| format!("Note       {note}")));

        if !self.blockers.is_empty() {
            lines.extend([
                String::new(),
                "Unreached lines, by the function that guards them".into(),
            ]);
            lines.extend(self.blockers.iter().take(most).flat_map(blocker));
        }
        if let Some(entries) = self.uncallable.as_ref().filter(|list| !list.is_empty()) {
            let functions = counted(entries.len() as u64, "function", "functions");
            let size: u64 = entries.iter().map(|entry| entry.unreached_lines).sum();
            let size = counted(size, "line", "lines");
            lines.extend([
                String::new(),
                format!("The harness can never call {functions}, with {size}"),
            ]);
            lines
                .extend((entries.iter().take(most)).map(|entry| row(entry.unreached_lines, entry)));
        }
        lines.extend([String::new(), format!("Page       {}", self.page)]);
        lines.iter().map(|line| clean(line) + "\n").collect()
    }
}

fn row(lines: u64, entry: &Entry) -> String {
    let file = Path::new(&entry.file).file_name().unwrap_or_default();
    let name = shortened(&entry.function, MAX_NAME_CHARS);
    format!(
        "{:>7}  {name}  {}:{}",
        count(lines),
        file.display(),
        entry.line
    )
}

fn blocker(blocker: &Blocker) -> Vec<String> {
    let Blocker {
        entry,
        lines_behind,
        ..
    } = blocker;
    let mut lines = vec![row(entry.unreached_lines + lines_behind, entry)];
    if blocker.functions_behind > 0 {
        let largest = blocker.never_called.iter().take(NAMED_CALLEES);
        let names: Vec<String> = largest
            .map(|name| shortened(name, MAX_NAME_CHARS))
            .collect();
        lines.push(format!(
            "           {} its own, {} in {}: {}",
            count(entry.unreached_lines),
            count(*lines_behind),
            counted(blocker.functions_behind, "function", "functions"),
            names.join(", ")
        ));
    }
    lines.extend(blocker.branches.iter().map(|branch| {
        let (verdict, size) = (branch.verdict.words(), count(branch.guarded_lines));
        format!(
            "           line {} {verdict} ({size}){}",
            branch.line,
            branch.quotation()
        )
    }));
    lines
}
