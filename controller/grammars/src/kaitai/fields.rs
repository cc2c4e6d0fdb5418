//! Writes one value of an attribute: a number, a string or an object.

use super::draft::Cell;
use super::expr::Expr;
use super::generate::Place;
use super::pass::Pass;
use super::spec::{Extent, Kind, Number, Role};
use super::value::Value;

impl<'a> Pass<'a> {
    pub fn field_of_kind(&mut self, place: &Place<'a>, kind: &'a Kind) -> Option<()> {
        let attribute = place.attribute;
        if !matches!(
            kind,
            Kind::Number(Number {
                is_bit_field: true,
                ..
            }) | Kind::User(..)
        ) {
            self.draft.streams[place.stream].align();
        }
        let is_delimited =
            attribute.terminator.is_some() || !matches!(attribute.extent, Extent::Natural);
        match (kind, &attribute.process) {
            _ if self.parsed_seed.is_some() => self.parse_field(place, kind, is_delimited),
            // A template holds such a field as it is stored.
            (_, Some(_)) if place.model.is_some() => {
                self.string(place, &Kind::Bytes, &attribute.extent)
            }
            (_, Some(process)) => self.processed(place, kind, process),
            (Kind::Bytes | Kind::Text { .. }, _) => self.string(place, kind, &attribute.extent),
            _ if is_delimited => self.enclosed(place, kind),
            _ => self.content(place, kind),
        }?;
        if let (Extent::Natural, Some(terminator)) = (&attribute.extent, attribute.terminator) {
            let is_wide = matches!(kind, Kind::Text { wide: Some(_) });
            let before = self.draft.streams[place.stream].bit;
            self.put_cell(
                place.stream,
                Cell::constant(&[terminator; 2][..1 + usize::from(is_wide)]),
            )?;
            if attribute.leaves_terminator {
                self.draft.streams[place.stream].bit = before;
            }
        }
        Some(())
    }

    /// Writes a value at its own size.
    pub fn content(&mut self, place: &Place<'a>, kind: &'a Kind) -> Option<()> {
        match kind {
            Kind::Bytes | Kind::Text { .. } => self.string(place, kind, &Extent::ToEnd),
            Kind::Contents(bytes) => self.add_cell(place, Cell::constant(bytes)),
            Kind::Number(format) => self.number(place, *format),
            Kind::User(type_id, arguments) => {
                let caller = Some(self.scope_at(place));
                let object =
                    self.add_object(*type_id, place.key, place.stream, caller, arguments)?;
                self.store(place, Value::Object(object));
                let model = self.template.zip(place.model.as_ref());
                self.objects[object].model =
                    model.and_then(|(template, model)| template.object(model, *type_id));
                self.fill_object(object)
            }
        }
    }

    pub fn put_cell(&mut self, stream: usize, cell: Cell) -> Option<usize> {
        let (id, bits) = (self.draft.cells.len(), cell.format.bits);
        self.spend_on_bytes(bits / 8 + 32)?;
        self.draft.cells.push(cell);
        self.draft.streams[stream].put(Value::Cell(id), bits)?;
        Some(id)
    }

    /// Adds the cell that holds an attribute's value, and makes it valid.
    pub fn add_cell(&mut self, place: &Place<'a>, mut cell: Cell) -> Option<()> {
        self.adopt_written_bytes(place.stream, &mut cell)?;
        let id = self.put_cell(place.stream, cell)?;
        self.store(place, Value::Cell(id));
        let mut scope = self.scope_at(place);
        scope.item = Some(Value::Cell(id));
        for check in &place.attribute.checks {
            self.decide(check, &scope, Some(true))
                .filter(|&holds| holds)?;
        }
        if place.attribute.enumeration.is_some() {
            self.tag_cells.insert(place.id, id);
        } else if place.attribute.role == Role::FileSize
            || self
                .template
                .is_some_and(|template| template.has_size(place.model.as_ref()))
        {
            self.file_size_cells.push(id);
        }
        self.pursue_goals(id);
        Some(())
    }

    /// Where a spec reads the same bytes twice, the second field takes its value from the first.
    fn adopt_written_bytes(&mut self, stream: usize, cell: &mut Cell) -> Option<()> {
        let start = self.draft.streams[stream].bit;
        let piece = self.draft.streams[stream].piece_at(start);
        let Some(piece) = piece.filter(|_| cell.format.bits > 0 && self.parsed_seed.is_none())
        else {
            return Some(());
        };
        if let Value::Cell(first) = *piece {
            self.draft.cells[first].is_frozen = true;
        }
        self.spend(self.draft.cells.len() + self.draft.streams[stream].used / 32)?;
        cell.read(&self.draft.render(stream), start);
        Some(())
    }

