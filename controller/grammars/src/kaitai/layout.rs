//! Finds the layout of a spec that is a fixed header followed by records of tag, length and payload.

use super::draft::Cell;
use super::expr::Expr;
use super::spec::{
    Attribute, Coverage, Endian, Extent, Kind, Member, Number, Process, Repeat, Spec, Type,
};
use super::value::{Op, Value};
use fuzzpilot_engine::blob::Blob;
use fuzzpilot_engine::layout::LayoutSpec;
use serde_json::{Value as Json, json};

const MAX_DEPTH: usize = 8;
/// A record with more fields than this is no plain one.
const MAX_RECORD_FIELDS: usize = 64;

/// This is an attribute at a fixed number of bytes from the start of a record.
#[derive(Clone, Copy)]
struct Located<'a> {
    owner: &'a Type,
    attribute: &'a Attribute,
    at: usize,
}

impl Located<'_> {
    /// How the field stores its number, if that is the same in every input.
    fn format(&self) -> Option<Number> {
        let Kind::Number(number) = self.attribute.kind else {
            return None;
        };
        let is_little = match self.owner.endian {
            Endian::Fixed { is_little } => Some(is_little),
            _ => (number.bits == 8).then_some(false),
        };
        let is_little = Some(number.is_little.or(is_little)?);
        number.bits.is_multiple_of(8).then_some(Number {
            is_little,
            ..number
        })
    }

    fn field(&self, at: i64) -> Option<Json> {
        let format = self.format()?;
        let encoding = if format.is_little? { "le" } else { "be" };
        Some(json!({"at": at, "width": format.bits / 8, "encoding": encoding}))
    }
}

impl Spec {
    pub(super) fn layout(&self, coverage: Coverage) -> Option<LayoutSpec> {
        let mut attributes = self.types.iter().flat_map(|any| &any.attributes);
        let has_zlib = attributes.any(|attribute| matches!(attribute.process, Some(Process::Zlib)));
        let records = self.find_records(coverage)?;
        let layout = json!({"records": records, "deflate": has_zlib.then_some("zlib")});
        let layout: LayoutSpec = serde_json::from_value(layout).ok()?;
        layout.check().ok().map(|()| layout)
    }

    /// Skips the leading fields of fixed size, and enters the first object that has none.
    fn find_records(&self, coverage: Coverage) -> Option<Json> {
        let (mut owner, mut start) = (&self.types[0], 0);
        for _ in 0..MAX_DEPTH {
            let (index, offset) = self.first_variable(owner)?;
            let attribute = &owner.attributes[index];
            start += offset;
            let (Kind::User(id, _), Extent::Natural | Extent::ToEnd) =
                (&attribute.kind, &attribute.extent)
            else {
                return None;
            };
            owner = &self.types[*id];
            if let Some(repeat) = &attribute.repeat {
                return self.records(owner, start, repeat, coverage);
            }
        }
        None
    }

    /// The index and offset of the first field that has no fixed size.
    fn first_variable(&self, owner: &Type) -> Option<(usize, usize)> {
        let fields = &owner.attributes[..owner.seq_len];
        let index = fields
            .iter()
            .position(|field| self.fixed_bits(field).is_none())?;
        Some((index, self.fixed_bytes(&fields[..index])?))
    }

    fn fixed_bytes(&self, fields: &[Attribute]) -> Option<usize> {
        let bits: usize = fields
            .iter()
            .map(|field| self.fixed_bits(field))
            .sum::<Option<_>>()?;
        bits.is_multiple_of(8).then_some(bits / 8)
    }

