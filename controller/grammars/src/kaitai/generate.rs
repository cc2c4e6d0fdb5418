//! Writes objects: chooses the conditions and cases of their attributes.

use super::draft::{Checksum, Key};
use super::expr::Expr;
use super::pass::{AttributeId, Branch, Object, Pass, Scope, Turn, child_key};
use super::solve::Want;
use super::spec::{Attribute, Endian, Extent, Kind, Switch};
use super::value::{List, Value};
use fuzzpilot_engine::rng::Rng;

/// An object takes about as much stack as this many operands.
pub const OBJECT_LEVELS: usize = 5;
/// Past this many choices, or this depth, the input is brought to an end.
const AMPLE_CHOICES: usize = 60;
const AMPLE_DEPTH: usize = 12 * OBJECT_LEVELS;

/// A place is where one value of an attribute goes.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub attribute: &'a Attribute,
    pub id: AttributeId,
    pub object: usize,
    pub stream: usize,
    pub key: Key,
    /// For a repeated attribute, its items and the index of this one.
    pub items: Option<List>,
    pub index: usize,
    /// The value that the template has here.
    pub model: Option<Value>,
}

impl Place<'_> {
    pub fn within(&self, stream: usize) -> Self {
        Self {
            stream,
            ..self.clone()
        }
    }

    /// Each decision about a place has random numbers of its own.
    pub fn rng(&self, decision: &str) -> Rng {
        Rng::new(self.key ^ fuzzpilot_engine::hash::fnv1a(decision.as_bytes()))
    }
}

impl<'a> Pass<'a> {
    pub fn root(&mut self, stream: usize) -> Option<()> {
        let root = self.add_object(0, self.draft.streams[stream].key, stream, None, &[])?;
        self.objects[root].model = self.template.map(|_| 0);
        self.fill_object(root)
    }

    pub fn add_object(
        &mut self,
        type_id: usize,
        key: Key,
        stream: usize,
        caller: Option<Scope>,
        arguments: &'a [Expr],
    ) -> Option<usize> {
        let (id, own_type) = (self.objects.len(), &self.spec.types[type_id]);
        self.spend(own_type.attributes.len())?;
        let parent = caller.as_ref().map(|caller| &self.objects[caller.object]);
        let is_beside = |parent: &&Object| self.spec.types[parent.type_id].file == own_type.file;
        self.objects.push(Object {
            type_id,
            key,
            stream,
            root: parent.filter(is_beside).map_or(id, |parent| parent.root),
            is_little: parent.is_some_and(|parent| parent.is_little),
            caller,
            arguments,
            slots: vec![None; own_type.attributes.len()],
            begun: Default::default(),
            model: None,
        });
        Some(id)
    }

    pub fn fill_object(&mut self, object: usize) -> Option<()> {
        let Object {
            type_id,
            key,
            stream,
            ..
        } = self.objects[object];
        let own_type = &self.spec.types[type_id];
        match &own_type.endian {
            Endian::Fixed { is_little } => self.objects[object].is_little = *is_little,
            Endian::Switch(switch) => {
                let (scope, branch) = (self.scope_of(object), |case| {
                    ((type_id, 0), Turn::Endian(case))
                });
                let rng = self.objects[object]
                    .model
                    .is_none()
                    .then_some(Rng::new(key));
                let case = self.choose_case(switch, &scope, rng, branch)?;
                self.objects[object].is_little = *switch.cases.get(case)?;
            }
            Endian::Inherited => {}
        }
        let mut starts = Vec::new();
        for (index, attribute) in own_type.attributes[..own_type.seq_len].iter().enumerate() {
            starts.push(self.draft.streams[stream].pos());
            let place = self.place(object, index);
            // Records are seldom added before a checksum in the middle, so the seed's own is safer.
            let is_copied = place.model.is_some() && index + 1 < own_type.seq_len;
            if self.is_present(&place, false)? {
                self.nested(OBJECT_LEVELS, |pass| pass.attribute(place))?;
            }
            if let (Some(algorithm), Some(&Value::Cell(cell))) = (
                attribute.checksum().filter(|_| !is_copied),
                self.objects[object].slots[index].as_ref(),
            ) {
                let covered =
                    starts[self.coverage.first_field(&own_type.attributes[..index])]..starts[index];
                self.spend_on_bytes(covered.len())?;
                self.draft.streams[stream].checksums.push(Checksum {
                    cell,
                    algorithm,
                    covered,
                });
            }
        }
        let instances = own_type.seq_len..own_type.attributes.len();
        let positioned = instances.filter(|&index| own_type.attributes[index].value.is_none());
        self.waiting.extend(positioned.map(|index| (object, index)));
        Some(())
    }

