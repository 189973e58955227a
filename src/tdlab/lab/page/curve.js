// The learning curves.

import { shape, short } from "./draw.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [64, 16, 28, 36];
const LOG_AXIS_ABOVE = 1000; // episodes

function roundTicks(low, high, smallest = 0) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = Math.max(unit * [1, 2, 5, 10].find((times) => (high - low) / (unit * times) <= 5), smallest);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

// A few huge early episodes would flatten the rest, so they may run off the chart.
function range(lines, measure) {
  const values = lines.flatMap((line) => line.curve[measure]);
  const later = lines.flatMap((line) => line.curve[measure].slice(Math.floor(line.curve[measure].length / 2)));
  const [under, over] = [0.1, 0.9].map((share) => later.sort((a, b) => a - b)[Math.floor(share * later.length)]);
  const reach = Math.max(Math.abs(under), Math.abs(over)) || Infinity;
  const [low, high] = [Math.max(Math.min(...values), under - reach), Math.min(Math.max(...values), over + reach)];
  const room = (high - low) / 20 || 1;
  return [low - room, high + room];
}

export function drawCurves(svg, lines, measure, continuing) {
  const { width, height } = svg.getBoundingClientRect();
  const text = (x, y, words, anchor = "middle", more = {}) => shape("text", { x, y, "text-anchor": anchor, ...more }, words);
  const last = Math.max(0, ...lines.flatMap((line) => line.curve.episode));
  if (!last) {
    svg.replaceChildren(text(width / 2, height / 2, continuing ? "A point comes every 1,000 steps." : "No episode has ended yet."));
    return;
  }
  const logarithmic = last > LOG_AXIS_ABOVE;
  const along = logarithmic ? Math.log10 : (episode) => episode;
  const [low, high] = range(lines, measure);
  const x = (episode) => LEFT + ((width - LEFT - RIGHT) * along(episode)) / along(last);
  const y = (value) => height - BOTTOM - ((height - BOTTOM - TOP) * (value - low)) / (high - low);
  const across = logarithmic ? roundTicks(0, along(last), 1).map((power) => 10 ** power) : roundTicks(0, last, 1);
  const plot = { x: LEFT, y: TOP, width: width - LEFT, height: height - TOP - BOTTOM };
  const drawn = lines.map(({ curve }, i) => {
    const points = curve.episode.map((episode, k) => `${x(episode)},${y(curve[measure][k])}`);
    return shape("polyline", { points: points.join(" "), class: i ? "second" : "" });
  });
  svg.replaceChildren(
    ...roundTicks(low, high).flatMap((tick) => [
      shape("line", { x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick), class: "rule" }),
      text(LEFT - 6, y(tick) + 4, short(tick), "end"),
    ]),
    ...across.map((tick) => text(x(tick), height - BOTTOM + 15, short(tick))),
    text((LEFT + width) / 2, height - 4, (continuing ? "thousands of steps" : "episode") + (logarithmic ? " (log scale)" : "")),
    text(-height / 2, 11, `${measure} per ${continuing ? "1,000 steps" : "episode"}`, "middle", { transform: "rotate(-90)" }),
    shape("svg", { ...plot, viewBox: Object.values(plot).join(" ") }, ...drawn),
    ...lines.flatMap(({ name }, i) => [
      shape("polyline", { points: `${LEFT + 145 * i},12 ${LEFT + 145 * i + 24},12`, class: i ? "second" : "" }),
      text(LEFT + 145 * i + 28, 16, name, "start"),
    ]),
  );
}
