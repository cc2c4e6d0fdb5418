//! The record operators' entry point and scratch memory.

use super::deflate::Inflater;
use super::field::Encoding;
use super::parse::{MAX_RECORDS, Record, leaf_payloads, parse};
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
}

impl RecordOp {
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
            records: Vec::with_capacity(MAX_RECORDS),
            scratch: Scratch {
                partner_records: Vec::with_capacity(MAX_RECORDS),
                content: Vec::with_capacity(SCRATCH_BYTES / 2),
                piece: Vec::with_capacity(SCRATCH_BYTES),
                inflater: Inflater::new(),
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
        let Some(layout) = &Layout::view(table).filter(|layout| layout.body(data.len()).is_some())
        else {
            return false;
        };
        parse(layout, data, &mut self.records);
        let limit = context.max_len.min(data.capacity()).max(data.len());
        let input = Input {
            layout,
            data,
            records: &self.records,
            limit,
        };
        let mut edit = Edit {
            input,
            scratch: &mut self.scratch,
            context,
            rng,
            edit_bytes,
        };
        let run = if layout.has_records() {
            Edit::on_records
        } else {
            Edit::on_file
        };
        if !(0..MAX_ATTEMPTS).any(|_| run(&mut edit, op).is_some()) {
            return false;
        }
        if !layout.has_records() {
            if op != RecordOp::EditDeflated && layout.deflate.is_some() {
                self.repair(table, data);
            }
        } else if !layout.record_checksums.is_empty()
            && (!layout.offsets.is_empty() || rng.one_in(8))
        {
            // Repair every record: a wrong checksum left by another stage would make the target
            // reject this edit, and a relocated offset may lie in any record.
            parse(layout, data, &mut self.records);
            self.repair_fields(layout, data);
        }
        true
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
        self.repair_fields(layout, data);
    }

    /// Explains why `data` does not match the layout, or returns `None` if it does. Allocates.
    pub(crate) fn mismatch(&mut self, table: &[u32], data: &[u8]) -> Option<String> {
        let layout = Layout::view(table)?;
        let mut repaired = data.to_vec();
        self.records.clear();
        self.repair(table, &mut repaired);
        if layout.has_records() && self.records.is_empty() {
            return Some("no record parses; check `start`, `header` and `length`".to_owned());
        }
        let at = (0..data.len()).find(|&at| repaired[at] != data[at])?;
        Some(format!(
            "a repair changes byte {at}; check that field's range and encoding"
        ))
    }

    fn repair_fields(&self, layout: &Layout<'_>, data: &mut [u8]) {
        // Children first: their checksums are part of their parent's.
        for record in self.records.iter().rev() {
            repair_record(layout, &mut data[record.span()]);
        }
        repair_file(layout, data);
    }
}

impl Edit<'_> {
    /// The byte order that the format's numbers probably have.
    pub fn order(&self) -> Encoding {
        let layout = self.input.layout;
        let size = layout.sizes.first().map(|size| size.field);
        let offset = layout.offsets.first().map(|offset| offset.field);
        match size.or(offset).unwrap_or(layout.shape.length).encoding {
            Encoding::Le | Encoding::Leb128 => Encoding::Le,
            _ => Encoding::Be,
        }
    }
}
