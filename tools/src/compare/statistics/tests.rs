use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[track_caller]
fn assert_gives(first: &[u32], second: &[u32], u: f64, p: f64) {
    let test = mann_whitney(first, second).unwrap();
    assert!(test.u == u && (test.p / p - 1.0).abs() < 1e-9, "{test:?}");
}

/// From SciPy 1.17's `mannwhitneyu` with `method="exact"`.
#[test]
fn exact_p_is_scipys() {
    assert_gives(
        &[19, 22, 16, 29, 24],
        &[20, 11, 17, 12],
        17.0,
        0.1111111111111111,
    );
    assert_gives(&[5, 6, 7, 8], &[1, 2, 3, 4], 16.0, 0.02857142857142857);
    let from = |start: u32| Vec::from_iter((0..30).map(|step| start + 2 * step));
    assert_gives(&from(15), &from(0), 647.0, 0.003193540818593945);
}

/// With `method=PermutationMethod(n_resamples=inf)`, as SciPy's exact method ignores ties.
#[test]
fn exact_p_with_ties_is_scipys() {
    let (first, second) = (
        [299, 304, 304, 302, 304, 301],
        [299, 299, 302, 300, 299, 304, 298],
    );
    assert_gives(&first, &second, 32.5, 0.10372960372960373);
    assert_gives(&[1, 1, 1, 2], &[1, 2, 2, 2, 2, 3], 4.5, 0.2);
    assert_gives(&[7; 3], &[7; 4], 6.0, 1.0);
}

/// With `method="asymptotic"`.
#[test]
fn approximate_p_is_scipys() {
    let first = Vec::from_iter((0..40).map(|step| step * 7 % 23 + 4));
    let second = Vec::from_iter((0..35).map(|step| step * 5 % 19));
    assert_gives(&first, &second, 1042.0, 0.0002837087519198235);
    assert_gives(&[7; 1000], &[7; 1000], 500_000.0, 1.0);
}

/// From `quantile_test(range(1, size + 1)).confidence_interval()`.
#[test]
fn intervals_are_scipys() {
    let interval = |size: u32| median_interval(&Vec::from_iter((1..=size).rev()));
    assert_eq!([0, 5].map(interval), [None; 2]);
    let expected = [
        [1, 6],
        [2, 8],
        [2, 9],
        [6, 15],
        [10, 22],
        [40, 61],
        [469, 532],
    ];
    assert_eq!(
        [6, 9, 10, 20, 31, 100, 1000].map(interval),
        expected.map(Some)
    );
}

#[test]
fn medians_of_odd_even_and_empty_samples() {
    let medians = [median(&[9, 1, 5]), median(&[4, 1]), median(&[])];
    assert_eq!(medians, [Some(5.0), Some(2.5), None]);
}

#[test]
fn the_advised_number_of_runs_is_the_least_that_can_tell() {
    assert!(can_tell(MIN_RUNS, MIN_RUNS) && can_tell(1000, 1000));
    assert!(!can_tell(MIN_RUNS - 1, MIN_RUNS));
}

fn u_by_pairs(first: &[u32], second: &[u32]) -> f64 {
    let pairs = first
        .iter()
        .flat_map(|a| second.iter().map(move |b| a.cmp(b)));
    pairs.map(|order| f64::from(order as i8 + 1) / 2.0).sum()
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn agrees_with_trying_every_split(first in vec(0..6u32, 1..6), second in vec(0..6u32, 1..6)) {
        let pooled = [&first[..], &second].concat();
        let masks = (0..1u32 << pooled.len()).filter(|mask| mask.count_ones() as usize == first.len());
        let side = |mask: u32| Vec::from_iter((0..pooled.len()).filter(|at| mask >> at & 1 == 1).map(|at| pooled[at]));
        let all: Vec<f64> = masks.map(|mask| u_by_pairs(&side(mask), &side(!mask))).collect();
        let u = u_by_pairs(&first, &second);
        let at_most = all.iter().filter(|&&other| other <= u).count();
        let at_least = all.iter().filter(|&&other| other >= u).count();
        assert_gives(&first, &second, u, (2.0 * at_most.min(at_least) as f64 / all.len() as f64).min(1.0));

        let a12 = |first, second| mann_whitney(first, second).unwrap().a12;
        prop_assert!((a12(&first, &second) + a12(&second, &first) - 1.0).abs() < 1e-12);
    }
}
