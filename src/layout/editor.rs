//! The record operators' entry point and scratch memory.

use super::deflate::Inflater;
use super::field::Encoding;
use super::parse::{MAX_RECORDS, Record, leaf_payloads, parse};
use super::parsed_parent::ParsedParent;
use super::payoffs::Payoffs;
use super::rewrite::{Input, repair_file, repair_record};
use super::table::Layout;
use crate::rng::Rng;

/// This is room for any record of a 1 MiB input. Pages that are never touched cost nothing.
const SCRATCH_BYTES: usize = (1 << 20) + 4096;
/// An operator's random choices may lead nowhere, so it gets a few tries.
const MAX_ATTEMPTS: usize = 3;

/// A record operator is one way of changing an input that has a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordOp {
    Add,
    Drop,
    Reorder,
    Retype,
    Resize,
    Splice,
    Edit,
    EditDeflated,
    /// Unlike the others, this leaves a fault in the file on purpose.
    Break,
}

impl RecordOp {
    /// The operators that keep a file well-formed.
    pub const ALL: [Self; 8] = [
        Self::Add,
        Self::Drop,
        Self::Reorder,
        Self::Retype,
        Self::Resize,
        Self::Splice,
        Self::Edit,
        Self::EditDeflated,
    ];
}

/// The context holds what a record operator needs besides the input and its layout.
#[derive(Clone, Copy, Debug)]
pub struct RecordContext<'a> {
    /// Another input to take records from; may be empty.
    pub partner: &'a [u8],
    pub max_len: usize,
    /// Prefer the record at this offset.
    pub focus: Option<usize>,
}

/// This callback replaces its vector's content by a mutated copy of the slice, without growing it.
pub type EditBytes<'a> = dyn FnMut(&[u8], &mut Vec<u8>, &mut Rng) + 'a;

/// These buffers are allocated once and reused by every record operator.
pub(super) struct Scratch {
    pub partner_records: Vec<Record>,
    /// The payload or inflated data being built.
    pub content: Vec<u8>,
    /// The finished bytes to put into the input.
    pub piece: Vec<u8>,
    pub inflater: Inflater,
    pub payoffs: Payoffs,
}

/// An edit is one run of a record operator; its methods return `None` if they changed nothing.
pub(super) struct Edit<'a> {
    pub input: Input<'a>,
    pub scratch: &'a mut Scratch,
    pub context: RecordContext<'a>,
    pub rng: &'a mut Rng,
    pub edit_bytes: &'a mut EditBytes<'a>,
}

/// The editor changes inputs by a table from `LayoutSpec::compile`, and allocates only in `new`.
pub struct RecordEditor {
    parent: ParsedParent,
    /// The records of an input that has changed since it was the parent.
    records: Vec<Record>,
    scratch: Scratch,
}

impl Default for RecordEditor {
    fn default() -> Self {
        Self::new()
    }
}

impl RecordEditor {
    pub fn new() -> Self {
        Self {
            parent: ParsedParent::new(),
            records: Vec::with_capacity(MAX_RECORDS),
            scratch: Scratch {
                partner_records: Vec::with_capacity(MAX_RECORDS),
                content: Vec::with_capacity(SCRATCH_BYTES / 2),
                piece: Vec::with_capacity(SCRATCH_BYTES),
                inflater: Inflater::new(),
                payoffs: Payoffs::new(),
            },
        }
    }

    /// Edits `data` and repairs the fields around the edit. False means that `data` is unchanged.
    pub fn apply(
        &mut self,
        op: RecordOp,
        table: &[u32],
        data: &mut Vec<u8>,
        context: RecordContext<'_>,
        rng: &mut Rng,
        edit_bytes: &mut EditBytes<'_>,
    ) -> bool {
        self.apply_stack((op, 1), table, data, context, rng, edit_bytes)
    }

