"""Looking at an agent while it learns: its true error, and whether its policy has stopped changing."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.envs.base import Environment
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError
from tdlab.exact.policies import as_probabilities
from tdlab.exact.ties import greedy_policy, ties_can_loop
from tdlab.jit import Array
from tdlab.methods.choices import EpsilonGreedy, ExponentialDecay, Softmax
from tdlab.methods.method import Settings
from tdlab.runtime.batch import Batch

if TYPE_CHECKING:
    from tdlab.exact.exploring import Exploring

CURVE_COLUMNS = ["steps", "episodes", "rms_error", "start_value", "gap"]
CURVE_POINTS = 100
LOOKS = 20  # at the policy, within the time for which it must be stable


def aim(settings: Settings) -> "Exploring | None":
    """The exploring that a method's values allow for in the end; None if it aims for q*, or a given policy's values.

    Only on-policy control learns about its own exploring. UCB, and a schedule that ends at 0, are greedy in the limit.
    """
    from tdlab.exact.exploring import Exploring

    way = settings.exploration
    if settings.off_policy or not isinstance(way, EpsilonGreedy | Softmax):
        return None
    level = way.epsilon if isinstance(way, EpsilonGreedy) else way.temperature
    if not isinstance(level, float):
        level = level.start if isinstance(level, ExponentialDecay) and level.factor == 1 else level.end
    if not level:
        return None
    return Exploring(epsilon=level) if isinstance(way, EpsilonGreedy) else Exploring(temperature=level)


class Truth:
    """Exact values: the `solution` that a method's policy is judged by, and those `aimed` for by its tables."""

    def __init__(self, env: Environment, settings: Settings, model: Any = None) -> None:
        from tdlab.exact.exploring import exploring_values
        from tdlab.exact.problem import Problem
        from tdlab.exact.score import states_reached
        from tdlab.exact.solve import solve_model

        if model is None and env.model is None and (env.continuous or not isinstance(env, Simulator)):
            raise InputError(f"{env.name} has no known model, so there is no true error to track")
        self.model, self.gamma = model or env.find_model(), settings.discount
        self.objective: dict[str, Any] = {"gamma": settings.discount, "average_reward": bool(settings.average_reward)}
        given = settings.given_policy
        self.policy = None if given is None else as_probabilities(given, self.model.mask)
        self.solution = solve_model(self.model, policy=self.policy, **self.objective)
        self.exploring = way = aim(settings)
        self.aimed = exploring_values(self.model, self.gamma, way, self.solution) if way else self.solution
        self.states = self.model.reachable if self.policy is None else states_reached(self.model, self.policy)
        self.ties_can_loop = given is None and env.model and ties_can_loop(self.model, settings.discount)
        self.problem = Problem.of(self.model, settings.discount)

    def rms_error(self, q: Array) -> Any:
        """[..., state, action] -> [...]"""
        from tdlab.exact.score import rms_error

        v = q.max(axis=-1) if self.policy is None else (self.policy * np.where(self.policy > 0, q, 0)).sum(axis=-1)
        return rms_error(v, self.aimed, self.states)

    def start_values(self, policies: Array, q: Array | None) -> Array:
        """The exact values of [run, state] actions, which are the first best ones of `q`, or of the given policy."""
        from tdlab.exact.many import start_values

        if self.policy is not None:
            return np.full(len(policies), self.solution.start_value)
        exactly = partial(start_values, self.problem, self.model.start, average=self.objective["average_reward"])
        at_once = max(1, 2_000_000 * self.model.n_actions // len(self.model.reward))
        values, loops = np.hstack([exactly(policies[i : i + at_once]) for i in range(0, len(policies), at_once)])
        for run in np.flatnonzero(loops) if self.ties_can_loop and q is not None else ():
            values[run] = exactly(greedy_policy(q[run], self.model, 1.0)[None])[0][0]  # type: ignore[index]
        return values

    def gap(self, start_value: Any) -> Any:
        return np.maximum(self.solution.start_value - start_value, 0) if self.policy is None else np.nan * start_value


class Curve:
    """Adds a row to the curve of a batch's one run at each look."""

    def __init__(self, batch: Batch, every: int) -> None:
        self.batch, self.every, self.truth = batch, every, Truth(batch.env, batch.settings)

    def look(self, now: int) -> bool:
        batch, truth, q = self.batch, self.truth, self.batch.values(0)
        rows, (run,) = batch.notes.setdefault("curve", []), batch.runs
        if not rows or rows[-1][0] < run["steps"]:
            value = float(truth.start_values(q.argmax(axis=1)[None], q[None])[0])
            episodes = 0 if batch.episodes.endless else int(run["episodes"])
            rows.append([int(run["steps"]), episodes, float(truth.rms_error(q)), value, float(truth.gap(value))])
        return False


class Stability:
    """Says when the greedy policy has been the same at every look for a given time."""

    def __init__(self, batch: Batch, duration: int) -> None:
        if batch.settings.given_policy is not None:
            raise InputError("until_stable has no meaning for a given policy, which never changes")
        self.batch, self.duration, self.every = batch, duration, max(1, duration // LOOKS)
        self.policy, self.since = np.empty(0), 0

    def look(self, now: int) -> bool:
        if not np.array_equal(policy := self.batch.values(0).argmax(axis=1), self.policy):
            self.policy, self.since = policy, now
        return now - self.since >= self.duration


def next_milestone(steps: int) -> int:
    """Milestones are a quarter apart, so the last but one is between 64% and 80% of the way through any run."""
    milestone = 1000
    while milestone <= steps:
        milestone += milestone // 4
    return milestone


def keep_policy(batch: Batch) -> None:
    """With no model to check against, a verdict compares the policy with an earlier one."""
    batch.cover()
    earlier, visited = batch.memory["earlier_policies"], np.flatnonzero(batch.memory["visited"][0])
    earlier[0], earlier[1, visited] = earlier[1], batch.values(0, visited).argmax(axis=1)
    batch.notes["milestones"] = batch.notes.get("milestones", 0) + 1
