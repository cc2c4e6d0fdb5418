//! Why one of AFL++'s programs gave up, from what it printed.

use fuzzpilot_base::text::without_colours;

const MARKERS: [&str; 2] = ["PROGRAM ABORT : ", "SYSTEM ERROR : "];

/// The last reason in the log, with the operating system's message if one follows it.
pub fn reason(log: &str) -> Option<String> {
    let (_, rest) = MARKERS.iter().find_map(|marker| log.rsplit_once(marker))?;
    let rest = without_colours(rest);
    let reason = rest.lines().next()?.trim();
    let mut lines = rest.lines();
    match lines.find_map(|line| line.split_once("OS message :")) {
        Some((_, cause)) => Some(format!("{reason}: {}", cause.trim())),
        None => Some(reason.to_owned()),
    }
}
