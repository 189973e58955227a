"""Fills in a network's defaults: whether it learns from replay, and the scale of its inputs and outputs."""

from dataclasses import replace
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from tdlab.envs import pilot
from tdlab.envs.game import Game
from tdlab.envs.gym.bridge import borrowed
from tdlab.errors import InputError
from tdlab.methods.features import MLP, is_bounded
from tdlab.methods.value_functions import WHOLE_EPISODES

REPLAY: dict[str, Any] = {"batch": 64, "replay": 1_000_000, "every": 4, "warm_up": 1000, "target_every": 500}
PILOT_STEPS = 2000
LONGER = 5  # a skilled episode is taken to last this many times as long as a random one


def settled(mlp: MLP, s: Any) -> MLP:
    """A copy with nothing left open. `s` is the settings being chosen."""
    play = cache(
        lambda: s.env.random_play() if isinstance(s.env, Game) else pilot.random_play(borrowed(s.env), PILOT_STEPS)
    )
    mlp = _with_replay(mlp, s)
    if mlp.scale is None:
        mlp = replace(mlp, scale=_scale(play().rewards, s.gamma if "gamma" in s.given else 0.99))
    if mlp.low is None and mlp.high is None and s.env.continuous:
        return mlp.within(*_input_range(play().points, *s.env.bounds()))
    return mlp.within(*s.env.bounds())


def _with_replay(mlp: MLP, s: Any) -> MLP:
    """A copy with all the settings of replay, or with `replay=0` if it must learn from each step as it comes."""
    given = {name: getattr(mlp, name) for name in REPLAY if getattr(mlp, name)}
    causes = [name for name in ("lam", "n") if name in s.given] + ["replay=0"] * (mlp.replay == 0)
    causes += [s.method.name] * (WHOLE_EPISODES in s.method.needs) + ["a game"] * isinstance(s.env, Game)
    if causes and given:
        raise InputError(
            f"mlp's {next(iter(given))} has no meaning with {causes[0]}: the network then learns from each step as it "
            "comes, and not from replay"
        )
    return replace(mlp, replay=0) if causes else replace(mlp, **REPLAY | given)


def _scale(rewards: list[list[float]], gamma: float) -> float:
    """Half the size that values may come to. Skill can make episodes longer, and a rare prize common."""
    rewards = [episode for episode in rewards if episode] or [[0.0]]
    returns = [g for episode in rewards for g in accumulate(episode[::-1], lambda g, reward: reward + gamma * g)]
    horizon = 1 / max(1 - gamma, len(rewards) / len(returns) / LONGER)
    sizes = np.abs(np.concatenate(rewards))
    size = max(np.median(sizes) * horizon, np.abs(returns).mean(), sizes.max())
    return float(f"{(size or 1.0) / 2:.2g}")


def _input_range(points: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The bounds, or where there are none, the range that occurs. An input that is mostly 0 stays 0."""
    points = points if len(points) else np.zeros((1, len(low)))
    middle, reach = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0)
    reach = np.where(reach > 0, reach, 2 * np.maximum(abs(middle), 1.0))
    bounded = is_bounded(low, high)
    low, high = np.where(bounded, low, middle - reach / 2), np.where(bounded, high, middle + reach / 2)
    largest, sparse = np.maximum(abs(low), abs(high)), (points == 0).mean(axis=0) > 0.5
    return np.where(sparse, -largest, low), np.where(sparse, largest, high)