    fn records(
        &self,
        record: &Type,
        start: usize,
        repeat: &Repeat,
        coverage: Coverage,
    ) -> Option<Json> {
        let fields = Some(&record.attributes[..record.seq_len])
            .filter(|all| all.len() <= MAX_RECORD_FIELDS)?;
        let (payload_index, header) = self.first_variable(record)?;
        let payload = &fields[payload_index];
        let (Extent::Size(size), None) = (&payload.extent, &payload.repeat) else {
            return None;
        };
        let (length, bias) = match size {
            Expr::Binary(Op::Subtract, operands) => (&operands[0], operands[1].int()?),
            Expr::Binary(Op::Add, operands) => (&operands[0], operands[1].int()?.checked_neg()?),
            plain => (plain, 0),
        };
        let length = self.locate(record, length, 0)?;
        let align = fields.get(payload_index + 1).and_then(alignment);
        let trailer_index = payload_index + 1 + usize::from(align.is_some());
        let mut records = json!({
            "start": start,
            "header": header,
            "length": length.field(length.at as i64)?,
            "bias": i32::try_from(bias).ok()?,
            "align": align,
            "trailer": self.fixed_bytes(&fields[trailer_index..])?,
        });
        // Offsets after the payload count from the record's end.
        let offset = |index: usize| match index <= payload_index {
            true => Some(self.fixed_bytes(&fields[..index])? as i64),
            false => Some(-(self.fixed_bytes(&fields[index..])? as i64)),
        };
        let checksum = |index: usize| {
            let attribute = &fields[index];
            let field = Located {
                owner: record,
                attribute,
                at: 0,
            }
            .field(offset(index)?)?;
            let from = offset(coverage.first_field(&fields[..index]))?;
            Some(json!({"kind": attribute.checksum()?, "field": field, "from": from}))
        };
        records["checksums"] = (trailer_index..fields.len()).filter_map(checksum).collect();
        let is_tag = |field: &&Attribute| {
            field.enumeration.is_some() || matches!(field.kind, Kind::Text { .. })
        };
        let named = fields[..payload_index]
            .iter()
            .find(is_tag)
            .map(|field| Expr::Name(field.id.clone()));
        let tag = payload
            .switch
            .as_ref()
            .map(|switch| &switch.on)
            .or(named.as_ref());
        if let Some(tag) = tag.and_then(|tag| self.locate(record, tag, 0))
            && let Some(width @ 1..=8) = self.fixed_bytes(std::slice::from_ref(tag.attribute))
            && tag.at != length.at
        {
            records["type"] = json!({"at": tag.at, "width": width});
            if let Repeat::Until(until) = repeat {
                let string = Cell::string(0, &[], width);
                let cell = tag
                    .format()
                    .map_or(string, |format| Cell::new(0, Value::Int(0), format));
                let last = self.last_tags(record, until, tag.at, 0);
                records["last"] = json!(Vec::from_iter(
                    last.into_iter()
                        .filter_map(|value| cell.encode(value).map(Blob))
                ));
            }
        }
        Some(records)
    }

    /// Finds the header field that a path such as `header.len` names.
    fn locate<'a>(&'a self, owner: &'a Type, path: &Expr, depth: usize) -> Option<Located<'a>> {
        let (owner, name, base) = match path {
            _ if depth > MAX_DEPTH => return None,
            Expr::Name(name) => (owner, name, 0),
            Expr::Member(inner, name, _) if name == "to_s" || name == "to_i" => {
                return self.locate(owner, inner, depth + 1);
            }
            Expr::Member(inner, name, _) if matches!(&**inner, Expr::Name(item) if item == "_") => {
                (owner, name, 0)
            }
            Expr::Member(inner, name, _) => {
                let outer = self.locate(owner, inner, depth + 1)?;
                let Kind::User(id, _) = outer.attribute.kind else {
                    return None;
                };
                (&self.types[id], name, outer.at)
            }
            _ => return None,
        };
        let &Member::Attribute(index) = owner.members.get(name)? else {
            return None;
        };
        let attribute = &owner.attributes[index];
        if let Some(alias) = &attribute.value {
            let found = self.locate(owner, alias, depth + 1)?;
            return Some(Located {
                at: base + found.at,
                ..found
            });
        }
        let at = base + self.fixed_bytes(&owner.attributes[..index])?;
        (index < owner.seq_len.min(MAX_RECORD_FIELDS)).then_some(Located {
            owner,
            attribute,
            at,
        })
    }

    /// The values with which a `repeat-until` compares the field at `tag_at`.
    fn last_tags<'e>(
        &self,
        record: &Type,
        until: &'e Expr,
        tag_at: usize,
        depth: usize,
    ) -> Vec<&'e Value> {
        let is_tag = |path| {
            self.locate(record, path, 0)
                .is_some_and(|field| field.at == tag_at)
        };
        match until {
            Expr::Binary(Op::Or, operands) if depth < MAX_DEPTH => operands
                .iter()
                .flat_map(|part| self.last_tags(record, part, tag_at, depth + 1))
                .collect(),
            Expr::Binary(Op::Equal, operands) => match &**operands {
                [path, Expr::Constant(value)] if is_tag(path) => vec![value],
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }
}

/// The multiple to which a field of a size such as `-len % 4` pads the payload before it.
fn alignment(field: &Attribute) -> Option<u32> {
    match &field.extent {
        Extent::Size(Expr::Binary(Op::Modulo, operands)) => operands[1].int()?.try_into().ok(),
        _ => None,
    }
}
