//! A set of the library's edges.

/// One bit for each edge. A set that has fewer words than another lacks the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edges(Vec<u64>);

impl Edges {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let (words, _) = bytes.as_chunks();
        Self(words.iter().copied().map(u64::from_le_bytes).collect())
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// How many of these edges `known` lacks.
    pub fn count_beyond(&self, known: &Self) -> u32 {
        let shared = self
            .0
            .iter()
            .zip(&known.0)
            .map(|(one, other)| (one & other).count_ones());
        self.count() - shared.sum::<u32>()
    }

    pub fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(word, other)| *word |= other);
    }
}
