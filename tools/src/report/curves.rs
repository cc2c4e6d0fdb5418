//! Edges, speed and corpus at even steps of fuzzing time, so that several curves share one axis.

use fuzzpilot_campaign::overview::Sample;

const STEPS: u32 = 240;

/// What a curve shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Edges,
    Speed,
    Corpus,
}

/// From zero to the end of the longest curve. Empty if no curve has a sample.
pub fn times<'a>(curves: impl IntoIterator<Item = &'a Vec<Sample>>) -> Vec<f64> {
    let ends = curves
        .into_iter()
        .filter_map(|it| Some(it.last()?.elapsed_sec));
    let steps = |end: f64| (0..=STEPS).map(move |step| end * (f64::from(step) / f64::from(STEPS)));
    ends.reduce(f64::max).into_iter().flat_map(steps).collect()
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Edges, Self::Speed, Self::Corpus];

    pub fn title(self) -> &'static str {
        match self {
            Self::Edges => "Edges",
            Self::Speed => "Executions a second",
            Self::Corpus => "Corpus entries",
        }
    }

    /// The sum of the instances' speeds, or else the highest of their counts. `None` where none ran.
    pub fn of(self, curves: &[Vec<Sample>], times: &[f64]) -> Vec<Option<f64>> {
        let end = curves
            .iter()
            .filter_map(|it| Some(it.last()?.elapsed_sec))
            .fold(0.0, f64::max);
        let at = |&time: &f64| {
            let values = curves
                .iter()
                .filter(|_| time <= end)
                .filter_map(|it| self.at(it, time));
            let total = values.reduce(if self == Self::Speed {
                |a, b| a + b
            } else {
                f64::max
            });
            total.map(f64::round)
        };
        times.iter().map(at).collect()
    }

    /// An instance that has stopped keeps its counts, but has no speed.
    fn at(self, curve: &[Sample], time: f64) -> Option<f64> {
        let last = || curve[..curve.partition_point(|it| it.elapsed_sec <= time)].last();
        match self {
            Self::Edges => Some(last()?.edges.into()),
            Self::Corpus => Some(last()?.corpus.into()),
            Self::Speed => {
                let next = curve.partition_point(|it| it.elapsed_sec < time);
                let next = next.min(curve.len().checked_sub(1)?).max(1);
                let (from, to) = (curve.get(next - 1)?, curve.get(next)?);
                let seconds = Some(to.elapsed_sec - from.elapsed_sec).filter(|&it| it > 0.0)?;
                // Instances write at different moments, so each is taken to last a little longer.
                (time - to.elapsed_sec <= (0.9 * seconds).max(time / 200.0)).then_some(())?;
                Some(to.execs.checked_sub(from.execs)? as f64 / seconds)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speeds_add_up_while_instances_run_and_counts_outlast_them() {
        let sample = |elapsed_sec, execs, edges| Sample {
            elapsed_sec,
            execs,
            edges,
            ..Sample::default()
        };
        let curves = [
            vec![sample(0.0, 0, 5), sample(10.0, 1000, 9)],
            vec![
                sample(0.0, 0, 4),
                sample(10.0, 500, 6),
                sample(20.0, 700, 7),
            ],
        ];
        let times = [5.0, 20.0, 21.0];
        assert_eq!(
            Measure::Speed.of(&curves, &times),
            [Some(150.0), Some(20.0), None]
        );
        assert_eq!(
            Measure::Edges.of(&curves, &times),
            [Some(5.0), Some(9.0), None]
        );
    }
}
