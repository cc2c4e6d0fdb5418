//! Runs what the trials found through our stage, the only prompt way into AFL++'s queue.

use fuzzpilot_campaign::record::YieldRow;
use parking_lot::Mutex;

const OPERATOR: &str = "import";

/// What one arm of a trial found.
pub(crate) struct Batch {
    /// The last runs first.
    inputs: Vec<Vec<u8>>,
    /// `fp:<recipe>:import` and a NUL.
    label: Vec<u8>,
    left: usize,
    tally: YieldRow,
}

impl Batch {
    pub fn new(recipe_tag: &str, mut inputs: Vec<Vec<u8>>) -> Self {
        inputs.reverse();
        Self {
            left: inputs.len(),
            inputs,
            label: format!("fp:{recipe_tag}:{OPERATOR}\0").into_bytes(),
            tally: YieldRow {
                recipe: recipe_tag.to_owned(),
                operator: OPERATOR.to_owned(),
                ..YieldRow::default()
            },
        }
    }
}

/// The main thread's side.
#[derive(Default)]
pub(crate) struct Imports {
    batches: Vec<Batch>,
    /// The batch whose input was our last output.
    current: Option<usize>,
}

impl Imports {
    /// Takes what has arrived, unless the sender is busy, and returns how many inputs wait.
    pub fn collect(&mut self, arrivals: &Mutex<Vec<Batch>>) -> usize {
        if let Some(mut arrivals) = arrivals.try_lock() {
            self.batches.append(&mut arrivals);
        }
        self.batches.iter().map(|batch| batch.left).sum()
    }

    /// Moves on to the next input, if there is one. Neither allocates nor frees.
    #[inline]
    pub fn advance(&mut self) -> bool {
        self.current = self.batches.iter().position(|batch| batch.left > 0);
        let Some(batch) = self.batch() else {
            return false;
        };
        batch.left -= 1;
        batch.tally.execs += 1;
        true
    }

    pub fn is_current(&self) -> bool {
        self.current.is_some()
    }

    pub fn input(&self) -> Option<&[u8]> {
        let batch = &self.batches[self.current?];
        Some(&batch.inputs[batch.left])
    }

    pub fn label(&self) -> Option<&[u8]> {
        Some(&self.batches[self.current?].label)
    }

    pub fn tally(&mut self) -> Option<&mut YieldRow> {
        self.batch().map(|batch| &mut batch.tally)
    }

    /// Frees the batches that have run, and returns what they brought.
    pub fn drain_yields(&mut self) -> Vec<YieldRow> {
        self.current = None;
        let done = self.batches.extract_if(.., |batch| batch.left == 0);
        done.map(|batch| batch.tally).collect()
    }

    fn batch(&mut self) -> Option<&mut Batch> {
        self.batches.get_mut(self.current?)
    }
}
