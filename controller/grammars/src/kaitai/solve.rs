//! Makes an expression give a wanted result, by changing one of the cells that it reads.
//!
//! Each result on which the draft has been built is kept as a constraint, and a change must keep
//! them all. The values to try come from the trace, so no expression has to be inverted.

use super::eval::Trace;
use super::expr::Expr;
use super::pass::{Pass, Scope};
use super::value::Value;
use fuzzpilot_engine::recipe::limits::MAX_FRAGMENT_BYTES;
use fuzzpilot_engine::rng::Rng;

const MAX_CELLS_TRIED: usize = 4;
/// The step by which an expression's slope is measured, wide enough to get past rounding.
const SLOPE_STEP: i128 = 16;

#[derive(Clone)]
pub(super) enum Want<'a> {
    Equal(Value),
    /// Both bounds are allowed, and the lower is aimed at.
    Between(usize, usize),
    NoneOf(&'a [Value]),
}

impl Want<'_> {
    pub fn equal(value: impl Into<Value>) -> Self {
        Self::Equal(value.into())
    }

    fn admits(&self, value: &Value) -> bool {
        match self {
            Self::Equal(wanted) => wanted == value,
            &Self::Between(low, high) => value
                .int()
                .is_some_and(|n| (low as i128..=high as i128).contains(&n)),
            Self::NoneOf(labels) => !labels.contains(value),
        }
    }

    fn target(&self) -> Option<Value> {
        match self {
            Self::Equal(wanted) => Some(wanted.clone()),
            &Self::Between(low, _) => Some(low.into()),
            Self::NoneOf(_) => None,
        }
    }
}

#[derive(Clone)]
pub(super) struct Constraint<'a> {
    expr: &'a Expr,
    scope: Scope,
    want: Want<'a>,
}

impl<'a> Pass<'a> {
    /// Whether the expression reads a cell that may still change.
    pub fn is_adjustable(&mut self, expr: &'a Expr, scope: &Scope) -> bool {
        let (_, trace) = self.traced(expr, scope);
        (trace.cells.iter()).any(|&id| !self.draft.cells[id].is_frozen)
    }

    /// Tries to get the wanted result, and says whether it has. Nothing yet keeps it so.
    pub fn solve(&mut self, expr: &'a Expr, scope: &Scope, want: Want<'a>) -> bool {
        let (result, trace) = self.traced(expr, scope);
        if result.as_ref().is_some_and(|result| want.admits(result)) {
            return true;
        }
        let scope = scope.clone();
        let goal = Constraint { expr, scope, want };
        let mut cells = trace.cells.clone();
        cells.retain(|&id| !self.draft.cells[id].is_frozen);
        let is_solved = self.trying(|pass| {
            let mut latest = cells.iter().rev().take(MAX_CELLS_TRIED);
            latest.any(|&id| pass.change_cell(id, &goal, result.as_ref(), &trace))
        });
        if let (false, Some(id), Some(Value::Bytes(text))) =
            (is_solved, trace.only_cell(), goal.want.target())
            && !cells.is_empty()
            && !self.draft.cells[id].fits(&Value::Bytes(text.clone()))
        {
            // The string needs other room than the cell has, which only a new pass can give it.
            let hint = self.hints.entry(self.draft.cells[id].key).or_default();
            hint.text.get_or_insert_with(|| text.to_vec());
        }
        is_solved
    }

    /// Keeps the present result of the expression, or any other that `want` admits.
    pub fn keep(&mut self, expr: &'a Expr, scope: &Scope, want: Option<Want<'a>>) -> Option<Value> {
        let (result, trace) = self.traced(expr, scope);
        let result = result?;
        if let (Some(id), None) = (trace.only_cell(), &want) {
            self.draft.cells[id].is_frozen = true;
        } else if !trace.cells.is_empty() {
            for id in trace.cells {
                self.draft.cells[id]
                    .constraints
                    .push(self.constraints.len());
            }
            let want = want.unwrap_or_else(|| Want::Equal(result.clone()));
            let scope = scope.clone();
            self.constraints.push(Constraint { expr, scope, want });
        }
        Some(result)
    }

    /// Makes a condition true or false if it can, and keeps it as it then is.
    pub fn decide(
        &mut self,
        condition: &'a Expr,
        scope: &Scope,
        wish: Option<bool>,
    ) -> Option<bool> {
        if let Some(wish) = wish {
            self.solve(condition, scope, Want::equal(wish));
        }
        Some(self.keep(condition, scope, None)?.int()? != 0)
    }

    /// Brings a size, count or position into the first of `wishes` that can be had, and keeps it.
    pub fn decide_number(
        &mut self,
        expr: &'a Expr,
        scope: &Scope,
        wishes: &[(usize, usize)],
    ) -> Option<usize> {
        for &(low, high) in wishes.iter().chain(&[(0, MAX_FRAGMENT_BYTES)]) {
            if self.solve(expr, scope, Want::Between(low, high)) {
                let number = usize::try_from(self.keep(expr, scope, None)?.int()?).ok();
                return number.filter(|&number| number <= MAX_FRAGMENT_BYTES);
            }
        }
        None
    }

