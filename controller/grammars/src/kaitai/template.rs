//! Parses a seed with the spec, so that generated inputs can keep its fields and add new records.
//!
//! A spec seldom says which values or which order of records a program demands. A seed shows both.

use super::draft::{Cell, Draft};
use super::generate::Place;
use super::pass::{Hints, Pass};
use super::spec::{Coverage, Extent, Kind, Spec};
use super::value::Value;
use std::collections::BTreeSet;

const MAX_STEPS: usize = 100_000;

/// A template is a parsed seed. A part of it that a new field copies is that field's *model*.
pub(super) struct Template<'a> {
    seed: &'a [u8],
    draft: Draft,
    /// The type, stream and attributes of each object.
    objects: Vec<(usize, usize, Vec<Option<Value>>)>,
}

impl<'a> Template<'a> {
    pub fn parse(spec: &Spec, seed: &'a [u8]) -> Option<Self> {
        let settled = BTreeSet::new();
        let mut pass = Pass::new(spec, Coverage::AllFields, &settled, Hints::new(), MAX_STEPS);
        pass.parsed_seed = Some(seed);
        let stream = pass.draft.add_stream(0, Some(seed.len()));
        pass.root(stream)?;
        pass.place_waiting(0);
        let objects = pass.objects.into_iter();
        Some(Self {
            seed,
            draft: pass.draft,
            objects: objects
                .map(|object| (object.type_id, object.stream, object.slots))
                .collect(),
        })
    }

    /// The object that `model` is, if it has this type.
    pub fn object(&self, model: &Value, type_id: usize) -> Option<usize> {
        match *model {
            Value::Object(id) if self.objects[id].0 == type_id => Some(id),
            _ => None,
        }
    }

    pub fn attribute(&self, object: usize, index: usize) -> Option<Value> {
        Some(self.content(self.objects[object].2[index].as_ref()?))
    }

    pub fn items(&self, model: &Value) -> Option<Vec<Option<Value>>> {
        let Value::List(items) = model else {
            return None;
        };
        Some(Vec::from_iter(
            items.borrow().iter().map(|item| Some(self.content(item))),
        ))
    }

    /// Whether a number is the seed's size, which is unlikely by chance unless that is tiny.
    pub fn has_size(&self, model: Option<&Value>) -> bool {
        self.seed.len() > 16 && model == Some(&self.seed.len().into())
    }

    fn content(&self, value: &Value) -> Value {
        match *value {
            Value::Cell(id) => self.draft.cells[id].value.clone(),
            _ => value.clone(),
        }
    }
}

impl<'a> Pass<'a> {
    /// Copies the bytes at the end of a model's stream that the spec does not describe.
    pub fn copy_unparsed(&mut self, stream: usize, model: Option<&Value>) -> Option<()> {
        let (template, &Value::Object(object)) = (self.template?, model?) else {
            return None;
        };
        let parsed = &template.draft.streams[template.objects[object].1];
        let rest = template
            .seed
            .get(parsed.origin + parsed.used..parsed.origin + parsed.limit?);
        let rest = rest.filter(|rest| !rest.is_empty())?;
        let own = &mut self.draft.streams[stream];
        own.bit = own.used.max(parsed.used) * 8;
        self.put_cell(stream, Cell::constant(rest)).map(drop)
    }

    /// Takes a field from the seed instead of inventing it.
    pub fn parse_field(
        &mut self,
        place: &Place<'a>,
        kind: &'a Kind,
        is_delimited: bool,
    ) -> Option<()> {
        let attribute = place.attribute;
        let is_string =
            matches!(kind, Kind::Bytes | Kind::Text { .. }) || attribute.process.is_some();
        if !is_delimited && !is_string {
            return self.parse_content(place, kind);
        }
        self.draft.streams[place.stream].align();
        let rest = self.unread(place.stream)?;
        let unit = 1 + usize::from(matches!(kind, Kind::Text { wide: Some(_) }));
        let find_terminator = |bytes: &[u8]| {
            let terminator = [attribute.terminator?; 2];
            Some(
                unit * bytes
                    .chunks(unit)
                    .position(|letter| *letter == terminator[..unit])?,
            )
        };
        let len = match &attribute.extent {
            Extent::Size(size) => self.decide_number(size, &self.scope_at(place), &[])?,
            Extent::ToEnd => rest.len(),
            Extent::Natural => find_terminator(rest)?,
        };
        let bytes = rest.get(..len)?;
        if is_string {
            let text = &bytes[..find_terminator(bytes).unwrap_or(len)];
            return self.add_cell(place, Cell::string(0, text, len).frozen());
        }
        let outer = &self.draft.streams[place.stream];
        let origin = outer.origin + outer.pos();
        let stream = self.draft.add_stream(place.key, Some(len));
        self.draft.streams[stream].origin = origin;
        self.parse_content(&place.within(stream), kind)?;
        self.draft.streams[place.stream].put(Value::Stream(stream), len * 8)
    }

    fn parse_content(&mut self, place: &Place<'a>, kind: &'a Kind) -> Option<()> {
        match kind {
            Kind::Number(format) => {
                let stream = &self.draft.streams[place.stream];
                let mut cell = Cell::new(0, Value::Int(0), self.with_order(place, *format));
                cell.read(self.parsed_seed?, stream.origin * 8 + stream.bit);
                self.add_cell(place, cell)
            }
            Kind::Contents(bytes) if !self.unread(place.stream)?.starts_with(bytes) => None,
            _ => self.content(place, kind),
        }
    }

    fn unread(&self, stream: usize) -> Option<&'a [u8]> {
        let stream = &self.draft.streams[stream];
        self.parsed_seed?
            .get(stream.origin + stream.pos()..stream.origin + stream.limit?)
    }
}
