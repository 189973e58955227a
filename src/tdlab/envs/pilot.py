"""A short look at the user's code before learning: whether its episodes must end, and which states occur.

It is the same whatever the agent's seed. An error in that code ends the look; learning will meet it again and raise it.
"""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from tdlab.envs.gym.chance import Streams

STEPS, EPISODES = 20_000, 400  # at most
ENDLESS = 5000  # steps; an episode that lasts so long is taken never to end


def has_total(env: Any) -> bool:
    """Whether a simulator's total reward is worth learning: every episode ends, or every delay has a cost."""
    rng, actions = np.random.default_rng(0), env.n_actions
    nearness: dict[Any, Any] = defaultdict(lambda: np.zeros(actions))  # of the end: 1 there, and less further off
    steps, ended, cut, costly = 0, 0, 0, True
    with Streams((env, None), 0).in_use(), suppress(Exception):
        while steps < STEPS and ended + cut < EPISODES and (costly or not cut):
            state, terminated = env.first_row(rng), False
            habit = rng.integers(actions) if (ended + cut) % 2 else None  # episodes dodge the end and repeat, by turns
            for _ in range(min(env.limit or ENDLESS, ENDLESS)):
                near = nearness[None if env.continuous else state]
                order = near + 1e-9 * rng.random(actions) if habit is None else 1.0 * (np.arange(actions) != habit)
                action = int((order if env.mask is None else np.where(env.mask[state], order, np.inf)).argmin())
                state, reward, terminated = env.transition(state, action, rng)
                steps += 1
                if terminated:
                    near[action] = 1.0
                    break
                costly &= reward < 0
                if not env.continuous:
                    ahead = nearness[state] if env.mask is None else nearness[state][env.mask[state]]
                    near[action] = max(near[action], 0.99 * ahead.min())
            ended, cut = ended + terminated, cut + (not terminated)
    return ended > 0 and (costly or not cut)


def points_met(env: Any) -> Any:
    """[step, dimension]: continuous states, under random actions that are held for a shorter or longer time."""
    rng, points, seed = np.random.default_rng(0), list[Any](), 0
    act = getattr(env, "action_sent", env.action_at)
    with Streams((env, None), 0).in_use(), suppress(Exception):
        for episode in range(EPISODES):
            points.append(env.state_index(env.reset(seed=None if episode else seed)[0]).copy())
            for step in range(min(env.limit or ENDLESS // 10, ENDLESS // 10)):
                if not step or rng.random() < (1, 0.1, 0.01)[episode % 3]:
                    action = int(rng.integers(env.n_actions))
                seen, _, terminated, truncated, _ = env.step(act(action))
                if terminated or truncated:
                    break
                points.append(env.state_index(seen).copy())
            if len(points) > ENDLESS:
                break
    return np.array(points)
