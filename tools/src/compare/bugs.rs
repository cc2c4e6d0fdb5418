//! For each bug of a target: how often and how soon each mode found it.

use super::benchmark::Benchmark;
use super::contrast::Verdict;
use super::crashes::Finds;
use super::statistics::{self, survival, survival::LogRank};
use crate::triage::census;
use serde::Serialize;

/// One bug of one target, in all modes.
#[derive(Serialize)]
pub struct Bug {
    pub target: String,
    pub id: String,
    pub title: String,
    /// A crash that shows it, relative to the output folder.
    pub input: String,
    /// The one mode that is known to have found it, if there are several modes.
    pub only_in: Option<String>,
    /// In the order of the plan's modes.
    pub modes: Vec<Times>,
}

/// When the runs of one mode found one bug.
#[derive(Serialize)]
pub struct Times {
    pub mode: String,
    pub found_in_runs: usize,
    /// For each finished run; `None` if none of its crashes is known to be this bug.
    pub seconds: Vec<Option<f64>>,
    pub restricted_mean_seconds: Option<f64>,
    /// The Kaplan-Meier curve.
    pub survival: Vec<(f64, f64)>,
    /// `None` for the reference mode itself, and if neither side has the bug or one has no run.
    pub against_reference: Option<TimeContrast>,
}

/// How a mode's times to a bug compare with those of the reference mode.
#[derive(Clone, Copy, Serialize)]
pub struct TimeContrast {
    #[serde(flatten)]
    pub test: LogRank,
    /// Corrected for all the log-rank tests on this target.
    pub holm_p: f64,
    pub verdict: Verdict,
}

/// Whose unknown crashes a test takes for the bug in question.
#[derive(Clone, Copy, PartialEq)]
enum Credit {
    Nobody,
    Reference,
    Others,
}

/// `arms` has the finished runs of each mode. The bugs with the clearest differences come first.
pub fn describe(
    target: &Benchmark,
    modes: &[String],
    entries: &[census::Entry],
    arms: &[Vec<Finds>],
) -> Vec<Bug> {
    let mut contrasts = test_all(entries, arms, Credit::Nobody);
    if arms.iter().flatten().any(|run| !run.unknown.is_empty()) {
        for credit in [Credit::Reference, Credit::Others] {
            let pairs = contrasts.iter_mut().zip(test_all(entries, arms, credit));
            for (contrast, other) in pairs.filter_map(|(one, other)| one.as_mut().zip(other)) {
                if contrast.verdict != other.verdict {
                    contrast.verdict = Verdict::Unknown;
                }
            }
        }
    }
    let limit = target.seconds as f64;
    let bug = |(entry, contrasts): (&census::Entry, &[Option<TimeContrast>])| {
        let of_mode = |mode: usize| {
            let seconds = times(&arms[mode], &entry.id, false);
            Times {
                mode: modes[mode].clone(),
                found_in_runs: seconds.iter().flatten().count(),
                restricted_mean_seconds: survival::restricted_mean(&seconds, limit),
                survival: survival::kaplan_meier(&seconds, limit),
                against_reference: contrasts[mode],
                seconds,
            }
        };
        let modes = Vec::from_iter((0..modes.len()).map(of_mode));
        let finders = Vec::from_iter(modes.iter().filter(|mode| mode.found_in_runs > 0));
        let has_rivals = arms.len() > 1 && arms.iter().all(|runs| !runs.is_empty());
        Bug {
            target: target.name.clone(),
            id: entry.id.clone(),
            title: entry.title.clone(),
            input: entry.input.to_string_lossy().into(),
            only_in: (has_rivals && finders.len() == 1).then(|| finders[0].mode.clone()),
            modes,
        }
    };
    let mut bugs = Vec::from_iter(entries.iter().zip(contrasts.chunks(modes.len())).map(bug));
    let least_p = |bug: &Bug| {
        let contrasts = bug.modes.iter().flat_map(|mode| mode.against_reference);
        contrasts.map(|it| it.test.p).fold(1.0, f64::min)
    };
    bugs.sort_by(|a, b| least_p(a).total_cmp(&least_p(b)).then(a.id.cmp(&b.id)));
    bugs
}