    pub fn place(&mut self, object: usize, index: usize) -> Place<'a> {
        let Object {
            type_id,
            key,
            stream,
            model,
            ..
        } = self.objects[object];
        self.current = (type_id, index);
        Place {
            attribute: &self.spec.types[type_id].attributes[index],
            id: (type_id, index),
            object,
            stream,
            key: child_key(key, index),
            items: None,
            index: 0,
            model: self
                .template
                .zip(model)
                .and_then(|(template, model)| template.attribute(model, index)),
        }
    }

    pub fn scope_at(&self, place: &Place) -> Scope {
        Scope {
            index: place.index,
            ..self.scope_of(place.object)
        }
    }

    /// Makes a value visible to expressions. An object is stored before it is filled.
    pub fn store(&mut self, place: &Place, value: Value) {
        match &place.items {
            Some(items) => items.borrow_mut().push(value),
            None => self.objects[place.object].slots[place.id.1] = Some(value),
        }
    }

    pub fn is_ample(&self) -> bool {
        self.choices > AMPLE_CHOICES || self.depth > AMPLE_DEPTH
    }

    fn is_new(&self, branch: Branch) -> bool {
        !self.settled.contains(&branch) && !self.taken.contains(&branch)
    }

    pub fn is_present(&mut self, place: &Place<'a>, is_instance: bool) -> Option<bool> {
        let Some(condition) = &place.attribute.condition else {
            return Some(true);
        };
        let is_new = |result: &bool| self.is_new((place.id, Turn::If(*result)));
        let mut rng = place.rng("if");
        let wish = if self.objects[place.object].model.is_some() {
            (self.is_bold() && is_new(&true) && rng.one_in(2)).then_some(true)
        } else if is_instance {
            // The condition of an instance usually checks that the input is of the format.
            Some(!self.is_ample())
        } else if self.depth > AMPLE_DEPTH {
            Some(false)
        } else {
            let new = [true, false]
                .into_iter()
                .find(is_new)
                .filter(|_| !rng.one_in(4));
            new.or(rng.one_in(8).then_some(true))
        };
        let result = self.decide(condition, &self.scope_at(place), wish)?;
        self.taken.insert((place.id, Turn::If(result)));
        Some(result)
    }

    pub fn item(&mut self, place: &Place<'a>) -> Option<()> {
        self.spend(1)?;
        let attribute = place.attribute;
        let Some(switch) = &attribute.switch else {
            return self.field_of_kind(place, &attribute.kind);
        };
        let scope = self.scope_at(place);
        if let Some(cell) = self.traced(&switch.on, &scope).1.only_cell() {
            self.tag_cells.insert(place.id, cell);
        }
        let branch = |case| (place.id, Turn::Case(case));
        let rng = self.objects[place.object]
            .model
            .is_none()
            .then(|| place.rng("case"));
        let case = self.choose_case(switch, &scope, rng, branch)?;
        match (switch.cases.get(case), &attribute.extent) {
            (Some(kind), _) => self.field_of_kind(place, kind),
            (None, Extent::Natural) => {
                self.store(place, Value::Int(0));
                Some(())
            }
            (None, _) => self.field_of_kind(place, &Kind::Bytes),
        }
    }

    /// Tries to make the switch take a case, if possible one that no input has taken.
    fn steer<T>(
        &mut self,
        switch: &'a Switch<T>,
        scope: &Scope,
        mut rng: Rng,
        branch: impl Fn(usize) -> Branch,
    ) {
        let Switch { on, labels, cases } = switch;
        self.choices += 1;
        // A value without a case is more often an error than not, unless an enum names it.
        let cell = self.traced(on, scope).1.only_cell();
        let has_enum = cell.is_some_and(|id| self.draft.cells[id].enumeration.is_some());
        let count = cases
            .len()
            .max(labels.len() + usize::from(has_enum || self.is_bold()));
        let new = Vec::from_iter((0..count).filter(|&case| self.is_new(branch(case))));
        let first = rng.pick(&new).copied().filter(|_| !self.is_ample());
        let others = [rng.below(count), rng.below(count)];
        for case in first.into_iter().chain(others) {
            let label = labels.get(case).cloned();
            if self.solve(on, scope, label.map_or(Want::NoneOf(labels), Want::Equal)) {
                break;
            }
        }
    }

    /// Gives the index of a label, or the one after them for any other value. Without `rng`, the
    /// fields stay as they are.
    fn choose_case<T>(
        &mut self,
        switch: &'a Switch<T>,
        scope: &Scope,
        rng: Option<Rng>,
        branch: impl Fn(usize) -> Branch,
    ) -> Option<usize> {
        let Switch { on, labels, .. } = switch;
        self.spend(labels.len() / 4)?;
        if let Some(rng) = rng.filter(|_| self.parsed_seed.is_none()) {
            self.steer(switch, scope, rng, &branch);
        }
        let value = self.eval(on, scope)?;
        let case = labels.iter().position(|label| *label == value);
        self.keep(on, scope, case.is_none().then_some(Want::NoneOf(labels)))?;
        let case = case.unwrap_or(labels.len());
        self.taken.insert(branch(case));
        Some(case)
    }
}
