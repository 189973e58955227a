// The controls, and drawing the page from the session.

import { mapText, paint } from "./board.js";
import { drawCurves } from "./curve.js";
import { $, element } from "./draw.js";
import { fill, mark, numberIn, say, textIn } from "./fields.js";
import { Panel, symbol } from "./panel.js";
import { post } from "./runner.js";
import { Session } from "./session.js";

const SPEEDS = [1, 3, 10, 100, 1000, 10_000, 100_000, Infinity]; // steps a second
const FRAMES = 10; // a second

const setup = await (await fetch("setup")).json();
const session = new Session(setup.first, draw, pause);
const { runner } = session;
const boardFields = document.querySelectorAll("header [name]");
const panels = ["A", "B"].map((letter, i) => {
  const on = { read, paint: paintAt, lift, method: (name) => setMethod(i, name), setting: (input) => setSetting(i, input) };
  return new Panel(letter, setup.methods, on);
});
let stroke = null; // the board while it is being painted on
let frame; // in which the stroke will be drawn
let chosen = null; // the cell to read out; with none, the read-out follows the updates
let playing = null; // the token of the loop that is running

// Drawing

function draw() {
  const { board, learners, seed, note, view } = session.experiment;
  const { run } = runner;
  for (const input of boardFields) fill(input, board[input.name]);
  for (const [id, value] of Object.entries({ ...view, seed, note, compare: learners.length > 1 })) fill($(id), value);
  const modes = { overlay: view.overlay, actions: view.actions, wide: view.actions && board.columns > 9 };
  for (const [name, holds] of Object.entries(modes)) document.body.classList.toggle(name, holds);
  const speed = SPEEDS[view.speed];
  const pace = speed === Infinity ? "full speed" : `${speed.toLocaleString("en")} step${speed > 1 ? "s" : ""}/s`;
  $("speed").ariaValueText = $("speed-name").textContent = pace;
  $("episode").disabled = run?.continuing;
  [$("undo").disabled, $("redo").disabled] = [!session.past.length, !session.future.length];

  panels.forEach((panel, i) => {
    const command = $("commands").children[i];
    command.hidden = !(command.firstChild.textContent = run?.views[i]?.command ?? "");
    panel.node.hidden = !learners[i];
    if (!learners[i]) return;
    panel.showSettings(learners[i]);
    panel.showWords(run, run?.views[i], playing);
  });
  drawGrids();
  drawCurves($("curve"), run?.views ?? [], view.measure, run?.continuing);
  $("names").replaceChildren(...learners.map((learner, i) => element("p", {}, `${"AB"[i]}: ${nameOf(learner, learners[1 - i])}`)));
  $("download").href = `data:text/plain,${encodeURIComponent(($("map").textContent = mapText(board)))}`;
}

function drawGrids() {
  const { board, learners, view } = session.experiment;
  learners.forEach((_, i) => panels[i].grid.show(stroke ?? board, runner.run, runner.run?.views[i], view));
  drawReadouts();
}

function drawReadouts() {
  const { learners, view } = session.experiment;
  learners.forEach((_, i) => panels[i].showReadout(runner.run, runner.run?.views[i], chosen, view.overlay));
}

// Beside the same method, it is named by the settings in which it differs.
function nameOf({ method, settings }, other) {
  const { title, settings: usual } = setup.methods[method];
  const differs = ([name, value]) => other?.method === method && value !== (other.settings[name] ?? usual[name]);
  const own = Object.entries({ ...usual, ...settings }).filter(differs);
  return [title, ...own.map(([name, value]) => `${symbol(name)} ${value}`)].join(", ");
}

// Painting

function read(state) {
  if (state !== chosen) (chosen = state), drawReadouts();
}

function paintAt(row, column) {
  const brush = document.querySelector("[name=brush]:checked").value;
  const amount = brush === "reward" || brush === "wind" ? numberIn($(brush)) : 0;
  if (brush === "look" || amount === undefined) return;
  paint((stroke ??= structuredClone(session.experiment.board)), row, column, brush, amount);
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(drawGrids);
}

function lift() {
  const board = stroke;
  stroke = null;
  if (board) session.change((next) => (next.board = board));
}

// Settings

function setMethod(i, method) {
  session.change((next) => (next.learners[i] = { method, settings: {} }));
}

function setCompare({ learners }) {
  clearMarks();
  $("compare").checked ? learners.push(panels[1].learner ?? setup.first.learners[1]) : learners.pop();
}

// The library says whether a value will do, before anything changes.
function setSetting(i, input) {
  const [text, { method }] = [textIn(input), session.experiment.learners[i]];
  input.isTyping = true;
  runner.inTurn(async () => {
    const learners = [{ method, settings: { [input.name]: text } }];
    const refusal = await post("open", { link: { map: "SG", learners } }).then(() => "", (error) => !error.isDown && error.message);
    mark(input, refusal);
    input.isTyping = textIn(input) !== text;
    const { settings, method: present } = session.experiment.learners[i] ?? {};
    if (refusal || present !== method) return;
    const isNew = text !== (settings[input.name] ?? setup.methods[method].settings[input.name]);
    session.change((next) => isNew && (next.learners[i].settings[input.name] = text));
  });
}

