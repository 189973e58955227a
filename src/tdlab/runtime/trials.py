"""A run that follows an agent's policy and learns nothing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdlab.engine.credit.trial import FOOTPRINT, TALLY, NoCredit
from tdlab.engine.policies import Greedy
from tdlab.envs.gym.bridge import Bridge, borrowed
from tdlab.exact.ties import greedy_policy
from tdlab.methods.method import EXPLORING, Method, Settings
from tdlab.methods.settling import settle
from tdlab.runtime.batch import Batch

STEP_CAP = 10_000  # for an environment with no limit of its own


@dataclass(frozen=True)
class _Trial(Method):
    gamma: float = 1.0
    trail: int = 0

    def behaviour(self, parts: Any, usual: Any) -> Any:
        return usual if self.prediction else Greedy()

    def credit(self, parts: Any) -> NoCredit:
        has_points = self.trail and parts.env.continuous
        points = parts.memory["points"] if has_points else np.zeros((0, 0))
        return NoCredit(
            parts.claim("tally", (1,), TALLY, (0, 0.0, 1.0)),
            self.gamma,
            parts.claim("trail", (self.trail,), FOOTPRINT),
            parts.claim("trail_points", (self.trail, 2, points.shape[-1])),
            points,
            points.shape[-1],
        )


def trial_batch(batch: Batch, seed: int, cap: int, episodes: int, gamma: float = 1.0, trail: int = 0) -> Batch:
    """It keeps the returns of so many `episodes`, each of at most `cap` steps, and its first `trail` steps."""
    env, settings, earlier = batch.env.at(batch.runs["steps"][0]), batch.settings, {}
    batch.cover()
    if isinstance(env, Bridge):
        env = borrowed(env)
    trial = _Trial("trial", EXPLORING | {"policy"}, greedy=True, trial_limit=cap, gamma=gamma, trail=trail)
    following, plain = replace(trial, greedy=False, prediction=True), {"alpha": 1, "gamma": gamma}
    if settings.features and not env.model and (settings.given_policy is None or env.continuous):
        earlier["weights"] = batch.memory["weights"]
        chosen = settings.chosen | {"practice": False, "exploring_starts": False, "centring": False, "alpha": 1.0}
        settings = Settings(following if settings.predicts else trial, settings.value_function, chosen, {})
    elif settings.given_policy is not None:
        settings = settle(following, env, plain | {"policy": settings.given_policy})
    elif env.model:
        settings = settle(
            following, env, plain | {"policy": greedy_policy(batch.values(0), env.model, settings.discount)}
        )
    else:
        settings = settle(trial, env, plain | {"epsilon": 0})
        q = batch.values()[None] if not batch.parts.reads_as_stored else batch.memory["weights"]
        earlier["weights"] = np.nan_to_num(q[..., : env.n_actions].mean(axis=0, keepdims=True), neginf=0)
    if batch.parts.masks and not env.model and not env.continuous:
        earlier["barred"] = batch.memory["barred"]
    return Batch(env, settings, [seed], rows=episodes + 1, masks_given="barred" in earlier, earlier=earlier)


def walk(trial: Batch) -> None:
    """Fill its trail."""
    while (left := len(trial.memory["trail"]) - int(trial.runs["steps"][0])) > 0:
        trial.cover()
        trial.advance(left)
