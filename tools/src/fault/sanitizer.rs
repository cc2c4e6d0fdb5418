//! Reads the reports of clang's and gcc's sanitizers, and of libFuzzer.

use super::names::pattern;
use super::{Access, Block, Fault, OtherStack, Symbolizer};
use crate::exec::{Detector, FRAME_MARK};
use anyhow::Result;
use fuzzpilot_base::text::shortened;
use regex::Regex;
use std::sync::LazyLock;

const MAX_OTHER_STACKS: usize = 3;
const MAX_WARNINGS: usize = 32;
pub const MAX_MESSAGE_CHARS: usize = 400;
const DIRECT_LEAK: &str = "\nDirect leak of ";
const UNDEFINED: &str = ": runtime error: ";

static HEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:ERROR|WARNING): ([A-Za-z]+Sanitizer|libFuzzer): (.*)"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"SUMMARY: [A-Za-z]+: ([A-Za-z_-]+)"));
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r" on (?:unknown )?address 0x([0-9a-f]+)"));
static ACCESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(READ|WRITE|Read|Write) (?:of size ([0-9]+)|memory access)"));
static REGION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r" ([0-9]+)-byte region \[0x([0-9a-f]+),"));

/// A line that a sanitizer or the probe wrote for us.
pub fn is_frame(line: &str) -> bool {
    line.starts_with("    #") && line.ends_with(FRAME_MARK)
}

/// The first fatal report in `log`.
pub fn parse(log: &str, symbolizer: &Symbolizer) -> Result<Option<Fault>> {
    let Some(header) = HEADER.captures(log) else {
        return Ok(None);
    };
    let (tool, words) = (&header[1], &header[2]);
    let report = one_report(&log[header.get_match().start()..]);
    let detector = match tool {
        "UndefinedBehaviorSanitizer" => Detector::Ubsan,
        "MemorySanitizer" => Detector::Msan,
        "ThreadSanitizer" => Detector::Tsan,
        "LeakSanitizer" => Detector::Lsan,
        "libFuzzer" => Detector::Libfuzzer,
        _ => Detector::Asan,
    };
    let kind = match (detector, SUMMARY.captures(report)) {
        _ if words.starts_with("detected memory leaks") => "memory-leak".into(),
        (Detector::Tsan | Detector::Libfuzzer, _) | (_, None) => hyphenated(words),
        (_, Some(summary)) => summary[1].to_owned(),
    };
    let mut fault = with_stacks(report, symbolizer)?;
    let hexadecimal = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let head = &report[..report.find("    #").unwrap_or(report.len())];
    if let Some(access) = ACCESS.captures(head) {
        let is_read = access[1].starts_with('R');
        fault.access = Some(if is_read { Access::Read } else { Access::Write });
        fault.size = access.get(2).and_then(|size| size.as_str().parse().ok());
    }
    // The processor tells neither address nor direction for such a pointer.
    if head.contains("high value address") {
        (fault.access, fault.has_impossible_address) = (None, true);
    } else if !["ABRT", "FPE", "ILL", "TRAP"].contains(&kind.as_str()) {
        fault.address = (ADDRESS.captures(words)).and_then(|found| hexadecimal(&found[1]));
    }
    if (fault.address).is_some_and(|address| words.contains(&format!("(pc {address:#014x} "))) {
        fault.access = Some(Access::Execute);
    }
    fault.block = REGION.captures(report).and_then(|region| {
        Some(Block {
            size: region[1].parse().ok()?,
            offset: fault.address?.wrapping_sub(hexadecimal(&region[2])?) as i64,
        })
    });
    let noise = ["(pid=", " at pc ", "(pc "].map(|noise| words.find(noise));
    let end = noise.into_iter().flatten().min().unwrap_or(words.len());
    fault.message = format!("{tool}: {}", words[..end].trim());
    (fault.kind, fault.detector) = (kind, detector);
    if detector == Detector::Lsan {
        add_other_leaks(&mut fault, report, symbolizer)?;
    }
    Ok(Some(fault))
}

/// A large leak comes first in the report, and would hide every smaller one.
fn add_other_leaks(first: &mut Fault, report: &str, symbolizer: &Symbolizer) -> Result<()> {
    (first.other_stacks).retain(|stack| !stack.heading.starts_with(DIRECT_LEAK.trim_start()));
    let others = report.split(DIRECT_LEAK).skip(2).take(MAX_WARNINGS);
    let leak = |report: &str| {
        let frames = report.lines().skip(1).take_while(|line| is_frame(line));
        Ok(Fault {
            stack: symbolizer.stack(frames)?,
            other_stacks: Vec::new(),
            is_survived: true,
            ..first.clone()
        })
    };
    first.later = others.map(leak).collect::<Result<_>>()?;
    Ok(())
}

/// UBSan's warnings. Only those with our frames count, as the target may print anything.
/// Beside gcc's ASan and without our hooks they are in `stderr`, with only summaries in the log.
pub fn warnings(log: &str, stderr: &str, symbolizer: &Symbolizer) -> Result<Vec<Fault>> {
    let is_in_stderr = stderr.lines().any(is_frame);
    let text = if is_in_stderr { stderr } else { log };
    let reports = text.split(UNDEFINED).skip(1).map(one_report);
    // A note and a dump of memory may come before the stack.
    let reports = reports.filter(|report| report.lines().take(8).any(is_frame));
    let mut kinds = (SUMMARY.captures_iter(log)).map(|summary| summary[1].to_owned());
    let warning = |(index, report): (usize, &str)| {
        Ok(Fault {
            kind: kinds.next().unwrap_or("undefined-behavior".into()),
            detector: Detector::Ubsan,
            message: shortened(report.lines().next().unwrap_or_default(), MAX_MESSAGE_CHARS),
            follows_warning: index > 0,
            ..with_stacks(report, symbolizer)?
        })
    };
    (0..MAX_WARNINGS).zip(reports).map(warning).collect()
}

/// libFuzzer writes its header to standard error, and has the sanitizer write the stack.
pub fn libfuzzer_header(stderr: &str) -> Option<&str> {
    let start = stderr.rfind("ERROR: libFuzzer: ")?;
    stderr[start..].lines().next()
}

fn one_report(text: &str) -> &str {
    let summary = SUMMARY.find(text);
    &text[..summary.map_or(text.len(), |summary| summary.end())]
}

/// `data race (pid=7)` gives `data-race`.
fn hyphenated(words: &str) -> String {
    let words = (words.split(' '))
        .take_while(|word| !word.starts_with('(') && !["on", "after"].contains(word));
    words.collect::<Vec<_>>().join("-")
}

/// A fault with nothing but the report's stacks.
pub fn with_stacks(report: &str, symbolizer: &Symbolizer) -> Result<Fault> {
    let (mut lines, mut stacks) = (report.lines().peekable(), Vec::new());
    while let Some(heading) = lines.next().filter(|_| stacks.len() <= MAX_OTHER_STACKS) {
        let frames: Vec<&str> = std::iter::from_fn(|| lines.next_if(|l| is_frame(l))).collect();
        if !frames.is_empty() {
            stacks.push(OtherStack {
                heading: heading.trim().trim_end_matches(':').to_owned(),
                frames: symbolizer.stack(frames)?,
            });
        }
    }
    let mut stacks = stacks.into_iter();
    Ok(Fault {
        stack: stacks.next().map(|first| first.frames).unwrap_or_default(),
        other_stacks: stacks.collect(),
        ..Fault::default()
    })
}
