"""Users' own problems: Python environments, simulators and hand-written loops."""

from functools import partial
from typing import Any

import gymnasium
import numba
import numpy as np

import tdlab as td
from benchmarks.single import TEXTBOOK
from benchmarks.timing import one_core, race, rate, show

STEPS, CAPACITY = 100_000, 20


def bare(env: gymnasium.Env, actions: list[int]) -> None:
    """The same actions' cost with no learning at all."""
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def restock(stock: int, order: int, rng: Any) -> tuple[int, float, bool]:
    stock = min(stock + order, CAPACITY)
    sold = min(stock, rng.poisson(4))
    return stock - sold, 5.0 * sold - 2.0 * order - 0.1 * stock, False


def corridor(place: int, action: int, rng: Any) -> tuple[int, float, bool]:
    place = max(place + (1 if (action == 1) == (rng.random() < 0.8) else -1), 0)
    return place, -1.0, place == CAPACITY


def q_learning(step: Any, actions: int, steps: int, rng: Any) -> Any:
    """The usual loop. It runs as it stands, or compiled by Numba."""
    q, state = np.zeros((CAPACITY + 1, actions)), 0
    for _ in range(steps):
        action = int(rng.random() * actions) if rng.random() < 0.1 else np.argmax(q[state])
        after, reward, terminated = step(state, action, rng)
        q[state, action] += 0.1 * (reward + (0.0 if terminated else 0.99 * np.max(q[after])) - q[state, action])
        state = 0 if terminated else after
    return q


def numpy_lines(steps: list[tuple[int, int]]) -> None:
    q, rng = np.zeros((500, 6)), np.random.default_rng(0)
    for state, after in steps:
        action = rng.integers(6) if rng.random() < 0.1 else np.argmax(q[state])
        q[state, action] += 0.1 * (-1 + 0.99 * np.max(q[after]) - q[state, action])


def act_and_update(agent: td.Agent, steps: list[tuple[int, int]]) -> None:
    for state, after in steps:
        agent.update(state, agent.act(state), -1, after, False, False)


def python_environments() -> None:
    rows = []
    for task in "Taxi-v4", "FrozenLake8x8-v1", "Blackjack-v1":
        env = gymnasium.make(task)
        core = env.unwrapped
        core.step = core.step  # a replaced method sends it down the Python path, and costs nothing
        actions = np.random.default_rng(0).integers(env.action_space.n, size=STEPS).tolist()
        agent = td.QLearning(env, **TEXTBOOK | {"epsilon": 1}, seed=0)  # so that both reset as often
        rates = race({"bare": rate(partial(bare, env, actions), STEPS), "td": rate(partial(agent.learn, STEPS), STEPS)})
        rows.append([task, rates["bare"] / 1e3, rates["td"] / 1e3, rates["td"] / rates["bare"]])
    show("Python environments: thousands of steps a second", ["task", "env.step alone", "learning", "share"], *rows)


def simulators() -> None:
    rows, rng, compiled = [], np.random.default_rng(0), numba.njit(q_learning)
    for step, actions in (restock, 8), (corridor, 2):
        agent = td.QLearning(td.Simulator(step, states=CAPACITY + 1, actions=actions), **TEXTBOOK, seed=0)
        plain, by_hand, ours = race(
            {
                "plain": rate(partial(q_learning, step, actions, STEPS, rng), STEPS),
                "Numba": rate(partial(compiled, numba.njit(step), actions, 50 * STEPS, rng), 50 * STEPS),
                "td": rate(partial(agent.learn, 50 * STEPS), 50 * STEPS),
            }
        ).values()
        rows.append([step.__name__, ours / 1e6, ours / plain, ours / by_hand])
    show("Simulators", ["function", "M steps/s", "times a Python loop", "times a Numba loop"], *rows)


def hand_loops() -> None:
    steps = np.random.default_rng(0).integers(500, size=(STEPS, 2)).tolist()
    agent = td.QLearning("Taxi-v4", **TEXTBOOK)
    lines, ours = race(
        {"NumPy": rate(partial(numpy_lines, steps), STEPS), "td": rate(partial(act_and_update, agent, steps), STEPS)}
    ).values()
    show("A hand-written loop: microseconds a step", ["NumPy lines", "act and update"], [1e6 / lines, 1e6 / ours])


def main() -> None:
    with one_core():
        python_environments()
        simulators()
        hand_loops()
