//! Writes repeated attributes, and makes their counts and end conditions agree.

use super::generate::{OBJECT_LEVELS, Place};
use super::pass::{Goal, Pass, child_key};
use super::solve::Want;
use super::spec::{Kind, Repeat};
use super::value::{List, Value};

/// A list that will not end is given up after this many more items than were wanted.
const MAX_OVERDUE_ITEMS: usize = 256;

impl<'a> Pass<'a> {
    /// Writes an attribute, with all its items if it repeats.
    pub fn attribute(&mut self, mut place: Place<'a>) -> Option<()> {
        let Some(repeat) = &place.attribute.repeat else {
            return self.item(&place);
        };
        let (items, key) = (List::default(), place.key);
        self.store(&place, Value::List(items.clone()));
        place.items = Some(items.clone());
        let models = self.plan_items(&place)?;
        let mut count = models.len();
        if let Repeat::Count(expr) = repeat {
            let copied = models.iter().flatten().count();
            let fallback = if copied > 0 {
                (copied, copied)
            } else {
                (1, 16)
            };
            count =
                self.decide_number(expr, &self.scope_at(&place), &[(count, count), fallback])?;
        }
        // If the count cannot grow, the new items give way.
        let mut models = models
            .clone()
            .into_iter()
            .filter(|model| model.is_some() || count >= models.len());
        let is_open = self.draft.streams[place.stream].limit.is_none();
        loop {
            let stream = &mut self.draft.streams[place.stream];
            let is_enough = place.index >= count;
            match repeat {
                Repeat::Count(_) if is_enough => return Some(()),
                Repeat::ToEnd if stream.is_at_end() || (is_open && is_enough) => {
                    stream.end_here();
                    return Some(());
                }
                _ => place.key = child_key(key, place.index),
            }
            place.model = models.next().flatten();
            if let Repeat::Until(until) = repeat {
                let goal = Goal {
                    until,
                    scope: self.scope_at(&place),
                    items: items.clone(),
                    is_last: place.index + 1 >= count,
                    is_overdue: is_enough && place.index > 0,
                };
                if self.item_until(&place, goal)? {
                    return Some(());
                } else if place.index > count + MAX_OVERDUE_ITEMS && self.parsed_seed.is_none() {
                    return None;
                }
            } else {
                self.item(&place)?;
            }
            place.index += 1;
        }
    }

    /// Gives the model of each item that the list should have, or `None` for a new one.
    fn plan_items(&mut self, place: &Place<'a>) -> Option<Vec<Option<Value>>> {
        let mut rng = place.rng("repeat");
        // The outermost lists hold the records, which are what varies most.
        let is_outermost = self.depth <= 2 * OBJECT_LEVELS;
        let is_until = matches!(place.attribute.repeat, Some(Repeat::Until(_)));
        let copied = self.template.zip(place.model.as_ref());
        let Some(mut models) = copied.and_then(|(template, model)| template.items(model)) else {
            // Single bytes up to a last one are a number, and a long one is too large for a size.
            let is_varint = matches!(place.attribute.kind, Kind::User(id, _) if is_until && self.spec.types[id].fixed_bits == Some(8));
            let count = match self.is_ample() || rng.one_in(16) || (is_varint && !rng.one_in(8)) {
                true => 0,
                false => rng.between(1, if is_outermost { 6 } else { 3 }),
            };
            self.choices += count;
            return Some(vec![None; count]);
        };
        self.spend(models.len())?;
        if !self.is_ample()
            && if is_outermost {
                !rng.one_in(4)
            } else {
                rng.one_in(8)
            }
        {
            for _ in 0..rng.between(1, 2) {
                let places = models.len() + usize::from(!is_until);
                models.insert(rng.below(places), None);
                self.choices += 1;
            }
        }
        Some(models)
    }

    /// Writes an item of a `repeat-until`, and says whether it ends the list.
    fn item_until(&mut self, place: &Place<'a>, goal: Goal<'a>) -> Option<bool> {
        self.goals.push(goal);
        let result = self.item(place);
        let Goal {
            until,
            items,
            is_last,
            ..
        } = self.goals.pop().filter(|_| result.is_some())?;
        let mut scope = self.scope_at(place);
        scope.item = items.borrow().get(place.index).cloned();
        if !self.solve(until, &scope, Want::equal(is_last)) && is_last {
            // Many lists also stop at the end of the stream.
            let limit = self.draft.streams[place.stream].limit;
            self.draft.streams[place.stream].end_here();
            if self.eval_int(until, &scope)? == 0 {
                self.draft.streams[place.stream].limit = limit;
            }
        }
        self.decide(until, &scope, None)
    }

    /// Lets a new cell end or continue the lists around it, before anything else depends on it.
    pub fn pursue_goals(&mut self, cell: usize) {
        for Goal {
            until,
            mut scope,
            items,
            is_last,
            ..
        } in self.goals.clone()
        {
            scope.item = items.borrow().get(scope.index).cloned();
            self.trying(|pass| {
                if pass.traced(until, &scope).1.cells.contains(&cell)
                    && pass.solve(until, &scope, Want::equal(is_last))
                {
                    pass.keep(until, &scope, None);
                }
            });
        }
    }
}
