//! The state of one attempt to write an input.
//!
//! Some facts come too late for the fields that depend on them, such as the size of a stream that
//! a later instance fills. A pass notes them as hints, and the next pass starts again with those.

use super::draft::{Draft, Key};
use super::eval::Trace;
use super::expr::Expr;
use super::solve::Constraint;
use super::spec::{Coverage, Spec};
use super::template::Template;
use super::value::{List, Value};
use fuzzpilot_engine::rng::Rng;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// An operand counts as one level, and an object as several.
const MAX_DEPTH: usize = 160;

/// An attribute is named by the indices of its type and of itself.
pub type AttributeId = (usize, usize);
/// A branch is an attribute with a case of its switch, or with the result of its `if`.
pub type Branch = (AttributeId, Turn);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    If(bool),
    Case(usize),
    Endian(usize),
}

/// A hint is what earlier passes found out about one field.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Hint {
    pub min_size: usize,
    /// Whether the size cannot follow the content, so that the content must follow the size.
    pub is_rigid: bool,
    /// A string that a later expression wants here.
    pub text: Option<Vec<u8>>,
}

/// The hints that earlier passes left, by the field that each is about.
pub type Hints = BTreeMap<Key, Hint>;

/// An object is one occurrence of a type.
pub(super) struct Object<'a> {
    pub type_id: usize,
    pub key: Key,
    pub stream: usize,
    /// The object that `_root` means, which is another inside an imported spec.
    pub root: usize,
    /// Where the object was named. Its arguments are evaluated there at each use.
    pub caller: Option<Scope>,
    pub arguments: &'a [Expr],
    pub is_little: bool,
    /// The object of the template that this one copies.
    pub model: Option<usize>,
    /// The value of each attribute. For a computed one, the position at its first use.
    pub slots: Vec<Option<Value>>,
    /// The positioned instances that have been begun.
    pub begun: BTreeSet<usize>,
}

/// A scope holds all that an expression needs to give the same result later.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub object: usize,
    /// `_io.pos`
    pub pos: usize,
    /// `_index`
    pub index: usize,
    /// `_`
    pub item: Option<Value>,
}

/// A goal is the result that a `repeat-until` should have for the item being written.
#[derive(Clone)]
pub(super) struct Goal<'a> {
    pub until: &'a Expr,
    pub scope: Scope,
    pub items: List,
    pub is_last: bool,
    /// Whether an earlier item should have been the last.
    pub is_overdue: bool,
}

pub(super) struct Pass<'a> {
    pub spec: &'a Spec,
    pub coverage: Coverage,
    /// The branches that need no more inputs.
    pub settled: &'a BTreeSet<Branch>,
    pub hints: Hints,
    /// With this the pass parses, instead of generating.
    pub parsed_seed: Option<&'a [u8]>,
    pub template: Option<&'a Template<'a>>,
    /// The work that is left. Every loop and recursion draws on it.
    pub steps: usize,
    pub depth: usize,
    pub draft: Draft,
    pub objects: Vec<Object<'a>>,
    pub constraints: Vec<Constraint<'a>>,
    pub goals: Vec<Goal<'a>>,
    /// Positioned instances wait until the fields around them are written.
    pub waiting: VecDeque<(usize, usize)>,
    pub trace: Trace,
    /// While the solver tries a value, expressions must not add to the draft.
    pub is_trying: bool,
    /// The number of cases and list items chosen so far.
    pub choices: usize,
    pub taken: BTreeSet<Branch>,
    /// For each switch and enum, a cell that shows how its values are stored.
    pub tag_cells: BTreeMap<AttributeId, usize>,
    pub file_size_cells: Vec<usize>,
    /// The attribute last begun, which is the one at fault if the pass fails.
    pub current: AttributeId,
}

impl<'a> Pass<'a> {
    pub fn new(
        spec: &'a Spec,
        coverage: Coverage,
        settled: &'a BTreeSet<Branch>,
        hints: Hints,
        steps: usize,
    ) -> Self {
        Self {
            spec,
            coverage,
            settled,
            hints,
            steps,
            depth: 0,
            parsed_seed: None,
            template: None,
            draft: Draft::default(),
            objects: Vec::new(),
            constraints: Vec::new(),
            goals: Vec::new(),
            waiting: VecDeque::new(),
            trace: Trace::default(),
            is_trying: false,
            choices: 0,
            taken: BTreeSet::new(),
            tag_cells: BTreeMap::new(),
            file_size_cells: Vec::new(),
            current: (0, 0),
        }
    }

    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.saturating_sub(steps);
        (self.steps > 0).then_some(())
    }

    pub fn spend_on_bytes(&mut self, len: usize) -> Option<()> {
        self.spend(1 + len / 32)
    }

    /// Does `work` that counts as `levels` of recursion.
    pub fn nested<T>(
        &mut self,
        levels: usize,
        work: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        self.spend(levels).filter(|()| self.depth < MAX_DEPTH)?;
        self.depth += levels;
        let result = work(self);
        self.depth -= levels;
        result
    }

    pub fn scope_of(&self, object: usize) -> Scope {
        Scope {
            object,
            pos: self.draft.streams[self.objects[object].stream].pos(),
            ..Scope::default()
        }
    }

    /// One input in four has odd values and unknown cases, which many parsers refuse.
    pub fn is_bold(&self) -> bool {
        self.draft.streams[0].key % 4 == 3
    }

    /// Writes an input. It is right only if the hints have not changed meanwhile.
    pub fn run(&mut self, key: Key) -> Option<Vec<u8>> {
        let stream = self.draft.add_stream(key, None);
        let is_written = self.root(stream).is_some();
        if is_written {
            self.place_waiting(0);
            self.copy_unparsed(stream, Some(&Value::Object(0)));
        }
        for stream in &self.draft.streams {
            let is_wrong = |size| stream.used > size || stream.limit.is_some_and(|end| end != size);
            if stream.size.is_some_and(is_wrong) {
                self.hints.entry(stream.key).or_default().min_size = stream.used;
            }
        }
        self.spend(1).filter(|()| is_written)?;
        let whole = &self.draft.streams[stream];
        let size = Value::from(whole.size.unwrap_or(0).max(whole.used));
        for &id in &self.file_size_cells {
            let cell = &mut self.draft.cells[id];
            if cell.is_free() && cell.fits(&size) {
                cell.value = size.clone();
            }
        }
        Some(self.draft.render(stream))
    }
}

/// The key of a part of the field `key`.
pub fn child_key(key: Key, part: usize) -> Key {
    Rng::new(key ^ (part as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)).bits()
}
