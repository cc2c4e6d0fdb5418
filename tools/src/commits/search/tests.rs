use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const PARTS: usize = 16;

fn search(length: usize, bug: &Range<usize>, is_broken: impl Fn(usize) -> bool) -> Search {
    let mut search = Search {
        length,
        evidence: BTreeMap::new(),
    };
    while let Some(at) = search.next(PARTS) {
        let found = match (is_broken(at), bug.contains(&at)) {
            (true, _) => Evidence::Unknown,
            (_, true) => Evidence::Present,
            _ => Evidence::Absent,
        };
        assert!(at < length && search.evidence.insert(at, found).is_none());
    }
    search
}

/// What trying every commit would give.
fn truth(
    length: usize,
    bug: &Range<usize>,
    is_broken: impl Fn(usize) -> bool,
) -> Option<(Edge, Edge)> {
    let works = |at: &usize| !is_broken(*at);
    let start = Edge {
        present: bug.clone().find(works)?,
        absent: (0..bug.start).rfind(works),
    };
    let end = Edge {
        present: bug.clone().rfind(works)?,
        absent: (bug.end..length).find(works),
    };
    Some((start, end))
}

fn log(length: usize) -> usize {
    length.next_power_of_two().ilog2() as usize
}

/// A number of commits, and two stretches of them that often reach an end.
fn histories() -> impl Strategy<Value = (usize, Range<usize>, Range<usize>)> {
    prop_oneof![1..40usize, 1..100_000usize].prop_flat_map(|length| {
        let point = move || prop_oneof![1 => Just(0), 1 => Just(length), 4 => 0..=length];
        let stretch = || (point(), point()).prop_map(|(a, b)| a.min(b)..a.max(b));
        (Just(length), stretch(), stretch())
    })
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn where_all_builds_the_answer_is_exact_and_takes_few_tries((length, bug, _) in histories()) {
        let search = search(length, &bug, |_| false);
        let tries = search.evidence.len();
        if search.edges().is_none() {
            prop_assert!(bug.len() * PARTS < length && tries <= PARTS + 1);
            return Ok(());
        }
        prop_assert_eq!(search.edges(), truth(length, &bug, |_| false));
        let most = match bug.start == 0 || bug.end == length {
            true => 2 + log(length),
            false => 2 + (2 * length / bug.len()).min(PARTS) + 2 * log(length),
        };
        prop_assert!(tries <= most, "{tries} > {most}");
    }

    #[test]
    fn a_broken_stretch_is_bisected_too((length, bug, broken) in histories()) {
        let is_broken = |at| broken.contains(&at);
        let search = search(length, &bug, is_broken);
        if search.edges().is_some() {
            prop_assert_eq!(search.edges(), truth(length, &bug, is_broken));
        }
        prop_assert!(search.evidence.len() <= 1 + PARTS + 2 * MAX_SKIPS + 4 * log(length));
    }

    #[test]
    fn a_few_broken_commits_never_blur_the_answer_more_than_they_must(
        (length, bug, _) in histories(),
        offsets in vec((any::<bool>(), 0..8usize), 0..MAX_SKIPS),
    ) {
        let near = |&(is_start, offset): &(bool, usize)| {
            (if is_start { bug.start } else { bug.end } + offset).saturating_sub(4)
        };
        let broken: Vec<usize> = offsets.iter().map(near).collect();
        let is_broken = |at| broken.contains(&at);
        let search = search(length, &bug, is_broken);
        if search.edges().is_some() {
            prop_assert_eq!(search.edges(), truth(length, &bug, is_broken));
        }
        prop_assert!(search.evidence.len() <= 1 + PARTS + 2 * log(length) + 2 * broken.len());
    }
}

#[test]
fn a_bug_that_returns_is_noticed() {
    use Evidence::*;
    let evidence = [Absent, Present, Absent, Present, Unknown];
    let mut search = Search {
        length: 5,
        evidence: evidence.into_iter().enumerate().collect(),
    };
    assert!(search.comes_and_goes());
    search.evidence.insert(2, Unknown);
    assert!(!search.comes_and_goes());
}
