//! The values of Kaitai's expression language, and its operators.

use std::cell::RefCell;
use std::rc::Rc;

/// A list is shared, so that its later items can read the earlier ones while it grows.
pub type List = Rc<RefCell<Vec<Value>>>;

/// A value is the result of an expression, or the content of a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Also a boolean, a member of an enum, or the whole part of a fraction.
    Int(i128),
    /// Also a string.
    Bytes(Rc<[u8]>),
    List(List),
    /// A field of the draft, whose content the solver may still change.
    Cell(usize),
    Object(usize),
    Stream(usize),
}

impl Value {
    pub fn int(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }
}

impl From<bool> for Value {
    fn from(is_true: bool) -> Self {
        Self::Int(is_true.into())
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Int(number as i128)
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.into())
    }
}

/// This is an operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    BitOr,
    BitXor,
    BitAnd,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Op {
    /// The result of a comparison, or `None` for another operator.
    pub fn compare(self, left: &Value, right: &Value) -> Option<bool> {
        let order = match (left, right) {
            (Value::Int(left), Value::Int(right)) => left.cmp(right),
            _ => left.bytes()?.cmp(right.bytes()?),
        };
        Some(match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            _ => return None,
        })
    }

    /// The result of arithmetic, or `None` on overflow and for another operator.
    pub fn compute(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::BitOr => Some(left | right),
            Self::BitXor => Some(left ^ right),
            Self::BitAnd => Some(left & right),
            Self::ShiftLeft => left.checked_shl(right.try_into().ok()?),
            Self::ShiftRight => left.checked_shr(right.try_into().ok()?),
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div_euclid(right),
            Self::Modulo => left.checked_rem_euclid(right),
            _ => None,
        }
    }
}
