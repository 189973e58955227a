"""Whether a run is done, by its own evidence: its values now and earlier, along a trial of its policy."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.jit import Array
from tdlab.runtime import milestones
from tdlab.runtime.batch import Batch
from tdlab.runtime.trials import STEP_CAP, trial_batch, walk

TRAIL, PYTHON_TRAIL, MOST_COORDINATES = 200_000, 20_000, 10_000_000
FAMILIAR = 10  # visits to a state, for each action
AMPLE_STEPS, AMPLE_VISITS = 50_000_000, 100_000  # in all, and for each pair; choices that still change then are ties
ERRORS = 3  # standard errors within which a difference may be chance


class Evidence(NamedTuple):
    """Each figure is a share. `loss` and `excess` are of what is at stake: about the size of the policy's value."""

    loss: float  # by which the earlier policy falls short of this one, going by today's values
    drift: float  # of the values since then
    excess: float  # of the values over the simulated returns, beyond chance; negative if they are too low
    unfamiliar: float  # of the states that were visited: those seen too seldom to know what lies beyond
    since: int  # the step that "earlier" means

    def exceeds(self, most: "Evidence") -> list[bool]:
        """For each of the four figures."""
        return [not abs(own) <= limit for own, limit in zip(self[:-1], most, strict=False)]


DONE = Evidence(0.002, 0.02, 0.01, 0.05, 0)
SETTLED = Evidence(0.02, 0.05, 0.03, 0.05, 0)


class Trail:
    """The steps of a trial, read through the agent's values. Arrays are [step], but for `q`."""

    def __init__(self, batch: Batch, trial: Batch) -> None:
        walk(trial)
        self.steps = steps = trial.memory["trail"]
        env, gamma = batch.env, batch.settings.discount
        if env.continuous:
            self.states, after = np.ascontiguousarray(trial.memory["trail_points"].swapaxes(0, 1))
            self.known = np.ones(len(steps), bool)
            self.q, v_next = batch.values_at(self.states)[0], batch.values_at(after)[0].max(axis=1)
            if env.masked:  # any action that is worth more than the one taken was illegal
                taken = self.q[np.arange(len(steps)), steps["action"]]
                self.q[self.q > taken[:, None]] = -np.inf
                v_next[:-1] = np.where(steps["elapsed"][1:] > 0, taken[1:], v_next[:-1])
            self.v = self.q.max(axis=1)
        else:
            self.known = steps["state"] < env.n_states  # a trial can meet states that learning has given no row
            self.states, after = (np.minimum(steps[name], env.n_states - 1) for name in ("state", "next_state"))
            met = np.zeros(env.n_states, bool)
            met[self.states] = met[after] = True
            q, place = batch.values(0, np.flatnonzero(met)), met.cumsum() - 1
            self.q, best = q.take(here := place[self.states], axis=0), q.max(axis=1)
            self.v, v_next = best[here], best[place[after]]
        rate = batch.runs["average_reward"][0] if batch.settings.average_reward else 0.0
        self.errors = steps["reward"] - rate + gamma * np.where(steps["terminated"], 0, v_next) - self.v
        self.episode = np.cumsum(steps["elapsed"] == 0) - 1
        self.weights = gamma ** steps["elapsed"] * (self.episode < max(self.episode[-1], 1))  # whole episodes only
        self.never_ends = not steps["terminated"].any() and bool(batch.settings.average_reward or gamma < 1)

    def mean(self, values: Array) -> float:
        return float(self.weights @ values / self.weights.sum())

    def stake(self) -> float:
        """What a step is worth. Where a constant added to all rewards changes nothing, it must not raise this."""
        rewards = self.steps["reward"]
        stake = max(abs(worth := self.mean(rewards)), 0.02 * self.mean(abs(rewards)))
        if self.never_ends or not stake:
            if np.ptp(rewards):
                spread = self.mean(abs(rewards - worth))
            else:
                spread = self.mean(np.where(np.isfinite(self.q), self.v[:, None] - self.q, 0).max(axis=1))
            return min(stake or math.inf, spread or stake)
        return stake


def trail_of(batch: Batch) -> Trail:
    env, gamma, steps = batch.env, batch.settings.discount, int(batch.runs["steps"][0])
    length = TRAIL if env.compiled else PYTHON_TRAIL
    length = min(length, MOST_COORDINATES // (len(env.bounds()[0]) if env.continuous else env.n_actions))
    cap = min(env.limit or STEP_CAP, math.ceil(8 / (1 - gamma)) if gamma < 1 else STEP_CAP)
    seed = np.random.SeedSequence(int(batch.seeds[0]), spawn_key=[steps]).generate_state(1, np.uint64)[0]
    return Trail(batch, trial_batch(batch, int(seed), cap, 0, trail=length))


def weigh(batch: Batch, trail: Trail) -> Evidence:
    (since, actions, values), stake, settings = milestones.earlier(batch, trail.states), trail.stake(), batch.settings
    then = trail.q[np.arange(len(actions)), actions]
    loss = trail.mean(np.where(np.isfinite(then), trail.v - then, 0))

    change, level = trail.v - values, trail.v
    if trail.never_ends:
        change, level = change - trail.mean(change), level - trail.mean(level)
    drift = _share(trail.mean(abs(change)), max(trail.mean(abs(level)), stake))

    # An episode's discounted TD errors add up to its return less the value of its start.
    excess = -trail.mean(trail.errors)
    chance = ERRORS * math.sqrt(((trail.weights * (trail.errors + excess)) ** 2).sum()) / trail.weights.sum()
    excess = math.copysign(max(abs(excess) - chance, 0), excess)
    if not settings.off_policy:  # its values allow for exploring, which the trial does not do
        excess = max(excess, 0)

    unfamiliar = trail.mean(~trail.known)
    if (visits := batch.memory.get("visited")) is not None:
        # Without practice, a state must be seen far more often before all its actions have been tried.
        seldom = visits[visits > 0] < min(FAMILIAR * batch.env.n_actions * (1 if settings.practice else 10), 255)
        unfamiliar = max(unfamiliar, seldom.mean(), trail.mean(visits[0, trail.states] == 0))
    if stake and batch.runs["steps"][0] >= max(AMPLE_STEPS, AMPLE_VISITS * _pairs_seen(batch)):
        loss = 0.0
    return Evidence(_share(loss, stake), drift, _share(excess, stake), float(unfamiliar), since)


def _pairs_seen(batch: Batch) -> float:
    if batch.env.continuous:
        return np.count_nonzero(batch.memory["weights"]) / getattr(batch.settings.features, "tilings", 1)
    visits = batch.memory.get("visited")
    return batch.env.n_actions * int(np.count_nonzero(batch.env.model.reachable if visits is None else visits))


def _share(part: float, whole: float) -> float:
    """With nothing at stake, no reward has been found, and nothing can be called small."""
    return part / whole if whole else math.inf
