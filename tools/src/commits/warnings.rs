//! Builds that cannot show a triaged bug, as they differ from the triaged program.

use super::rows::{Row, cells};
use super::survey::{Cell, Survey};
use crate::exec::{self, Detector, sanitizer_name, sanitizers_in};
use crate::fault::Fault;
use fuzzpilot_campaign::target::Target;

/// `None` for a script, which may start anything.
pub fn sanitizers_of(program: &Target) -> Option<Vec<Detector>> {
    let file = (exec::read_program(program).ok()).filter(|file| file.starts_with(b"\x7fELF"))?;
    Some(sanitizers_in(&file))
}

pub fn has_source(fault: &Fault) -> bool {
    (fault.stack.iter()).any(|frame| frame.is_own && frame.has_source())
}

/// A warning, if the row's cells may mislead.
pub fn of(survey: &Survey, row: &Row) -> Option<String> {
    let bug = (row.inputs.iter()).find_map(|&input| survey.inputs[input].bug.as_ref())?;
    let cells = || cells(survey, row.inputs[0]);
    let shows_bug = |cell| matches!(cell, Cell::Failed(n) if row.is(&survey.symptoms[n].identity));

    let lacks_sanitizer = |&(at, _): &(usize, Cell)| {
        (survey.columns[&at].sanitizers.as_ref())
            .is_some_and(|all| !all.contains(&bug.identity.detector()))
    };
    let plain = || cells().filter(lacks_sanitizer).map(|(_, cell)| cell);
    if let Some(flag) = sanitizer_name(bug.identity.detector())
        && plain().any(|cell| matches!(cell, Cell::Passed(_)))
        && !plain().any(shows_bug)
    {
        let detector = bug.identity.detector().words();
        return Some(format!(
            "builds lack {detector}, which found a bug, so their passes prove little: build with -fsanitize={flag}"
        ));
    }

    let mut others = cells().filter_map(|(_, cell)| match cell {
        Cell::Failed(n) if !shows_bug(cell) => Some(&survey.symptoms[n]),
        _ => None,
    });
    let is_unseen = !cells().any(|(_, cell)| shows_bug(cell));
    others.find_map(|other| {
        let detector = other.identity.detector();
        if bug.has_source && !other.has_source {
            Some("builds lack debug information, so a triaged bug may count as another: build with -g".into())
        } else if is_unseen
            && bug.identity.detector() == Detector::Signal
            && sanitizer_name(detector).is_some()
            && !other.is_survived
        {
            Some(format!(
                "a bug was triaged without {}, which stops its input elsewhere in these builds: triage with such a build, or build without it",
                detector.words()
            ))
        } else {
            (bug.identity.is_like(&other.identity)).then(|| {
                format!("{:?} may be {:?} with a function renamed", other.title, bug.title)
            })
        }
    })
}