function setNumber(input, put) {
  const value = input.type === "checkbox" ? input.checked : numberIn(input);
  if (value !== undefined) session.change((next) => put(next, value));
}

// What is about to be replaced as a whole is no longer refused.
function clearMarks() {
  for (const input of document.querySelectorAll(":is(header, main) [aria-invalid=true]")) mark(input);
}

// A grid comes with no learners. It keeps the present ones, and how they are shown.
function open(opened) {
  const { learners, seed, view } = session.experiment;
  const kept = opened.learners.length ? {} : { learners, seed, view: { ...view, measure: opened.view.measure } };
  pause(), clearMarks(), (chosen = null);
  session.change((next) => Object.assign(next, structuredClone(opened), kept));
}

async function openFile(file) {
  try {
    if (file.size > setup.longestMap) throw new Error("it is too large to be a map for the lab");
    const bytes = new Uint8Array(await file.arrayBuffer());
    const map = new TextDecoder({ 255: "utf-16le", 254: "utf-16be" }[bytes[0]]).decode(bytes);
    open(await post("open", { link: { map } }));
  } catch ({ message }) {
    say(`cannot open ${file.name}: ${message}`, true);
  }
}

// Running

function pause() {
  playing = null;
  $("run").textContent = "Run";
}

// Repeats `work` until the pause.
async function play(work) {
  const token = (playing = {});
  say(), (chosen = null), ($("run").textContent = "Pause");
  while (playing === token) await work();
}

async function keepPace() {
  const [speed, began] = [SPEEDS[session.experiment.view.speed], performance.now()];
  const steps = Math.min(Math.ceil(speed / FRAMES), 1e9);
  await runner.advance(steps);
  await new Promise((resume) => setTimeout(resume, (1000 * steps) / speed - (performance.now() - began)));
}

async function finishEpisode() {
  await runner.request("episode");
  if (runner.run?.ended || runner.run?.continuing) pause();
}

function copy(button, text) {
  const name = (button.name ||= button.textContent);
  const copied = () => ((button.textContent = "Copied"), setTimeout(() => (button.textContent = name), 1500));
  navigator.clipboard.writeText(text).then(copied, () => say("the browser would not copy; select the text instead", true));
}

// Wiring

for (const input of boardFields) input.onchange = () => setNumber(input, (next, value) => (next.board[input.name] = value));
$("seed").onchange = () => setNumber($("seed"), (next, value) => (next.seed = value));
for (const id of ["overlay", "actions"]) $(id).onchange = () => setNumber($(id), (next, value) => (next.view[id] = value));
$("speed").oninput = () => session.change((next) => (next.view.speed = $("speed").valueAsNumber));
$("measure").onchange = () => session.change((next) => (next.view.measure = $("measure").value));
$("note").onchange = () => session.change((next) => (next.note = $("note").value));
$("compare").onchange = () => session.change(setCompare);
for (const id of ["reward", "wind"]) $(id).onchange = () => numberIn($(id)) === undefined || document.querySelector(`[value=${id}]`).click();

$("brushes").onchange = () => document.body.classList.toggle("painting", !document.querySelector("[value=look]").checked);

$("step").onclick = () => (pause(), say(), (chosen = null), runner.advance(1));
$("run").onclick = () => (playing ? pause() : play(keepPace));
$("episode").onclick = () => play(finishEpisode);
$("reset").onclick = () => (pause(), clearMarks(), session.reset());
$("undo").onclick = () => (pause(), clearMarks(), session.travel(session.past, session.future));
$("redo").onclick = () => (pause(), clearMarks(), session.travel(session.future, session.past));
$("link").onclick = () => runner.inTurn(() => copy($("link"), location.href));
for (const { children: [text, button] } of $("commands").children) button.onclick = () => copy(button, text.textContent);
$("download").download = setup.mapFile;

$("open").onclick = () => $("picker").showModal();
$("choose").onclick = () => $("file").click();
$("file").onchange = () => runner.inTurn(() => openFile($("file").files[0]).then(() => ($("file").value = "")));
for (const shelf of ["lessons", "grids"]) {
  const entry = ([name, it]) => element("button", { value: name, onclick: () => open(it) }, element("b", {}, name), it.note);
  $(shelf).append(...Object.entries(setup[shelf]).map(entry));
}

onkeydown = (event) => {
  if (event.target.matches("input:not([type]), textarea, select, dialog *") || event.altKey) return;
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) $({ z: event.shiftKey ? "redo" : "undo", y: "redo" }[key])?.click();
  else [...$("brushes").querySelectorAll("[data-key]")].find((brush) => brush.dataset.key === key)?.click();
};
new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${$("bar").offsetHeight}px`)).observe($("bar"));
onresize = draw;
onhashchange = () => (pause(), clearMarks(), (chosen = null), runner.inTurn(() => session.openAddress()));
onhashchange();
