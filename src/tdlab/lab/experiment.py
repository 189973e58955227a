"""One tab's grid and learners, and what the page shows of them."""

import threading
import time
from typing import Any

import numpy as np

from tdlab.agents.lookup import method_class
from tdlab.envs.grid import GridWorld
from tdlab.errors import Diverged, InputError, NoFiniteAnswer, count, number
from tdlab.exact.arrival import goal_fault, has_goal
from tdlab.exact.linear import TooSlow
from tdlab.exact.policies import certain_path
from tdlab.exact.score import ACCURACY, score, values_verdict
from tdlab.lab.boards import Board, map_lines, spelled
from tdlab.methods.value_functions import WHOLE_EPISODES
from tdlab.runtime.tracking import Truth
from tdlab.runtime.watching import position, traces

MAP_FILE = "grid.txt"
LONGEST_WORK = 0.05  # seconds of learning, after which a request takes no further slice
MOST_EXPLAINED = 100  # steps; any faster and nobody could read the updates
CURVE_POINTS = 150


class Experiment:
    def __init__(self, board: Board, learners: list[dict[str, Any]], seed: Any) -> None:
        count("the number of learners", len(learners), 1, 2)
        self.map = map_lines(board)
        self.grid = GridWorld(self.map)  # a list of lines is never taken for the name of a file
        self.learners = [Learner(self.grid, chosen, count("seed", seed)) for chosen in learners]
        self.busy = threading.Lock()

    def opening(self) -> dict[str, Any]:
        """All that does not change as it learns, and the first view."""
        layout: Any = self.grid.layout
        return {
            "map": "\n".join([*self.map, ""]),
            "actions": self.grid.action_labels,
            "moves": layout.moves,
            "reachable": self.grid.reachable,
            "continuing": self.grid.continuing,
            "exact": [learner.exact() for learner in self.learners],
        } | self.advance(0)

    def advance(self, steps: Any) -> dict[str, Any]:
        """Give each learner so many steps, or as many as there is time for."""
        left, size = count("steps", steps), MOST_EXPLAINED
        explained = left <= MOST_EXPLAINED
        with self.busy:
            deadline = time.perf_counter() + LONGEST_WORK
            while left:
                for learner in self.learners:
                    learner.advance(min(size, left), explained)
                left, size = max(left - size, 0) if time.perf_counter() < deadline else 0, 2 * size
            return {"views": [learner.view() for learner in self.learners]}


