// The experiment: every change to it passes through here, to reach the address, the undo list and the run.

import { say } from "./fields.js";
import { fromAddress, toAddress, toRun } from "./link.js";
import { post, Runner } from "./runner.js";

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export class Session {
  past = [];
  future = [];

  constructor(experiment, draw, onFailure) {
    Object.assign(this, { experiment, draw });
    this.runner = new Runner(() => (this.keepSteps(), draw()), onFailure);
  }

  // `edit` changes a copy. A new map, method or seed starts the learning again.
  change(edit) {
    const next = structuredClone(this.experiment);
    edit(next);
    if (!same({ ...next, view: null }, { ...this.experiment, view: null })) this.remember();
    this.adopt(next, same(toRun(next), this.runner.wanted) ? null : 0);
  }

  reset() {
    if (this.runner.steps) this.remember();
    this.adopt(this.experiment, 0);
  }

  remember() {
    this.past.push([this.experiment, this.runner.steps]);
    this.future.length = 0;
  }

  // To undo or redo. The run comes back too.
  travel(from, to) {
    if (!from.length) return;
    const [experiment, steps] = from.pop();
    to.push([this.experiment, this.runner.steps]);
    this.adopt(experiment, steps);
  }

  // With `steps` null, the run goes on.
  adopt(experiment, steps) {
    this.experiment = experiment;
    if (steps !== null) this.runner.restart(toRun(experiment), steps);
    history.replaceState(null, "", toAddress(experiment));
    this.keepSteps();
    this.draw();
    say();
  }

  // Outside the address, so that a reload brings the run back but a link begins at step 0.
  keepSteps() {
    sessionStorage.run = JSON.stringify({ hash: location.hash, steps: this.runner.steps });
  }

  async openAddress() {
    const [{ hash }, kept] = [location, JSON.parse(sessionStorage.run ?? "{}")];
    try {
      const opened = hash ? await post("open", { link: fromAddress(hash) }) : this.experiment;
      if (this.runner.wanted) this.remember();
      const learners = opened.learners.length ? opened.learners : this.experiment.learners;
      this.adopt({ ...opened, learners }, hash && hash === kept.hash ? kept.steps : 0);
    } catch ({ message }) {
      if (!this.runner.wanted) this.runner.restart(toRun(this.experiment), 0); // and the address is left as it is
      this.draw();
      throw new Error(`this link cannot be opened: ${message}`);
    }
  }
}