    /// Like [`Self::apply`], but makes up to `depth` edits, which tend to stay in one record.
    pub fn apply_stack(
        &mut self,
        (first_op, depth): (RecordOp, usize),
        table: &[u32],
        data: &mut Vec<u8>,
        mut context: RecordContext<'_>,
        rng: &mut Rng,
        edit_bytes: &mut EditBytes<'_>,
    ) -> bool {
        let Some(layout) = &Layout::view(table).filter(|layout| layout.body(data.len()).is_some())
        else {
            return false;
        };
        self.parent.set(layout, data);
        self.scratch.payoffs.begin_mutation();
        let (mut op, mut is_edited) = (first_op, false);
        let (mut is_stale, mut is_as_parent) = (false, true);
        for _ in 0..depth {
            if is_stale {
                parse(layout, data, &mut self.records);
                (is_stale, is_as_parent) = (false, false);
            }
            let input = Input {
                layout,
                records: if is_as_parent {
                    &self.parent.records
                } else {
                    &self.records
                },
                limit: context.max_len.min(data.capacity()).max(data.len()),
                data,
                site: 0,
                has_moved: false,
            };
            let mut edit = Edit {
                input,
                scratch: &mut self.scratch,
                context,
                rng,
                edit_bytes,
            };
            if !(0..MAX_ATTEMPTS).any(|_| edit.run(op).is_some()) {
                continue;
            }
            is_edited = true;
            is_stale = op != RecordOp::Edit || edit.input.has_moved;
            context.focus = Some(edit.input.site);
            // A new or longer payload is of use mostly when one of its fields changes too.
            let makes_room = matches!(first_op, RecordOp::Add | RecordOp::Resize);
            op = if makes_room && rng.one_in(2) {
                RecordOp::Edit
            } else {
                first_op
            };
        }
        if !is_edited {
            return false;
        }
        if first_op == RecordOp::Break && layout.has_records() {
            // Repairing every record would also mend a false length or count.
            return true;
        }
        if !layout.has_records() {
            if first_op != RecordOp::EditDeflated && layout.deflate.is_some() {
                self.repair(table, data);
            }
        } else if layout.shape.count.width != 0 && !layout.has_directory()
            || !layout.record_checksums.is_empty() && !layout.offsets.is_empty()
            || self.parent.has_wrong_checksum && !rng.one_in(4)
        {
            // Repair every record: a wrong checksum left by another stage would make the target
            // reject this edit, and a relocated offset may lie in any record.
            parse(layout, data, &mut self.records);
            repair_fields(layout, &self.records, data);
        }
        true
    }

    /// Reports that the last output was a find, so that records of its types are edited more.
    pub fn credit(&mut self, reward: f32) {
        self.scratch.payoffs.credit(reward);
    }

    /// Whether any record of `data` parses.
    pub fn finds_records(&mut self, table: &[u32], data: &[u8]) -> bool {
        Layout::view(table).is_some_and(|layout| {
            parse(&layout, data, &mut self.records);
            !self.records.is_empty()
        })
    }

    /// Corrects the sizes and checksums of the file, its parsable records and their deflate
    /// streams.
    #[allow(clippy::ptr_arg, reason = "takes the same buffer as `apply`")]
    pub fn repair(&mut self, table: &[u32], data: &mut Vec<u8>) {
        let Some(layout) = &Layout::view(table) else {
            return;
        };
        let Some(body) = layout.body(data.len()) else {
            return;
        };
        parse(layout, data, &mut self.records);
        if let Some(wrapper) = layout.deflate {
            let whole_body = (!layout.has_records()).then_some(body);
            for payload in leaf_payloads(&self.records).chain(whole_body) {
                self.scratch.inflater.repair(wrapper, &mut data[payload]);
            }
        }
        repair_fields(layout, &self.records, data);
    }

    /// Explains why `data` does not match the layout, or returns `None` if it does. Allocates.
    pub(crate) fn mismatch(&mut self, table: &[u32], data: &[u8]) -> Option<String> {
        let layout = Layout::view(table)?;
        let mut repaired = data.to_vec();
        self.records.clear();
        self.repair(table, &mut repaired);
        if layout.has_records() && self.records.is_empty() {
            if layout.has_directory() {
                return Some("no entry parses; check `start`, `offset` and `length`".to_owned());
            }
            return Some("no record parses; check `start`, `header` and `length`".to_owned());
        }
        let at = (0..data.len()).find(|&at| repaired[at] != data[at])?;
        Some(format!(
            "a repair changes byte {at}; check that field's range and encoding"
        ))
    }
}

fn repair_fields(layout: &Layout<'_>, records: &[Record], data: &mut [u8]) {
    // Children first: their checksums are part of their parent's.
    for record in records.iter().rev() {
        repair_record(layout, &mut data[record.span()]);
    }
    if layout.shape.count.width != 0 && !layout.has_directory() && records.len() < MAX_RECORDS {
        let top_level = records.iter().filter(|record| record.parent.is_none());
        layout.shape.count.write(data, top_level.count() as u64);
    }
    repair_file(layout, data);
}

impl Edit<'_> {
    fn run(&mut self, op: RecordOp) -> Option<()> {
        if self.input.layout.has_directory() {
            self.on_directory(op)
        } else if self.input.layout.has_records() {
            self.on_records(op)
        } else {
            self.on_file(op)
        }
    }

    pub fn order(&self) -> Encoding {
        self.input.layout.order()
    }
}