    /// The model's value, or one that the attribute's `valid` lists.
    fn known_value(&mut self, place: &Place<'a>) -> Option<Value> {
        if place.model.is_some() {
            return place.model.clone();
        }
        let Expr::AnyOf(values) = place.attribute.checks.first()? else {
            return None;
        };
        self.eval(place.rng("valid").pick(values)?, &self.scope_at(place))
    }

    /// Zeros end most lists whose condition the solver could not meet.
    fn wants_zeros(&self, place: &Place) -> bool {
        place.attribute.role == Role::Reserved
            || self.goals.last().is_some_and(|goal| goal.is_overdue)
    }

    pub fn with_order(&self, place: &Place, mut format: Number) -> Number {
        format
            .is_little
            .get_or_insert(self.objects[place.object].is_little);
        format
    }

    fn number(&mut self, place: &Place<'a>, format: Number) -> Option<()> {
        let format = self.with_order(place, format);
        let mut rng = place.rng("number");
        // Small numbers are the likeliest to be valid sizes, counts, versions and flags.
        let number = match rng.below(8) {
            _ if self.wants_zeros(place) => 0,
            0 | 1 if self.is_bold() => rng.bits() >> rng.below(64),
            0 | 1 => 0,
            2..=4 => 1,
            5 => 1 << rng.below(6),
            _ => rng.between(2, 16) as u64,
        };
        let mask = u64::MAX >> (64 - format.bits + usize::from(format.is_signed));
        let number = match format.bits {
            32 if format.is_float => (number as f32).to_bits().into(),
            64 if format.is_float => (number as f64).to_bits(),
            _ => number & mask,
        };
        let mut cell = Cell::new(place.key, Value::Int(number.into()), format);
        cell.enumeration = place.attribute.enumeration;
        let member = cell
            .enumeration
            .and_then(|id| rng.pick(&self.spec.enums[id].values));
        let value = self.known_value(place).or(member.copied().map(Value::Int));
        if let Some(value) = value.filter(|value| cell.fits(value)) {
            cell.value = value;
        }
        self.add_cell(place, cell)
    }

    fn string(&mut self, place: &Place<'a>, kind: &Kind, extent: &'a Extent) -> Option<()> {
        let attribute = place.attribute;
        let hinted = self
            .hints
            .get(&place.key)
            .and_then(|hint| hint.text.clone());
        let text = hinted.or_else(|| Some(self.known_value(place)?.bytes()?.to_vec()));
        let unit = 1 + usize::from(matches!(kind, Kind::Text { wide: Some(_) }));
        let wish = text
            .as_ref()
            .map_or(unit * place.rng("length").small(24), Vec::len);
        let room = self.draft.streams[place.stream].room();
        let len = match extent {
            Extent::Natural => wish.min(room.map_or(wish, |room| room.saturating_sub(unit))),
            Extent::ToEnd => room.unwrap_or(wish),
            Extent::Size(size) => {
                let scope = self.scope_at(place);
                let most = room.unwrap_or(usize::MAX);
                // A size such as `width * height` stays as it is, unless it is unwieldy.
                let is_plain = text.is_some() || self.traced(size, &scope).1.only_cell().is_some();
                let wishes = [
                    (wish.min(most), wish.min(most)),
                    (1, most.min(256)),
                    (0, most.min(4096)),
                ];
                self.decide_number(size, &scope, &wishes[usize::from(!is_plain)..])?
            }
        };
        let is_sized = !matches!(extent, Extent::Natural);
        let pad = attribute.terminator.or(attribute.pad).filter(|_| is_sized);
        let text = text.filter(|text| text.len() == len || (text.len() < len && pad.is_some()));
        let own_len = pad.map_or(len, |_| wish.min(len.saturating_sub(unit)));
        let text = text.unwrap_or_else(|| self.invent_string(place, kind, own_len));
        self.add_cell(
            place,
            Cell {
                pad,
                ..Cell::string(place.key, &text, len)
            },
        )?;
        if matches!(extent, Extent::ToEnd) {
            self.draft.streams[place.stream].end_here();
        }
        Some(())
    }

    fn invent_string(&self, place: &Place, kind: &Kind, len: usize) -> Vec<u8> {
        let (attribute, mut rng) = (place.attribute, place.rng("string"));
        let is_text = matches!(kind, Kind::Text { .. })
            || attribute.terminator.is_some()
            || !attribute.checks.is_empty();
        let style = rng.below(4);
        let byte = |index: usize| match *kind {
            Kind::Text {
                wide: Some(is_little),
            } if is_little == (index % 2 == 1) => 0,
            _ if is_text => b'a' + rng.below(26) as u8,
            _ if self.wants_zeros(place) || style == 0 => 0,
            _ if style == 1 => rng.below(4) as u8,
            _ => rng.bits() as u8,
        };
        (0..len).map(byte).collect()
    }
}
