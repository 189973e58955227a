// One learner's grid: the board, the values on it, and painting by pointer or keyboard.

import { jumpAt, rewardAt } from "./board.js";
import { element, shape, short } from "./draw.js";

const KINDS = { ".": "open", "#": "wall", S: "start", G: "goal", C: "cliff", H: "hole" };
const ARROWS = ["↖", "↑", "↗", "←", "•", "→", "↙", "↓", "↘"];
const KEYS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const LAYERS = ["trace", "walker", "best", "letter", "pays", "exact", "arrow", "value"];

export class Grid {
  constructor(panel, onPaint) {
    Object.assign(this, { panel, onPaint, cells: [], chosen: 0, node: panel.querySelector(".grid") });
    const stateOf = (event) => this.cells.indexOf(event.target.closest(".cell"));
    const touch = (event, dragged) => stateOf(event) >= 0 && this.paint(stateOf(event), dragged);
    // A finger paints when it taps, so that it can still scroll the page.
    this.node.onpointerdown = (event) => (this.mouse = event.pointerType === "mouse") && event.button === 0 && touch(event, false);
    this.node.onclick = (event) => this.mouse || touch(event, false);
    this.node.onpointerover = (event) => {
      if (stateOf(event) >= 0) this.choose(stateOf(event));
      if (event.pointerType === "mouse" && event.buttons === 1) touch(event, true);
    };
    this.node.onkeydown = (event) => this.press(event, stateOf(event));
  }

  place(state) {
    return [Math.floor(state / this.columns), state % this.columns];
  }

  paint(state, dragged) {
    this.choose(state);
    this.onPaint(...this.place(state), dragged);
  }

  press(event, state) {
    if (event.key in KEYS) {
      const [row, column] = this.place(state).map((x, axis) => x + KEYS[event.key][axis]);
      if (row >= 0 && row < this.rows && column >= 0 && column < this.columns) this.choose(row * this.columns + column);
      this.cells[this.chosen].focus();
    } else if (event.key === " " || event.key === "Enter") this.paint(state, false);
    else return;
    event.preventDefault();
  }

  choose(state) {
    this.cells[this.chosen].tabIndex = -1;
    this.cells[(this.chosen = state)].tabIndex = 0;
    const q = this.run?.reachable[state] ? this.view.q[state] : [];
    const values = q.map((value, action) => `${q.length > 1 ? this.run.actions[action] : "value"} ${short(value)}`);
    const exact = q.length && this.exact ? [`exact value ${short(this.exact.v[state])}`] : [];
    this.panel.querySelector(".inspector").textContent = [this.cells[state].dataset.about, ...values, ...exact].join(" · ");
  }

  build(rows, columns) {
    Object.assign(this, { rows, columns, chosen: 0 });
    this.panel.style.setProperty("--rows", rows);
    this.panel.style.setProperty("--columns", columns);
    this.cells = Array.from({ length: rows * columns }, () => {
      const layers = Object.fromEntries(LAYERS.map((name) => [name, element("span", { className: name, ariaHidden: "true" })]));
      return element("div", { className: "cell", role: "gridcell", tabIndex: -1, layers }, ...Object.values(layers));
    });
    const line = (_, row) => element("div", { role: "row" }, ...this.cells.slice(row * columns, (row + 1) * columns));
    this.node.replaceChildren(...Array.from({ length: rows }, line));
  }

  showBoard(board) {
    const [rows, columns] = [board.cells.length, board.cells[0].length];
    if (rows !== this.rows || columns !== this.columns) this.build(rows, columns);
    this.run = null;
    this.cells.forEach((cell, state) => {
      const [row, column] = this.place(state);
      const [kind, jump] = [board.cells[row][column], jumpAt(board, row, column)];
      const reward = jump ? jump[4] : rewardAt(board, row, column);
      const what = jump ? `jump to (${jump[2]}, ${jump[3]})` : KINDS[kind];
      cell.className = "#GCH".includes(kind) ? "cell solid" : "cell";
      cell.removeAttribute("style");
      for (const layer of Object.values(cell.layers)) layer.replaceChildren();
      cell.dataset.kind = kind;
      cell.ariaLabel = cell.dataset.about = `(${row}, ${column}) ${what}${reward === undefined ? "" : `, pays ${short(reward)}`}`;
      cell.layers.letter.textContent = jump ? "J" : ".#".includes(kind) ? "" : kind;
      cell.layers.pays.textContent = reward === undefined ? "" : (reward > 0 ? "+" : "") + short(reward);
    });
    const winds = board.wind.map((push) => element("span", {}, push ? `↑${push}` : ""));
    this.panel.querySelector(".winds").replaceChildren(...winds);
    this.choose(this.chosen);
  }

  showExact(run, exact) {
    Object.assign(this, { run, exact });
    this.cells.forEach((cell, state) => {
      if (!exact || !run.reachable[state]) return;
      const ticks = exact.best[state].map((action) => run.moves[action]).filter(([down, right]) => down || right);
      const tick = ([down, right]) => {
        const turn = `rotate(${(Math.atan2(down, right) * 180) / Math.PI}) translate(${down && right ? 17 : 0})`;
        return shape("polygon", { points: "50,0 39,-9 39,9", transform: turn });
      };
      cell.layers.best.replaceChildren(shape("svg", { viewBox: "-50 -50 100 100" }, ...ticks.map(tick)));
      cell.layers.exact.textContent = short(exact.v[state]);
    });
  }

  showView(view) {
    const largest = Math.max(...view.q.map((row) => Math.abs(Math.max(...row)))) || 1;
    this.view = view;
    this.cells.forEach((cell, state) => {
      if (!this.run.reachable[state]) return;
      const [value, move] = [Math.max(...view.q[state]), this.run.moves[view.policy[state]]];
      const depth = 100 * Math.min(Math.abs(value) / largest, 1);
      cell.style.setProperty("--value", `color-mix(in srgb, ${value < 0 ? "#e87461" : "#62a0de"} ${depth}%, white)`);
      cell.style.setProperty("--trace", Math.sqrt(Math.min(view.traces[state], 1)));
      cell.classList.toggle("here", state === view.position);
      cell.classList.toggle("on-path", view.path.includes(state));
      cell.layers.value.textContent = short(value);
      cell.layers.arrow.textContent = move ? ARROWS[3 * move[0] + move[1] + 4] : "";
      cell.ariaLabel = `${cell.dataset.about}, value ${short(value)}${move ? `, goes ${this.run.actions[view.policy[state]]}` : ""}`;
    });
    this.choose(this.chosen);
  }
}
