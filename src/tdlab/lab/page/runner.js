// The run on the server. Every number on the page comes from there.

import { say } from "./fields.js";

const COMPILING = "compiling; that takes a few seconds, once for each method";

export async function post(path, body) {
  const stopped = () => {
    throw Object.assign(new Error("the lab has stopped; run tdlab lab again, then press Step or Run"), { isDown: true });
  };
  const response = await fetch(path, { method: "POST", body: JSON.stringify(body) }).catch(stopped);
  const answer = await response.json().catch(() => ({ error: "the lab failed; its terminal says why" }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export class Runner {
  queue = Promise.resolve();
  waiting = 0;
  steps = 0; // a run repeats exactly, so this is all that it takes to bring one back

  constructor(onAnswer, onFailure) {
    Object.assign(this, { onAnswer, onFailure });
  }

  // Work is done in the order of asking.
  inTurn(work) {
    const count = (change) => (document.body.ariaBusy = (this.waiting += change) > 0);
    count(1);
    const failed = ({ message }) => (this.onFailure(), say(message, true));
    return (this.queue = this.queue.then(work).catch(failed).then(() => count(-1)));
  }

  restart(wanted, steps) {
    Object.assign(this, { wanted, steps, run: null, isHeld: false });
    this.advance(0);
  }

  advance(steps) {
    return this.request(steps && "advance", { steps });
  }

  // First it brings the run back, if the server does not hold it.
  request(path, body) {
    return this.inTurn(async () => {
      const { wanted } = this;
      const ask = async (path, body) => {
        let isSlow = false;
        const timer = setTimeout(() => ((isSlow = true), say(COMPILING)), 700);
        this.isHeld = false;
        const answer = await post(path, body).finally(() => clearTimeout(timer));
        if (isSlow) say();
        this.tab = answer.tab ?? this.tab;
        if (wanted !== this.wanted) return; // it has been changed meanwhile
        Object.assign(this, { isHeld: true, run: { ...this.run, ended: false, ...answer }, steps: Math.max(this.steps, answer.steps) });
        this.onAnswer();
      };
      if (!this.isHeld) await ask("start", { ...wanted, replaces: this.tab });
      while (this.isHeld && this.run.steps < this.steps) await ask("advance", { tab: this.tab, steps: this.steps - this.run.steps });
      if (this.isHeld && path) await ask(path, { tab: this.tab, ...body });
    });
  }
}
