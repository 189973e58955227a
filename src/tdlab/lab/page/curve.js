// The learning curves. A line is a list of [episode, value].

import { shape, short, times } from "./draw.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [42, 14, 8, 32];
const LOG_AXIS_ABOVE = 1000; // episodes

function roundTicks(low, high, smallest = 0) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = Math.max(unit * [1, 2, 5, 10].find((size) => (high - low) / (unit * size) <= 5), smallest);
  const first = Math.ceil(low / step);
  return times(Math.floor(high / step) - first + 1, (i) => (first + i) * step);
}

// A few huge early episodes would flatten the rest, so those may run off the chart.
function range(lines, clips) {
  const values = lines.flat().map(([, value]) => value);
  const later = lines.flatMap((line) => line.slice(line.length / 2)).map(([, value]) => value).sort((a, b) => a - b);
  const [under, over] = [0.1, 0.9].map((share) => later[Math.floor(share * later.length)]);
  const reach = (clips && Math.max(Math.abs(under), Math.abs(over))) || Infinity;
  const low = Math.max(Math.min(...values, clips ? Infinity : 0), under - reach);
  const high = Math.min(Math.max(...values, clips ? -Infinity : 0), over + reach);
  const room = (high - low || Math.abs(high) || 20) / 20;
  return [low - room, high + room];
}

export function drawCurves(svg, views, measure, continuing) {
  const { width, height } = svg.getBoundingClientRect();
  const text = (x, y, words, anchor = "middle") => shape("text", { x, y, "text-anchor": anchor }, words);
  const lines = views.map(({ curves }) => {
    const [episodes, values] = curves?.[measure] ?? [[], []];
    return episodes.map((episode, i) => [episode, values[i]]).filter(([, value]) => value !== null);
  });
  const last = Math.max(0, ...lines.flat().map(([episode]) => episode));
  if (!last) {
    const why = continuing ? "A point comes every 1,000 steps." : "No episode has ended yet.";
    return svg.replaceChildren(text(width / 2, height / 2, measure === "error" && !views.some((view) => view.aim) ? "There is no exact solution." : why));
  }
  const logarithmic = last > LOG_AXIS_ABOVE;
  const along = logarithmic ? (episode) => Math.log10(Math.max(episode, 1)) : (episode) => episode;
  const [low, high] = range(lines, measure === "return" || measure === "steps");
  const x = (episode) => LEFT + ((width - LEFT - RIGHT) * along(episode)) / along(last);
  const y = (value) => height - BOTTOM - ((height - BOTTOM - TOP) * (value - low)) / (high - low);
  const across = logarithmic ? roundTicks(0, along(last), 1).map((power) => 10 ** power) : roundTicks(0, last, 1);
  const plot = { x: LEFT, y: TOP, width: width - LEFT, height: height - TOP - BOTTOM };
  const drawn = lines.map((line) => {
    const points = line.map(([at, value]) => `${x(at)},${y(value)}`);
    return shape("polyline", points.length === 1 ? { points: [points, points], class: "dot" } : { points: points.join(" ") });
  });
  svg.replaceChildren(
    ...roundTicks(low, high).flatMap((tick) => [
      shape("line", { x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick), class: "rule" }),
      text(LEFT - 4, y(tick) + 4, short(tick, 4), "end"),
    ]),
    ...across.map((tick) => text(x(tick), height - BOTTOM + 13, short(tick))),
    text((LEFT + width) / 2, height - 4, (continuing ? "episodes of 1,000 steps" : "episodes") + (logarithmic ? " (log scale)" : "")),
    shape("svg", { ...plot, viewBox: Object.values(plot).join(" ") }, ...drawn),
  );
}
