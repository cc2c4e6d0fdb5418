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
    assert!(can_tell(MIN_RUNS, MIN_RUNS, 1) && can_tell(1000, 1000, 1));
    assert!(!can_tell(MIN_RUNS - 1, MIN_RUNS, 1));
    assert!(can_tell(5, 5, 6) && !can_tell(5, 5, 7));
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

/// A time of 99 stands for a run that never found the bug.
fn censored(times: &[u32]) -> Vec<Option<f64>> {
    let time = |&time: &u32| (time != 99).then_some(time.into());
    times.iter().map(time).collect()
}

#[track_caller]
fn assert_log_rank(first: &[u32], second: &[u32], excess_finds: f64, p: f64) {
    let test = survival::log_rank(&censored(first), &censored(second)).unwrap();
    let is_right =
        (test.excess_finds - excess_finds).abs() < 1e-9 && (test.p / p - 1.0).abs() < 1e-9;
    assert!(is_right, "{test:?}");
}

/// From SciPy 1.17's `permutation_test` of observed less expected finds, over every split.
#[test]
fn exact_log_rank_p_is_scipys() {
    assert_log_rank(
        &[3, 5, 5, 9, 99],
        &[5, 12, 40, 99, 99, 99],
        1.693073593073593,
        0.16017316017316016,
    );
    assert_log_rank(
        &[1, 2, 3, 4, 5],
        &[99; 5],
        3.2281746031746033,
        0.007936507936507936,
    );
    assert_log_rank(
        &[7, 99, 99, 99],
        &[2, 2, 7, 8, 30, 31, 99],
        -2.144733044733045,
        0.12727272727272726,
    );
    // With all finds at one time, this is Fisher's exact test of 12 in 30 against 3 in 30.
    let of_30 = |finds: usize| [vec![1; finds], vec![99; 30 - finds]].concat();
    assert_log_rank(&of_30(12), &of_30(3), 4.5, 0.01533162169738991);
}

/// From `logrank`.
#[test]
fn approximate_log_rank_p_is_scipys() {
    let within_25 = |time: u32| if time < 25 { time } else { 99 };
    let first = Vec::from_iter((0..20).map(|step| within_25(step * 7 % 23 + 4)));
    let second = Vec::from_iter((0..25).map(|step| within_25(step * 5 % 37)));
    assert_log_rank(&first, &second, 2.93139784733499, 0.30752909983407284);
    assert_log_rank(&[0; 1000], &[0; 1000], 0.0, 1.0);
}

#[test]
fn a_log_rank_test_needs_a_find_and_a_run_on_each_side() {
    assert_eq!(survival::log_rank(&[None], &[None]), None);
    assert_eq!(survival::log_rank(&[Some(1.0)], &[]), None);
}

/// From `ecdf(CensoredData(...)).sf`.
#[test]
fn the_survival_curve_is_scipys_and_the_restricted_mean_is_its_area() {
    let sample = censored(&[5, 12, 5, 40, 99, 99, 99, 99]);
    let curve = survival::kaplan_meier(&sample, 60.0);
    assert_eq!(
        curve,
        [
            (0.0, 1.0),
            (5.0, 0.75),
            (12.0, 0.625),
            (40.0, 0.5),
            (60.0, 0.5)
        ]
    );
    let area = curve
        .windows(2)
        .map(|step| (step[1].0 - step[0].0) * step[0].1);
    assert_eq!(survival::restricted_mean(&sample, 60.0), Some(area.sum()));
    assert_eq!(survival::restricted_mean(&[], 60.0), None);
}

#[test]
fn holms_correction_keeps_the_order_and_ends_at_1() {
    assert_eq!(
        survival::holm(&[0.01, 0.04, 0.03, 0.005]),
        [0.03, 0.06, 0.06, 0.02]
    );
    assert_eq!(survival::holm(&[0.9, 0.6]), [1.0, 1.0]);
}
