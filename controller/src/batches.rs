//! Runs ready-made inputs through our stage, the only prompt way to have AFL++ execute them.
//!
//! What a trial found is *imported*, and always runs. A learner's *probes* compete with mutations
//! for the stage, and the learner is told what each one did.

use crossbeam_channel::Sender;
use fuzzpilot_campaign::record::YieldRow;
use fuzzpilot_engine::probe::Outcome;
use fuzzpilot_engine::rng::Rng;
use fuzzpilot_engine::scheduler::Rate;
use parking_lot::Mutex;

/// Mutations and each learner get at least about this share of the calls, so none is shut out.
const MIN_SHARE: f32 = 0.02;

/// A batch is a list of inputs from one trial or learner.
pub(crate) struct Batch {
    inputs: Vec<Vec<u8>>,
    started: usize,
    /// `fp:<recipe>:<operator>` and a NUL.
    label: Vec<u8>,
    tally: YieldRow,
    inquiry: Option<Inquiry>,
}

/// An inquiry is what a batch of probes has beyond an import.
struct Inquiry {
    /// The reward for each second that the learner expects.
    promise: f32,
    outcomes: Vec<Outcome>,
    reply: Sender<Vec<Outcome>>,
}

impl Batch {
    pub fn import(recipe_tag: &str, inputs: Vec<Vec<u8>>) -> Self {
        Self::new(recipe_tag, "import", inputs, None)
    }

    pub fn probes(
        recipe_tag: &str,
        inputs: Vec<Vec<u8>>,
        promise: f32,
        reply: Sender<Vec<Outcome>>,
    ) -> Self {
        let inquiry = Inquiry {
            promise,
            outcomes: vec![Outcome::default(); inputs.len()],
            reply,
        };
        Self::new(recipe_tag, "probe", inputs, Some(inquiry))
    }

    fn new(recipe: &str, operator: &str, inputs: Vec<Vec<u8>>, inquiry: Option<Inquiry>) -> Self {
        Self {
            inputs,
            started: 0,
            label: format!("fp:{recipe}:{operator}\0").into_bytes(),
            tally: YieldRow {
                recipe: recipe.to_owned(),
                operator: operator.to_owned(),
                ..YieldRow::default()
            },
            inquiry,
        }
    }

    fn left(&self) -> usize {
        self.inputs.len() - self.started
    }

    fn imports_left(&self) -> usize {
        self.left() * usize::from(self.inquiry.is_none())
    }

    /// Its claim on the next call, where that of mutations is 1.
    fn claim(&self, mutation_rate: f32) -> f32 {
        let waiting = self.inquiry.as_ref().filter(|_| self.left() > 0);
        waiting.map_or(0.0, |inquiry| {
            (inquiry.promise / mutation_rate)
                .powi(2)
                .clamp(MIN_SHARE, 1.0 / MIN_SHARE)
        })
    }
}

/// A place names one input of one batch.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    slot: usize,
    input: usize,
}

/// The main thread's side.
#[derive(Default)]
pub(crate) struct Batches {
    /// A batch keeps its slot, so that a [`Place`] stays valid.
    slots: Vec<Option<Batch>>,
    /// Where our last output came from, unless it was a mutation.
    current: Option<Place>,
    yields: Vec<YieldRow>,
    pub mutation_rate: Rate,
    rng: Rng,
}

impl Batches {
    /// Answers the batches that have run, and takes new ones unless their sender is busy. No
    /// outcome may be outstanding but that of the current input.
    pub fn exchange(&mut self, arrivals: &Mutex<Vec<Batch>>) {
        let in_use = self.current.map(|place| place.slot);
        for (number, slot) in self.slots.iter_mut().enumerate() {
            let is_done = |batch: &mut Batch| batch.left() == 0 && in_use != Some(number);
            if let Some(batch) = slot.take_if(is_done) {
                self.yields.push(batch.tally);
                if let Some(inquiry) = batch.inquiry {
                    // The learner may have ended.
                    let _ = inquiry.reply.try_send(inquiry.outcomes);
                }
            }
        }
        for batch in arrivals.try_lock().iter_mut().flat_map(|a| a.drain(..)) {
            match self.slots.iter_mut().find(|slot| slot.is_none()) {
                Some(free) => *free = Some(batch),
                None => self.slots.push(Some(batch)),
            }
        }
    }

    pub fn imports_left(&self) -> usize {
        self.slots.iter().flatten().map(Batch::imports_left).sum()
    }

    /// Moves on to the next input, unless a mutation is due. Neither allocates nor frees.
    #[inline]
    pub fn advance(&mut self) -> bool {
        self.current = None;
        let Some((slot, batch)) = self.choose() else {
            return false;
        };
        let input = batch.started;
        batch.started += 1;
        batch.tally.execs += 1;
        self.current = Some(Place { slot, input });
        true
    }

    #[inline]
    fn choose(&mut self) -> Option<(usize, &mut Batch)> {
        self.slots.iter().flatten().next()?;
        let (rate, has_imports) = (self.mutation_rate.per_second(), self.imports_left() > 0);
        let claims: f32 = self.slots.iter().flatten().map(|b| b.claim(rate)).sum();
        let mut draw = self.rng.unit() * (claims + 1.0);
        let slots = self.slots.iter_mut().enumerate();
        let mut batches = slots.filter_map(|(slot, batch)| Some((slot, batch.as_mut()?)));
        batches.find(|(_, batch)| {
            draw -= batch.claim(rate);
            match has_imports {
                true => batch.imports_left() > 0,
                false => draw < 0.0,
            }
        })
    }

    /// Says that AFL++ has gone on to other inputs.
    pub fn release(&mut self) {
        self.current = None;
    }

    pub fn is_current(&self) -> bool {
        self.current.is_some()
    }

    /// The place of our last output, if that is a probe.
    pub fn current_probe(&self) -> Option<Place> {
        self.batch()?.inquiry.as_ref().and(self.current)
    }

    pub fn outcome(&mut self, place: Place) -> Option<&mut Outcome> {
        let inquiry = self.slots[place.slot].as_mut()?.inquiry.as_mut()?;
        inquiry.outcomes.get_mut(place.input)
    }

    pub fn input(&self) -> Option<&[u8]> {
        Some(&self.batch()?.inputs[self.current?.input])
    }

    pub fn label(&self) -> Option<&[u8]> {
        Some(&self.batch()?.label)
    }

    pub fn tally(&mut self) -> Option<&mut YieldRow> {
        Some(&mut self.slots[self.current?.slot].as_mut()?.tally)
    }

    /// What the batches that have been answered brought.
    pub fn drain_yields(&mut self) -> Vec<YieldRow> {
        let mut rows = std::mem::take(&mut self.yields);
        rows.sort_by(|a, b| (&a.recipe, &a.operator).cmp(&(&b.recipe, &b.operator)));
        rows.dedup_by(|row, sum| {
            let is_same = (&row.recipe, &row.operator) == (&sum.recipe, &sum.operator);
            if is_same {
                sum.execs += row.execs;
                sum.finds += row.finds;
                sum.edge_finds += row.edge_finds;
                sum.faults += row.faults;
            }
            is_same
        });
        rows
    }

    fn batch(&self) -> Option<&Batch> {
        self.slots[self.current?.slot].as_ref()
    }
}
