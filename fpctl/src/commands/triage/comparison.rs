//! The new, the known and the fixed bugs, for a terminal or a CI log.

use fuzzpilot_base::text::clean;
use fuzzpilot_tools::triage::{Findings, Unconfirmed};
use std::io::{self, Write};

pub fn print(findings: &Findings, out: &mut impl Write) -> io::Result<()> {
    let Some(bugs) = &findings.review.baseline else {
        return Ok(());
    };
    writeln!(out)?;
    for (heading, list) in [
        ("New", &bugs.new),
        ("Known", &bugs.known),
        ("Fixed", &bugs.fixed),
    ] {
        writeln!(out, "{heading}: {}", list.len())?;
        for bug in list {
            writeln!(out, "  {}  {}", clean(&bug.id), clean(&bug.title))?;
        }
    }
    if !bugs.unconfirmed.is_empty() {
        writeln!(
            out,
            "Not seen, but perhaps still there: {}",
            bugs.unconfirmed.len()
        )?;
    }
    for Unconfirmed { reason, bug } in &bugs.unconfirmed {
        writeln!(
            out,
            "  {}",
            clean(&format!("{}  {}: {reason}", bug.id, bug.headline()))
        )?;
    }
    Ok(())
}
