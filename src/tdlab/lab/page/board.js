// The painted grid, and its map file. A board keeps the cells that a smaller size hides.

import { times } from "./draw.js";

export const isSolid = (cell) => "#GCH".includes(cell.kind);

export function cellAt(board, row, column) {
  const { jump, ...cell } = board.cells[row]?.[column] ?? { kind: "." };
  const lands = jump && jump[0] < board.rows && jump[1] < board.columns && board.cells[jump[0]][jump[1]].kind !== "#";
  return lands ? { ...cell, jump } : cell;
}

export const shownCells = (board) => times(board.rows, (row) => times(board.columns, (column) => cellAt(board, row, column)));

export function paint(board, row, column, brush, amount) {
  board.cells = times(Math.max(board.cells.length, row + 1), (i) => board.cells[i] ?? []);
  const old = board.cells[row][column] ?? { kind: "." };
  const put = (cell) => (board.cells[row][column] = cell);
  if (brush === "wind" || brush === "calm") board.wind[column] = brush === "wind" ? amount : 0;
  else if (brush === "reward") old.kind === "#" || put({ ...old, reward: amount });
  else if (brush === "S") {
    if (isSolid(old)) return; // so that dragging the start harms nothing on its way
    for (const cell of board.cells.flat()) if (cell?.kind === "S") cell.kind = ".";
    put({ ...old, kind: "S" });
  } else if (brush === "." || brush !== old.kind) {
    // A new goal pays what the last one to be removed did, or else what the best one does.
    if (old.kind === "G") board.goal_reward = old.reward ?? board.step_reward;
    const paid = board.cells.flat().flatMap((cell) => (cell?.kind === "G" && cell.reward) || []);
    const reward = board.goal_reward ?? (paid.length ? Math.max(...paid) : board.step_reward);
    put(brush === "G" && reward !== board.step_reward ? { kind: "G", reward } : { kind: brush });
  }
}

export function mapText(board) {
  const cells = shownCells(board);
  const rows = cells.map((row) => row.map((cell) => cell.kind).join(""));
  const wind = times(board.columns, (column) => board.wind[column] ?? 0);
  const listed = (entry) => cells.flatMap((row, r) => row.flatMap((cell, c) => entry(cell, `(${r}, ${c})`) || [])).join(" ");
  const settings = {
    gamma: board.gamma,
    step_reward: board.step_reward,
    bump_reward: board.bump_reward,
    moves: board.moves !== 4 && board.moves,
    slip: board.slip > 0 && board.slip,
    limit: board.limit,
    start: !rows.join("").includes("S") && "any",
    goals: board.goalless && "none",
    wind: wind.some(Boolean) && wind.join(" "),
    stochastic_wind: wind.some(Boolean) && board.stochastic_wind,
    rewards: listed(({ reward }, place) => reward !== undefined && `${place}=${reward}`),
    jumps: listed(({ jump }, place) => jump && `${place} -> (${jump[0]}, ${jump[1]}) = ${jump[2]}`),
  };
  const given = Object.entries(settings).filter(([, value]) => value || value === 0);
  return [...given.map(([name, value]) => `${name}: ${value}`), "", ...rows, ""].join("\n");
}
