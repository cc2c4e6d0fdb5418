//! Evaluates expressions on the draft, and notes what the result depends on.

use super::attribute::number_type;
use super::expr::Expr;
use super::pass::{Pass, Scope};
use super::spec::Member;
use super::value::{List, Op, Value};
use fuzzpilot_engine::rng::Rng;

const MAX_TRACED: usize = 16;

/// A trace tells the solver which cells to change, and to what.
#[derive(Default)]
pub(super) struct Trace {
    pub cells: Vec<usize>,
    /// The operands of comparisons.
    pub compared: Vec<[Value; 2]>,
    /// Whether several values of a cell may give the same result.
    pub is_lossy: bool,
}

impl Trace {
    /// The cell whose value the result determines.
    pub fn only_cell(&self) -> Option<usize> {
        match self.cells[..] {
            [cell] if !self.is_lossy => Some(cell),
            _ => None,
        }
    }
}

impl<'a> Pass<'a> {
    /// `None` means an error, or a field that is not written yet.
    pub fn eval(&mut self, expr: &'a Expr, scope: &Scope) -> Option<Value> {
        let value = self.refer(expr, scope)?;
        Some(self.read(value))
    }

    pub fn eval_int(&mut self, expr: &'a Expr, scope: &Scope) -> Option<i128> {
        self.eval(expr, scope)?.int()
    }

    pub fn traced(&mut self, expr: &'a Expr, scope: &Scope) -> (Option<Value>, Trace) {
        let outer = std::mem::take(&mut self.trace);
        let value = self.eval(expr, scope);
        (value, std::mem::replace(&mut self.trace, outer))
    }

    fn read(&mut self, value: Value) -> Value {
        let Value::Cell(id) = value else {
            return value;
        };
        if self.trace.cells.len() < MAX_TRACED && !self.trace.cells.contains(&id) {
            self.trace.cells.push(id);
        }
        self.draft.cells[id].meaning()
    }

    /// Like [`Self::eval`], but leaves a cell unread.
    fn refer(&mut self, expr: &'a Expr, scope: &Scope) -> Option<Value> {
        self.nested(1, |pass| match expr {
            Expr::Constant(value) => Some(value.clone()),
            Expr::List(items) => {
                // A list holds no list, so that dropping one never recurses far.
                let item = |item| {
                    pass.eval(item, scope)
                        .filter(|item| !matches!(item, Value::List(_)))
                };
                let items: Vec<Value> = items.iter().map(item).collect::<Option<_>>()?;
                Some(Value::List(List::new(items.into())))
            }
            Expr::Name(name) if name == "_" => scope.item.clone(),
            Expr::Name(name) if name == "_index" => Some(scope.index.into()),
            Expr::Name(name) => pass.field(scope.object, name),
            Expr::Member(owner, name, _) if name == "_sizeof" => pass.size_of(owner, scope),
            Expr::Member(owner, name, arguments) => match pass.refer(owner, scope)? {
                Value::Object(object) => pass.field(object, name),
                Value::Stream(stream) => pass.stream_property(stream, name, scope),

                other => pass.method(other, name, arguments, scope),
            },
            Expr::Index(operands) => {
                let owner = pass.eval(&operands[0], scope)?;
                let index = pass.eval_int(&operands[1], scope)?;
                pass.trace.is_lossy |= owner.bytes().is_some();
                item_of(&owner, index.try_into().ok()?)
            }
            Expr::Binary(op, operands) => pass.binary(*op, operands, scope),
            Expr::Choice(parts) => {
                pass.trace.is_lossy = true;
                let is_false = pass.eval_int(&parts[0], scope)? == 0;
                pass.refer(&parts[1 + usize::from(is_false)], scope)
            }
            Expr::BitsOf(name) => {
                let own = pass
                    .spec
                    .find_type(pass.objects[scope.object].type_id, name);
                let bits = own.and_then(|id| pass.spec.types[id].fixed_bits);
                Some(bits.or(number_type(name).map(|number| number.bits))?.into())
            }
            Expr::AnyOf(values) => {
                let item = pass.read(scope.item.clone()?);
                for value in values {
                    let value = pass.eval(value, scope)?;
                    if pass.compare(Op::Equal, &item, &value)? {
                        return Some(true.into());
                    }
                }
                Some(false.into())
            }
            Expr::InEnum(id) => {
                pass.trace.is_lossy = true;
                let item = pass.read(scope.item.clone()?).int()?;
                Some(
                    pass.spec.enums[*id]
                        .values
                        .binary_search(&item)
                        .is_ok()
                        .into(),
                )
            }
        })
    }

    /// The size of a field is fixed by the spec, so the field need not be written yet.
    fn size_of(&mut self, field: &'a Expr, scope: &Scope) -> Option<Value> {
        let (owner, name) = match field {
            Expr::Name(name) => (Value::Object(scope.object), name),
            Expr::Member(owner, name, _) => (self.refer(owner, scope)?, name),
            _ => return None,
        };
        let Value::Object(owner) = owner else {
            return None;
        };
        let own_type = &self.spec.types[self.objects[owner].type_id];
        if let Some(&Member::Attribute(index)) = own_type.members.get(name)
            && let Some(bits) = self.spec.fixed_bits(&own_type.attributes[index])
        {
            return Some(bits.div_ceil(8).into());
        }
        match self.field(owner, name)? {
            Value::Object(object) => self.field(object, "_sizeof"),
            Value::Cell(id) => Some((self.draft.cells[id].format.bits / 8).into()),
            _ => None,
        }
    }

