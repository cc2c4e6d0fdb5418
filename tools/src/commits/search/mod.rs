//! Bisection as a pure function: from what is known, the next commit to try, and the answer.
//! Commits are numbered from 0, the oldest.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

/// After this many commits in a row that cannot tell, those between them are not tried.
const PATIENCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    Present,
    Absent,
    /// The build failed, or another bug may hide this one.
    Unknown,
}

/// What is known of one bug in `length` commits.
pub struct Search {
    pub length: usize,
    pub sights: BTreeMap<usize, Sight>,
}

/// Where a bug comes or goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The outermost commit that shows it.
    pub present: usize,
    /// The nearest one beyond that passes.
    pub absent: Option<usize>,
}

impl Search {
    /// `None` once the answer is as good as it will get. A bug that has not been seen is sought
    /// until every untried stretch is shorter than one part in `parts` of the commits.
    pub fn next(&self, parts: usize) -> Option<usize> {
        let mut ends = [self.length - 1, 0].into_iter();
        if let Some(end) = ends.find(|end| !self.sights.contains_key(end)) {
            return Some(end);
        }
        let Some((start, end)) = self.edges() else {
            let widest = self.widest_gap();
            return (widest.len() * parts >= self.length).then(|| middle(widest));
        };
        let before = start.absent.map_or(0, |absent| absent + 1)..start.present;
        let after = end.present + 1..end.absent.unwrap_or(self.length);
        self.narrow(before).or_else(|| self.narrow(after))
    }

    /// Of the bug's first coming and its last going. `None` if it has not been seen.
    pub fn edges(&self) -> Option<(Edge, Edge)> {
        let first = self.with(Sight::Present).next()?;
        let last = self.with(Sight::Present).next_back()?;
        let start = Edge {
            present: first,
            absent: self.with(Sight::Absent).rfind(|&at| at < first),
        };
        let end = Edge {
            present: last,
            absent: self.with(Sight::Absent).find(|&at| at > last),
        };
        Some((start, end))
    }

    /// Whether a commit passes between two that show the bug.
    pub fn comes_and_goes(&self) -> bool {
        self.edges().is_some_and(|(start, end)| {
            (self.with(Sight::Absent)).any(|at| (start.present..end.present).contains(&at))
        })
    }

    /// The longest stretch of untried commits, and of equals the newest.
    pub fn widest_gap(&self) -> Range<usize> {
        widest(self.gaps(0..self.length))
    }

    fn with(&self, wanted: Sight) -> impl DoubleEndedIterator<Item = usize> {
        (self.sights.iter()).filter_map(move |(&at, &sight)| (sight == wanted).then_some(at))
    }

    /// Every tried commit within `span` is one that cannot tell.
    fn narrow(&self, span: Range<usize>) -> Option<usize> {
        let mut gaps = self.gaps(span);
        if gaps.len() > PATIENCE {
            // Most likely one long broken stretch, whose two ends can still be bisected.
            gaps.drain(1..gaps.len() - 1);
        }
        let gap = widest(gaps);
        (!gap.is_empty()).then(|| middle(gap))
    }

    /// The stretches before, between and after the tried commits of `span`. Some may be empty.
    fn gaps(&self, span: Range<usize>) -> Vec<Range<usize>> {
        let tried = self.sights.range(span.clone()).map(|(&at, _)| at);
        let starts = [span.start].into_iter();
        let starts = starts.chain(tried.clone().map(|at| at + 1));
        let ends = tried.chain([span.end]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }
}

fn widest(gaps: Vec<Range<usize>>) -> Range<usize> {
    gaps.into_iter().max_by_key(Range::len).unwrap_or_default()
}

fn middle(gap: Range<usize>) -> usize {
    gap.start + gap.len() / 2
}
