// One learner: its method and settings, its grid, the read-out of one cell, and the words under that.

import { $, element, short } from "./draw.js";
import { fill } from "./fields.js";
import { arrow, Grid } from "./grid.js";

const SETTINGS = {
  alpha: ["α", "the step size"],
  epsilon: ["ε", "the chance of a random action"],
  lam: ["λ", "how much of a trace is left after a step"],
  q0: ["first values", "what every estimate starts at"],
  planning: ["replays", "remembered steps to replay after each real one"],
};
export const symbol = (name) => (Object.hasOwn(SETTINGS, name) ? SETTINGS[name][0] : name);
const paragraphs = (lines = []) => lines.map((line) => element("p", {}, line));
const precise = (value) => (value && Math.abs(value) < 0.001 ? value.toExponential(1).replaceAll("-", "−") : short(value, 5));

export class Panel {
  // `on` has what a Grid needs, and method(name) and setting(input).
  constructor(letter, methods, on) {
    const node = $("panel").content.firstElementChild.cloneNode(true);
    Object.assign(this, { node, methods, part: (name) => node.querySelector(`.${name}`) });
    this.grid = new Grid(this.part("board"), on);
    node.querySelector("h2").append(letter);
    this.part("method").append(...Object.entries(methods).map(([value, { title }]) => element("option", { value }, title)));
    this.part("method").onchange = ({ target }) => on.method(target.value);
    this.part("fields").onchange = ({ target }) => on.setting(target);
    $("panels").append(node);
  }

  showSettings(learner) {
    const { method, settings } = (this.learner = learner);
    const usual = this.methods[method].settings;
    if (method !== this.method) {
      const field = (name) => {
        const title = Object.hasOwn(SETTINGS, name) ? `${name}, ${SETTINGS[name][1]}` : name;
        return element("label", { title }, `${symbol(name)} `, element("input", { name, ariaLabel: title, autocomplete: "off" }));
      };
      this.part("fields").replaceChildren(...Object.keys(usual).map(field));
    }
    fill(this.part("method"), (this.method = method));
    for (const input of this.part("fields").querySelectorAll("input")) {
      fill(input, settings[input.name] ?? usual[input.name]);
      input.style.setProperty("--letters", input.value.length);
    }
  }

  showWords(run, view, isPlaying) {
    const count = (number) => number.toLocaleString("en");
    const episodes = run?.continuing ? "" : `, episode ${count(view?.episodes + 1)}`;
    this.part("count").textContent = view?.q ? `Step ${count(view.steps)}${episodes}` : "";
    this.part("report").classList.toggle("begun", view?.steps > 0);
    this.part("worked").ariaLive = isPlaying ? "off" : "polite";
    for (const name of ["worked", "verdict"]) this.part(name).replaceChildren(...paragraphs(view?.[name]));
  }

  // Of the cell that was `chosen`, or else of the one just updated.
  showReadout(run, view, chosen, overlay) {
    const { cells } = this.grid;
    const start = cells.findIndex((cell) => cell.dataset.kind === "S");
    const state = cells[chosen] ? chosen : (view?.updated?.[0] ?? view?.position ?? Math.max(start, 0));
    cells.forEach((cell, i) => cell.classList.toggle("read", i === chosen));
    const q = (run?.reachable[state] && view?.q?.[state]) || [];
    const [updated, isCrowded] = [view?.updated?.[0] === state ? view.updated[1] : -1, q.length > 4];
    const line = (name, texts, tag = "td") => {
      const entries = q.map((_, action) => element(tag, { className: action === updated ? "updated" : "" }, texts?.[action] ?? ""));
      return element("tr", {}, element("th", {}, q.length && texts ? name : ""), ...entries);
    };
    const numbers = (table) => table?.[state].map((value) => (isCrowded ? short(value) : precise(value)));
    const names = q.length > 1 ? run.moves.map((move, action) => (isCrowded ? arrow(move) : run.actions[action])) : ["value"];
    this.part("readout").classList.toggle("crowded", isCrowded);
    this.part("readout").replaceChildren(
      element("caption", {}, cells[state].about + (updated >= 0 ? ", just updated" : "")),
      line("", names, "th"),
      line("learned", numbers(view?.q)),
      ...(overlay ? [line("aims for", numbers(view?.aim))] : []),
      ...(+this.node.querySelector("[name=lam]")?.value ? [line("trace", numbers(view?.traces))] : []),
    );
  }
}
