"""A short look at the user's code before learning: whether its episodes must end, and which states occur.

It is the same whatever the agent's seed. An error in that code ends the look; learning will meet it again and raise it.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from tdlab.envs.gym.chance import Streams
from tdlab.errors import as_reward

STEPS, EPISODES = 20_000, 400  # at most
ENDLESS = 5000  # steps; an episode that lasts so long is taken never to end


class _Walk(NamedTuple):
    rewards: list[float]  # of the steps after which it went on
    ended: bool
    surely: bool = False  # whether the last step ended it a second time, with other luck


def has_total(env: Any) -> bool:
    """Whether a simulator's total reward is worth learning: every episode ends, or every delay has a cost."""
    walks, steps = list[_Walk](), 0
    with Streams((env, None), 0).in_use(), suppress(Exception):
        for walk in islice(_walks(env), EPISODES):
            walks.append(walk)
            if (steps := steps + len(walk.rewards)) > STEPS:
                break
    if not any(walk.ended for walk in walks):
        return False
    rewards, lengths = np.concatenate([walk.rewards for walk in walks]), [len(walk.rewards) for walk in walks]
    if env.continuous and (rewards > 0).all():  # a skill that these walks lack, such as balancing, may put the end off
        by_clock, by_chance = lengths.count(max(lengths)) > 4, np.mean([walk.surely for walk in walks]) < 0.5
        if not (by_clock or by_chance):
            return False
    return bool((rewards < 0).all()) or all(walk.ended for walk in walks)


def _walks(env: Any) -> Iterator[_Walk]:
    """Episodes that by turns dodge the end as best they can, and repeat one action."""
    rng, actions = np.random.default_rng(0), env.n_actions
    nearness: dict[Any, Any] = defaultdict(lambda: np.zeros(actions))  # of the end: 1 there, and less further off
    has_ended = False  # until then every nearness is 0
    for repeats in cycle([False, True]):
        state, rewards, habit = env.first_row(rng), list[float](), 1.0 * (np.arange(actions) != rng.integers(actions))
        while len(rewards) < min(env.limit or ENDLESS, ENDLESS):
            near = nearness[None if env.continuous else state]
            order = habit if repeats else near + 1e-9 * rng.random(actions)
            action = int((order if env.mask is None else np.where(env.mask[state], order, np.inf)).argmin())
            before, (state, reward, terminated) = state, env.transition(state, action, rng)
            if terminated:
                near[action], has_ended = 1.0, True
                yield _Walk(rewards, True, env.transition(before, action, rng)[2])
                break
            rewards.append(reward)
            if has_ended and not env.continuous:
                ahead = nearness[state] if env.mask is None else nearness[state][env.mask[state]]
                near[action] = max(near[action], 0.99 * ahead.min())
        else:
            yield _Walk(rewards, False)


class Play(NamedTuple):
    points: Any  # [step, dimension], where states are continuous
    rewards: list[list[float]]  # of each episode


def random_play(env: Any, steps: int = ENDLESS) -> Play:
    """Random actions that are held for a shorter or longer time."""
    rng, points, rewards = np.random.default_rng(0), list[Any](), list[list[float]]()
    act = getattr(env, "action_sent", env.action_at)
    with Streams((env, None), 0).in_use(), suppress(Exception):
        for episode in range(EPISODES):
            seen, info = env.reset(seed=None if episode else 0)
            points.append(np.copy(env.state_index(seen)))
            rewards.append([])
            for step in range(min(env.limit or ENDLESS // 10, ENDLESS // 10)):
                if not step or rng.random() < (1, 0.1, 0.01)[episode % 3]:
                    action = int(rng.integers(env.n_actions))
                if env.masked and not (legal := env.legal_now(info))[action]:
                    action = int(rng.choice(np.flatnonzero(legal)))
                seen, reward, terminated, truncated, info = env.step(act(action))
                rewards[-1].append(as_reward(reward))
                if terminated or truncated:
                    break
                points.append(np.copy(env.state_index(seen)))
            if len(points) > steps:
                break
    return Play(np.array(points), rewards)
