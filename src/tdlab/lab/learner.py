"""One panel's agent, and what the page shows of it."""

from typing import Any

import numpy as np

from tdlab.engine.recorders import STEP, UPDATE, Notebook
from tdlab.envs.grid import GridWorld
from tdlab.errors import InputError
from tdlab.exact.arrival import goal_fault
from tdlab.exact.policies import certain_path
from tdlab.exact.score import ACCURACY
from tdlab.jit import Array
from tdlab.lab.choices import MOST_PLANNING, Choice
from tdlab.lab.worked import worked_out
from tdlab.runtime.batch import ENDLESS_ROW
from tdlab.runtime.tracking import Truth
from tdlab.runtime.watching import position, traces
from tdlab.scoring.check import check
from tdlab.scoring.estimates import advice

MAP_FILE = "grid.txt"
CURVE_POINTS = 40


class Learner:
    def __init__(self, grid: GridWorld, choice: Choice, typed: dict[str, str], seed: int) -> None:
        self.grid, self.choice, self.keywords = grid, choice, choice.keywords(typed)
        self.latest: dict[str, Any] = {"worked": [choice.about, "Press Step to see one update worked out."]}
        self.looks: list[tuple[float, float, float]] = []  # episodes, error and estimate
        self.agent: Any = None
        self.truth: Truth | None = None
        self.fault, self.no_truth = "", list[str]()  # why it has stopped; why there is no exact answer
        # It records at every speed, so that each method is compiled once and not twice.
        self.notebook = Notebook(np.zeros(1, STEP), np.zeros(MOST_PLANNING + 2, UPDATE), np.zeros(2, np.int64))
        try:
            self.agent = choice.kind(grid, seed=seed, **self.keywords)
            self.agent.batch.rebuild(recorder=self.notebook)
            self.truth = Truth(grid, self.agent.settings)
        except InputError as error:  # with no exact answer it can still learn
            cause = goal_fault(grid) if self.agent is None else None
            self.no_truth = [*([_sentence(cause.text)] if cause else []), _sentence(str(error))]
        self.look()

    def learn(self, steps: int) -> None:
        if self.agent is None or self.fault:
            return
        try:
            self.agent.learn(steps, progress=False)
        except Exception as error:  # it diverged, or the user's own method failed
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self.fault = f"It has stopped: {cause}."

    @property
    def episodes(self) -> int:
        return self.agent.episodes if self.agent else 0

    def step(self) -> None:
        """Learn from one step, and note what that did."""
        if self.agent is None or self.fault:
            return
        before, self.notebook.written[:] = self.agent.q, 0
        self.learn(1)
        updates = self.notebook.updates[: self.notebook.written[1]]
        if self.fault or not len(updates):
            self.latest = {"worked": [] if self.fault else ["It changes nothing until the episode ends."]}
            return
        first, moved = updates[0], self.agent.q - before
        sizes = np.zeros(before.shape)
        if self.agent.settings.trace and first["alpha"]:
            sizes = traces(self.agent.batch) / first["alpha"]
            if not sizes.any() and (full := first["alpha"] * (first["target"] - first["old"])):
                sizes = moved / full  # the episode's end has cleared the traces, so infer them
        self.latest = {
            "worked": worked_out(self.agent, updates, before, sizes),
            "updated": [first["state"], 0 if self.agent.settings.predicts else first["action"]],
            "traces": sizes if self.agent.settings.trace else None,
        }

    def look(self) -> None:
        """Add a point to the curves of the error and of the start's value."""
        if self.agent is not None and not self.fault:
            q, when = self.agent.q, self.agent.steps / ENDLESS_ROW if self.grid.continuing else self.agent.episodes
            if not self.looks or self.looks[-1][0] < when:
                error = self.truth.rms_error(q) if self.truth else np.nan
                self.looks.append((when, error, self.grid.start @ q.max(axis=1)))

    def aim(self) -> Array:
        """The exact values that `agent.q` aims for, in its shape."""
        assert self.truth
        return self.truth.aimed.v[:, None] if self.agent.settings.predicts else self.truth.aimed.q

    def view(self) -> dict[str, Any]:
        if (agent := self.agent) is None:
            return {"verdict": self.no_truth}
        q, policy = agent.q, agent.policy
        decided = np.ptp(q, axis=1) > 0  # no arrow where all actions tie
        view = self.latest | {
            "steps": agent.steps,
            "episodes": agent.episodes,
            "q": q,
            "policy": np.where(decided, policy, -1),
            "path": [] if agent.settings.predicts else certain_path(self.grid, policy),
            "position": position(agent.batch),
            "curves": self.curves(),
            "verdict": self.verdict(),
            "command": self.command(),
        }
        if self.truth:
            aim = self.aim()
            wrong = decided & ~np.isclose(aim[np.arange(len(q)), policy * decided], aim.max(axis=1), ACCURACY, 0)
            view |= {"aim": aim, "better": np.where(wrong & ~np.isnan(aim[:, 0]), aim.argmax(axis=1), -1)}
        return view

    def verdict(self) -> list[str]:
        """What `check` says, less its advice, which is for a program."""
        if self.fault or not self.truth:
            return [self.fault] if self.fault else self.no_truth
        try:
            result: Any = check(self.agent, quiet=True)
        except InputError as error:
            return [_sentence(str(error))]
        notes = [note for note in result.notes if note != advice(self.agent)]
        lead = 1 if self.agent.steps or goal_fault(self.grid) else 0  # before any step, the note that says so leads
        return [*result.verdict[:lead], *notes, *result.verdict[lead:]]

    def curves(self) -> dict[str, Any]:
        """[episodes, values] for each measure. Returns and steps are means over stretches that grow with the run."""
        history = self.agent.history
        ends = np.unique(np.geomspace(1, len(history) or 1, CURVE_POINTS).round().astype(int))[: len(history)]
        firsts, sizes, at = np.r_[0, ends][:-1], np.diff(ends, prepend=0), history["episode"].to_numpy()[ends - 1]
        means = {name: [at, np.add.reduceat(history[name].to_numpy(), firsts) / sizes] for name in ("return", "steps")}
        when, error, estimate = np.transpose(self.looks)
        return means | {"error": [when, error], "estimate": [when, estimate]}

    def command(self) -> str:
        cells = "".join(self.grid.layout.cells)  # type: ignore[union-attr]
        meant = [] if self.grid.goals_given or {*"GHJ"} & {*cells} else ["--env-arg", "goals=none"]  # or it is refused
        run = {"seed": self.agent.seed, "steps": self.agent.steps}
        return self.choice.command(["tdlab", "train", MAP_FILE, *meant], self.keywords | run)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
