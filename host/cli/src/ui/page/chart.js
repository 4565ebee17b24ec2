// A small line chart of one measure over time.
import { element } from "./dom.js";
import { duration } from "./format.js";

const [WIDTH, HEIGHT] = [1000, 100];
const SHORTEST_SPAN_MS = 60_000;
/** A longer pause between samples means that the database was away, so the line breaks. */
const LONGEST_GAP_MS = 10_000;

/** The first of 2, 4, 6, 8, 10, 20... that is at least `value`. Each has a whole number as its half. */
export function roundUp(/** @type {number} */ value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return [2, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= value);
}

/**
 * @param {object} chart
 * @param {string} chart.title
 * @param {string} chart.unit
 * @param {string} chart.tone
 * @param {{ at: number, value: number }[]} chart.points Oldest first.
 * @param {(value: number) => string} chart.format
 * @param {(highest: number) => number} [chart.topFor] Chooses the top of the scale.
 */
export function chart({ title, unit, tone, points, format, topFor = roundUp }) {
  const last = points.at(-1) ?? { at: 0, value: 0 };
  const span = Math.max(SHORTEST_SPAN_MS, last.at - (points[0]?.at ?? 0));
  const highest = Math.max(0, ...points.map(({ value }) => value));
  const top = topFor(highest);
  const x = ({ at }) => Math.round(WIDTH * (1 - (last.at - at) / span));
  const y = ({ value }) => (HEIGHT * (1 - value / top)).toFixed(1);

  const runs = [];
  points.forEach((point, index) => {
    if (index === 0 || point.at - points[index - 1].at > LONGEST_GAP_MS) runs.push([]);
    runs.at(-1).push(point);
  });
  const line = (run) => `M${run.map((point) => `${x(point)} ${y(point)}`).join("L")}`;
  const area = (run) => `${line(run)}V${HEIGHT}H${x(run[0])}Z`;
  const tooltips = points.slice(1).map((point, index) => {
    const place = { x: x(points[index]), width: x(point) - x(points[index]), height: HEIGHT };
    return element(
      "rect",
      place,
      element("title", {}, `${new Date(point.at).toLocaleTimeString()}: ${format(point.value)}`),
    );
  });

  const summary = `${title}: ${format(last.value)} now, and at most ${format(highest)} in the last ${duration(span)}`;
  const labels = (kind, ...texts) =>
    element(
      `div.${kind}`,
      { "aria-hidden": "true" },
      texts.map((text) => element("span", {}, text)),
    );
  return element(
    `figure.card.chart.${tone}`,
    {},
    element("figcaption", {}, title, element("strong", {}, format(last.value), element("small", {}, unit))),
    element(
      "div.plot",
      {},
      element(
        "svg",
        { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": summary },
        element("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join("") }),
        element("path.area", { d: runs.map(area).join("") }),
        element("path.line", { d: runs.map(line).join("") }),
        tooltips,
      ),
      labels("scale", format(top), format(top / 2), "0"),
      labels("span", `${duration(span)} ago`, "now"),
    ),
  );
}
