//! Tells whether a run's coverage is new, by AFL++'s rule, where no afl-fuzz is there to do it.

/// No class of hit count has been seen at this edge.
const ALL_CLASSES: u8 = 0xff;

/// For each edge, the classes of hit count that no saved run has had. This is AFL++'s `fuzz_bitmap`.
pub struct Unseen(Vec<u8>);

/// One bit for each of 1, 2, 3, up to 7, up to 15, up to 31, up to 127, and more.
fn class_of(count: u8) -> u8 {
    const CLASSES: [u8; 256] = {
        let (mut classes, mut count) = ([0; 256], 1);
        while count < 256 {
            classes[count] = match count {
                1 | 2 => count as u8,
                3 => 4,
                4..=31 => 2 << count.ilog2(),
                32..=127 => 64,
                _ => 128,
            };
            count += 1;
        }
        classes
    };
    CLASSES[usize::from(count)]
}

impl Unseen {
    pub fn new(edges: usize) -> Self {
        Self(vec![ALL_CLASSES; edges])
    }

    pub fn bitmap(&self) -> &[u8] {
        &self.0
    }

    /// If the run has a class that is new, notes it and returns how many of its edges are new. Like
    /// afl-fuzz, it then leaves each count's class in `trace`.
    pub fn add(&mut self, trace: &mut [u8]) -> Option<usize> {
        let has_news = |counts: &[u8], unseen: &[u8]| {
            let pairs = counts.iter().zip(unseen);
            pairs.fold(0, |any, (&count, unseen)| any | class_of(count) & unseen) != 0
        };
        let ((words, rest), (unseen, unseen_rest)) =
            (trace.as_chunks::<8>(), self.0.as_chunks::<8>());
        // Maps are sparse, so eight entries are passed over at once.
        let mut hit = words
            .iter()
            .zip(unseen)
            .filter(|(word, _)| **word != [0; 8]);
        if !hit.any(|(word, unseen)| has_news(word, unseen)) && !has_news(rest, unseen_rest) {
            return None;
        }
        let mut new_edges = 0;
        for (count, unseen) in trace.iter_mut().zip(&mut self.0) {
            *count = class_of(*count);
            new_edges += usize::from(*count != 0 && *unseen == ALL_CLASSES);
            *unseen &= !*count;
        }
        Some(new_edges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_new_for_an_edge_or_a_class_of_hit_count() {
        for edge in [0, 9] {
            let mut unseen = Unseen::new(10);
            let news = [0, 4, 7, 8, 3, 127, 32, 128].map(|count| {
                let mut trace = [0; 10];
                trace[edge] = count;
                unseen.add(&mut trace)
            });
            assert_eq!(
                news,
                [
                    None,
                    Some(1),
                    None,
                    Some(0),
                    Some(0),
                    Some(0),
                    None,
                    Some(0)
                ]
            );
            assert_eq!(unseen.bitmap()[edge], !(8 | 16 | 4 | 64 | 128));
        }
    }
}
