//! The parts of a page that lead from the fault to the code: build, source, bisection and log.

use super::markdown::{block, code, line, prose};
use crate::triage::{Details, Passage};

/// Long enough for a C++ name with all its templates.
const MAX_LINE_CHARS: usize = 2000;

/// Items for the list at the top of the page.
pub fn facts(details: &Details) -> Vec<String> {
    let mut facts = Vec::new();
    if let Some(run) = &details.in_program {
        let how = run.title.as_ref().map(|title| format!(": {}", code(title)));
        let (command, result) = (code(&run.command), run.result.words());
        facts.push(format!(
            "**Outside the harness ({command}):** {result}{}",
            how.unwrap_or_default()
        ));
    }
    if let Some(build) = &details.build {
        let commit = match build.commit.as_deref().map(code) {
            Some(commit) if build.has_uncommitted_changes => {
                Some(commit + ", with uncommitted changes")
            }
            None if build.is_older_than_sources => {
                Some("unknown, as the sources have changed since the build".into())
            }
            commit => commit,
        };
        facts.extend(commit.map(|commit| format!("**Commit:** {commit}")));
        facts.extend(
            build
                .command
                .iter()
                .map(|line| format!("**Built with:** {}", code(line))),
        );
        facts.extend(
            build
                .compiler
                .iter()
                .map(|name| format!("**Compiler:** {}", code(name))),
        );
    }
    if let Some(bisection) = &details.bisection {
        facts.push(format!("**Introduced:** {}", prose(&bisection.introduced)));
        facts.push(format!("**Fixed:** {}", prose(&bisection.fixed)));
    }
    facts
}

pub fn source(details: &Details) -> Vec<String> {
    let heading = (!details.source.is_empty()).then(|| "## Source".to_owned());
    heading
        .into_iter()
        .chain(details.source.iter().map(passage))
        .collect()
}

fn passage(passage: &Passage) -> String {
    let mut text = shown(&format!("{}:{}", passage.file, passage.line));
    for (number, source) in (passage.first_line..).zip(&passage.lines) {
        let mark = if number == passage.line { '>' } else { ' ' };
        text += &shown(&format!("{mark} {number:>5} | {source}"));
    }
    block("text", &text)
}

pub fn log(details: &Details) -> Vec<String> {
    let section = |log: &String| {
        let text: String = log.lines().map(shown).collect();
        ["## The sanitizer's log".to_owned(), block("text", &text)]
    };
    details.log.iter().flat_map(section).collect()
}

fn shown(text: &str) -> String {
    line(text.replace('\t', "    ").trim_end(), MAX_LINE_CHARS) + "\n"
}
