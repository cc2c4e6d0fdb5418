//! A chart of counts over time, as SVG that stands alone or inside a page, light or dark.
//!
//! Horizontal positions are percentages, so a page may set any width and the text keeps its size.

use fuzzpilot_base::text::{clean, compact};
use minijinja::HtmlEscape;
use std::fmt::{self, Display, Formatter};

/// The plot's left edge and width, in percent.
const LEFT: f64 = 11.0;
const WIDTH: f64 = 85.0;
/// The plot's top edge and height, and the legend's line height, in pixels.
const TOP: f64 = 30.0;
const HEIGHT: f64 = 250.0;
const LINE: f64 = 20.0;
/// Curves are drawn in a square of this side, which is stretched over the plot.
const SIDE: f64 = 1000.0;
const COLOURS: usize = 8;
const TIME_UNITS: [(f64, &str); 4] = [(86400.0, "d"), (3600.0, "h"), (60.0, "min"), (1.0, "s")];
const STYLE: &str = include_str!("chart.css");

/// Curves over time, with shaded stretches and markers. Times are in seconds.
#[derive(Default)]
pub struct Chart {
    /// What the vertical axis counts; shown above it.
    pub title: String,
    pub series: Vec<Series>,
    /// Shaded stretches of time, and their name in the legend.
    pub spans: Vec<(f64, f64)>,
    pub spans_name: String,
    /// Moments with their tooltips, and their name in the legend.
    pub markers: Vec<(f64, String)>,
    pub markers_name: String,
}

/// One curve of a chart.
#[derive(Default)]
pub struct Series {
    pub name: String,
    /// Time and value, in order of time.
    pub points: Vec<(f64, f64)>,
    /// Whether a value holds until the next point, as opposed to a straight line towards it.
    pub is_stepped: bool,
    /// Time, low and high of a tinted band around the line; may be empty.
    pub band: Vec<(f64, f64, f64)>,
}

impl Chart {
    pub fn to_svg(&self) -> String {
        let extents = self.series.iter().flat_map(|series| {
            let band = series.band.iter().map(|&(time, _, high)| (time, high));
            series.points.iter().copied().chain(band)
        });
        let (end, highest) = extents
            .filter(|(time, value)| time.is_finite() && value.is_finite())
            .fold((1.0, 1.0), |(end, highest), (time, value)| {
                (time.max(end), value.max(highest))
            });
        let value_step = round_step(highest);
        let top = ((highest / value_step).floor() + 1.0) * value_step;
        let drawing = Drawing {
            chart: self,
            end,
            top,
            value_step,
        };
        drawing.to_string()
    }
}

/// A whole number of the form 1, 2 or 5 × 10ⁿ that cuts `range` into at most five parts.
fn round_step(range: f64) -> f64 {
    let least = (range / 5.0).max(1.0);
    let power = 10f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    steps.find(|&step| step >= least).unwrap_or(10.0 * power)
}

fn escaped(text: &str) -> String {
    HtmlEscape(&clean(text)).to_string()
}

/// `value` as a part of `whole`, from 0 to 1 whatever the input.
fn part(value: f64, whole: f64) -> f64 {
    if value > 0.0 {
        (value / whole).min(1.0)
    } else {
        0.0
    }
}

struct Drawing<'a> {
    chart: &'a Chart,
    end: f64,
    top: f64,
    value_step: f64,
}

