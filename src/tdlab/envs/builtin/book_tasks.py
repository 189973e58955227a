"""The small tasks in Sutton and Barto, 2nd edition, that are not grids."""

from itertools import product
from math import comb
from typing import Any

import numpy as np

from tdlab.envs.base import Prediction
from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import count

SERVERS, PRIORITIES, CHANCE_OF_FREEING = 10, (1, 2, 4, 8), 0.06


class ForgivingMDP(MDP):
    """`step` plays the first legal action in place of an illegal one, as Gymnasium's tools ignore masks."""

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state is not None and not self.mask[self._state, self.action_index(action)]:
            action = self.mask[self._state].argmax()
        return super().step(action)


def maximization_bias(b_actions: int = 10, **settings: Any) -> MDP:
    """Noisy rewards make the worse of two ways look better (Figure 6.5)"""
    b_actions = count("b_actions", b_actions, 1, 10_000)
    a, b, end = range(3)
    left, right, *gambles = range(2 + b_actions)
    rows = [(a, left, 1, b, 0, False), (a, right, 1, end, 0, True)]
    noise = np.zeros((3, 2 + b_actions))
    noise[b, gambles] = 1
    return ForgivingMDP(
        Outcomes(*np.array([*rows, *((b, gamble, 1, end, -0.1, True) for gamble in gambles)]).T),
        states=3,
        actions=2 + b_actions,
        start=np.eye(3)[a],
        state_labels=["A", "B", "end"],
        action_labels=["left", "right", *(f"b{i + 1}" for i in range(b_actions))],
        reward_noise=noise,
        **{"name": "maximization-bias", "gamma": 1, **settings},
    )


def access_control(**settings: Any) -> MDP:
    """Choose which customers get one of ten servers, without end (Figure 10.5)"""
    cells = list(product(range(SERVERS + 1), PRIORITIES))
    state_of = {cell: state for state, cell in enumerate(cells)}
    rows = []
    for state, (free, priority) in enumerate(cells):
        for accept in (0, 1) if free else (0,):
            busy = SERVERS - free + accept  # a server just taken may come free in the same step
            for freed, next_priority in product(range(busy + 1), PRIORITIES):
                chance = comb(busy, freed) * CHANCE_OF_FREEING**freed * (1 - CHANCE_OF_FREEING) ** (busy - freed)
                next_state = state_of[free - accept + freed, next_priority]
                rows.append((state, accept, chance / len(PRIORITIES), next_state, accept * priority, False))
    return ForgivingMDP(
        Outcomes(*np.array(rows).T),
        states=len(cells),
        actions=2,
        start=np.array([free == SERVERS for free, _ in cells]) / len(PRIORITIES),
        state_labels=[f"{free} free, priority {priority}" for free, priority in cells],
        action_labels=["reject", "accept"],
        **{"name": "access-control", **settings},
    )


def driving_home(**settings: Any) -> MDP:
    """One trip home, whose rewards are the minutes that each leg takes (Example 6.1)"""
    places = ["office", "car", "highway exit", "secondary road", "home street", "home"]
    rows = [(leg, 0, 1, leg + 1, minutes, False) for leg, minutes in enumerate([5, 15, 10, 10, 3])]
    return MDP(
        Outcomes(*np.array(rows).T),
        states=len(places),
        actions=1,
        start=np.eye(len(places))[0],
        state_labels=places,
        action_labels=["drive"],
        **{"name": "driving-home", "gamma": 1, **settings},
    )


def random_walk_1000(**settings: Any) -> MDP:
    """A thousand states, and jumps of up to a hundred either way (Example 9.1)"""
    state, action, distance = np.indices((1000, 2, 100)).reshape(3, -1)
    landing = state + (2 * action - 1) * (distance + 1)
    reward = 1.0 * (landing > 999) - (landing < 0)
    outcomes = Outcomes(state, action, np.full(len(state), 0.01), landing.clip(0, 999), reward, reward != 0)
    usual: dict[str, Any] = {"name": "random-walk-1000", "gamma": 1, "action_labels": ["left", "right"]}
    return MDP(outcomes, states=1000, actions=2, start=np.arange(1000) == 499, **usual | settings)


def baird(**settings: Any) -> MDP:
    """Baird's counterexample, where off-policy TD with features diverges (Figure 11.1)"""
    rows = [(s, 0, 1 / 6, upper, 0, False) for s in range(7) for upper in range(6)]
    rows += [(s, 1, 1, 6, 0, False) for s in range(7)]
    usual: dict[str, Any] = {"name": "baird", "gamma": 0.99, "action_labels": ["dashed", "solid"]}
    env = MDP(Outcomes(*np.array(rows, float).T), states=7, actions=2, start=np.full(7, 1 / 7), **usual | settings)
    env.prediction = Prediction(
        features=np.hstack([np.diag([2.0] * 6 + [1.0]), [[1.0]] * 6 + [[2.0]]]),
        weights=[1, 1, 1, 1, 1, 1, 10, 1],
        policies={"policy": [1] * 7, "behavior": [[6 / 7, 1 / 7]] * 7},
        tdc_steps={"alpha": 0.005, "beta": 0.05},
    )
    return env
