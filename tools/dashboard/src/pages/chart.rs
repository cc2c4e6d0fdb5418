//! A chart as the JSON that `assets/charts.js` draws.

use fuzzpilot_base::text::printable_json;
use serde::Serialize;

/// Curves over seconds of fuzzing.
#[derive(Default, Serialize)]
pub struct Chart {
    pub title: String,
    pub seconds: Vec<f64>,
    /// The name of each curve, and its value at each time.
    pub series: Vec<(String, Vec<Option<f64>>)>,
    pub plateaus: Vec<[f64; 2]>,
    pub promotions: Vec<f64>,
}

/// A chart as a template takes it.
#[derive(Serialize)]
pub struct Figure {
    title: String,
    /// In words, for those who cannot see it.
    description: String,
    has_marks: bool,
    json: String,
}

impl Chart {
    /// `None` if there is nothing to draw.
    pub fn figure(self) -> Option<Figure> {
        let ending = |(name, values): &(String, Vec<Option<f64>>)| {
            Some(format!(
                "{name} ends at {}",
                values.iter().flatten().last()?
            ))
        };
        let endings = Vec::from_iter(self.series.iter().filter_map(ending));
        (!endings.is_empty() && self.seconds.last() > Some(&0.0)).then(|| Figure {
            description: format!("{} over time: {}", self.title, endings.join(", ")),
            has_marks: !(self.plateaus.is_empty() && self.promotions.is_empty()),
            json: printable_json(&serde_json::to_string(&self).unwrap_or_default()),
            title: self.title,
        })
    }
}
