// An experiment as the server takes it, and as the address holds it.

import { mapText } from "./board.js";

export const toRun = ({ board, learners, seed }) => ({ map: mapText(board), learners, seed });

export function toAddress(experiment) {
  const { board, note, view } = experiment;
  const bytes = new TextEncoder().encode(JSON.stringify({ ...toRun(experiment), note, view, goal_reward: board.goal_reward }));
  // Base 64 has no brackets or spaces, at which a mail program would cut the link.
  return `#${btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

export function fromAddress(hash) {
  try {
    const text = atob(hash.slice(1).replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(text, (letter) => letter.charCodeAt(0))));
  } catch {
    throw new Error("it is damaged or cut short");
  }
}
