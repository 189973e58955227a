"""Looking for a better action: try each from the same state with the same luck, and then follow the policy."""

from typing import Any, NamedTuple

import numpy as np

from tdlab.engine.runs import PLAYING, streams_of
from tdlab.jit import Array
from tdlab.runtime.batch import Batch
from tdlab.runtime.evidence import ERRORS, Trail
from tdlab.runtime.layout import NEVER
from tdlab.runtime.trials import trial_batch

STATES, RIVALS = 24, 4  # the rivals of the greedy action are those next in value
SCREENING, CONFIRMING = 16, 64  # rollouts of each action; an eighth as many where steps run in Python
LENGTH = 200  # steps, after which the agent's own value stands for the rest


class Improvement(NamedTuple):
    share: float  # of what is at stake, that one step of policy improvement surely gains
    state: Any  # these three are of the surest case
    action: int
    gain: float


def improvement(batch: Batch, trail: Trail) -> Improvement:
    """Rivals are picked on some rollouts and scored on others, so that luck is not taken for merit."""
    rng, roll = np.random.default_rng([batch.seeds[0], 4]), _Rollouts(batch)
    few, many = (n if batch.env.compiled else n // 8 for n in (SCREENING, CONFIRMING))
    steps = rng.choice(len(trail.v), STATES, p=trail.weights / trail.weights.sum())
    gains, picked = np.zeros((STATES, many)), np.zeros(STATES, int)
    for i, step in enumerate(steps):
        q, start = trail.q[step], (trail.states[step], trail.steps["elapsed"][step])
        own = trail.steps["action"][step]
        rivals = [action for action in np.argsort(-q) if action != own and np.isfinite(q[action])][:RIVALS]
        actions = [own, *rivals]
        picked[i] = actions[roll.returns(*start, actions, rng.integers(1 << 62, size=few)).mean(axis=1).argmax()]
        if picked[i] != own:
            gains[i] = np.subtract(*roll.returns(*start, [picked[i], own], rng.integers(1 << 62, size=many)))
    errors = gains.std(axis=1, ddof=1) / many**0.5
    sure, best = (
        gains.mean() - ERRORS * np.linalg.norm(errors) / STATES,
        (gains.mean(axis=1) - ERRORS * errors).argmax(),
    )
    share = max(sure, 0) / (trail.stake() or np.inf)
    return Improvement(float(share), trail.states[steps[best]], int(picked[best]), float(gains[best].mean()))


class _Rollouts:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.env, self.gamma = batch, batch.env, batch.settings.discount
        self.trial = trial_batch(batch, 0, LENGTH, 1, self.gamma)

    def returns(self, state: Any, elapsed: int, actions: list[int], seeds: Array) -> Array:
        """[action, seed]"""
        length = min(LENGTH, (self.env.limit or NEVER) - elapsed)
        outcomes = [self._one(state, action, seed, length) for action in actions for seed in seeds.tolist()]
        earned, discounts, last = map(np.array, zip(*outcomes, strict=True))
        rest = self.batch.values_at(last)[0] if self.env.continuous else self.batch.values(0, last)
        return (earned + discounts * rest.max(axis=1)).reshape(len(actions), -1)

    def _one(self, state: Any, action: int, seed: int, length: int) -> tuple[float, float, Any]:
        """What it earned, the weight of what remains, and the state from which that is valued."""
        trial, env = self.trial, self.env
        after, reward, terminated = env.transition(state, action, np.random.default_rng(seed))  # type: ignore[attr-defined]
        if terminated or length == 1:
            return reward, self.gamma * (not terminated), state if terminated else after
        if env.continuous:
            trial.memory["current"][0], after = after, trial.take_in(after, True)
        (run,), (tally,) = trial.runs, trial.memory["tally"]
        run["status"], run["state"], run["episodes"], run["last_episode"] = PLAYING, after, 0, 1
        run["steps"], run["episode_began"], run["deadline"] = 0, 0, length - 1
        run["acting_stream"], tally["discounted"], tally["terminations"] = streams_of([seed])[0, 0], 0, 0
        trial.advance(LENGTH)
        last = trial.memory["current"][0].copy() if env.continuous else run["state"]
        remains = 0.0 if tally["terminations"] else self.gamma**length
        return reward + self.gamma * tally["discounted"], remains, last if remains else state
