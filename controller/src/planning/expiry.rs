//! How long a planned recipe stays live: while it pays.

use fuzzpilot_campaign::record::YieldRow;
use fuzzpilot_engine::recipe::Recipe;
use std::time::Duration;

/// On probation, a recipe must find new edges this many times as often as the others do.
const PROMOTION_MARGIN: f64 = 2.0;
const MAX_PROBATION: Duration = Duration::from_secs(10);
/// The plateau windows without a find after which a recipe is retired.
const BARREN_WINDOWS_ON_PROBATION: u32 = 4;
const BARREN_WINDOWS_PROMOTED: u32 = 10;
/// Fewer executions than this say nothing against a recipe.
const MIN_BARREN_EXECS: u64 = 1000;

#[derive(Debug, PartialEq)]
pub(super) enum Review {
    Stay,
    Promote(String),
    Retire(String),
}

#[derive(Clone, Copy, Default)]
struct Tally {
    execs: u64,
    edge_finds: u64,
}

/// Tracks one planned recipe's yield. Times are measured from the start of the run.
pub(super) struct Expiry {
    pub tag: String,
    /// Kept for its promotion; `None` once it is promoted.
    pub on_probation: Option<Recipe>,
    pub last_paid: Duration,
    began: Duration,
    own: Tally,
    others: Tally,
    barren_execs: u64,
}

impl Expiry {
    pub fn new(tag: String, on_probation: Option<Recipe>, now: Duration) -> Self {
        Self {
            tag,
            on_probation,
            last_paid: now,
            began: now,
            own: Tally::default(),
            others: Tally::default(),
            barren_execs: 0,
        }
    }

    pub fn count(&mut self, rows: &[YieldRow], now: Duration) {
        let mut has_paid = false;
        for row in rows {
            let tally = if row.recipe == self.tag {
                self.barren_execs += row.execs;
                has_paid |= row.edge_finds + row.faults > 0;
                &mut self.own
            } else {
                &mut self.others
            };
            tally.execs += row.execs;
            tally.edge_finds += row.edge_finds;
        }
        if has_paid {
            (self.last_paid, self.barren_execs) = (now, 0);
        }
    }

    pub fn review(&self, now: Duration, window: Duration) -> Review {
        let rate = |tally: Tally| tally.edge_finds as f64 / tally.execs.max(1) as f64;
        let Tally { execs, edge_finds } = self.own;
        if self.on_probation.is_some()
            && now - self.began >= window.min(MAX_PROBATION)
            && edge_finds > 0
            && rate(self.own) >= PROMOTION_MARGIN * rate(self.others)
        {
            return Review::Promote(format!(
                "on probation, {edge_finds} finds with new edges in {execs} executions"
            ));
        }
        let patience = match self.on_probation {
            Some(_) => BARREN_WINDOWS_ON_PROBATION,
            None => BARREN_WINDOWS_PROMOTED,
        };
        if now - self.last_paid >= window.saturating_mul(patience)
            && self.barren_execs >= MIN_BARREN_EXECS
        {
            let barren = self.barren_execs;
            return Review::Retire(format!(
                "{edge_finds} finds with new edges, none in its last {barren} executions"
            ));
        }
        Review::Stay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: Duration = Duration::from_secs(30);

    fn after(on_probation: bool, own_finds: u64, other_finds: u64, seconds: u64) -> Review {
        let mut expiry = Expiry::new(
            "own".into(),
            on_probation.then(Recipe::default),
            Duration::ZERO,
        );
        let row = |recipe: &str, edge_finds: u64| YieldRow {
            recipe: recipe.into(),
            execs: 5000,
            edge_finds,
            ..YieldRow::default()
        };
        expiry.count(
            &[row("own", own_finds), row("other", other_finds)],
            Duration::ZERO,
        );
        expiry.count(&[row("own", 0), row("other", 0)], Duration::from_secs(1));
        expiry.review(Duration::from_secs(seconds), WINDOW)
    }

    #[test]
    fn probation_ends_in_promotion_only_for_a_recipe_that_beats_the_rest() {
        assert_eq!(after(true, 9, 2, 5), Review::Stay);
        assert!(matches!(after(true, 9, 2, 10), Review::Promote(_)));
        assert_eq!(after(true, 9, 8, 10), Review::Stay);
        assert!(matches!(after(true, 0, 0, 120), Review::Retire(_)));
    }

    #[test]
    fn a_winner_keeps_its_place_for_longer_but_not_for_ever() {
        assert_eq!(after(false, 9, 0, 299), Review::Stay);
        assert!(matches!(after(false, 9, 0, 300), Review::Retire(_)));
    }
}
