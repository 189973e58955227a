// One panel's grid: the board, the values on it, and pointing at it by mouse, finger or keyboard.

import { isSolid, shownCells } from "./board.js";
import { element, short, signed, times } from "./draw.js";

const KINDS = { ".": "open", "#": "wall", S: "start", G: "goal", C: "cliff", H: "hole" };
const ARROWS = ["↖", "↑", "↗", "←", "•", "→", "↙", "↓", "↘"];
const KEYS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const LAYERS = ["trace", "walker", "letter", "arrows", "value", "exact", "each", "pays", "tick"];

export const arrow = (move) => (move ? ARROWS[3 * move[0] + move[1] + 4] : "");
const moves = ([down, right]) => down || right;
const bearing = ([down, right]) => (Math.atan2(right, -down) * 180) / Math.PI; // clockwise from up
const best = (values) => (values.some((value) => value !== null) ? Math.max(...values.map((value) => value ?? -Infinity)) : null);
const gust = (push) => (push > 0 ? "↑" : "↓") + Math.abs(push);
const tint = (colour, share) => `color-mix(in srgb, var(--${colour}) ${100 * Math.min(Math.abs(share), 1)}%, white)`;

function describe(board, { kind, reward, jump }, row, column) {
  const pays = reward ?? ("CH".includes(kind) ? -100 : kind === "G" ? board.step_reward : null);
  const facts = [KINDS[kind], pays !== null && `pays ${signed(pays)}`, board.wind[column] && `wind ${gust(board.wind[column])}`];
  if (jump) facts.push(`jumps to (${jump[0]}, ${jump[1]}) for ${signed(jump[2])}`);
  return `(${row}, ${column}) ${facts.filter(Boolean).join(", ")}`;
}

// A wedge for each action, pointing its way.
function wedges(colours, steps) {
  const around = steps.map((move, i) => [bearing(move), colours[i]]).filter((_, i) => moves(steps[i])).sort(([a], [b]) => a - b);
  const width = 360 / around.length;
  return `conic-gradient(from ${around[0][0] - width / 2}deg, ${around.map(([, colour], i) => `${colour} 0 ${width * (i + 1)}deg`)})`;
}

