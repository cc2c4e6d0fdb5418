//! Bisection as a pure function: from what is known, the next commit to try, and the answer.
//! Commits are numbered from 0, the oldest.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

/// After this many commits in a row with no verdict, those between them are not tried.
const MAX_SKIPS: usize = 8;

/// What trying one commit has shown about one bug.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    Present,
    Absent,
    /// The build failed, or another bug may hide this one.
    Unknown,
}

/// What is known of one bug in `length` commits.
pub struct Search {
    pub length: usize,
    pub evidence: BTreeMap<usize, Evidence>,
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
        if let Some(end) = ends.find(|end| !self.evidence.contains_key(end)) {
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

    /// Where the bug first appears and where it last disappears. `None` if it has not been seen.
    pub fn edges(&self) -> Option<(Edge, Edge)> {
        let first = self.with(Evidence::Present).next()?;
        let last = self.with(Evidence::Present).next_back()?;
        let start = Edge {
            present: first,
            absent: self.with(Evidence::Absent).rfind(|&at| at < first),
        };
        let end = Edge {
            present: last,
            absent: self.with(Evidence::Absent).find(|&at| at > last),
        };
        Some((start, end))
    }

    /// Whether a commit passes between two that show the bug.
    pub fn comes_and_goes(&self) -> bool {
        self.edges().is_some_and(|(start, end)| {
            (self.with(Evidence::Absent)).any(|at| (start.present..end.present).contains(&at))
        })
    }

    /// The longest stretch of untried commits, and of equals the newest.
    pub fn widest_gap(&self) -> Range<usize> {
        widest(self.gaps(0..self.length))
    }

    fn with(&self, wanted: Evidence) -> impl DoubleEndedIterator<Item = usize> {
        (self.evidence.iter()).filter_map(move |(&at, &found)| (found == wanted).then_some(at))
    }

    /// The next commit to try in `span`, where no commit tried so far has given a verdict.
    fn narrow(&self, span: Range<usize>) -> Option<usize> {
        let mut gaps = self.gaps(span);
        if gaps.len() > MAX_SKIPS {
            // Most likely one long broken stretch, whose two ends can still be bisected.
            gaps.drain(1..gaps.len() - 1);
        }
        let gap = widest(gaps);
        (!gap.is_empty()).then(|| middle(gap))
    }

    /// The stretches before, between and after the tried commits of `span`. Some may be empty.
    fn gaps(&self, span: Range<usize>) -> Vec<Range<usize>> {
        let tried = self.evidence.range(span.clone()).map(|(&at, _)| at);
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