impl Drawing<'_> {
    fn x(&self, time: f64) -> f64 {
        LEFT + WIDTH * part(time, self.end)
    }

    fn y(&self, value: f64) -> f64 {
        TOP + HEIGHT * (1.0 - part(value, self.top))
    }

    fn axes(&self, svg: &mut Formatter) -> fmt::Result {
        let ticks = |step: f64, last: f64| {
            let all = (0..=6).map(move |index| f64::from(index) * step);
            all.take_while(move |&tick| tick <= last)
        };
        let right = LEFT + WIDTH;
        for value in ticks(self.value_step, self.top) {
            let (y, label) = (self.y(value), compact(value));
            writeln!(
                svg,
                r#"<line class="grid" x1="{LEFT}%" x2="{right}%" y1="{y:.1}" y2="{y:.1}"/><text x="{LEFT}%" dx="-5" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
            )?;
        }
        let fitting = TIME_UNITS.iter().find(|(unit, _)| self.end >= 3.0 * unit);
        let (unit, symbol) = fitting.unwrap_or(&TIME_UNITS[3]);
        let y = TOP + HEIGHT + 18.0;
        for count in ticks(round_step(self.end / unit), self.end / unit) {
            let (x, label) = (self.x(count * unit), compact(count));
            writeln!(
                svg,
                r#"<text x="{x:.2}%" y="{y}" text-anchor="middle">{label} {symbol}</text>"#
            )?;
        }
        Ok(())
    }

    /// The corners of a line, in the stretched square.
    fn corners(&self, points: impl Iterator<Item = (f64, f64)>, is_stepped: bool) -> Vec<String> {
        let mut corners = Vec::new();
        let mut last_y = None;
        for (time, value) in points {
            let x = SIDE * part(time, self.end);
            let y = SIDE * (1.0 - part(value, self.top));
            let held = last_y.replace(y).filter(|&held| is_stepped && held != y);
            let heights = held.into_iter().chain([y]);
            corners.extend(heights.map(|y| format!("{x:.1},{y:.1}")));
        }
        corners
    }

    fn curves(&self, svg: &mut Formatter) -> fmt::Result {
        writeln!(
            svg,
            r#"<svg x="{LEFT}%" y="{TOP}" width="{WIDTH}%" height="{HEIGHT}" viewBox="0 0 {SIDE} {SIDE}" preserveAspectRatio="none" overflow="visible">"#
        )?;
        for (index, series) in self.chart.series.iter().enumerate() {
            let (colour, is_stepped) = (index % COLOURS, series.is_stepped);
            if !series.band.is_empty() {
                let band = series.band.iter();
                let low = self.corners(band.clone().map(|edge| (edge.0, edge.1)), is_stepped);
                let mut outline = self.corners(band.map(|edge| (edge.0, edge.2)), is_stepped);
                outline.extend(low.into_iter().rev());
                let outline = outline.join(" ");
                writeln!(
                    svg,
                    r#"<polygon class="band c{colour}" points="{outline}"/>"#
                )?;
            }
            let points = series.points.iter().copied();
            let line = self.corners(points, is_stepped).join(" ");
            writeln!(
                svg,
                r#"<polyline class="curve c{colour}" points="{line}"/>"#
            )?;
        }
        writeln!(svg, "</svg>")?;
        // The dot at the end is all there is to see of a series with one point.
        for (index, series) in self.chart.series.iter().enumerate() {
            if let Some(&(time, value)) = series.points.last() {
                let (x, y, colour) = (self.x(time), self.y(value), index % COLOURS);
                writeln!(
                    svg,
                    r#"<circle class="c{colour}" cx="{x:.2}%" cy="{y:.1}" r="3.5"/>"#
                )?;
            }
        }
        Ok(())
    }

    /// Each entry's class and name.
    fn legend(&self) -> Vec<(String, &str)> {
        let chart = self.chart;
        let series = chart.series.iter().enumerate();
        let mut entries: Vec<(String, &str)> = series
            .map(|(index, series)| (format!("c{}", index % COLOURS), series.name.as_str()))
            .collect();
        if !chart.spans.is_empty() {
            entries.push(("span".into(), &chart.spans_name));
        }
        if !chart.markers.is_empty() {
            entries.push(("mark".into(), &chart.markers_name));
        }
        entries
    }
}

impl Display for Drawing<'_> {
    fn fmt(&self, svg: &mut Formatter) -> fmt::Result {
        let (legend, title) = (self.legend(), escaped(&self.chart.title));
        let (bottom, legend_top) = (TOP + HEIGHT, TOP + HEIGHT + 34.0);
        let height = legend_top + LINE * legend.len() as f64;
        writeln!(
            svg,
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="chart" width="760" height="{height}" role="img" aria-label="{title}"><style>{STYLE}</style><rect class="paper" width="100%" height="100%"/><text class="title" x="{LEFT}%" y="16">{title}</text>"#
        )?;
        for &(from, to) in &self.chart.spans {
            let (x, width) = (self.x(from), (self.x(to) - self.x(from)).max(0.0));
            writeln!(
                svg,
                r#"<rect class="span" x="{x:.2}%" y="{TOP}" width="{width:.2}%" height="{HEIGHT}"/>"#
            )?;
        }
        self.axes(svg)?;
        for (time, tooltip) in &self.chart.markers {
            let (x, tooltip) = (self.x(*time), escaped(tooltip));
            writeln!(
                svg,
                r#"<g class="mark"><title>{tooltip}</title><line x1="{x:.2}%" x2="{x:.2}%" y1="{TOP}" y2="{bottom}"/><circle cx="{x:.2}%" cy="{TOP}" r="4"/></g>"#
            )?;
        }
        self.curves(svg)?;
        for (row, (class, name)) in legend.iter().enumerate() {
            let (y, name) = (legend_top + LINE * row as f64, escaped(name));
            writeln!(
                svg,
                r#"<rect class="{class}" x="{LEFT}%" y="{y}" width="12" height="12" rx="3"/><text x="{LEFT}%" dx="18" y="{y}" dy="10">{name}</text>"#
            )?;
        }
        write!(svg, "</svg>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(points: Vec<(f64, f64)>, is_stepped: bool) -> Chart {
        let series = Series {
            name: "</text><script>\x1b".into(),
            points,
            is_stepped,
            band: Vec::new(),
        };
        Chart {
            series: vec![series],
            ..Chart::default()
        }
    }

    #[test]
    fn a_step_holds_its_value_and_a_line_does_not() {
        let points = vec![(0.0, 20.0), (10.0, 90.0)];
        let line = chart(points.clone(), false).to_svg();
        assert!(
            line.contains(r#"points="0.0,800.0 1000.0,100.0""#),
            "{line}"
        );
        let steps = chart(points, true).to_svg();
        assert!(steps.contains(r#"points="0.0,800.0 1000.0,800.0 1000.0,100.0""#));
    }

    #[test]
    fn odd_numbers_and_names_leave_the_drawing_whole() {
        for odd in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e18] {
            let svg = chart(vec![(odd, odd)], true).to_svg();
            for harm in ["NaN", "inf", "<script", "\x1b"] {
                assert!(!svg.contains(harm), "{svg}");
            }
        }
    }
}
