//! The advice as people read it.

use super::advice::{Advice, Blocker, Entry};
use fuzzpilot_base::text::{clean, count, counted, percent, shortened};
use std::path::Path;

const NAMED_CALLEES: usize = 3;
const MAX_NAME_CHARS: usize = 100;

impl Advice {
    /// The advice for people, with each list cut to `limit` items.
    pub fn to_text(&self, limit: usize) -> String {
        let (runs, totals) = (&self.inputs, self.totals);
        let mut lines = vec![format!("Inputs     {} covered", count(runs.covered))];
        for (label, inputs) in [("Crashed", &runs.crashed), ("Hung", &runs.hung)] {
            if let Some(first) = inputs.first() {
                let number = count(inputs.len() as u64);
                lines.push(format!("{label:<10} {number} left out, such as {first}"));
            }
        }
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
            lines.push(String::new());
            lines.push("Unreached lines, by the function that guards them".into());
            lines.extend(self.blockers.iter().take(limit).flat_map(blocker));
        }
        if let Some(entries) = self.uncallable.as_ref().filter(|list| !list.is_empty()) {
            let functions = counted(entries.len() as u64, "function", "functions");
            let size: u64 = entries.iter().map(|entry| entry.unreached_lines).sum();
            let size = counted(size, "line", "lines");
            let heading = format!("The harness can never call {functions}, with {size}");
            lines.extend([String::new(), heading]);
            let largest = entries.iter().take(limit);
            lines.extend(largest.map(|entry| row(entry.unreached_lines, entry)));
        }
        lines.extend([String::new(), format!("Page       {}", self.page)]);
        lines.iter().map(|line| clean(line) + "\n").collect()
    }
}

fn row(lines: u64, entry: &Entry) -> String {
    let file = Path::new(&entry.file).file_name().unwrap_or_default();
    let name = shortened(&entry.function, MAX_NAME_CHARS);
    let (lines, file, line) = (count(lines), file.display(), entry.line);
    format!("{lines:>7}  {name}  {file}:{line}")
}

fn blocker(blocker: &Blocker) -> Vec<String> {
    let (entry, lines_behind) = (&blocker.entry, blocker.lines_behind);
    let mut lines = vec![row(entry.unreached_lines + lines_behind, entry)];
    if blocker.functions_behind > 0 {
        let largest = blocker.never_called.iter().take(NAMED_CALLEES);
        let names = Vec::from_iter(largest.map(|name| shortened(name, MAX_NAME_CHARS)));
        lines.push(format!(
            "           {} its own, {} in {}: {}",
            count(entry.unreached_lines),
            count(lines_behind),
            counted(blocker.functions_behind, "function", "functions"),
            names.join(", ")
        ));
    }
    lines.extend(blocker.branches.iter().map(|branch| {
        let (verdict, size) = (branch.verdict.words(), count(branch.guarded_lines));
        let (line, quotation) = (branch.line, branch.quotation());
        format!("           line {line} {verdict} ({size}){quotation}")
    }));
    lines
}
