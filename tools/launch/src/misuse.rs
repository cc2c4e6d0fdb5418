//! Tells a project's bugs from a generated harness's misuse of it, and repairs the harness.

use crate::campaign::{Build, Campaign};
use crate::folder::text_of;
use crate::generate::ROUND_TRIP_CHECK;
use crate::harness::{Author, Harness, optional};
use crate::summary::{HarnessSummary, Misuse};
use anyhow::{Result, bail};
use fuzzpilot_base::files;
use fuzzpilot_base::process;
use fuzzpilot_tools::build::Profile;
use fuzzpilot_tools::fault::{Family, Frame};
use fuzzpilot_tools::triage::{Bug, Rank};
use std::fs;
use std::path::Path;
use std::time::Duration;

const MAX_REPAIRS: usize = 8;
/// A failure this few calls below the harness is about the arguments, and not about the input.
const SHALLOW_CALLS: usize = 2;
const REPLAY_TIME: Duration = Duration::from_secs(10);

/// Why a failure may be the harness's fault.
#[derive(Clone, Copy)]
struct Suspicion {
    reason: &'static str,
    /// It is the harness's fault even if no optional statement causes it.
    is_certain: bool,
}

/// Triages a campaign, and returns the project's bugs. Other failures are noted in `entry`.
pub fn triage(campaign: &Campaign, jobs: usize, entry: &mut HarnessSummary) -> Result<Vec<Bug>> {
    let (harness, misuses) = (&campaign.harness, &mut entry.misuses);
    let mut repairs = 0;
    'again: loop {
        let mut bugs = Vec::new();
        entry.round_trip_failures.clear();
        for bug in campaign
            .triage(jobs)?
            .into_iter()
            .filter(|bug| bug.rank != Rank::Noise)
        {
            let failing = bug
                .fault
                .own_frames()
                .next()
                .filter(|_| bug.cause.family == Family::Abort);
            let is_check = |it: &Frame| {
                it.function.starts_with(ROUND_TRIP_CHECK)
                    && Path::new(&it.file) == harness.unit.source
            };
            if harness.author == Author::Generated && failing.is_some_and(is_check) {
                entry
                    .round_trip_failures
                    .push(bug.input.display().to_string());
                continue;
            }
            let suspicion =
                suspect(&bug, &harness.unit.source).filter(|_| harness.author == Author::Generated);
            let Some(suspicion) = suspicion else {
                bugs.push(bug);
                continue;
            };
            let code = text_of(&harness.unit.source);
            let culprit = culprit(&code, &bug, campaign)?;
            if culprit.is_none() && !suspicion.is_certain {
                bugs.push(bug);
                continue;
            }
            let culprit = culprit.filter(|_| repairs < MAX_REPAIRS);
            let misuse = Misuse {
                title: bug.headline(),
                reason: suspicion.reason.into(),
                removed: culprit
                    .clone()
                    .map(|it| Vec::from_iter(code[it].split_whitespace()).join(" ")),
            };
            if !misuses.contains(&misuse) {
                misuses.push(misuse);
            }
            if let Some(statement) = culprit {
                files::replace(&harness.unit.source, optional::without(&code, &[statement]))?;
                repairs += 1;
                continue 'again;
            }
        }
        return Ok(bugs);
    }
}

fn suspect(bug: &Bug, source: &Path) -> Option<Suspicion> {
    let is_ours = |frame: &&Frame| Path::new(&frame.file) == source;
    let depth = bug.fault.own_frames().position(|frame| is_ours(&frame));
    let is_shallow = depth.is_some_and(|depth| depth <= SHALLOW_CALLS);
    let line_in = |frames: &[Frame]| frames.iter().rfind(is_ours).map(|frame| frame.line);
    let mut freeing = bug
        .fault
        .other_stacks
        .iter()
        .filter(|it| it.heading.starts_with("freed by"));
    let is_freed_earlier = freeing.any(|it| line_in(&it.frames) != line_in(&bug.fault.stack));
    let is_in_callback = depth == Some(0) && bug.fault.own_frames().any(|it| !is_ours(&it));
    let (reason, is_certain) = match bug.cause.family {
        // The library has given its read callback less memory than it said.
        Family::BadAccess if is_in_callback => return None,
        _ if bug.rank == Rank::HarnessBug => (
            "it happens in the harness, or the harness freed the memory",
            true,
        ),
        Family::Abort if is_shallow => ("an assertion refuses the arguments", depth == Some(1)),
        Family::Leak => (
            "an optional call leaves memory that the harness does not release",
            false,
        ),
        Family::UseAfterFree | Family::BadFree if is_freed_earlier => {
            ("an earlier call of the harness freed the memory", false)
        }
        Family::BadAccess | Family::Undefined if is_shallow && bug.fault.is_signal() => (
            "the function does not check what an optional call passes",
            false,
        ),
        _ => return None,
    };
    Some(Suspicion { reason, is_certain })
}

/// The first optional statement with which the bug's input fails, if it passes without any.
fn culprit(code: &str, bug: &Bug, campaign: &Campaign) -> Result<Option<std::ops::Range<usize>>> {
    let statements = optional::statements(code);
    let fails_with = |count: usize| {
        fails(
            &optional::without(code, &statements[count..]),
            bug,
            campaign,
        )
    };
    if statements.is_empty() || fails_with(0)? || !fails_with(statements.len())? {
        return Ok(None);
    }
    let (mut passing, mut failing) = (0, statements.len());
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        *(if fails_with(middle)? {
            &mut failing
        } else {
            &mut passing
        }) = middle;
    }
    Ok(Some(statements[passing].clone()))
}

fn fails(code: &str, bug: &Bug, campaign: &Campaign) -> Result<bool> {
    let (Build::Compiled(compiler), site) = (&campaign.build, campaign.site) else {
        bail!("only a harness that fpctl compiles can be varied");
    };
    let mut variant: Harness = campaign.harness.clone();
    variant.name += "_variant";
    let name = variant.unit.source.file_name().unwrap_or_default();
    variant.unit.source = site.folder.made("build/variants")?.join(name);
    fs::write(&variant.unit.source, code)?;
    let program = variant.program(Profile::Asan, compiler)?;
    let mut replay = site
        .sandbox
        .command(program, &site.folder.made("build/scratch")?);
    let leaks = u8::from(bug.cause.family == Family::Leak);
    replay.env(
        "ASAN_OPTIONS",
        format!("detect_leaks={leaks}:symbolize=0:allocator_may_return_null=1"),
    );
    let ending = process::run(
        replay.arg(&bug.input),
        &site.context.cancel.within(REPLAY_TIME),
    );
    site.context.cancel.check()?;
    Ok(!ending.is_ok_and(|(status, _)| status.success()))
}