export class Grid {
  // `on` has read(state), paint(row, column) and lift().
  constructor(board, on) {
    Object.assign(this, { board, on, cells: [], node: board.querySelector(".grid") });
    this.node.onpointerdown = (event) => {
      if (event.button) return;
      this.node.setPointerCapture(event.pointerId);
      this.drag((this.last = this.under(event)));
    };
    this.node.onpointermove = (event) => (this.last ? this.drag(this.under(event)) : this.read(this.under(event)));
    this.node.onlostpointercapture = () => ((this.last = null), on.lift());
    this.node.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.measure()).observe(this.node);
  }

  // A container query on each cell would do this, but makes drawing several times slower.
  measure() {
    const side = this.node.clientWidth / this.columns - 1;
    this.node.style.setProperty("--u", `${side / 100}px`);
    this.node.classList.toggle("small", side <= 24);
  }

  under({ clientX, clientY }) {
    const { left, top, width, height } = this.node.getBoundingClientRect();
    return [Math.floor(((clientY - top) / height) * this.rows), Math.floor(((clientX - left) / width) * this.columns)];
  }

  // Returns the cell, if there is one.
  read([row, column]) {
    if (row < 0 || row >= this.rows || column < 0 || column >= this.columns) return;
    this.on.read(row * this.columns + column);
    return this.cells[row * this.columns + column];
  }

  // Every cell on the way, as a quick pointer skips some.
  drag(to) {
    const [from, length] = [this.last, Math.max(...to.map((x, axis) => Math.abs(x - this.last[axis])), 1)];
    for (let i = 1; i <= length; i++) {
      const place = from.map((x, axis) => Math.round(x + ((to[axis] - x) * i) / length));
      if (this.read(place)) this.on.paint(...place);
    }
    this.last = to;
  }

  press(event) {
    const { place } = event.target;
    if (event.key in KEYS) {
      const cell = this.read(place.map((x, axis) => x + KEYS[event.key][axis]));
      cell?.focus({ preventScroll: true });
      cell?.scrollIntoView({ block: "nearest" });
    } else if (event.key === " " || event.key === "Enter") this.on.paint(...place), this.on.lift();
    else return;
    event.preventDefault();
  }

  build(rows, columns) {
    Object.assign(this, { rows, columns });
    this.board.style.cssText = `--rows: ${rows}; --columns: ${columns}`;
    const newCell = (place) => {
      const layers = Object.fromEntries(LAYERS.map((name) => [name, element("span", { className: name, ariaHidden: "true" })]));
      const onfocus = ({ target }) => (this.cells.forEach((cell) => (cell.tabIndex = cell === target ? 0 : -1)), this.read(place));
      return element("div", { role: "gridcell", tabIndex: place.some(Boolean) ? -1 : 0, place, layers, onfocus }, ...Object.values(layers));
    };
    const lines = times(rows, (row) => times(columns, (column) => newCell([row, column])));
    this.cells = lines.flat();
    this.node.replaceChildren(...lines.map((line) => element("div", { role: "row" }, ...line)));
    for (const axis of ["rows", "columns"]) {
      this.board.querySelector(`.${axis}`).replaceChildren(...times(this[axis], (i) => element("span", {}, i)));
    }
    this.measure();
  }

  // `run` and `view` are missing until the server has answered.
  show(board, run, view, options) {
    if (board.rows !== this.rows || board.columns !== this.columns) this.build(board.rows, board.columns);
    const measured = (options.overlay && view?.aim) || view?.q || [];
    const values = measured.flatMap((row, state) => (!run.reachable[state] ? [] : options.actions ? row : [best(row)]));
    const largest = Math.max(0, ...values.map(Math.abs)) || 1;
    shownCells(board).flat().forEach((painted, state) => {
      const cell = this.cells[state];
      const { kind, jump, reward = jump?.[2] } = painted;
      cell.className = `cell${isSolid(painted) ? " solid" : ""}${board.wind[cell.place[1]] ? " windy" : ""}`;
      cell.style.cssText = "";
      cell.dataset.kind = kind;
      cell.ariaLabel = cell.about = describe(board, painted, ...cell.place);
      for (const layer of Object.values(cell.layers)) layer.firstChild && layer.replaceChildren();
      cell.layers.letter.textContent = jump ? "J" : ".#".includes(kind) ? "" : kind;
      if (reward !== undefined) cell.layers.pays.append(signed(reward));
      if (view?.q && run.reachable[state] && !isSolid(painted)) this.showValues(state, run, view, options, largest);
    });
    const winds = times(board.columns, (column) => element("span", {}, board.wind[column] ? gust(board.wind[column]) : ""));
    this.board.querySelector(".winds").replaceChildren(...winds);
  }

  showValues(state, run, view, options, largest) {
    const [cell, q, aim] = [this.cells[state], view.q[state], view.aim?.[state]];
    const [{ layers, style }, greedy, better] = [cell, view.policy[state], view.better?.[state]];
    // Under the exact solution a colour is the error, and is deepest at half the largest value.
    const colour = (value, exact) =>
      options.overlay && aim ? tint("off", (2 * (value - (exact ?? value))) / largest) : tint(value < 0 ? "cold" : "warm", value / largest);
    style.setProperty("--fill", colour(best(q), aim && best(aim)));
    const trace = Math.min(Math.max(0, ...(view.traces?.[state] ?? [])), 1);
    if (trace) style.setProperty("--trace", Math.sqrt(trace));
    const marks = {
      here: state === view.position,
      "on-path": view.path.includes(state),
      updated: state === view.updated?.[0],
      traced: trace > 0,
      wrong: better >= 0,
      split: options.actions && q.length > 1,
      "three-across": q.length > 4,
    };
    for (const [name, holds] of Object.entries(marks)) cell.classList.toggle(name, holds);

    layers.value.append(short(best(q)));
    if (aim) layers.exact.append(short(best(aim)));
    for (const [className, action] of [["arrow", greedy], ["better", better]]) {
      if (action >= 0) layers.arrows.append(element("span", { className }, arrow(run.moves[action])));
    }
    cell.ariaLabel += `, value ${short(best(q))}${greedy >= 0 ? `, goes ${run.actions[greedy]}` : ""}`;
    const taken = marks.updated && q.length > 1 && run.moves[view.updated[1]];
    if (taken && moves(taken)) cell.classList.add("points"), style.setProperty("--turn", `${bearing(taken) - 90}deg`);

    if (!marks.split) return;
    style.setProperty("--fill", wedges(q.map((value, action) => colour(value, aim?.[action])), run.moves));
    run.moves.forEach(([down, right], action) => {
      const className = [["left", "", "right"][right + 1], action === greedy ? "greedy" : action === better ? "best" : ""].join(" ");
      const text = short(q[action], 2).replace("−", "-").replace(/^(-?)0\./, "$1."); // room is short
      layers.each.append(element("span", { className, style: `grid-area: ${down + 2} / ${right + 2}` }, text));
    });
  }
}