/// For each bug in turn, one item for each mode.
fn test_all(
    entries: &[census::Entry],
    arms: &[Vec<Finds>],
    credit: Credit,
) -> Vec<Option<TimeContrast>> {
    let mut tests = Vec::new();
    for entry in entries {
        let reference = times(&arms[0], &entry.id, credit == Credit::Reference);
        tests.push(None);
        for runs in &arms[1..] {
            let own = times(runs, &entry.id, credit == Credit::Others);
            tests.push(survival::log_rank(&own, &reference).map(|test| (test, runs.len())));
        }
    }
    let p_values = Vec::from_iter(tests.iter().flatten().map(|(test, _)| test.p));
    let mut corrected = survival::holm(&p_values).into_iter();
    let mut conclude = |(test, runs): (LogRank, usize)| {
        let holm_p = corrected.next()?;
        let leaning = match test.excess_finds > 0.0 {
            true => Verdict::Sooner,
            false => Verdict::Later,
        };
        let can_tell = statistics::can_tell(runs, arms[0].len(), p_values.len());
        Some(TimeContrast {
            test,
            holm_p,
            verdict: Verdict::new(leaning, holm_p, can_tell),
        })
    };
    tests.into_iter().map(|test| conclude(test?)).collect()
}

/// When each run first showed the bug, or with `counts_unknown` the earliest that it may have.
fn times(runs: &[Finds], id: &str, counts_unknown: bool) -> Vec<Option<f64>> {
    let first = |run: &Finds| {
        let unknown = run.unknown.iter().filter(|_| counts_unknown);
        unknown.chain(run.bugs.get(id)).copied().reduce(f64::min)
    };
    runs.iter().map(first).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five runs of each of two modes. Only the second finds `new`, and both find `old` at once.
    fn bugs(old_bugs: usize, reference_unknown: &[f64]) -> Vec<Bug> {
        let old = (0..old_bugs).map(|number| (format!("old {number}"), 1.0));
        let reference = Finds {
            bugs: old.clone().collect(),
            unknown: reference_unknown.to_vec(),
        };
        let own = Finds {
            bugs: old.chain([("new".into(), 10.0)]).collect(),
            unknown: Vec::new(),
        };
        let entry = |id: &String| census::Entry {
            id: id.clone(),
            title: String::new(),
            input: Default::default(),
            files: Vec::new(),
        };
        let entries = Vec::from_iter(own.bugs.keys().rev().map(entry));
        let target = Benchmark {
            seconds: 60,
            ..Benchmark::default()
        };
        let arms = [vec![reference; 5], vec![own; 5]];
        describe(&target, &["plain".into(), "own".into()], &entries, &arms)
    }

    fn verdict(bug: &Bug) -> Verdict {
        bug.modes[1].against_reference.unwrap().verdict
    }

    #[test]
    fn a_bug_of_one_mode_comes_first_and_is_tested_among_all() {
        let [new, old] = &bugs(1, &[])[..] else {
            panic!("two bugs were found")
        };
        assert_eq!(
            (verdict(new), new.only_in.as_deref()),
            (Verdict::Sooner, Some("own"))
        );
        assert_eq!(
            (verdict(old), old.only_in.as_deref()),
            (Verdict::NoClearDifference, None)
        );
        assert_eq!(new.modes[0].restricted_mean_seconds, Some(60.0));
        assert_eq!(verdict(&bugs(6, &[])[0]), Verdict::TooFewRuns);
    }

    #[test]
    fn an_unknown_crash_voids_a_verdict_only_if_it_came_early_enough() {
        assert_eq!(verdict(&bugs(1, &[5.0])[0]), Verdict::Unknown);
        assert_eq!(verdict(&bugs(1, &[50.0])[0]), Verdict::Sooner);
    }
}