    /// Does `work` during which expressions add nothing to the draft or to the present trace.
    pub fn trying<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let was_trying = std::mem::replace(&mut self.is_trying, true);
        let outer = std::mem::take(&mut self.trace);
        let result = work(self);
        (self.is_trying, self.trace) = (was_trying, outer);
        result
    }

    fn holds(&mut self, constraint: &Constraint<'a>) -> bool {
        if let Want::NoneOf(labels) = constraint.want {
            self.spend_on_bytes(labels.len());
        }
        let result = self.eval(constraint.expr, &constraint.scope);
        result.is_some_and(|result| constraint.want.admits(&result))
    }

    fn change_cell(
        &mut self,
        id: usize,
        goal: &Constraint<'a>,
        result: Option<&Value>,
        trace: &Trace,
    ) -> bool {
        let old = self.draft.cells[id].value.clone();
        let candidates = match old {
            Value::Int(old) => self.numbers_to_try(id, old, goal, result, trace),
            _ => strings_to_try(self.draft.cells[id].format.bits / 8, &goal.want, trace),
        };
        for candidate in candidates {
            let cell = &mut self.draft.cells[id];
            if candidate == old || !cell.fits(&candidate) {
                continue;
            }
            cell.value = candidate;
            let mut earlier = (0..cell.constraints.len()).rev();
            let mut is_kept = |pass: &mut Self| {
                earlier.all(|at| {
                    pass.holds(&pass.constraints[pass.draft.cells[id].constraints[at]].clone())
                })
            };
            if self.holds(goal) && is_kept(self) {
                return true;
            }
        }
        self.draft.cells[id].value = old;
        false
    }

    fn numbers_to_try(
        &mut self,
        id: usize,
        old: i128,
        goal: &Constraint<'a>,
        result: Option<&Value>,
        trace: &Trace,
    ) -> Vec<Value> {
        // Numbers of 64 bits leave room for all the arithmetic below.
        let narrow = |value: &Value| {
            value
                .int()
                .filter(|number| number.unsigned_abs() >> 64 == 0)
        };
        let gap = result
            .and_then(narrow)
            .zip(goal.want.target().as_ref().and_then(narrow));
        let mut numbers = Vec::new();
        let cell = &self.draft.cells[id];
        let bits = cell.format.bits;
        if let Some(members) = cell
            .enumeration
            .filter(|_| trace.only_cell().is_none() || gap.is_none())
        {
            let mut rng = Rng::new(cell.key);
            numbers.extend((0..8).filter_map(|_| rng.pick(&self.spec.enums[members].values)));
        }
        if let Some((result, target)) = gap {
            // This keeps the cell's other bits if the expression is a mask.
            numbers.push(old ^ result ^ target);
            self.draft.cells[id].value = Value::Int(old + SLOPE_STEP);
            let further = self.eval(goal.expr, &goal.scope);
            if let Some(further) = further.as_ref().and_then(narrow).filter(|&n| n != result) {
                let estimate = old + (target - result) * SLOPE_STEP / (further - result);
                numbers.extend([estimate, estimate + 1]);
            }
        }
        let compared = trace
            .compared
            .iter()
            .filter_map(|[left, right]| narrow(left).zip(narrow(right)));
        let gaps: Vec<(i128, i128)> = compared.chain(gap).collect();
        for &(left, right) in &gaps {
            numbers.extend([
                right,
                left,
                right + 1,
                right - 1,
                old + right - left,
                old + left - right,
            ]);
        }
        // The expression may take its bits from anywhere in the cell.
        for difference in gaps
            .iter()
            .map(|(left, right)| left ^ right)
            .filter(|n| (1..256).contains(n))
        {
            numbers.extend((0..bits).map(|shift| old ^ (difference << shift)));
        }
        numbers.extend(0..8);
        self.spend_on_bytes(numbers.len() * 4);
        let mut seen = std::collections::BTreeSet::new();
        numbers.retain(|&number| seen.insert(number));
        numbers.into_iter().map(Value::Int).collect()
    }
}

fn strings_to_try(room: usize, want: &Want, trace: &Trace) -> Vec<Value> {
    let compared = trace.compared.iter().flatten().cloned();
    let mut strings = Vec::new();
    for value in want
        .target()
        .into_iter()
        .chain(compared)
        .chain([Value::Int(1)])
    {
        match value {
            // The string may be read as a number, or byte by byte.
            Value::Int(number) if room <= 32 => {
                strings.push(format!("{number:0room$}").as_bytes().into());
                strings.push(format!("{number:0room$o}").as_bytes().into());
                strings.push(vec![number as u8; room][..].into());
            }
            other => strings.push(other),
        }
    }
    strings
}