    fn compare(&mut self, op: Op, left: &Value, right: &Value) -> Option<bool> {
        let result = op.compare(left, right)?;
        self.trace.is_lossy = true;
        if self.trace.compared.len() < MAX_TRACED {
            self.trace.compared.push([left.clone(), right.clone()]);
        }
        Some(result)
    }

    fn binary(&mut self, op: Op, operands: &'a [Expr; 2], scope: &Scope) -> Option<Value> {
        self.trace.is_lossy |= !matches!(op, Op::Add | Op::Subtract | Op::Multiply);
        let left = self.eval(&operands[0], scope)?;
        if matches!(op, Op::And | Op::Or) {
            let is_decided = (left.int()? != 0) == (op == Op::Or);
            return if is_decided {
                Some(left)
            } else {
                self.eval(&operands[1], scope)
            };
        }
        let right = self.eval(&operands[1], scope)?;
        if let Some(result) = self.compare(op, &left, &right) {
            return Some(result.into());
        } else if let (Op::Add, Some(left), Some(right)) = (op, left.bytes(), right.bytes()) {
            self.spend_on_bytes(left.len() + right.len())?;
            return Some([left, right].concat()[..].into());
        }
        op.compute(left.int()?, right.int()?).map(Value::Int)
    }

    fn field(&mut self, id: usize, name: &str) -> Option<Value> {
        let object = &self.objects[id];
        let own_type = &self.spec.types[object.type_id];
        let index = match (own_type.members.get(name), name) {
            (Some(&Member::Attribute(index)), _) => index,
            (Some(&Member::Parameter(index)), _) => {
                // Nothing gives arguments to the root.
                let Some(caller) = object.caller.clone() else {
                    return Some(Value::Int(1));
                };
                return self.refer(object.arguments.get(index)?, &caller);
            }
            (None, "_root") => return Some(Value::Object(object.root)),
            (None, "_parent") => return Some(Value::Object(object.caller.as_ref()?.object)),
            (None, "_io") => return Some(Value::Stream(object.stream)),
            (None, "_sizeof") => return Some(own_type.fixed_bits?.div_ceil(8).into()),
            (None, _) => return None,
        };
        let attribute = &own_type.attributes[index];
        let Some(value) = &attribute.value else {
            if index >= own_type.seq_len && !self.is_trying {
                let outer = std::mem::take(&mut self.trace);
                self.place_instance(id, index, true);
                self.trace = outer;
            }
            return self.objects[id].slots[index].clone();
        };
        // A parser computes the value once, and specs rely on that to remember a position.
        let mut scope = self.scope_of(id);
        match &mut self.objects[id].slots[index] {
            Some(pos) => scope.pos = pos.int()? as usize,
            slot if !self.is_trying => *slot = Some(scope.pos.into()),
            None => {}
        }
        match &attribute.condition {
            Some(condition) if self.eval_int(condition, &scope)? == 0 => None,
            _ => self.refer(value, &scope),
        }
    }

    fn stream_property(&mut self, id: usize, name: &str, scope: &Scope) -> Option<Value> {
        let stream = &mut self.draft.streams[id];
        let is_own = self.objects[scope.object].stream == id;
        let pos = if is_own { scope.pos } else { stream.pos() };
        match name {
            "pos" => Some(pos.into()),
            "eof" => Some(stream.limit.is_some_and(|limit| pos >= limit).into()),
            "size" => {
                // A size that is not known yet is guessed. The next pass corrects a wrong guess.
                let hinted = self.hints.get(&stream.key).map(|hint| hint.min_size);
                let guess = || stream.used + 16 + Rng::new(stream.key).small(256);
                let size = stream
                    .size
                    .or(stream.limit)
                    .or(hinted)
                    .unwrap_or_else(guess);
                stream.size = Some(size);
                Some(size.into())
            }
            _ => None,
        }
    }

    fn method(
        &mut self,
        owner: Value,
        name: &str,
        arguments: &'a [Expr],
        scope: &Scope,
    ) -> Option<Value> {
        let owner = self.read(owner);
        let len = match &owner {
            Value::Int(number) if name == "to_s" => {
                return Some(number.to_string().as_bytes().into());
            }
            Value::Int(_) => return (name == "to_i").then_some(owner),
            Value::List(items) => items.borrow().len(),
            other => other.bytes()?.len(),
        };
        self.spend_on_bytes(len)?;
        self.trace.is_lossy |= name != "to_s" && owner.bytes().is_some();
        let mut argument =
            |index: usize| usize::try_from(self.eval_int(arguments.get(index)?, scope)?).ok();
        match name {
            "size" | "length" => Some(len.into()),
            "first" => item_of(&owner, 0),
            "last" => item_of(&owner, len.checked_sub(1)?),
            "to_s" => Some(owner),
            "to_i" => {
                let base = argument(0)
                    .filter(|base| (2..=36).contains(base))
                    .unwrap_or(10);
                let digits = str::from_utf8(owner.bytes()?).ok()?;
                i128::from_str_radix(digits, base as u32)
                    .ok()
                    .map(Value::Int)
            }
            "substring" => Some(owner.bytes()?.get(argument(0)?..argument(1)?)?.into()),
            "reverse" => Some(Value::Bytes(owner.bytes()?.iter().rev().copied().collect())),
            "min" | "max" => {
                self.spend(len)?;
                self.trace.is_lossy = true;
                let items = (0..len).filter_map(|index| self.read(item_of(&owner, index)?).int());
                if name == "min" {
                    items.min()
                } else {
                    items.max()
                }
                .map(Value::Int)
            }
            _ => None,
        }
    }
}

fn item_of(owner: &Value, index: usize) -> Option<Value> {
    match owner {
        Value::List(items) => items.borrow().get(index).cloned(),
        other => Some(usize::from(*other.bytes()?.get(index)?).into()),
    }
}
