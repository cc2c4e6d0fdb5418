// Draws each element that has `data-chart`, which holds the JSON of `pages/chart.rs`.

/**
 * @typedef {object} Chart
 * @property {number[]} seconds
 * @property {[string, (number | null)[]][]} series
 * @property {[number, number][]} plateaus
 * @property {number[]} promotions
 */

const HEIGHT = 220;
const COLOURS = 4;
/** Seconds between the ticks of the time axis, so that they fall on whole units. */
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800, 2592000];
/** @type {[number, string][]} */
const UNITS = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

/** @type {Map<HTMLElement, uPlot>} */
const plots = new Map();

/** @param {string} name */
function colour(name) {
  return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** The two largest units, such as `3h 20m`. @param {number} seconds */
function duration(seconds) {
  let left = Math.round(seconds);
  const parts = UNITS.flatMap(([size, unit]) => {
    const count = Math.floor(left / size);
    left -= count * size;
    return count > 0 ? [`${count}${unit}`] : [];
  });
  return parts.slice(0, 2).join(" ") || "0";
}

/** Shades the plateaus, and rules a line at each promotion. @param {uPlot} plot @param {Chart} chart */
function drawMarks(plot, chart) {
  const { ctx, bbox } = plot;
  const place = (/** @type {number} */ time) =>
    Math.min(Math.max(plot.valToPos(time, "x", true), bbox.left), bbox.left + bbox.width);
  ctx.save();
  ctx.fillStyle = colour("plateau")();
  for (const [from, to] of chart.plateaus) ctx.fillRect(place(from), bbox.top, place(to) - place(from), bbox.height);
  ctx.fillStyle = colour("good")();
  for (const time of chart.promotions) ctx.fillRect(place(time), bbox.top, devicePixelRatio, bbox.height);
  ctx.restore();
}

/** @param {HTMLElement} element */
function draw(element) {
  /** @type {Chart} */
  const chart = JSON.parse(element.dataset["chart"] ?? "");
  const axis = { stroke: colour("muted"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  /** @type {uPlot.Options} */
  const options = {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    scales: { x: { time: false }, y: { range: (_plot, _low, high) => [0, (high || 1) * 1.05] } },
    axes: [
      { ...axis, size: 28, space: 70, incrs: TICKS, values: (_plot, times) => times.map(duration) },
      { ...axis, size: 52, values: (_plot, values) => values.map((value) => compact.format(value)) },
    ],
    series: [
      { label: "Fuzzing time", value: (_plot, time) => (time === null ? "" : duration(time)) },
      ...chart.series.map(([label, values], at) => ({
        label,
        stroke: colour(`series-${at % COLOURS}`),
        width: 2,
        // A single sample makes no line.
        points: { show: values.filter((it) => it !== null).length === 1, size: 8 },
        /** @type {uPlot.Series.Value} */
        value: (_plot, value) => value?.toLocaleString("en") ?? "",
      })),
    ],
    legend: { markers: { stroke: (_plot, at) => `var(--series-${(at - 1) % COLOURS})` } },
    hooks: { drawAxes: [(plot) => drawMarks(plot, chart)] },
  };
  return new uPlot(options, [chart.seconds, ...chart.series.map(([, values]) => values)], element);
}

/** Draws the charts that are new on the page, and lets go of those that have left it. */
export function drawCharts() {
  for (const [element, plot] of plots) {
    if (!element.isConnected) {
      plot.destroy();
      plots.delete(element);
    }
  }
  for (const element of document.querySelectorAll("[data-chart]")) {
    if (element instanceof HTMLElement && !plots.has(element)) plots.set(element, draw(element));
  }
}

addEventListener("resize", () => {
  for (const [element, plot] of plots) plot.setSize({ width: element.clientWidth, height: HEIGHT });
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const plot of plots.values()) plot.redraw(false, true);
});