class Learner:
    def __init__(self, grid: GridWorld, chosen: dict[str, Any], seed: int) -> None:
        self.keywords: dict[str, Any] = {"alpha": number("alpha", chosen["alpha"], 0, 1, above=True)}
        if chosen["epsilon"] is not None:
            self.keywords["epsilon"] = number("epsilon", chosen["epsilon"], 0, 1)
        if chosen["lam"]:  # accumulating traces would overshoot at the large step sizes that make learning quick to see
            self.keywords |= {"lam": number("lambda", chosen["lam"], 0, 1), "trace": "replacing"}
        self.grid, self.agent = grid, method_class(chosen["method"])(grid, seed=seed, **self.keywords)
        self.worked: list[str] = []
        self.fault = self.no_truth = ""
        self.no_goal = ""
        if goal_fault(grid):
            self.no_goal = "The goal is walled off. " if has_goal(grid) else "The grid has no goal. "
        self.headline = b"", ""  # the latest policy that was worth the best, and what is to be said of it
        try:
            self.truth = Truth(grid, self.agent.settings)
        except InputError as error:
            advice = "a loop pays for ever, or no goal can be reached. Lower γ, or change the grid"
            self.no_truth = f"There is no exact solution: {advice if isinstance(error, NoFiniteAnswer) else error}."

    def advance(self, steps: int, explained: bool) -> None:
        try:
            if explained:
                self.worked = self.worked_out(self.agent.explain(steps))
            else:
                self.worked = []
                self.agent.learn(steps, progress=False)
        except Diverged as error:
            self.fault = f"It has stopped: {error}."

    def exact(self) -> dict[str, Any] | None:
        if self.no_truth:
            return None
        solution = self.truth.solution
        best = np.isclose(solution.q, solution.v[:, None], 1e-9, 1e-12) & (not self.agent.settings.predicts)
        return {"v": self.truth.aimed.v, "best": [np.flatnonzero(row) for row in best]}

    def view(self) -> dict[str, Any]:
        agent, q, policy = self.agent, self.agent.q, self.agent.policy
        options = {"method": agent.method, **self.keywords, "seed": agent.seed, "steps": agent.steps}
        flags = (f"--{name} {spelled(v) if isinstance(v, float) else v}" for name, v in options.items())
        return {
            "steps": agent.steps,
            "episodes": agent.episodes,
            "q": q,
            "policy": np.where(np.ptp(q, axis=1) > 0, policy, -1),  # no arrow where all actions tie
            "path": [] if agent.settings.predicts else certain_path(self.grid, policy),
            "traces": (traces(agent.batch).max(axis=1) / self.keywords["alpha"]).round(3),
            "position": position(agent.batch),
            "curve": self.curve(),
            "worked": self.worked,
            "verdict": self.fault or self.no_goal + (self.no_truth or self.verdict(q, policy)),
            "command": " ".join(["tdlab train", MAP_FILE, *flags]),
        }

    def verdict(self, q: Any, policy: Any) -> str:
        best = self.truth.solution.start_value
        if self.agent.settings.predicts:
            return f"The values are off by {_n(self.truth.rms_error(q))} (RMS) from those of the random policy."
        way = self.truth.exploring
        values = f" {values_verdict(float(self.truth.rms_error(q)), way, best)}" if way else ""
        try:
            value = self.truth.start_values(q.argmax(axis=1)[None], q[None])[0]
        except TooSlow:
            value = -np.inf
        if self.truth.gap(value) <= ACCURACY * abs(best):
            return self.as_good_as_any(policy) + values
        worth = f"is worth {_n(value)} from the start" if np.isfinite(value) else "may never reach the end"
        return f"The greedy policy {worth}; the best is worth {_n(best)}.{values}"

    def as_good_as_any(self, policy: Any) -> str:
        """What `check` says, which knows a policy that never arrives from an optimal one."""
        if self.headline[0] != policy.tobytes():
            verdict = score(self.grid, policy=policy, optimal=self.truth.solution).verdict
            self.headline = policy.tobytes(), verdict[bool(self.no_goal)]  # the grid's own fault comes first
        return self.headline[1]

    def curve(self) -> dict[str, Any]:
        """Means over stretches of episodes, which grow longer as the run does."""
        history = self.agent.history
        ends = np.unique(np.geomspace(1, len(history) or 1, CURVE_POINTS).round().astype(int))[: len(history)]
        firsts, sizes = np.r_[0, ends][:-1], np.diff(ends, prepend=0)
        means = {name: np.add.reduceat(history[name].to_numpy(), firsts) / sizes for name in ("return", "steps")}
        return means | {"episode": history["episode"].to_numpy()[ends - 1]}

    def worked_out(self, updates: Any) -> list[str]:
        """The latest update, with its numbers."""
        if updates.empty:
            return ["Monte Carlo changes nothing until the episode ends."]
        u, predicts = updates.iloc[-1], self.agent.settings.predicts
        estimate = f"V{u.state}" if predicts else f"Q({u.state}, {u.action})"
        lines = [
            f"From {u.state} it went {u.action}, got {_n(u.reward)} and came to {u.next_state}.",
            f"next = {_n(u.next_value)} ({u.why})",
            f"target = r + γ × next = {_n(u.reward)} + {_n(self.agent.gamma)} × {_n(u.next_value)} = {_n(u.target)}",
            f"error = target − old = {_n(u.target)} − {_term(u.old)} = {_n(u.error)}",
            f"{estimate} ← old + α × error = {_n(u.old)} + {_n(u.alpha)} × {_n(u.error)} = {_n(u.new)}",
        ]
        if "lam" in self.keywords:
            lines.append("Every cell with a trace moves too, by α × error × its trace.")
        if WHOLE_EPISODES in self.agent.declaration.needs:
            lines.append("The earlier steps of that episode were updated in the same way.")
        return lines


def _n(value: float) -> str:
    return f"{value:z.5g}".replace("-", "−")


def _term(value: float) -> str:
    return f"({_n(value)})" if value < 0 else _n(value)
