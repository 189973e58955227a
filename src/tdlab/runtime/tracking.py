"""Looking at an agent while it learns: its true error, whether its policy is stable, and whether it is done."""

from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.envs.base import Environment
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError
from tdlab.exact.policies import as_probabilities
from tdlab.exact.ties import greedy_policy, ties_can_loop
from tdlab.jit import Array
from tdlab.methods.choices import EpsilonGreedy, ExponentialDecay, Softmax, next_round_number
from tdlab.methods.method import Settings
from tdlab.runtime import evidence, milestones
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
        from tdlab.exact.many import rounded

        best = rounded(self.solution.start_value)
        return np.maximum(best - start_value, 0) if self.policy is None else np.nan * start_value


class Monitor:
    """Looks at a batch's one run from time to time. Times count from the start of this call of `learn`."""

    every: int
    reason = ""  # for which it stops the run

    def next_after(self, now: int) -> int:
        return now - now % self.every + self.every

    def check(self, now: int) -> bool:
        """Whether to stop."""
        raise NotImplementedError


class Curve(Monitor):
    """Adds a row to the curve of a batch's one run at each look."""

    def __init__(self, batch: Batch, every: int, spreads: bool = False) -> None:
        """If it `spreads`, looks grow rarer as a run of unknown length goes on."""
        self.batch, self.every, self.spreads = batch, every, spreads
        self.truth_of = cache(lambda world: Truth(world, batch.settings))

    def next_after(self, now: int) -> int:
        return (
            min(super().next_after(now + now // 20), next_round_number(now))
            if self.spreads
            else super().next_after(now)
        )

    def check(self, now: int) -> bool:
        batch, (run,) = self.batch, self.batch.runs
        truth, q = self.truth_of(batch.env.at(run["steps"])), batch.values(0)
        rows = batch.notes.setdefault("curve", [])
        if not rows or rows[-1][0] < run["steps"]:
            value = float(truth.start_values(q.argmax(axis=1)[None], q[None])[0])
            episodes = 0 if batch.episodes.endless else int(run["episodes"])
            rows.append([int(run["steps"]), episodes, float(truth.rms_error(q)), value, float(truth.gap(value))])
        return False


class Stability(Monitor):
    """Says when the greedy policy has been the same at every look for a given time."""

    reason = "stable"

    def __init__(self, batch: Batch, duration: int) -> None:
        if batch.settings.given_policy is not None:
            raise InputError("until_stable has no meaning for a given policy, which never changes")
        self.batch, self.duration, self.every = batch, duration, max(1, duration // LOOKS)
        self.policy: Array = np.empty(0)
        self.since = 0

    def check(self, now: int) -> bool:
        if not np.array_equal(policy := self.batch.values(0).argmax(axis=1), self.policy):
            self.policy, self.since = policy, now
        return now - self.since >= self.duration


class Done(Monitor):
    """Weighs the run's own evidence at the end of each cycle of its step sizes."""

    reason = "done"

    def __init__(self, batch: Batch, fewest: int) -> None:
        self.batch, self.fewest, self.start = batch, fewest, int(batch.runs["steps"][0])

    def next_after(self, now: int) -> int:
        return next_round_number(max(self.start + now, self.fewest // 3)) - self.start

    def check(self, now: int) -> bool:
        batch = self.batch
        if batch.env.model:  # with no model, they are kept in any case
            milestones.keep(batch)
        if not now or self.start + now < self.fewest or not milestones.latest(batch):
            return False
        return not any(evidence.weigh(batch, evidence.trail_of(batch)).exceeds(evidence.DONE))
