// The controls. Every number on the page comes from the engine on the server.

import { paint, resize } from "./board.js";
import { drawCurves } from "./curve.js";
import { element } from "./draw.js";
import { Grid } from "./grid.js";

const SPEEDS = [1, 3, 10, 100, 1000, 10_000, 100_000, Infinity]; // steps a second
const FRAMES = 20; // a second
const NUMBERS = ["gamma", "step_reward", "moves", "slip"];

const $ = (id) => document.getElementById(id);
const numberIn = (input) => (input.disabled ? null : input.value === "" ? "" : Number(input.value));
const setup = await (await fetch("setup")).json();
const panels = ["q-learning", "sarsa"].map(newPanel);
const shown = () => panels.filter((panel) => !panel.node.hidden);
let board, run, tab;
let edition = 0; // counts changes, so that the answer to an older request is dropped
let playing = null; // the token of the loop that is running
let queue = Promise.resolve();

function newPanel(method) {
  const node = $("learner").content.firstElementChild.cloneNode(true);
  const field = (name) => node.querySelector(`[name=${name}]`);
  field("method").value = method;
  node.onchange = restart;
  $("learners").append(node);
  return { node, field, grid: new Grid(node, onPaint), part: (name) => node.querySelector(`.${name}`) };
}

function choices({ field }) {
  const method = field("method").value;
  field("epsilon").disabled = method === "td";
  field("lam").disabled = method === "monte-carlo";
  return { method, alpha: numberIn(field("alpha")), epsilon: numberIn(field("epsilon")), lam: numberIn(field("lam")) };
}

function say(message, error = false) {
  Object.assign($("status"), { textContent: message, className: error ? "error" : "" });
}

// Requests go one at a time. `body` is called when its turn comes.
function ask(path, body, use) {
  const asked = edition;
  return (queue = queue.then(async () => {
    if (asked !== edition || (path === "advance" && !run)) return;
    const slow = setTimeout(say, 500, "Compiling this method. It takes a few seconds, once.");
    try {
      const response = await fetch(path, { method: "POST", body: JSON.stringify(body()) }).catch(() => {
        throw new Error("the lab has stopped; run tdlab lab again, and press Reset");
      });
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.error);
      tab = answer.tab ?? tab;
      if (asked === edition) say(""), use(answer);
    } catch ({ message }) {
      if (asked === edition) pause(), say(`${message[0].toUpperCase()}${message.slice(1)}.`, true);
    } finally {
      clearTimeout(slow);
    }
  }));
}

function restart() {
  edition += 1;
  run = null;
  panels[1].node.hidden = !$("compare").checked;
  for (const panel of panels) {
    panel.grid.showBoard(board);
    for (const name of ["count", "verdict", "worked"]) panel.part(name).textContent = "";
  }
  const learners = shown().map(choices);
  ask("start", () => ({ board, learners, seed: numberIn($("seed")), replaces: tab }), (answer) => {
    run = answer;
    shown().forEach((panel, i) => panel.grid.showExact(run, run.exact[i]));
    $("map").textContent = run.map;
    $("download").href = `data:text/plain,${encodeURIComponent(run.map)}`;
    show(answer);
  });
}

function show({ views }) {
  run.views = views;
  shown().forEach((panel, i) => {
    const { steps, episodes, verdict, worked } = views[i];
    const lines = worked.length ? worked : ["Press Step to see one update worked out."];
    panel.grid.showView(views[i]);
    panel.part("count").textContent = `Step ${steps.toLocaleString("en")}${run.continuing ? "" : `, episode ${(episodes + 1).toLocaleString("en")}`}.`;
    panel.part("verdict").textContent = verdict;
    panel.part("worked").replaceChildren(...lines.map((line) => element("p", {}, line)));
    panel.part("worked").ariaLive = playing ? "off" : "polite";
  });
  $("commands").textContent = views.map((view) => view.command).join("\n");
  showCurves();
}

function showCurves() {
  if (!run) return;
  const lines = shown().map(({ field }, i) => ({ name: field("method").selectedOptions[0].text, curve: run.views[i].curve }));
  drawCurves($("curve"), lines, $("measure").value, run.continuing);
}

const advance = (steps) => ask("advance", () => ({ tab, steps }), show);

function pause() {
  playing = null;
  $("run").textContent = "Run";
}

async function play() {
  const token = (playing = {});
  $("run").textContent = "Pause";
  while (playing === token) {
    const [speed, began] = [SPEEDS[$("speed").value], performance.now()];
    const steps = Math.min(Math.ceil(speed / FRAMES), 1e9);
    await advance(steps);
    if (!run && $("status").className === "error") pause(); // the settings were refused
    await new Promise((resume) => setTimeout(resume, (1000 * steps) / speed - (performance.now() - began)));
  }
}

function onPaint(row, column, dragged) {
  const brush = document.querySelector("[name=brush]:checked").value;
  if (dragged && brush === "wind") return;
  paint(board, row, column, brush, Number($("amount").value));
  restart();
}

function loadBuiltIn() {
  board = structuredClone(setup.boards[$("built-in").value]);
  for (const name of NUMBERS) $(name).value = board[name];
  $("stochastic_wind").checked = board.stochastic_wind;
  $("measure").value = board.step_reward === 0 && board.rewards.length === 1 ? "steps" : "return"; // as in a maze
  [$("rows").value, $("columns").value] = [board.cells.length, board.cells[0].length];
  restart();
}

function readSettings() {
  for (const name of NUMBERS) board[name] = numberIn($(name));
  board.stochastic_wind = $("stochastic_wind").checked;
  const side = (input) => (input.value = Math.min(Math.max(Math.round(input.value), 1), setup.longestSide));
  resize(board, side($("rows")), side($("columns")));
  restart();
}

function showSpeed() {
  const speed = SPEEDS[$("speed").value];
  const name = speed === Infinity ? "full speed" : `${speed.toLocaleString("en")} step${speed > 1 ? "s" : ""} a second`;
  $("speed").ariaValueText = $("speed-name").textContent = name;
}

for (const name of [...NUMBERS, "stochastic_wind", "rows", "columns", "seed", "compare"]) $(name).onchange = readSettings;
$("built-in").append(...Object.keys(setup.boards).map((name) => element("option", {}, name)));
$("built-in").onchange = loadBuiltIn;
$("step").onclick = () => (pause(), advance(1));
$("run").onclick = () => (playing ? pause() : play());
$("reset").onclick = () => (pause(), restart());
$("overlay").onchange = () => document.body.classList.toggle("overlay", $("overlay").checked);
$("measure").onchange = window.onresize = showCurves;
$("download").download = setup.mapFile;
$("rows").max = $("columns").max = setup.longestSide;
Object.assign($("speed"), { max: SPEEDS.length - 1, oninput: showSpeed });
showSpeed();
loadBuiltIn();
